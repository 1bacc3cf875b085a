import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  checkOf,
  clusterOf,
  eventsOf,
  lab,
  NO_DOCKER,
  remainsOf,
  run,
  scenarioFile,
  scratch,
  verdicts,
} from './lab.js';

const causesOf = ({ queues }) =>
  Object.fromEntries(
    Object.entries(queues).map(([key, { losses }]) => [key, losses.map((it) => `${it.count} ${it.cause}`)]),
  );

test('each loss gets its cause, and Prometheus says which outage it saw, missed, or cannot judge', async () => {
  const rules = join(scratch(), 'rules.yaml');
  writeFileSync(
    rules,
    `apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
spec:
  groups:
    - name: ours
      rules:
        - { record: "node:down", expr: 'up{job="prod"} == 0' }
        - { alert: Down, expr: "node:down" }
        - { alert: DownForLong, expr: "node:down", for: 10m }
        - { alert: Always, expr: rabbitmq_identity_info }
        - { alert: NoPods, expr: absent(kube_pod_info) }
        - { alert: Hourly, expr: "avg_over_time(up[1h]) < 1" }
        - alert: Joined
          expr: rabbitmq_detailed_queue_messages{job="prod"} * on(job, pod) group_left max by (job, pod) (rabbitmq_identity_info)
          labels: { api_token: Hush-label }
`,
  );
  const { exitCode, result, out } = await run(
    scenarioFile(`
# From 4.3 on, a nack does not count towards the delivery limit.
cluster: { nodes: 1, rabbitmq: 4.2.5 }
alerts: { files: ${JSON.stringify(rules)}, scrapeInterval: 4s, labels: { job: prod } }
queues:
  search: { type: quorum, arguments: { x-max-length: 10, x-overflow: reject-publish-dlx } }
  ledger: { type: quorum }
  brief: { type: classic, arguments: { x-message-ttl: 100 } }
  cache: { type: classic }
  orders: { type: quorum }
steps:
  - publish: { to: search, count: 30 }
  - publish: { to: [ledger, brief], count: 5 }
  - publish: { to: cache, count: 7, persistent: false }
  - consume: { from: ledger, reply: requeue }
  - expect: { depth: [ledger, brief], is: 0 }
  - publish: { to: orders, rate: 50 }
  - alarm: { node: n1 }
  - sleep: 3s
  - relieve: n1
  - expect: { available: orders }
  # An alert that comes within two scrapes of a fault's end may be that fault's.
  - sleep: 10s
  - kill: n1
  - expect: { alert: Down }
  - expect: { alert: DownForLong, within: 1s }
  - expect: { alert: NoPods, within: 1s }
  - start: n1
  - expect: { available: orders }
`),
  );
  expect(causesOf(result)).toEqual({
    search: ['20 length-limit'],
    ledger: ['5 delivery-limit'],
    brief: ['5 expired'],
    cache: ['7 not-persistent'],
    orders: [],
  });
  expect(eventsOf(result.dir).find(({ type }) => type === 'counters').counters.dropped).toMatchObject({
    classic: { expired: 5 },
    quorum: { maxlen: 20, delivery_limit: 5 },
  });
  expect(verdicts(result)).toMatchObject({
    'step-13:alert:Down': 'pass',
    'step-14:alert:DownForLong': 'fail',
    'step-15:alert:NoPods': 'inconclusive',
    run: 'pass',
  });
  expect(result.alerts).toMatchObject({
    faults: [
      { step: 7, outageMs: expect.any(Number) },
      { step: 12, seen: 'yes' },
    ],
    unjudged: [
      { name: 'NoPods', missing: ['kube_pod_info'] },
      { name: 'Hourly', reason: expect.stringContaining('looks back') },
    ],
    withoutFault: expect.arrayContaining(['Joined']),
  });
  for (const name of ['history.jsonl', 'scenario.yaml', 'result.json'])
    expect(readFileSync(join(result.dir, name), 'utf8')).not.toContain('Hush');
  expect(result.alerts.faults[0].alerts).toEqual([]);
  expect(exitCode).toBe(1);
  expect(readFileSync(join(out, 'report.html'), 'utf8')).toMatch(/>ALERTS<.*UNSEEN.*is longer than the fault/s);
});

