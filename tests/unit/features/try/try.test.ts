import { expect, test } from 'vitest';
import { parseDefinitions } from '../../../../src/definitions/read/definitions.js';
import { TRY_FAULTS } from '../../../../src/features/try/faults.js';
import { tryScenario } from '../../../../src/features/try/scenario.js';
import { parseScenario } from '../../../../src/scenario/parse.js';
import { episodesText } from '../../../../src/scenario/write.js';

const here = (each) => ({ vhost: '/', ...each });

/** `bindings` are `[exchange, key, queue, arguments]`. An exclusive queue is in no export. */
function written({
  queues = {},
  exchanges = {},
  internal = [],
  bindings = [],
  published = [],
  consumed = [],
  fed = consumed,
  answered = [],
  feed = {},
  heartbeat = 10,
  faults = TRY_FAULTS,
}) {
  const all = Object.entries(queues).map(([name, more]) =>
    here({ name, durable: true, auto_delete: false, arguments: {}, ...more }),
  );
  const own = Object.entries(exchanges).map(([name, type]) =>
    here({ name, type, durable: true, auto_delete: false, internal: internal.includes(name), arguments: {} }),
  );
  const bound = bindings.map(([source, key, destination, args = {}]) =>
    here({ source, destination, routing_key: key, destination_type: 'queue', arguments: args }),
  );
  const discovery = {
    rabbitmq: '4.2.5',
    definitions: parseDefinitions(
      JSON.stringify({ queues: all.filter(({ exclusive }) => !exclusive), exchanges: own, bindings: bound }),
      'export',
    ),
    routing: {
      queues: all,
      exchanges: own.map((each) => ({ ...each, alternate: null })),
      bindings: bound.map((each) => ({ ...each, to: 'queue', routingKey: each.routing_key })),
    },
    published: published.map(([exchange, routingKey]) => here({ exchange, routingKey })),
    consumed: consumed.map((name) => here({ name })),
    fed: fed.map((name) => here({ name })),
    answered: answered.map((name) => here({ name })),
    heartbeat,
  };
  const trial = {
    name: 'shop',
    service: { run: ['node', 'a b.js'] },
    cluster: { nodes: 3 },
    sample: { body: 'a: b\n# c' },
    feed,
    faults,
    patienceMs: 20_000,
  };
  const { head, episodes } = tryScenario(discovery, trial);
  const scenario = parseScenario(episodesText(head, episodes), 'try.yaml');
  const first = (verb) => scenario.steps.find((step) => verb in step)?.[verb];
  return {
    ...scenario,
    service: first('service'),
    feed: first('publish'),
    feeds: scenario.steps.flatMap(({ publish }) => publish ?? []),
    drain: first('consume'),
  };
}

test('a consumer is fed the way its senders would reach it, and must not reject into nothing', () => {
  const { feed, drain, service, outcome } = written({
    queues: { orders: {} },
    exchanges: { shop: 'topic' },
    bindings: [['shop', 'orders.*', 'orders']],
    consumed: ['orders'],
  });
  expect(feed).toMatchObject({ to: ['orders'], exchange: 'shop', routingKey: 'orders.sample', body: 'a: b\n# c' });
  expect([drain, service.to, service.from, outcome.orders.discarded]).toEqual([
    undefined,
    undefined,
    ['orders'],
    'none',
  ]);
});

test("a Celery worker's monitoring events are owed to no queue", () => {
  const { queues, service } = written({
    queues: { celery: {} },
    exchanges: { celeryev: 'topic' },
    published: [['celeryev', 'worker.heartbeat']],
    consumed: ['celery'],
  });
  expect([Object.keys(queues), service.ignore]).toEqual([['celery'], ['celeryev']]);
});

test('a publisher whose messages reach no queue gets one, which is drained', () => {
  const { queues, bindings, drain } = written({
    exchanges: { shop: 'direct' },
    published: [
      ['shop', 'a'],
      ['shop', 'b'],
    ],
  });
  expect(queues).toMatchObject({ 'sink.shop': { type: 'quorum' } });
  expect([bindings.map(({ routingKey }) => routingKey), drain.from]).toEqual([['a', 'b'], ['sink.shop']]);
});

