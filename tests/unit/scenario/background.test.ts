import { expect, test } from 'vitest';
import { parseScenario } from '../../../src/scenario/parse.js';

const HEAD = `queues:
  q: {}
  placed: { members: [n1, n2] }
  own: { type: classic, exclusive: true }
  clean: { type: classic, exclusive: true, mqttSession: qos1 }
  s: { type: stream }`;
const withSteps = (steps) => parseScenario(`${HEAD}\nsteps: [${steps}]`, 'test.yaml');

test.each([
  ['{ kill: n1, background: true }', 'unknown key "background"'],
  ['{ delete: q, background: { every: 5ms } }', 'the least is 10ms'],
  ['{ delete: q, background: { times: 2 } }', '"times" needs "every"'],
  ['{ delete: q, background: { every: 1s, times: 100001 } }', 'from 1 to 100000'],
  [Array(51).fill('{ delete: q, background: true }').join(), 'the limit is 50'],
  ['{ delete: own, background: true }', 'only its own connection'],
  ['{ declare: { queue: placed }, background: true }', 'as a number'],
  ['{ ctl: { node: n1, run: [rabbitmqctl, purge_queue, q] }, background: true }', 'a tool may only read'],
  ['{ delete: q, background: true }, { expect: { sameLeader: q } }', 'step 1 may move the leader'],
  ['delete: { queue: q, via: [n1, n2] }', 'add "background: true"'],
  ['delete: { queue: q, via: n9 }', 'unknown node "n9"'],
  ['delete: { exchange: nowhere }', 'unknown exchange'],
  ['consume: { from: q, hold: 5, prefetch: 5 }', 'a larger "prefetch"'],
  ['consume: { from: q, ackAfter: 1s, autoAck: true }', '"ackAfter" needs'],
  ['consume: { from: q, hold: 1, count: 5 }', 'neither hold nor stay'],
  ['consume: { from: q, hold: 1, protocol: amqp10 }', 'does not go with the protocol'],
  ['consume: { from: s, hold: 1 }', 'is a stream'],
  ['consume: { from: own, via: all }', 'one client at a time'],
  ['{ consume: { from: own } }, { consume: { from: own } }', 'still owns'],
  ['{ consume: { from: own } }, { delete: own }', 'only the consumer that owns'],
  ['consume: { from: clean, protocol: mqtt }', 'bind it to amq.topic'],
])('%s is refused', (steps, message) => {
  expect(() => withSteps(steps)).toThrow(message);
});

test('a leader can be judged once the step in the background has ended', () => {
  const { steps } = withSteps('{ delete: q, background: true, as: d }, { end: d }, { expect: { sameLeader: q } }');
  expect(steps[0]).toEqual({ delete: ['q'], background: true, as: 'd' });
});