test("a purge behind the lab's back loses exactly that many, and shrink keeps only what the loss needs", async () => {
  const file = scenarioFile(`
cluster: { nodes: 1 }
queues: { orders: {}, other: {} }
steps:
  - publish: { to: [orders, other], count: 137 }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, orders] }
  - sleep: 10ms
`);
  const { exitCode, result } = await run(file);
  expect(exitCode).toBe(1);
  expect(result.queues.orders).toMatchObject({ confirmed: 137, lost: 137, losses: [{ cause: 'purged', count: 137 }] });
  expect(verdicts(result)).toMatchObject({ 'lost:orders': 'fail', 'lost:other': 'pass', run: 'pass' });
  expect(checkOf(result, 'lost:orders').evidence.first[0].id).toBe('1.0');

  const [small, runs] = [join(scratch(), 'small.yaml'), scratch()];
  const shrunk = await lab([
    'shrink',
    result.dir,
    '--out',
    small,
    '--runs',
    runs,
    '--repeat',
    '2',
    '--jobs',
    '2',
    '--json',
  ]);
  const said = JSON.parse(shrunk.stdout);
  expect(said, shrunk.stderr).toMatchObject({
    cause: 'purged',
    to: { queues: 1, steps: 2 },
    reproduced: { times: 2, of: 2 },
  });
  expect(shrunk.exitCode).toBe(0);
  expect(parse(readFileSync(small, 'utf8')).steps[0]).toEqual({ publish: { to: 'orders', count: 137 } });
  // Runs that share the machine say so.
  expect(result.environment).not.toHaveProperty('jobs');
  expect(eventsOf(said.dir)[0].environment.jobs).toBe(2);

  // The cuts share clusters, the result has failed on a fresh one, and none is left.
  const tries = JSON.parse((await lab(['check', runs, '--json'], NO_DOCKER)).stdout).runs;
  const reused = tries.filter(({ environment }) => environment.reused);
  expect([said.reused > 0, said.reused]).toEqual([true, reused.length]);
  expect(reused.map(({ dir }) => dir)).not.toContain(said.dir);
  for (const each of reused)
    expect(each.queues.orders.lost).toBe(each.steps.some((step) => step.includes('purge')) ? 137 : 0);
  for (const cluster of new Set(tries.map(clusterOf))) expect(await remainsOf(cluster)).toEqual([]);
});

test('a soak does the faults and the actions that it drew, and every type of queue keeps its messages', async () => {
  const flags = ['--for', '1s', '--faults', 'pause', '--actions', 'policy', '--tiny-logs', '--seed', '1'];
  const [drawn, out] = [join(scratch(), 'drawn.yaml'), scratch()];
  expect((await lab(['soak', ...flags, '--write', drawn], NO_DOCKER)).exitCode).toBe(0);
  const { steps } = parse(readFileSync(drawn, 'utf8'));
  const victims = [steps.find((step) => step.pause).pause];
  expect(JSON.stringify(steps)).toContain('set_operator_policy');

  const { exitCode, stdout, stderr } = await lab(['soak', ...flags, '--seeds', '1', '--out', out, '--json']);
  expect(exitCode, stdout + stderr).toBe(0);
  const [result] = JSON.parse(stdout).runs;
  expect(result.faults).toMatchObject([
    { fault: 'pause', nodes: victims },
    { fault: 'resume', nodes: victims },
  ]);
  expect(eventsOf(result.dir).filter(({ type }) => type === 'stepDone')).toHaveLength(steps.length);
  expect(verdicts(result)).toMatchObject({
    'lost:orders': 'pass',
    'lost:legacy': 'pass',
    'lost:events': 'pass',
    logs: 'pass',
  });
  expect(await remainsOf(clusterOf(result))).toEqual([]);
});
