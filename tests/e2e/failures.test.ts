import { expect, test } from 'vitest';
import { checkOf, run, scenarioFile, verdicts } from './lab.js';

test('a refusal, a closed channel and a failed boot pass only when they come, and with their reason', async () => {
  const { result } = await run(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  jobs: {}
  bad: { arguments: { x-max-length: many }, atStart: false }
exchanges:
  missing: { atStart: false }
steps:
  - { declare: { queue: bad }, refused: PRECONDITION_FAILED }
  - { declare: { queue: bad }, refused: NOT_FOUND }
  - { bind: { exchange: amq.direct, queue: jobs }, refused: NOT_FOUND }
  - { policy: { name: p, pattern: x, definition: { no-such-key: 1 } }, refused: not recognised }
  - { ctl: { node: n1, run: [rabbitmqctl, delete_vhost, nowhere] }, refused: does not exist }
  - { publish: { to: jobs, exchange: missing, count: 1 }, as: astray }
  - expect: { closed: astray, with: no exchange }
  - { consume: { from: jobs, arguments: { x-priority: high }, heartbeat: 7s }, as: picky }
  - expect: { closed: picky, with: PRECONDITION_FAILED }
  - end: picky
  - { consume: { from: jobs, heartbeat: 7s }, as: fine }
  - expect: { closed: fine, with: PRECONDITION_FAILED, within: 300ms }
  - { ctl: { node: n1, run: [rabbitmqctl, eval, "error([rabbit_reader:info(P, [timeout]) || P <- rabbit_networking:local_connections()])."] }, refused: "timeout: 7" }
  - { ctl: { node: n1, run: [rabbitmqctl, list_permissions, -p], each: [nowhere, /] }, refused: does not exist }
  - { restart: n1, bootFails: no_such_setting }
  - ctl: { node: n1, run: [rabbitmqctl, eval, 'ok = file:write_file("/etc/rabbitmq/conf.d/99.conf", "no_such_setting = 1").'] }
  - { restart: n1, bootFails: no_such_setting }
outcome:
  jobs: { queue: any }
  bad: { queue: any }
`),
  );
  expect(verdicts(result)).toEqual({
    'step-1:refused': 'pass',
    'step-2:refused': 'fail',
    'step-3:refused': 'fail',
    'step-4:refused': 'pass',
    'step-5:refused': 'pass',
    'step-7:closed:astray': 'pass',
    'step-9:closed:picky': 'pass',
    'step-12:closed:fine': 'fail',
    'step-13:refused': 'pass',
    'step-14:refused': 'fail',
    'step-15:bootFails': 'fail',
    'step-17:bootFails': 'pass',
    run: 'pass',
  });
  expect(checkOf(result, 'step-9:closed:picky').detail).toContain('x-priority');
  expect(checkOf(result, 'step-14:refused').detail).toContain('was accepted');
});
