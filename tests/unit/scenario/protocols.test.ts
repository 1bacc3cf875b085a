import { expect, test } from 'vitest';
import { pluginsNeededBy } from '../../../src/scenario/needs.js';
import { parseScenario } from '../../../src/scenario/parse.js';

const QUEUES = 'queues: { q: {}, s: { type: stream }, m: { mqttSession: qos1 } }';
const TOPIC = 'protocol: mqtt, exchange: amq.topic, routingKey: k';

function withStep(step, rest = '') {
  return parseScenario(`${QUEUES}\nsteps: [${step}]\n${rest}`, 'test.yaml');
}

test.each([
  ['publish: { to: q, count: 1, protocol: mqtt }', 'MQTT publishes to a topic'],
  [`publish: { to: q, count: 1, ${TOPIC}/x }`, 'dots between its levels'],
  [`publish: { to: q, count: 1, ${TOPIC}, persistent: false }`, 'persistent at QoS 1'],
  [`publish: { to: q, count: 1, ${TOPIC}, mqttVersion: 3.1.1, mandatory: true }`, 'only MQTT 5 at QoS 1'],
  [`publish: { to: q, count: 1, ${TOPIC}, priority: 1 }`, '"priority" does not go with the protocol mqtt'],
  [`publish: { to: q, count: 1, ${TOPIC}, body: text }`, 'MQTT has no message id'],
  ['publish: { to: q, count: 1, protocol: stream }', 'needs a stream'],
  ['publish: { to: s, count: 1, protocol: stream, via: n2 }', 'the node that the broker names'],
  ['publish: { to: s, count: 1, protocol: stream, size: 2000000 }', 'holds 1 MiB'],
  ['publish: { to: s, count: 1, dedupe: true }', '"dedupe" does not go with the protocol amqp091'],
  ['publish: { to: q, count: 1, protocol: amqp10, mandatory: false }', 'tells of an unroutable message'],
  ['consume: { from: q, protocol: mqtt }', 'mqttSession: qos1'],
  ['consume: { from: m, protocol: mqtt, autoAck: true }', 'mqttSession: qos0'],
  ['consume: { from: m, protocol: mqtt, reply: reject }', 'can only acknowledge'],
  ['consume: { from: m, protocol: mqtt, via: all }', 'one client at a time'],
  ['{ consume: { from: m, protocol: mqtt } }, { consume: { from: m, protocol: mqtt } }', 'is still connected'],
  ['{ publish: { to: s, protocol: stream, count: 1, headers: { a: 1 } } }', 'only text'],
  ['consume: { from: s, resume: next }', '"resume" does not go with the protocol amqp091'],
])('%s is refused', (step, message) => {
  expect(() => withStep(step)).toThrow(message);
});

test('"skipped" needs a stream that is read', () => {
  expect(() => withStep('publish: { to: s, count: 1 }', 'outcome: { s: { skipped: none } }')).toThrow(
    'is for a stream that',
  );
});

test('a step gets the defaults of its protocol, and can be saved and read again', () => {
  const scenario = withStep(`publish: { to: q, count: 1, ${TOPIC}, mqttVersion: 5, confirms: false }`);
  expect(scenario.steps[0].publish).toMatchObject({ persistent: false, mandatory: false, mqttVersion: '5' });
  expect(parseScenario(JSON.stringify(scenario), 'test.yaml')).toEqual(scenario);
  expect(pluginsNeededBy(scenario)).toEqual(['rabbitmq_mqtt']);
});

const SITES =
  'cluster: { nodes: 4, secondSite: n4 }\nqueues: { q: {}, far: { node: n4 } }\nexchanges: { e: { type: direct } }';

test.each([
  ['shovels: { a: { from: q, to: far, uri: "amqp://elsewhere" } }', 'sleep: 1s', 'unknown key "uri"'],
  ['shovels: { a: { from: far, to: q } }', 'sleep: 1s', 'from a queue of the first site'],
  ['federation: { a: { from: e, to: far }, b: { from: e, to: far } }', 'sleep: 1s', 'another link leads'],
  ['federation: { a: { from: e, to: q } }', 'sleep: 1s', 'in the second site'],
  ['federation: { a: { from: amq.topic, to: far } }', 'sleep: 1s', 'a direct or a fanout exchange'],
  ['bindings: [{ exchange: e, queue: far }]', 'sleep: 1s', 'the exchanges are in the first site'],
  ['', 'publish: { to: far, count: 1 }', '"far" is in the second site'],
  [
    'federation: { a: { from: e, routingKey: k, to: far } }',
    'publish: { to: far, exchange: e, count: 1 }',
    'exchange and key of a federation link',
  ],
  ['', 'expect: { available: far }', 'works only in the first'],
  ['', 'expect: { cluster: whole }', 'does not go with a second site'],
])('with two sites, %s and %s is refused', (links, step, message) => {
  expect(() => parseScenario(`${SITES}\n${links}\nsteps: [${step}]`, 'test.yaml')).toThrow(message);
});

test.each([
  ['isolate: { site: second }', '', 'there is only one site'],
  ['sleep: 1s', 'shovels: { a: { from: q, to: m } }', 'needs a second site'],
])('with one site, %s %s is refused', (step, rest, message) => {
  expect(() => withStep(step, rest)).toThrow(message);
});
