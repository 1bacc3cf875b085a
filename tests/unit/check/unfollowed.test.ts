import { expect, test } from 'vitest';
import { judgeRun } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { History } from './history.js';
import { unpack } from './recorded.js';
import { Service } from './services/service.js';

const bound = (source, destination, routingKey = '', args = {}, to = 'queue') => ({
  vhost: '/',
  source,
  destination,
  to,
  routingKey,
  arguments: args,
});
const routing = (type, bindings) => ({
  type: 'routing',
  routing: {
    queues: ['orders', 'seen', 'silent', 'stranger'].map((name) => ({ vhost: '/', name })),
    exchanges: [
      { vhost: '/', name: 'x', type, alternate: null },
      { vhost: '/', name: 'inner', type: 'direct', alternate: 'rest' },
      { vhost: '/', name: 'rest', type: 'fanout', alternate: null },
    ],
    bindings,
  },
});
const SEEN = bound('x', 'seen', 'orders');
const BY_KEY = [SEEN, bound('x', 'silent', 'extra')];
const KIND_A = bound('x', 'seen', '', { kind: 'a' });
const DIED = { deaths: { first: 'orders', counts: { orders: 1 } } };

/** In each, the exchange `x` takes one message to `seen`, and `silent` delivers nothing. */
const SENDERS = {
  lab: (h, args) => h.publish(args).confirmed(),
  client(h, { to = 'orders' }) {
    h.step({ client: { run: ['node', 'app.js'], to } }, (step) => h.add({ type: 'program', client: 90, step }));
    h.add({ type: 'claim', client: 90, id: 'a' });
    return ['a'];
  },
  service(h, { to = 'orders', exchange = '', wire = {} }) {
    new Service(h, { to }).publish('a', 'confirmed', { exchange, ...wire });
    return ['a'];
  },
};
const MOVES = {
  publish: (h, send, args) =>
    h.consume('seen').take(send(h, { ...args, to: 'seen', exchange: 'x', routingKey: 'orders' })),
  'dead letter'(h, send, args) {
    h.add({ type: 'deadLettering', queue: 'orders', exchange: 'x', routingKey: null });
    const ids = send(h, args);
    h.consume().take(ids, 'reject');
    h.consume('seen').take(ids, 'ack', DIED);
  },
  shovel(h, send, args) {
    const shovel = { 'src-queue': 'orders', 'dest-exchange': 'x', 'dest-exchange-key': 'orders' };
    h.ctl(['set_parameter', 'shovel', 's', JSON.stringify(shovel)]);
    h.consume('seen').take(send(h, args));
  },
};
const DOUBTS = {
  'a headers exchange': { type: 'headers', bindings: [KIND_A, bound('x', 'silent', '', { kind: 'b' })] },
  "a plugin's exchange": { type: 'x-random', bindings: [SEEN, bound('x', 'silent', 'orders')] },
  'a CC header': { bindings: BY_KEY, args: { headers: { CC: 'extra' } } },
  'a BCC header': { bindings: BY_KEY, args: { headers: { BCC: 'extra' } } },
  'an alternate exchange behind headers': {
    type: 'headers',
    bindings: [KIND_A, bound('x', 'inner', '', { kind: 'b' }, 'exchange'), bound('rest', 'silent')],
  },
  'a binding that changed': { bindings: [SEEN], later: [SEEN, bound('x', 'silent', 'orders')] },
  'a queue that the scenario lacks': { bindings: [SEEN, bound('x', 'stranger', 'orders')], queue: '"stranger"' },
};

function run(move, sender, { type = 'topic', bindings, later, args = {} }) {
  const h = new History({ queues: { orders: {}, seen: {}, silent: {} }, exchanges: { x: { type: 'topic' } } });
  h.add(routing(type, bindings));
  MOVES[move](h, SENDERS[sender], args);
  if (later) h.add(routing(type, later));
  return h.finish();
}
const copyNotes = ({ notJudged }) => notJudged.filter(({ what }) => /copies/i.test(what)).map(({ what }) => what);

const TABLE = Object.keys(MOVES).flatMap((move) => [
  ...Object.entries(DOUBTS).map(([name, doubt]) => [move, 'lab', name, doubt]),
  [move, 'client', 'keys that the lab does not see', { bindings: BY_KEY }],
  [move, 'service', 'keys that an old history lacks', { bindings: BY_KEY, args: { wire: { hidesKeys: true } } }],
]);

test.each(TABLE)('%s, from the %s, with %s: the queue that delivered nothing is named', (move, sender, _, doubt) => {
  expect(copyNotes(run(move, sender, doubt)).join()).toContain(doubt.queue ?? 'silent');
});

test.each(Object.keys(MOVES))('%s: a queue to which a known key does not lead is not named', (move) => {
  for (const sender of ['lab', 'service']) {
    const result = run(move, sender, { bindings: BY_KEY });
    expect([result.queues.silent.lost, copyNotes(result)]).toEqual([0, []]);
  }
});

test.each([
  ['headers', 'fail', 1],
  ['x-random', 'pass', 0],
])('with the same bindings on %s, a dead letter that only the sibling delivered is a %s', (type, verdict, lost) => {
  const result = run('dead letter', 'lab', { type, bindings: [KIND_A, { ...KIND_A, destination: 'silent' }] });
  expect([result.verdict, result.queues.silent.lost]).toEqual([verdict, lost]);
});

test.each([
  ['up', 'federation: x -> rabbit@n1:/:inner', true],
  ['/', 'federation: x -> rabbit@n1:inner', true],
  ['up', 'federation: x -> rabbit@n1:/:other', false],
])('in the vhost %s, the link "%s" names the queue behind it: %s', (vhost, name, isNamed) => {
  const h = new History({ queues: { orders: {}, silent: {} } });
  const event = routing('topic', [bound('inner', 'silent', 'key')]);
  event.routing.queues.push({ vhost, name });
  h.add(event);
  const result = h.finish({ orders: h.publish({ to: 'orders' }).confirmed(), silent: [] });
  expect(copyNotes(result)).toEqual(isNamed ? ['Copies that federation may have put in silent'] : []);
});

test('a queue that delivers what no known route brings is named', () => {
  const h = new History({ queues: { orders: {}, seen: {} } });
  h.add(routing('topic', []));
  const orders = h.publish({ to: 'orders' }).confirmed(3);
  expect(copyNotes(h.finish({ orders, seen: [orders[0]] }))).toEqual(['Copies that may be missing from seen']);
});

test('on a real broker, the downstream queues of links that a ctl step made are named', async () => {
  const result = await judgeRun(unpack('link-ack-modes', scratch()));
  const named = copyNotes(result)
    .join()
    .match(/[\w-]*upstream-[\w-]+/g);
  expect([result.verdict, named.sort()]).toEqual([
    'pass',
    ['no-ack', 'on-confirm', 'on-publish'].map((mode) => `full-upstream-${mode}`),
  ]);
});
