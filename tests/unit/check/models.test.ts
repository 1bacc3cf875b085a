import fc from 'fast-check';
import { expect, test } from 'vitest';
import { History, verdictOf } from './history.js';

// The models here restate the definitions with plain arrays, and share no code with the judge.
const RUNS = { seed: 20_260_101, numRuns: 250 };
const NODES = ['n1', 'n2', 'n3'];
const few = (item, maxLength, minLength = 0) => fc.array(item, { minLength, maxLength, size: 'max' });
const sum = (items, count) => items.reduce((total, item) => total + Number(count(item)), 0);

test('the accounts and the lost verdict agree with a naive model', () => {
  const message = fc.record({
    publisher: fc.nat(1),
    tries: few(fc.constantFrom('confirmed', 'confirmed', 'nacked', 'returned', 'silence'), 3),
    replies: few(fc.constantFrom('ack', 'requeue', 'never', 'reject', 'duplicate'), 3),
    isDrained: fc.boolean(),
    isDeadLetter: fc.boolean(),
  });
  const amount = fc.constantFrom('none', 'some', 'all');
  const property = fc.property(few(message, 8), amount, fc.boolean(), (generated, lost, hasDeadLetters) => {
    const messages = generated.map((m) => ({
      ...m,
      replies: m.tries.length > 0 ? m.replies : [],
      isDrained: m.tries.length > 0 && m.isDrained,
      isDeadLetter: m.tries.length > 0 && m.isDeadLetter && hasDeadLetters,
    }));
    const queues = hasDeadLetters ? { orders: { deadLetter: 'dead' }, dead: {} } : { orders: {} };
    const h = new History({ queues, outcome: { orders: { lost } } });
    const publishers = [h.publish(), h.publish({ via: 'n2' })];
    const consumer = h.consume();
    for (const m of messages) {
      const p = publishers[m.publisher];
      [m.id] = p.gets(m.tries[0] ?? 'unsent');
      for (const reply of m.replies) consumer.take(m.id, reply);
      for (const answer of m.tries.slice(1)) p.answer(p.send(m.id), answer);
    }
    const idsOf = (key) => messages.filter((m) => m[key]).map(({ id }) => id);
    const result = h.finish({ orders: idsOf('isDrained'), dead: idsOf('isDeadLetter') });

    const isConfirmed = (m) => m.tries.includes('confirmed');
    const isOpen = (m) => !isConfirmed(m) && m.tries.includes('silence');
    const processings = (m) => sum(m.replies, (reply) => reply === 'ack') + m.isDrained;
    const repeats = (m) => Math.max(0, m.replies.length + m.isDrained - 1);
    const duplicates = (m) => Math.max(0, processings(m) - 1);
    // A message that comes again was not rejected after all.
    const isRejected = (m) => m.replies.at(-1) === 'reject';
    const isDiscarded = (m) => !processings(m) && (isRejected(m) || m.isDeadLetter);
    const model = {
      attempted: messages.length,
      confirmed: sum(messages, isConfirmed),
      indeterminate: sum(messages, isOpen),
      refused: sum(messages, (m) => !isConfirmed(m) && !isOpen(m)),
      claimed: sum(messages, isConfirmed),
      processed: sum(messages, (m) => processings(m) > 0),
      discarded: sum(messages, isDiscarded),
      lost: sum(messages, (m) => isConfirmed(m) && !processings(m) && !isDiscarded(m)),
      duplicated: sum(messages, duplicates),
      redelivered: sum(messages, (m) => repeats(m) - duplicates(m)),
      recovered: sum(messages, (m) => processings(m) > 0 && !isConfirmed(m)),
      unexpected: 0,
    };
    const isMet = { none: model.lost === 0, some: model.lost > 0, all: model.lost === model.claimed }[lost];
    expect(result.queues.orders).toMatchObject(model);
    expect(verdictOf(result, 'lost:orders')).toBe(model.claimed === 0 ? 'inconclusive' : isMet ? 'pass' : 'fail');
  });
  fc.assert(property, RUNS);
});

