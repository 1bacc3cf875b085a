import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { HTTP, range, Service } from './service.js';

/** 100 messages go into a stream, with a fault at the 40th. `replyOf` gives nothing for one that the service never gets. */
function streamed(replyOf, isStored) {
  const history = new History({ queues: { orders: { type: 'stream' } } });
  const service = new Service(history, isStored ? { verify: 'true' } : {}).subscribe();
  for (const n of range(0, 100)) {
    if (n === 40) history.kill('n1');
    if (n === 60) history.fault('start', 'n1');
    service.publish(`m${n}`);
    if (replyOf(n)) service.take(`m${n}`, replyOf(n));
    history.wait(100);
  }
  const ids = range(0, 100).flatMap((n) => (isStored?.(n) ? `m${n}` : []));
  if (isStored) history.add({ type: 'verified', client: 90, lines: ids.length, requests: [], ids });
  const result = service.finish(range(0, 100).map((n) => `m${n}`));
  const isNamed = result.notJudged.some(({ why }) => why.includes('a stream'));
  return [verdictOf(result, 'service:shop:stream'), result.services.shop.lost, isNamed];
}

const heldOne = (n) => (n === 40 ? 'never' : 'ack');

test.each([
  ['all', () => 'ack', undefined, ['pass', 0, false]],
  ['all but those of the fault', (n) => (n < 40 || n >= 50) && 'ack', undefined, ['fail', 10, false]],
  ['all but one, which its store has', (n) => n !== 45 && 'ack', () => true, ['inconclusive', null, false]],
  ['all but the first and the last', (n) => n > 3 && n < 97 && 'ack', undefined, ['pass', 0, true]],
  ['every other, as with a filter', (n) => n % 2 === 0 && 'ack', undefined, ['inconclusive', null, true]],
  ['all, and does not ack one', heldOne, undefined, ['pass', null, true]],
  ['all, and stores the one that it does not ack', heldOne, () => true, ['pass', 0, false]],
  ['all, and neither acks nor stores one', heldOne, (n) => n !== 40, ['fail', 1, false]],
])('of a stream, a service reads %s', (_, replyOf, isStored, expected) => {
  expect(streamed(replyOf, isStored)).toEqual(expected);
});

/** Each request leads to messages with fresh ids, which the service acks and stores. `sumsOf` stands for their bodies. */
function forwarded(sumsOf, further = []) {
  const history = new History();
  const service = new Service(history, { ...HTTP, verify: 'true' }).subscribe();
  const ids = [...further];
  for (const n of range(0, 60)) {
    if (n === 30) history.kill('n1');
    service.request(n, 202);
    for (const [index, sum] of sumsOf(n).entries()) {
      const id = `job-${n}-${index}`;
      service.publish(id, 'confirmed', { requests: [n], sum }).take(id, 'ack', { redelivered: n === 30 });
      ids.push(id);
    }
    history.wait(50);
  }
  history.add({ type: 'verified', client: 90, lines: ids.length, requests: [], ids });
  return service.finish([]);
}

test.each([
  ['once each', () => [1], 'pass', 0],
  ['twice, with an equal body', (n) => (n === 35 ? [1, 1] : [1]), 'fail', 1],
  ['twice after a redelivery, with another body', (n) => (n === 30 ? [1, 2] : [1]), 'fail', 1],
  ['with a further row that nothing explains', (n) => (n === 35 ? [1, 2] : [1]), 'inconclusive', 0],
  ['in one or two parts', (n) => (n % 2 ? [1, 2] : [1]), 'pass', 0],
  ['in one or two parts, and one twice', (n) => (n === 30 ? [1, 1] : n % 2 ? [1, 2] : [1]), 'fail', 1],
])('a service stores its work under fresh ids, %s', (_, sumsOf, ...expected) => {
  const result = forwarded(sumsOf);
  expect([verdictOf(result, 'service:shop:store'), result.services.shop.store.repeated]).toEqual(expected);
});

test('an id in the store that belongs to no work is named', () => {
  expect(forwarded(() => [1], ['stray']).notJudged.map(({ what }) => what)).toContain(
    '1 id of this run in the store of shop',
  );
});

test('a named auto-delete queue that went with its connection is a finding', () => {
  const history = new History();
  const service = new Service(history);
  const read = () =>
    service
      .wire('temporary', { queue: 'ship', isAutoDelete: true })
      .subscribe('ship')
      .take('a', 'ack', { queue: 'ship' });
  read();
  history.kill('n1');
  service.wire('closed', { by: 'broker' }).connect();
  read();
  const { lost, findings } = service.finish([]).services.shop;
  expect([lost, findings.some(({ id }) => id === 'transient-queue')]).toEqual([null, true]);
});

/** Each request leads to a message, whose id is stored. With `hasTimer`, it also sends messages that no request leads to. */
function timed(args, hasTimer) {
  const history = new History();
  const service = new Service(history, { ...HTTP, verify: 'true', ...args });
  for (const n of range(0, 60)) {
    if (n === 30) history.kill('n1');
    service.request(n, 202);
    service.publish(`order-${n}`, 'confirmed', { requests: [n] });
    if (hasTimer && n % 5 === 0) service.publish(`invoice-${n}`);
    history.wait(50);
  }
  const ids = range(0, 60).map((n) => `order-${n}`);
  history.add({ type: 'verified', client: 90, lines: 60, requests: range(0, 60), ids });
  const result = service.finish([...ids, ...range(0, hasTimer ? 12 : 0).map((n) => `invoice-${5 * n}`)]);
  return { result, notJudged: result.notJudged.map(({ what }) => what).join('\n') };
}

test.each([
  [true, 'inconclusive'],
  [false, 'pass'],
])('requests do not show what a timer drops before sending (timer: %s)', (hasTimer, verdict) => {
  const { result, notJudged } = timed({ failOn: ['dropped-before-sending'] }, hasTimer);
  expect(verdictOf(result, 'service:shop:findings')).toBe(verdict);
  expect(notJudged.includes('dropped, before sending them')).toBe(hasTimer);
});

test("the id of a request's message belongs to that request in the store", () => {
  expect(timed({}, false).notJudged).not.toContain('of this run in the store');
});