test('dead-letter queues are followed, and temporary and unused ones are not', () => {
  const { queues, service, outcome } = written({
    queues: {
      orders: { arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' } },
      dead: {},
      unused: {},
      gossip: { auto_delete: true },
      'amq.gen-1': { exclusive: true },
    },
    exchanges: { events: 'fanout' },
    bindings: [['events', '', 'gossip']],
    published: [['events', 'beat']],
    consumed: ['orders', 'gossip', 'amq.gen-1'],
  });
  expect([Object.keys(queues), service.ignore, outcome.orders.discarded]).toEqual([
    ['orders', 'dead'],
    ['events'],
    undefined,
  ]);
});

test('a service with only temporary queues is refused', () => {
  expect(() => written({ queues: { mine: { exclusive: true } }, consumed: ['mine'] })).toThrow(/nothing to judge/);
});

test('after a silent loss, it gets the time that its own heartbeat needs', () => {
  const { steps } = written({ queues: { orders: {} }, consumed: ['orders'], heartbeat: 60 });
  expect(steps.flatMap(({ expect: it }) => it?.within ?? [])).toEqual([
    ...Array(4).fill('20s'),
    '140s',
    ...Array(3).fill('20s'),
  ]);
});

test('what goes by its headers is not ignored, and the queues that it may reach are followed', () => {
  const discovery = {
    queues: { orders: {}, bills: {} },
    exchanges: { sorted: 'headers' },
    bindings: [['sorted', '', 'bills', { kind: 'bill' }]],
    published: [['sorted', '']],
  };
  const { queues, service } = written({ ...discovery, consumed: ['orders'] });
  expect([Object.keys(queues), service.ignore]).toEqual([['orders', 'bills'], undefined]);
  expect(() => written(discovery)).toThrow(/headers or a plugin choose the queue, as at the exchange sorted/);
});

test('replies do not make the lab ignore all else that goes by the default exchange', () => {
  const { service } = written({
    queues: { orders: {}, mine: { exclusive: true } },
    published: ['amq.gen-1', 'mine', ''].map((key) => ['', key]),
    consumed: ['orders'],
  });
  expect(service.ignore).toBeUndefined();
});

test('a fault that is named twice runs once', () => {
  const { steps } = written({ queues: { orders: {} }, consumed: ['orders'], faults: ['alarm', 'alarm'] });
  expect(steps.filter((step) => 'alarm' in step)).toHaveLength(1);
});

test('a consumer is not fed through an internal exchange, which takes no publishes', () => {
  const { feed } = written({
    queues: { orders: {} },
    exchanges: { inner: 'fanout' },
    internal: ['inner'],
    bindings: [['inner', '', 'orders']],
    consumed: ['orders'],
  });
  expect([feed.to, feed.exchange]).toEqual([['orders'], undefined]);
});

/** Rascal's pattern: what `billing` rejects waits in a queue, and comes back through an exchange of its own. */
const RETRYING = {
  queues: {
    billing: { arguments: { 'x-dead-letter-exchange': 'retry' } },
    waiting: { arguments: { 'x-dead-letter-exchange': 'back', 'x-message-ttl': 2000 } },
    shipping: {},
  },
  exchanges: { back: 'topic', events: 'topic', retry: 'topic' },
  bindings: [
    ['back', '#', 'billing'],
    ['events', 'order.*', 'billing'],
    ['events', 'order.paid', 'shipping'],
    ['retry', '#', 'waiting'],
  ],
  consumed: ['billing', 'shipping'],
};

function waysOf(discovery) {
  return written(discovery).feeds.map(({ exchange, routingKey, to }) => `${exchange} ${routingKey} ${to}`);
}

test('a feed comes by the exchange of real traffic, and is owed to each queue that it reaches', () => {
  expect(waysOf(RETRYING)).toEqual(['events order.sample billing', 'events order.paid shipping,billing']);
});

test("the ways of its dead letters are in the scenario, so that the service's first reject is followed", () => {
  expect(written(RETRYING).bindings.map(({ exchange, queue }) => `${exchange} ${queue}`)).toEqual(
    expect.arrayContaining(['retry waiting', 'back billing']),
  );
});

test('each queue can have its own key, headers and sample', () => {
  const feed = { billing: { key: 'order.new', headers: { tenant: 'a' }, sample: { body: 'bill' } } };
  expect(written({ ...RETRYING, feed }).feeds).toMatchObject([
    { exchange: 'events', routingKey: 'order.new', headers: { tenant: 'a' }, body: 'bill' },
    { routingKey: 'order.paid', body: 'a: b\n# c' },
  ]);
});

test.each([{ key: 'user.new', exchange: 'events' }, { exchange: 'evnets' }, { exchange: 'retry' }])(
  'a feed with %j is refused, since it would not reach its queue',
  (billing) => {
    expect(() => written({ ...RETRYING, feed: { billing } })).toThrow(/reaches billing.*events with "order.sample"/);
  },
);

test("a queue that is switched off gets no other queue's feed either, and need not be at work", () => {
  const { feeds, service, queues } = written({ ...RETRYING, feed: { '*': 'off', shipping: {} } });
  expect(feeds.map(({ exchange, to }) => [exchange, to])).toEqual([[undefined, ['shipping']]]);
  expect([service.from, Object.keys(queues)]).toEqual([['shipping'], expect.arrayContaining(['billing'])]);
});

test('a headers exchange is fed the headers that its binding asks for', () => {
  const { feeds } = written({
    queues: { bills: {}, all: {}, others: {} },
    exchanges: { sorted: 'headers' },
    bindings: [
      ['sorted', '', 'bills', { 'x-match': 'all', kind: 'bill', version: 2 }],
      ['sorted', '', 'all', { 'x-match': 'any', kind: 'bill', size: 'large' }],
      ['sorted', '', 'others', { kind: 'other' }],
    ],
    consumed: ['bills'],
  });
  expect(feeds).toMatchObject([{ exchange: 'sorted', headers: { kind: 'bill', version: 2 }, to: ['bills', 'all'] }]);
});

test("Moleculer's own queues are neither fed nor followed, and one that carries work is if it is named", () => {
  const names = ['MOL.REQ.host-7', 'MOL.EVENT.host-7', 'MOL.REQB.$node.list', 'MOL.EVENTB.mail.order'];
  const moleculer = { queues: Object.fromEntries(names.map((name) => [name, {}])), consumed: names };
  expect(() => written(moleculer)).toThrow(/a framework's own.*--feed/);
  const { feeds, queues, service } = written({ ...moleculer, feed: { [names[3]]: {} } });
  expect([feeds.length, Object.keys(queues).length, service.ignore]).toEqual([1, 1, [names[2]]]);
});

test.each([
  [[], {}, undefined],
  [['orders'], {}, true],
  [['orders'], { orders: { reply: false } }, undefined],
  [[], { orders: { reply: true } }, true],
])('with replies from %j and the rules %j, the feed has replyTo: %s', (answered, feed, replyTo) => {
  expect(written({ queues: { orders: {} }, consumed: ['orders'], answered, feed }).feed.replyTo).toBe(replyTo);
});
