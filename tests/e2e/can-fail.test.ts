import { expect, test } from 'vitest';
import { run, scenarioFile, verdicts } from './lab.js';

test('each expectation about queues and messages fails when it is false', async () => {
  const { exitCode, result } = await run(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  jobs: { type: classic }
  work: { type: classic, deadLetter: dead }
  dead: { type: classic }
  never: { type: classic, atStart: false }
exchanges:
  firehose: { name: amq.rabbitmq.trace, type: topic, atStart: false }
steps:
  - publish: { to: [jobs, work], count: 10 }
  - consume: { from: work, reply: reject, count: 10 }
  - expect: { exists: { queues: never }, within: 300ms }
  - expect: { absent: { queues: jobs }, within: 300ms }
  - expect: { depth: jobs, is: 9, within: 300ms }
  - expect: { onDisk: jobs, in: "*.wal", within: 300ms }
  - expect: { redeclare: jobs, with: { type: quorum }, gives: ok }
  - expect: { redeclare: jobs, with: {}, gives: PRECONDITION_FAILED }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, dead] }
  # The firehose puts a message into jobs that the lab never published.
  - bind: { exchange: firehose, queue: jobs, routingKey: "publish.#" }
  - ctl: { node: n1, run: [rabbitmqctl, trace_on] }
  - publish: { to: jobs, count: 1 }
outcome:
  jobs: { lost: some, confirmed: 9, refused: some, returned: all, flagged: some, duplicated: some, redelivered: 1 }
  work: { queue: gone, discarded: none }
  never: { lost: any }
`),
  );
  expect(exitCode).toBe(1);
  expect(result.checks.filter(({ verdict }) => verdict === 'inconclusive')).toEqual([]);
  expect(result.checks.filter(({ verdict }) => verdict === 'fail').map(({ id }) => id)).toEqual([
    'step-3:exists',
    'step-4:absent',
    'step-5:depth:jobs',
    'step-6:onDisk:jobs',
    'step-7:redeclare:jobs',
    'step-8:redeclare:jobs',
    ...['lost', 'confirmed', 'refused', 'returned', 'flagged', 'duplicated', 'redelivered'].map((id) => `${id}:jobs`),
    'queue:work',
    'discarded:work',
    'lost:dead',
    'queue:never',
    'unexpected',
  ]);
});

test('a stopped application is neither available nor empty, and a refused consumer is no consumer', async () => {
  const { result } = await run(
    scenarioFile(`
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, rate: 100 }
  - disconnect: n1
  - expect: { available: orders }
  - ctl: { node: n1, run: [rabbitmqctl, set_permissions, lab, ".*", ".*", "^$"] }
  - consume: { from: orders }
    as: refused
  - end: refused
  - ctl: { node: n1, run: [rabbitmqctl, set_permissions, lab, ".*", ".*", ".*"] }
  - ctl: { node: n1, run: [rabbitmqctl, stop_app] }
  - expect: { available: orders, within: 1s }
  - expect: { absent: { queues: orders }, within: 300ms }
`),
  );
  expect(verdicts(result)).toMatchObject({
    'step-3:available:orders': 'pass',
    'step-5:consume': 'inconclusive',
    'step-9:available:orders': 'fail',
    'step-10:absent': 'inconclusive',
    'queue:orders': 'pass',
    'lost:orders': 'pass',
  });
});

test('a healed cluster is not whole until its failure detectors have found every peer again', async () => {
  const { result } = await run(
    scenarioFile(`
cluster:
  nodes: 2
  config: { raft.adaptive_failure_detector.poll_interval: 500 }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, count: 10 }
  - isolate: n2
  - sleep: 2s
  - ctl: { node: n1, run: [rabbitmqctl, eval, "sys:suspend(aten_detector)."] }
  - heal
  - expect: { cluster: whole, within: 1s }
  - ctl: { node: n1, run: [rabbitmqctl, eval, "sys:resume(aten_detector)."] }
  - expect: { cluster: whole }
`),
  );
  const unmet = result.checks.filter(({ verdict }) => verdict !== 'pass');
  expect(unmet).toMatchObject([{ id: 'step-6:cluster', verdict: 'fail' }]);
  expect(unmet[0].detail).toContain("n1's failure detector suspects n2");
});
