import { expect, test } from 'vitest';
import { checkOf, runPassing, scenarioFile } from './lab.js';

test('deletions race with declarations and publishers, beside consumers that are slow, hold, stay or own a queue', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  churn: { type: classic }
  slow: { type: quorum }
  left: { type: quorum }
  replies: { type: classic, exclusive: true }
  sensor: { type: classic, exclusive: true, mqttSession: qos1 }
exchanges:
  passing: { atStart: false }
bindings:
  - { exchange: amq.topic, queue: sensor, routingKey: room.* }
  - { exchange: amq.direct, queue: replies, routingKey: r }
steps:
  - consume: { from: slow, ackAfter: 100ms, hold: 1, prefetch: 5 }
  - consume: { from: left, hold: 2, stayAfterCancel: true }
    as: staying
  - consume: { from: replies, hold: 1, ackAfter: 50ms }
  - consume: { from: sensor, protocol: mqtt }
  - publish: { to: [churn, slow, left], rate: 100 }
  - publish: { to: replies, exchange: amq.direct, routingKey: r, rate: 100 }
  - publish: { to: sensor, exchange: amq.topic, routingKey: room.a, protocol: mqtt, rate: 100 }
  - declare: { queue: churn }
    background: { every: 70ms }
  - delete: churn
    background: { after: 200ms, every: 300ms, times: 5 }
    as: deleting
  - declare: { exchange: passing, via: n1 }
  - expect: { exists: { exchanges: passing } }
  - delete: { exchange: passing, via: n1 }
  - expect: { absent: { exchanges: passing } }
  - ctl: { node: n1, run: [rabbitmqctl, list_queues] }
    background: true
  - end: deleting
  - disconnect: n1
  - expect: { available: [left, replies, sensor] }
  - sleep: 1s
  - end: staying
  - examine: cluster
outcome:
  churn: { mayBeDeleted: true, queue: any }
  slow: { redelivered: some }
  left: { redelivered: some }
  replies: { mayBeDeleted: true }
  sensor: { mayBeDeleted: true }
`),
  );
  expect(checkOf(result, 'step-9:background')).toMatchObject({ evidence: { accepted: 5 } });
  for (const queue of ['churn', 'replies'])
    expect(result.queues[queue]?.losses?.map(({ cause }) => cause)).toEqual(['queue-gone']);
  expect(result.queues.sensor?.processed).toBeGreaterThan(0);
});
