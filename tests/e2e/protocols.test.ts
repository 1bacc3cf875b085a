import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { run, scenarioFile } from './lab.js';

const TOPIC = 'exchange: amq.topic, routingKey';

function verdictsOf({ checks }) {
  return Object.fromEntries(checks.map(({ id, verdict }) => [id, verdict]));
}

// A stream cannot be purged, so it is deleted and declared again.
test('each protocol reports a purge as exactly that many lost, and takes no refusal for a confirm, nor a delivery beyond the count for a loss', async () => {
  const publishes = (count) => `
  - publish: { to: amqp10, protocol: amqp10, count: ${count} }
  - publish: { to: mqtt5, protocol: mqtt, ${TOPIC}: by.five, count: ${count} }
  - publish: { to: mqtt3, protocol: mqtt, mqttVersion: 3.1.1, ${TOPIC}: three, count: ${count} }
  - publish: { to: stream, protocol: stream, count: ${count} }`;
  const { result, exitCode } = await run(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  amqp10: {}
  mqtt5: { mqttSession: qos1 }
  mqtt3: { type: classic }
  stream: { type: stream }
  work: { deadLetter: log }
  log: { type: stream }
  full: { type: classic, arguments: { x-max-length: 0, x-overflow: reject-publish } }
  phone: { type: classic, mqttSession: qos1 }
bindings:
  - { exchange: amq.topic, queue: phone, routingKey: k }
  - { exchange: amq.topic, queue: mqtt5, routingKey: by.five }
  - { exchange: amq.topic, queue: mqtt3, routingKey: three }
  - { exchange: amq.topic, queue: full, routingKey: full }
steps:${publishes(30)}
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue], each: [amqp10, mqtt3, mqtt-subscription-mqtt5qos1], atOnce: 3 }
  - delete: stream
  - declare: { queue: stream }${publishes(20)}
  - consume: { from: mqtt3, protocol: amqp10, count: 20 }
  - consume: { from: mqtt5, protocol: mqtt, count: 15 }
  - consume: { from: stream, protocol: stream, count: 20 }
  - publish: { to: full, protocol: amqp10, count: 5 }
  - publish: { to: full, protocol: mqtt, ${TOPIC}: full, count: 5 }
  - publish: { to: full, protocol: amqp10, ${TOPIC}: nowhere, count: 5 }
  - publish: { to: full, protocol: mqtt, ${TOPIC}: nowhere, count: 5 }
  - publish: { to: amqp10, protocol: amqp10, rate: 50 }
  - publish: { to: mqtt5, protocol: mqtt, ${TOPIC}: by.five, rate: 50 }
  - publish: { to: stream, protocol: stream, rate: 50 }
  - disconnect: n1
  - expect: { available: [amqp10, mqtt5, stream] }
  - cutClients: n1
  - expect: { unavailable: [amqp10, mqtt5, stream], for: 1s }
  - heal
  - expect: { available: [amqp10, mqtt5, stream] }
  - expect: { unavailable: [amqp10, mqtt5, stream], for: 1s }
  - publish: { to: work, count: 5, headers: { n: 1, empty: '' } }
  - consume: { from: work, reply: reject, count: 5 }
  - consume: { from: log, protocol: stream, count: 5 }
  # MQTT delivers a transient message with no ack, so more come than the count.
  - publish: { to: phone, ${TOPIC}: k, persistent: false, count: 20 }
  - consume: { from: phone, protocol: mqtt, count: 5 }
outcome:
  phone: { lost: any }
  log: { skipped: none, reread: none }
  full: { lost: any, refused: 20, returned: 10 }
`),
  );
  const { phone, ...queues } = result.queues;
  expect(phone.processed).toBeGreaterThan(5);
  expect(phone.losses.map(({ cause }) => cause)).toEqual(phone.lost > 0 ? ['auto-ack'] : []);
  const losses = Object.entries(queues).map(([queue, { lost, losses }]) => [queue, lost, losses[0]?.cause]);
  expect(losses).toEqual([
    ['amqp10', 30, 'purged'],
    ['mqtt5', 30, 'purged'],
    ['mqtt3', 30, 'purged'],
    ['stream', 30, 'queue-gone'],
    ['work', 0, undefined],
    ['log', 0, undefined],
    ['full', 0, undefined],
  ]);
  const failed = Object.entries(verdictsOf(result)).filter(([, verdict]) => verdict !== 'pass');
  expect(failed.map(([id, verdict]) => `${id.replace(/^step-(\d+):.*/, 'step $1')} ${verdict}`).sort()).toEqual(
    ['lost:amqp10', 'lost:mqtt3', 'lost:mqtt5', 'lost:stream', ...Array(3).fill('step 28')].map((id) => `${id} fail`),
  );
  expect(exitCode).toBe(1);
});

test('what has not crossed when the first site is destroyed is lost, and what has is not', async () => {
  const { result } = await run(
    scenarioFile(`
cluster: { nodes: 2, secondSite: n2 }
queues: { orders: {}, shovelled: { node: n2 }, federated: { node: n2 } }
exchanges: { events: { type: direct } }
shovels: { push: { from: orders, to: shovelled } }
federation: { pull: { from: events, routingKey: paid, to: federated } }
steps:
  - publish: { to: orders, count: 20 }
  - publish: { to: federated, exchange: events, routingKey: paid, count: 20 }
  - expect: { depth: [shovelled, federated], is: 20 }
  - isolate: { site: second }
  - publish: { to: orders, count: 7 }
  - publish: { to: federated, exchange: events, routingKey: paid, count: 9 }
  - destroy: { site: first }
`),
  );
  expect(
    Object.entries(result.queues).map(([queue, { processed, lost, losses }]) => [
      queue,
      processed,
      lost,
      losses[0]?.cause,
    ]),
  ).toEqual([
    ['orders', 20, 7, 'not-crossed'],
    ['shovelled', 20, 0, undefined],
    ['federated', 20, 9, 'not-crossed'],
  ]);
  expect(result.verdict).toBe('fail');
});

test('a loss at the far end of a link is not put down to the link, a backlog behind a cut is waited for, and a marker pushes nothing out', async () => {
  const { result } = await run(
    scenarioFile(`
cluster: { nodes: 2, secondSite: n2 }
queues:
  orders: {}
  shovelled: { node: n2 }
  federated: { node: n2 }
  bounded: { type: classic, arguments: { x-max-length: 20 } }
  backlog: { arguments: { x-max-length: 3000 } }
  pulled: { node: n2 }
  relayed: { node: n2 }
exchanges: { events: { type: fanout }, late: { type: fanout } }
bindings: [{ exchange: events, queue: bounded }]
shovels:
  push: { from: orders, to: shovelled, ackMode: no-ack }
  fetch: { from: backlog, to: pulled, runsAt: destination }
federation:
  pull: { from: events, to: federated, ackMode: no-ack }
  relay: { from: late, to: relayed }
steps:
  - publish: { to: orders, count: 20 }
  - publish: { to: [federated, bounded], exchange: events, count: 20 }
  - expect: { depth: [shovelled, federated], is: 20 }
  - ctl: { node: n2, run: [rabbitmqctl, purge_queue], each: [shovelled, federated] }
  - isolate: n2
  - publish: { to: backlog, count: 3000 }
  - publish: { to: relayed, exchange: late, count: 3000 }
  - sleep: 5s
`),
  );
  expect(Object.entries(result.queues).map(([queue, { lost, losses }]) => [queue, lost, losses[0]?.cause])).toEqual([
    ['orders', 20, 'purged'],
    ['shovelled', 0, undefined],
    ['federated', 20, 'purged'],
    ...['bounded', 'backlog', 'pulled', 'relayed'].map((queue) => [queue, 0, undefined]),
  ]);
  // A shovel without acks leaves no word of what it passed on, so its far end cannot be judged.
  expect(Object.entries(verdictsOf(result)).filter(([, verdict]) => verdict !== 'pass')).toEqual([
    ['lost:orders', 'fail'],
    ['lost:shovelled', 'inconclusive'],
    ['lost:federated', 'fail'],
  ]);
});

test('a compressed batch is read or named as not judged, and is never taken for lost', async () => {
  const streams = ['plain', 'gzip', 'snappy', 'lz4', 'zstd'];
  const program = packagePath('tests', 'e2e', 'batch-publisher.js');
  const { result, exitCode } = await run(
    scenarioFile(
      JSON.stringify({
        cluster: { nodes: 1, plugins: ['rabbitmq_stream'] },
        queues: Object.fromEntries(streams.map((name) => [name, { type: 'stream' }])),
        steps: streams.map((to, code) => ({ client: { run: [process.execPath, program, String(code)], to } })),
      }),
    ),
  );
  const verdicts = verdictsOf(result);
  expect(streams.map((name) => verdicts[`lost:${name}`])).toEqual(['pass', 'pass', ...Array(3).fill('inconclusive')]);
  expect(result.checks.find(({ id }) => id === 'lost:lz4').detail).toContain('compressed with LZ4');
  expect(exitCode).toBe(3);
});
