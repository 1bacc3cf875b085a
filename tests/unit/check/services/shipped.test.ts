import { expect, test } from 'vitest';
import { check, History, verdictOf } from '../history.js';
import { HTTP, Service } from './service.js';

const WORKING = { working: 'shop', within: '5s' };

/** A consumer of `orders` that has been at work for a second, and is restarted when it exits. */
function consuming({ autoAck = false, replyTo } = {}) {
  const history = new History();
  const feed = history.publish({ replyTo });
  const service = new Service(history, { to: undefined, from: 'orders', restart: 'always' });
  const subscribe = () => service.wire('subscribed', { queue: 'orders', autoAck });
  let bornAt = history.now;
  /** Ten messages a second. `isAnswered` is asked for each by its number. */
  const work = (seconds, isAnswered = () => Boolean(replyTo)) => {
    for (let count = 0; count < seconds * 10; count++) {
      const [id] = feed.confirmed();
      service.take(id);
      if (isAnswered(count)) feed.add('replied', { seq: Number(id.split('.')[1]) });
      history.wait(100);
    }
  };
  const exit = (backOffMs) => {
    service.wire('closed', { by: 'client' });
    const livedMs = history.now - bornAt;
    history.add({ type: 'restarting', client: 90, how: 'code 1', lastWords: 'Error: gone', livedMs, backOffMs });
    bornAt = history.now + backOffMs;
  };
  const comeBack = () => {
    history.wait(Math.max(0, bornAt - history.now) + 100);
    service.connect();
    subscribe();
  };
  subscribe();
  work(3);
  return { history, feed, service, work, exit, comeBack };
}

test('exits that a fault explains cost only their back-off, which is not taken from the patience', () => {
  const { history, service, work, exit, comeBack } = consuming();
  history.kill('n1');
  exit(0);
  history.wait(200);
  exit(10_000);
  const working = history.expect(WORKING, () => [comeBack(), work(11)]);
  const result = service.finish([]);
  expect([working.verdict, verdictOf(result, 'service:shop')]).toEqual(['pass', 'pass']);
  expect(result.services.shop).toMatchObject({ findings: [], faults: [{ restarts: { count: 2, backOffMs: 10_000 } }] });
});

test('a service that does not come back after its back-off fails', () => {
  const { history, exit } = consuming();
  history.kill('n1');
  exit(10_000);
  expect(history.expect(WORKING, () => history.wait(15_100)).verdict).toBe('fail');
});

test('a new life has not passed before it has lasted', () => {
  const { history, work, exit, comeBack } = consuming();
  history.kill('n1');
  exit(0);
  expect(history.expect(WORKING, () => [comeBack(), work(6)]).verdict).toBe('inconclusive');
});

test.each([
  [1, 'inconclusive'],
  [2, 'fail'],
])('%i more exits on a whole cluster are %s, although it works in between', (count, verdict) => {
  const { history, service, work, exit, comeBack } = consuming();
  history.kill('n1');
  history.expect(WORKING, () => {
    for (let life = 0; life <= count; life++) [exit(0), comeBack(), work(life === count ? 11 : 1)];
  });
  const result = service.finish([]);
  expect(check(result, 'service:shop')).toMatchObject({ verdict, detail: expect.stringContaining('Error: gone') });
  expect(result.services.shop.findings.map(({ id }) => id)).toEqual(['crash-loop']);
});

test('an exit with automatic acks may have lost what the wire calls acked', () => {
  const { history, service, work, exit, comeBack } = consuming({ autoAck: true });
  history.kill('n1');
  history.expect(WORKING, () => [exit(0), comeBack(), work(11)]);
  expect(verdictOf(service.finish([]), 'service:shop:doubts')).toBe('inconclusive');
});

test('a request that it accepted and took with it is lost, restart or not', () => {
  const history = new History();
  const service = new Service(history, { ...HTTP, restart: 'always' });
  service.request(0, 202).publish('a', 'confirmed', { requests: [0] });
  history.kill('n1');
  service.request(1, 202).wire('closed', { by: 'client' });
  history.add({ type: 'restarting', client: 90, how: 'code 1', lastWords: '', livedMs: history.now, backOffMs: 0 });
  service
    .connect()
    .request(2, 202)
    .publish('c', 'confirmed', { requests: [2] });
  expect(verdictOf(service.finish(['a', 'c']), 'service:shop:requests')).toBe('fail');
});

test.each([
  ['each request', () => true, 'pass', []],
  ['no request', () => false, 'fail', ['stops-answering']],
  ['one request in four', (count) => count % 4 === 0, 'fail', ['partly-recovers']],
])('a server that acks all and replies to %s after a fault', (_, isAnswered, verdict, findings) => {
  const { history, service, work } = consuming({ replyTo: true });
  history.kill('n1');
  work(1, () => false);
  const working = history.expect(WORKING, () => work(6, isAnswered));
  const { lost, findings: found } = service.finish([]).services.shop;
  expect([working.verdict, found.map(({ id }) => id), lost]).toEqual([verdict, findings, 0]);
});

test('a server that is only slower than its feed costs its callers, and does not fail', () => {
  const { history, feed, service } = consuming({ replyTo: true });
  history.kill('n1');
  const backlog = feed.confirmed(60);
  history.wait(11_000);
  const working = history.expect(WORKING, () => {
    for (const id of backlog) {
      service.take(id);
      feed.add('replied', { seq: Number(id.split('.')[1]) });
      history.wait(100);
    }
  });
  expect([working.verdict, service.finish([]).services.shop.requests.failed]).toEqual(['pass', 60]);
});
