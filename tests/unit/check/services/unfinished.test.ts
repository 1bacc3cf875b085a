// Work that a service never finishes or does twice, and what it does not set up again.
import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { called, HTTP, range, Service } from './service.js';

const WORKING = { working: 'shop', within: '1s' };
const named = ({ notJudged }) => notJudged.map(({ what }) => what);

/** It is given a message every 200 ms for 20 s, with a fault after 4. `replyTo` may answer one in its own way. */
function working(replyTo, { args = {}, left = () => [], atEnd = () => {} } = {}) {
  const history = new History();
  const feed = history.publish();
  const service = new Service(history, { to: undefined, from: 'orders', patience: '10s', ...args }).subscribe();
  const ids = [];
  for (const n of range(0, 100)) {
    if (n === 20) history.kill('n1');
    history.wait(200);
    ids.push(...feed.confirmed(1));
    if (!replyTo(n, ids, service)) service.take(ids[n]);
  }
  atEnd(history, ids);
  return service.finish(left(ids));
}

test.each([
  ['for good', 20, 100, 'fail'],
  ['for less than its patience', 65, 100, 'inconclusive'],
  ['since before the fault', 5, 100, 'inconclusive'],
  ['until it acks it', 20, 90, undefined],
])('it requeues one message %s', (_, from, until, verdict) => {
  const result = working(
    (n, ids, service) => {
      if (n >= from && n <= until && n % 5 === 0)
        service.take(ids[from], n === until ? 'ack' : 'requeue', { redelivered: n > from });
      return n === from;
    },
    { left: (ids) => (until < 100 ? [] : [ids[from]]) },
  );
  expect(verdictOf(result, 'service:shop:stuck')).toBe(verdict);
  expect(result.services.shop.findings.some(({ id }) => id === 'never-finishes')).toBe(verdict !== undefined);
});

test('it acks one message and sends it to itself again, for good', () => {
  const result = working(
    (n, ids, service) => {
      if (n < 25 || n % 5 > 0) return false;
      service.take(n === 25 ? ids[25] : `again-${n - 5}`).publish(`again-${n}`, 'confirmed', { fed: [ids[25]] });
      return n === 25;
    },
    { left: () => ['again-95'] },
  );
  expect(verdictOf(result, 'service:shop:stuck')).toBe('fail');
});

test.each([
  ['one that later ones overtook', [30], 'inconclusive'],
  ['a backlog of 10 s', range(50, 100), 'inconclusive'],
  ['the last two', [98, 99], undefined],
])('it is never given %s', (_, left, verdict) => {
  const result = working((n) => left.includes(n), { left: (ids) => left.map((n) => ids[n]) });
  expect(verdictOf(result, 'service:shop:stuck')).toBe(verdict);
  expect(named(result).some((what) => what.startsWith('Whether shop would have finished'))).toBe(true);
});

test.each([
  [0, 0],
  [1, 0],
  [2, 1],
])('its store has a message that it rejected %i times', (times, repeated) => {
  const result = working((n, ids, service) => n === 30 && service.take(ids[n], 'reject'), {
    args: { verify: 'true' },
    atEnd: (history, all) => {
      const ids = all.flatMap((id, n) => Array(n === 30 ? times : 1).fill(id));
      history.add({ type: 'verified', client: 90, lines: ids.length, requests: [], ids });
    },
  });
  expect(result.services.shop.store).toEqual({ applied: 99, missing: 0, repeated });
});

test.each([
  [0, 'pass'],
  [1, 'pass'],
  [2, 'fail'],
])('its store has a request that got a 503 %i times', (times, verdict) => {
  const history = new History();
  const service = new Service(history, { ...HTTP, verify: 'true' });
  for (const n of range(0, 20)) service.request(n, n === 9 ? 503 : 202);
  const requests = range(0, 20).flatMap((n) => Array(n === 9 ? times : 1).fill(n));
  history.add({ type: 'verified', client: 90, lines: requests.length, requests, ids: [] });
  expect(verdictOf(service.finish([]), 'service:shop:store')).toBe(verdict);
});

/** It is set up before the first fault and after each, in a life that counts from 0. */
function reconnecting(setUp, faults = 1) {
  const history = new History();
  const service = new Service(history);
  const ids = [];
  const work = () => service.publish(`m${ids.push(`m${ids.length}`) - 1}`);
  setUp(service, 0);
  work();
  for (const life of range(1, faults + 1)) {
    history.wait(2000).kill('n1').fault('start', 'n1');
    service.wire('closed', { by: 'broker' }).connect();
    setUp(service, life);
    history.expect(WORKING, work);
  }
  history.wait(2000);
  return service.finish(ids);
}

