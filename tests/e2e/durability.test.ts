import { expect, test } from 'vitest';
import { checkOf, runPassing, scenarioFile } from './lab.js';

test('the restart matrix tells each publisher of a mixed queue apart', async () => {
  const { result } = await runPassing('restart-matrix');
  const mixed = result.traffic.filter(({ queue }) => queue === 'durable-mixed');
  expect(mixed.map(({ name, account }) => [name, account.lost])).toEqual([
    ['persistent', 0],
    ['transient', 100],
  ]);
});

test('both kinds of backup restore what they hold, and a new host name hides it', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  orders: { type: quorum, vhost: "shop/é", name: "orders <é>" }
steps:
  - publish: { to: orders, count: 25 }
  - backup: { definitions: n1 }
    as: export
  - stop: n1
  - backup: { volume: n1 }
    as: copy
  - destroy: n1
  - restore: copy
  - start: n1
  - expect: { depth: orders, is: 25 }
  - recreate: { node: n1, hostname: stranger }
  - expect: { absent: { queues: orders } }
  - expect: { onDisk: orders, in: "rabbit@n1/*" }
  - restore: export
outcome:
  orders: { lost: all }
`),
  );
  expect(result.queues.orders).toMatchObject({ state: 'present', lost: 25 });
});

test('topology can change in mid-run, and streams, dead letters and costs are accounted for', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  events: { type: stream }
  work: { type: quorum, atStart: false, deadLetter: dead }
  dead: { type: classic }
  mine: { type: classic, exclusive: true }
exchanges:
  fan: { type: fanout, atStart: false }
steps:
  - declare: { exchange: fan }
  - declare: { queue: work }
  - bind: { exchange: fan, queue: work }
  - bind: { exchange: fan, queue: events }
  - publish: { to: [work, events], exchange: fan, count: 200, size: 10000 }
  - measure: events
  - consume: { from: events, count: 200 }
  - policy: { name: expire, pattern: ^work$, definition: { message-ttl: 1 } }
  - unbind: { exchange: fan, queue: events }
  - publish: { to: work, exchange: fan, count: 10 }
  - consume: { from: work, reply: reject }
  - expect: { depth: dead, is: 210 }
  - publish: { to: mine, count: 5 }
  - disconnect: n1
  - expect: { absent: { queues: mine } }
outcome:
  events: { duplicated: none }
  work: { discarded: all }
  mine: { queue: gone, lost: all }
`),
  );
  expect(result.queues.events).toMatchObject({ confirmed: 200, processed: 200, recovered: 0 });
  expect(checkOf(result, 'lost:dead').evidence).toEqual({ lost: 0, of: 210 });
  expect(result.footprints[0].diskBytes).toBeGreaterThan(200 * 10_000);
});
