import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { called, HTTP, range, Service } from './service.js';

/** Each of 40 requests leads to two messages that the service acks itself. `rowsOf` names the rows of one. */
function passedOn(rowsOf) {
  const history = new History();
  const service = new Service(history, { ...HTTP, verify: 'true' }).subscribe();
  const rows = [];
  for (let n = 0; n < 40; n++) {
    service.request(n, 202);
    for (const id of [`a${n}`, `b${n}`]) service.publish(id, 'confirmed', { requests: [n] }).take(id);
    rows.push(...[...rowsOf(n)].map((row) => (row === 'r' ? n : row + n)));
  }
  const [requests, ids] = ['number', 'string'].map((type) => rows.filter((row) => typeof row === type));
  history.add({ type: 'verified', client: 90, lines: rows.length, requests, ids });
  const result = service.finish([]);
  const { missing, repeated } = result.services.shop.store;
  return [verdictOf(result, 'service:shop:store'), missing, repeated];
}

test.each([
  ['each request', () => 'r', 'pass', 0, 0],
  ['each message', () => 'ab', 'pass', 0, 0],
  ['each request and each message', () => 'rab', 'pass', 0, 0],
  ['each request under one id or another', (n) => 'rab'[n % 3], 'pass', 0, 0],
  ['each message but one', (n) => (n === 30 ? 'a' : 'ab'), 'fail', 1, 0],
  ['each request, and lacks one message', (n) => (n === 30 ? 'ra' : 'rab'), 'fail', 1, 0],
  ['each request, and only the messages of the first', (n) => (n < 15 ? 'rab' : 'r'), 'fail', 25, 0],
  ['each request, and one message twice', (n) => (n === 30 ? 'rabb' : 'rab'), 'fail', 0, 1],
])('a service passes its requests on to itself, and its store has %s', (_, rowsOf, ...expected) => {
  expect(passedOn(rowsOf)).toEqual(expected);
});

test.each([
  ['all', () => true, 'pass'],
  ['all but a last batch', (n) => n < 140, 'pass'],
  ['only what came before the fault', (n) => n < 60, 'fail'],
  ['only what came before the repair', (n) => n < 90, 'inconclusive'],
  ['all but what came during the fault', (n) => n < 60 || n >= 90, 'inconclusive'],
  ['every other since the fault', (n) => n < 60 || n % 2 === 0, 'inconclusive'],
  ['nothing', () => false, 'inconclusive'],
])('its store is whole after SIGTERM, and before that it holds %s', (_, isWritten, verdict) => {
  const result = called({ args: { verify: 'true' } }, (n, { history }) => {
    const verified = { type: 'verified', client: 90, lines: 150, requests: range(0, 150), ids: [] };
    if (n === 149)
      history.add({ ...verified, requests: verified.requests.filter(isWritten), isRunning: true }).add(verified);
    return [{}];
  });
  expect([verdictOf(result, 'service:shop:store'), result.verdict]).toEqual([verdict, verdict]);
});

test.each([
  ['was accepted while the command ran', 500, 'pass'],
  ['had been accepted before the command ran', 10, 'inconclusive'],
])('before SIGTERM, its store lacks one request that %s', (_, ms, verdict) => {
  const result = called({ args: { verify: 'true' } }, (n, { history }) => {
    const verified = { type: 'verified', client: 90, lines: 150, requests: range(0, 150), ids: [] };
    const requests = verified.requests.filter((each) => each !== 145);
    if (n === 149) history.add({ ...verified, requests, isRunning: true, ms }).add(verified);
    return [{}];
  });
  expect(verdictOf(result, 'service:shop:store')).toBe(verdict);
});