test.each([
  ['again', () => 'inbox', undefined],
  ['under a new name', (life) => `inbox-${life}`, undefined],
  ['only at its start', (life) => life === 0 && 'inbox', 'fail'],
])('it binds its exchange to another %s', (_, nameIn, verdict) => {
  const result = reconnecting((service, life) => {
    const destination = nameIn(life);
    const binding = { source: 'config', destination, routingKey: '' };
    if (destination) service.wire('exchangeBinding', { ...binding, isBound: true });
    const exchanges = ['config', destination || 'inbox'].map((name) => ({
      vhost: '/',
      name,
      type: 'fanout',
      alternate: null,
    }));
    const bindings = destination ? [{ ...binding, vhost: '/', to: 'exchange', arguments: {} }] : [];
    service.history
      .wait(10)
      .add({ type: 'routing', routing: { exchanges, bindings, queues: [{ vhost: '/', name: 'orders' }] } });
  });
  expect(verdictOf(result, 'service:shop:topology')).toBe(verdict);
});

test.each([
  ['as before', {}, undefined],
  ['with no prefetch', { prefetch: undefined }, 'fail'],
  ['with automatic acks', { autoAck: true }, 'fail'],
])('it subscribes again %s', (_, change, verdict) => {
  const result = reconnecting((service, life) =>
    service.wire('subscribed', { queue: 'orders', autoAck: false, prefetch: 10, ...(life > 0 && change) }),
  );
  expect(verdictOf(result, 'service:shop:set-up')).toBe(verdict);
});

test('it publishes without confirms after the fault', () => {
  const history = new History();
  const service = new Service(history).publish('m0');
  history.kill('n1');
  const sent = { sum: 1, exchange: '', routingKey: 'orders', persistent: true, confirms: false };
  for (const n of range(1, 20)) service.wire('published', { ...sent, n, id: `m${n}` });
  expect(verdictOf(service.finish(range(0, 20).map((n) => `m${n}`)), 'service:shop:set-up')).toBe('fail');
});

test.each([
  ['consumer', 1, undefined],
  ['consumer', 2, 'inconclusive'],
  ['temporary queue', 1, 'inconclusive'],
])('each connection adds a %s, over %i faults', (what, faults, verdict) => {
  const result = reconnecting((service, life) => {
    for (const n of range(0, life + 1)) {
      const queue = what === 'consumer' ? 'orders' : `amq.gen-${life}-${n}`;
      if (what !== 'consumer') service.wire('bound', { queue, exchange: 'events', routingKey: '' });
      service.subscribe(queue);
    }
  }, faults);
  expect(verdictOf(result, 'service:shop:set-up')).toBe(verdict);
  expect(named(result).includes('Whether shop needs all its consumers on orders')).toBe(verdict === undefined);
});

test.each([
  ['all go on', 4, 16, 'pass', false],
  ['three stop', 4, 13, 'inconclusive', false],
  ['three stop that had come only twice', 2, 13, 'pass', true],
])('of 16 loops for as many tenants, %s', (_, rounds, alive, verdict, isNamed) => {
  const history = new History();
  const service = new Service(history);
  const ids = [];
  const round = (count) => {
    for (const n of range(0, 16)) {
      const shape = service.shape({ tenant: `tenant-${'abcdefghijklmnop'[n]}` });
      if (n < count) service.publish(`m${ids.push(`m${ids.length}`) - 1}`, 'confirmed', { shape });
      history.wait(100);
    }
  };
  for (const _ of range(0, rounds)) round(16);
  history.kill('n1');
  expect(history.expect({ ...WORKING, within: '3s' }, () => [round(alive), round(alive)]).verdict).toBe(verdict);
  const result = service.finish(ids);
  expect(named(result).some((what) => what.endsWith('values of body.tenant in orders'))).toBe(isNamed);
});

test('a pace that the end of the run leaves no time to measure is named', () => {
  const history = new History();
  const service = new Service(history);
  for (const n of range(0, 70)) {
    if (n === 50) history.kill('n1');
    service.publish(`m${n}`).history.wait(100);
  }
  expect(named(service.finish(range(0, 70).map((n) => `m${n}`)))).toContain(
    'Whether shop kept the pace of its own messages to orders',
  );
});

test('JSON that has grown too large to read fails nothing', () => {
  const shapes = [];
  const result = called({}, (n, service) => {
    const size = Number(n >= 90);
    shapes[size] ??= service.shape({ lines: 'x'.repeat(1 + size * 2 ** 20) });
    return [{ shape: shapes[size] }];
  });
  expect(verdictOf(result, 'service:shop:shapes')).toBe('inconclusive');
});
