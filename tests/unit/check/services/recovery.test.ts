import { expect, test } from 'vitest';
import { ServiceChecker } from '../../../../src/check/checkers/services.js';
import { Judge } from '../../../../src/check/judge.js';
import { History, verdictOf } from '../history.js';
import { HTTP, NO_PACE, Service } from './service.js';

const WORKING = { working: 'shop', within: '1s' };

/** A service that reads `orders`, with the lab's publisher that feeds it. */
function consuming() {
  const history = new History();
  const feed = history.publish();
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  return { history, service, next: () => feed.confirmed()[0] };
}

test.each([
  [202, 'pass', []],
  [500, 'fail', ['stops-answering']],
])('a service that publishes again and answers with %i', (status, verdict, findings) => {
  const history = new History();
  const service = new Service(history, HTTP).request(0, 202).publish('a', 'confirmed', { requests: [0] });
  history.kill('n1');
  const check = history.expect(WORKING, () => {
    service.request(1, status).publish('b', 'confirmed', { requests: [1] });
    history.wait(1500);
  });
  expect([check.verdict, service.finish(['a', 'b']).services.shop.findings.map(({ id }) => id)]).toEqual([
    verdict,
    findings,
  ]);
});

test.each([
  ['still acks its backlog', 900, 'inconclusive'],
  ['has stopped acking', 10, 'fail'],
])('a consumer that acks no new delivery, and %s', (_, ackedAfter, verdict) => {
  const { history, service, next } = consuming();
  service.take(next());
  const old = next();
  history.kill('n1');
  const check = history.expect(WORKING, () => {
    next();
    history.wait(ackedAfter);
    service.take(old, 'ack', { heldMs: 5000 });
    history.wait(1100 - ackedAfter);
  });
  expect(check.verdict).toBe(verdict);
});

test('a fault is not blamed for a consumer that never acked anything', () => {
  const { history, service, next } = consuming();
  service.take(next(), 'requeue');
  history.kill('n1');
  const check = history.expect(WORKING, () => service.take(next(), 'requeue').history.wait(1500));
  expect(check).toMatchObject({ verdict: 'inconclusive', detail: expect.stringContaining('never acked') });
});

test('a consumer that is in the middle of a long job is tested by the fault', () => {
  const { history, service, next } = consuming();
  const id = next();
  history.wait(5000).kill('n1').fault('start', 'n1').wait(1000);
  expect(verdictOf(service.take(id, 'ack', { heldMs: 6000 }).finish([]), 'service:shop:faults')).toBe('pass');
});

test('a connection to a node that has been restarted is a sound one', () => {
  const { history, service, next } = consuming();
  service.take(next());
  history.fault('restart', 'n2', () => service.wire('closed', { by: 'broker' }).connect().subscribe());
  expect(history.expect(WORKING, () => service.take(next())).verdict).toBe('pass');
});

test('a connection that it gave up for silence is lost, although the other side never closes it', () => {
  const history = new History();
  const service = new Service(history, NO_PACE).publish('content:1');
  history.fault('pause', 'n2');
  const held = { n: 9, id: 'content:2', sum: 1, exchange: '', routingKey: 'orders', persistent: true, confirms: true };
  service.wire('published', held).history.wait(20_000);
  const result = service.wire('gaveUp').connect().publish('content:2').finish(['content:1', 'content:2']);
  expect(result.verdict).toBe('pass');
  expect(result.services.shop.faults[0].reconnectedMs).toBe(20_000);
});

test('a service that came back once, and then not again, has not reconnected', () => {
  const history = new History();
  const service = new Service(history).publish('a');
  history.kill('n1');
  service.wire('closed', { by: 'broker' }).connect().wire('closed', { by: 'broker' });
  expect(service.finish(['a']).services.shop.faults[0].reconnectedMs).toBeNull();
});

test('a second fault does not make the lab forget a process that the first took', () => {
  const { history, service, next } = consuming();
  service.connect().subscribe().take(next());
  history.kill('n2').kill('n3');
  service.connect().subscribe();
  const check = history.expect(WORKING, () => service.take(next()).history.wait(1500));
  expect(check).toMatchObject({ verdict: 'inconclusive', detail: expect.stringContaining('and had 2') });
});

test.each([
  ['nothing', () => {}, true],
  ['a repair', ({ history }) => history.fault('start', 'n1'), false],
  ['a lost connection', (service) => service.wire('closed', { by: 'broker' }), false],
  ['a closed channel', (service) => service.wire('refused', { reason: 'PRECONDITION_FAILED' }), false],
  ['a cancelled consumer', (service) => service.wire('unsubscribed', { queue: 'orders' }), false],
])('whether a pass stands until the end, after %s', (_, disturb, stands) => {
  const { history, service, next } = consuming();
  history.kill('n1').expect(WORKING, () => service.take(next()));
  disturb(service);
  const judge = new Judge();
  for (const event of history.events) judge.take(event);
  expect(judge.checker(ServiceChecker).named('shop').recovery.isJudged).toBe(stands);
});

test('a service that crashed did not reconnect, although its next life does', () => {
  const history = new History();
  const service = new Service(history).publish('a');
  history.kill('n2');
  service.wire('closed', { by: 'broker' });
  history.add({ type: 'exited', client: 90, how: 'code 1', isAsked: false, isDone: false, lastWords: '' });
  history.fault('start', 'n2');
  expect(history.expect(WORKING, () => {}).verdict).toBe('fail');
  history.add({ type: 'program', client: 90, step: 1 }).wait(10);
  const { faults } = service.connect().publish('b').finish(['a', 'b']).services.shop;
  expect(faults).toMatchObject([{ crashed: true, reconnectedMs: null, publishedMs: null }]);
});

test.each([
  ['for the last ten seconds', 10_000, 0, 'inconclusive'],
  ['for a moment', 100, 0, 'pass'],
  ['only while the lab ends it', 0, 5000, 'pass'],
])('a consumer with a prefetch of 1 passes its watch, and then holds a message %s', (_, beforeMs, afterMs, verdict) => {
  const history = new History();
  const ids = history.publish().confirmed(61);
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  for (const id of ids.slice(0, 30)) service.take(id);
  history.wait(1500).kill('n1');
  history.expect({ working: 'shop', within: '5s' }, () =>
    ids.slice(30, 60).map((id) => service.take(id).history.wait(100)),
  );
  history.wait(beforeMs).add({ type: 'stopped', client: 90 }).wait(afterMs);
  service.take(ids[60], 'never', { heldMs: beforeMs + afterMs });
  history.add({ type: 'exited', client: 90, how: 'SIGTERM', isAsked: true, isDone: false, lastWords: '' });
  expect(verdictOf(history.finish({ orders: [ids[60]] }), 'service:shop:share') ?? 'pass').toBe(verdict);
});