test('unavailable agrees with a naive model', () => {
  const [EFFECT, STEP, HOLD_ENDS, STEP_ENDS] = [100, 200, 500, 600];
  // Half milliseconds keep every event clear of those four moments.
  const delay = fc.option(fc.nat(500), { freq: 2 });
  const message = fc.record({
    node: fc.constantFrom(...NODES),
    sent: fc.nat(HOLD_ENDS - 1).map((t) => t + 0.5),
    answer: fc.constantFrom('confirmed', 'nacked'),
    answeredAfter: delay,
    deliveredAfter: delay,
  });
  const seen = new Set();
  const property = fc.property(few(message, 4), (messages) => {
    const h = new History();
    const publishers = Object.fromEntries(NODES.map((via) => [via, h.publish({ via })]));
    const consumer = h.consume('orders', 'n2');
    const at = (m, after) => (after === null ? Infinity : m.sent + after);
    const ids = new Map();
    const acts = messages
      .flatMap((m) => [
        [m.sent, () => ids.set(m, publishers[m.node].send())],
        [at(m, m.answeredAfter), () => publishers[m.node].answer(ids.get(m), m.answer)],
        [at(m, m.deliveredAfter), () => consumer.take(ids.get(m))],
      ])
      .filter(([t]) => t < STEP_ENDS)
      .sort(([a], [b]) => a - b);
    const playTo = (end) => {
      while (acts[0]?.[0] < end) {
        const [t, act] = acts.shift();
        h.wait(Math.max(0, t - h.now));
        act();
      }
      h.wait(end - h.now);
    };
    h.kill('n1', () => playTo(EFFECT));
    playTo(STEP);
    const { verdict } = h.expect({ unavailable: 'orders', for: `${HOLD_ENDS - STEP}ms` }, () => playTo(STEP_ENDS));

    const fresh = messages.filter((m) => m.sent > EFFECT);
    const isServed = (m) =>
      at(m, m.deliveredAfter) < HOLD_ENDS || (m.answer === 'confirmed' && at(m, m.answeredAfter) < HOLD_ENDS);
    const attempts = fresh.filter((m) => m.node !== 'n1' && at(m, m.answeredAfter) > STEP);
    let allowed = ['inconclusive'];
    if (fresh.some(isServed)) allowed = ['fail'];
    else if (attempts.some((m) => m.sent > STEP || m.answeredAfter === null)) allowed = ['pass'];
    // A publish from before the step that was answered during it may or may not be taken as an attempt.
    else if (attempts.length > 0) allowed = ['pass', 'inconclusive'];
    expect(allowed).toContain(verdict);
    seen.add(verdict);
  });
  fc.assert(property, RUNS);
  expect(seen.size).toBe(3);
});

test('stalls agree with a naive model', () => {
  const act = fc.record({
    after: fc.integer({ min: 1, max: 900 }),
    what: fc.constantFrom('n1', 'n2', 'n1', 'n2', 'kill', 'restart', 'start'),
  });
  const property = fc.property(few(act, 14), (acts) => {
    const h = new History();
    const publishers = { n1: h.publish({ via: 'n1' }), n2: h.publish({ via: 'n2' }) };
    const waiting = { n1: publishers.n1.send(), n2: publishers.n2.send() };
    const confirms = [];
    const harms = [];
    let [t, step] = [0, 2];
    for (const { after, what } of acts) {
      h.wait(after);
      t += after;
      if (what in publishers) {
        publishers[what].answer(waiting[what]);
        waiting[what] = publishers[what].send();
        confirms.push({ t, via: what });
      } else {
        h.fault(what, 'n3');
        step++;
        if (what !== 'start') harms.push({ t, step });
      }
    }
    const { stalls } = h.wait(50).finish();

    const gaps = [null, 'n1', 'n2'].flatMap((via) => {
      const edges = [0, ...confirms.filter((each) => via === null || each.via === via).map((each) => each.t), t + 50];
      return edges.slice(1).map((to, i) => ({
        // With no fault before it, only a gap of over a second is listed, under the step that published.
        step:
          harms.findLast((harm) => harm.t < to)?.step ?? (to - edges[i] > 1010 ? (via === 'n2' ? 2 : 1) : undefined),
        via,
        ms: to - edges[i],
        ended: to <= t,
      }));
    });
    const key = (each) => `${each.step} ${each.via}`;
    const booked = gaps.filter((gap) => gap.step !== undefined);
    const longest = booked.filter((gap) => !booked.some((other) => key(other) === key(gap) && other.ms > gap.ms));
    expect(stalls.map(key).sort()).toEqual([...new Set(booked.map(key))].sort());
    for (const { step, via, ms, ended } of stalls) expect(longest).toContainEqual({ step, via, ms, ended });
  });
  fc.assert(property, RUNS);
});
