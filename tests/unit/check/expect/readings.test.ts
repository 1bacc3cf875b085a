import { describe, expect, test } from 'vitest';
import { exportReading } from '../../../../src/steps/export.js';
import { History } from '../history.js';

const scenario = { queues: { orders: { name: 'real', vhost: 'v' } }, exchanges: { events: { vhost: 'v' } } };
const queue = { vhost: 'v', name: 'real' };
const binding = { vhost: 'v', exchange: 'events', queue: 'real', routingKey: 'k' };
const bound = { bindings: [{ exchange: 'events', queue: 'orders', routingKey: 'k' }] };
const topology = (parts) => ({
  kind: 'topology',
  queues: [],
  exchanges: [],
  ...parts,
  bindings: (parts?.bindings ?? []).map((each) => ({ ...each, arguments: {} })),
});
const replicas = (committed, applied) => ({ kind: 'replicas', replicas: { orders: { committed, applied } } });
const files = (...paths) => ({ kind: 'files', id: '1.0', files: paths.map((path) => ({ node: 'n1', path })) });
const unanswered = { kind: 'unanswered', reason: 'no node answers' };

const limited = { ...queue, arguments: { 'x-max-length': 5 } };
const rule = { vhost: 'v', name: 'p', pattern: '^r', applyTo: 'queues', priority: 0, definition: { expires: 9 } };
const defined = { queues: [limited], bindings: [binding], policies: [rule] };
const exported = (parts) => ({ kind: 'definitions', ...defined, ...parts });

function verdictOf(it, during) {
  const h = new History(scenario);
  return h.expect(it, () => during(h)).verdict;
}

describe.each([
  [
    { exists: { queues: 'orders' } },
    topology({ queues: [queue] }),
    [
      topology({
        queues: [
          { ...queue, vhost: '/' },
          { ...queue, name: 'orders' },
        ],
      }),
    ],
  ],
  [
    { exists: { queues: 'orders', exchanges: 'events' } },
    topology({ queues: [queue], exchanges: [{ vhost: 'v', name: 'events' }] }),
    [topology({ queues: [queue] })],
  ],
  [
    { exists: bound },
    topology({ bindings: [binding] }),
    Object.keys(binding).map((key) => topology({ bindings: [{ ...binding, [key]: 'other' }] })),
  ],
  [
    { absent: { queues: 'orders', ...bound } },
    topology(),
    [topology({ queues: [queue] }), topology({ bindings: [binding] })],
  ],
  [
    { defined },
    exported({ queues: [{ ...limited, name: 'more' }, limited], bindings: [{ ...binding, routingKey: 'j' }, binding] }),
    [
      ...[{}, { ...limited.arguments, 'x-expires': 9 }].map((args) => ({ queues: [{ ...queue, arguments: args }] })),
      { queues: [{ ...limited, vhost: '/' }] },
      { bindings: [{ ...binding, routingKey: 'j' }] },
      ...[[], [{ ...rule, priority: 1 }], [rule, { ...rule, operator: true }]].map((policies) => ({ policies })),
    ].map(exported),
  ],
  [{ depth: 'orders', is: 0 }, { kind: 'depths', depths: { orders: 0 } }, [{ kind: 'depths', depths: { orders: 1 } }]],
  [
    { members: 'orders', are: 2 },
    { kind: 'members', members: { orders: ['n1', 'n2'] } },
    [{}, { orders: ['n1'] }, { orders: ['n1', 'n2', 'n3'] }].map((members) => ({ kind: 'members', members })),
  ],
  [
    { caughtUp: 'orders' },
    replicas(9, { n1: 9, n2: 9 }),
    [replicas(9, { n1: 9, n2: 8 }), replicas(9, { n1: 9, n2: null }), { kind: 'replicas', replicas: {} }],
  ],
  [
    { onDisk: 'orders', in: '*.wal' },
    files('quorum/01.wal'),
    [files(), files('01.wal.bak'), files('01xwal'), files('01.wal', '01.segment')],
  ],
])('%j within 1s', (expectation, right, wrongs) => {
  const it = { ...expectation, within: '1s' };

  test('passes on a right reading in time, even after a wrong one', () => {
    expect(verdictOf(it, (h) => h.read(wrongs[0]).wait(990).read(right))).toBe('pass');
  });

  test('fails on a wrong reading asked for after the deadline', () => {
    for (const wrong of wrongs) expect(verdictOf(it, (h) => h.wait(1001).read(wrong))).toBe('fail');
  });

  test.each([
    ['no reading', (h) => h.wait(2000)],
    ['no answer', (h) => h.wait(2000).read(unanswered)],
    ['a right reading that came late', (h) => h.read(right, 2000)],
    ['a wrong reading asked for before the deadline', (h) => h.read(wrongs[0], 2000)],
  ])('is inconclusive with %s', (_, during) => {
    expect(verdictOf(it, during)).toBe('inconclusive');
  });
});

test('a queue that cannot be counted is not empty', () => {
  expect(verdictOf({ depth: 'orders', is: 0 }, (h) => h.wait(20_000).read({ kind: 'depths', depths: {} }))).toBe(
    'inconclusive',
  );
});

test("a step does not pass on an earlier step's reading", () => {
  const h = new History();
  h.expect({ depth: 'orders', is: 0 }, () => h.read({ kind: 'depths', depths: { orders: 0 } }));
  expect(h.expect({ depth: 'orders', is: 0 }).verdict).toBe('inconclusive');
});

test('every copy of a queue must meet the expectation', () => {
  const h = new History({ queues: { orders: { copies: 2 } } });
  const reading = { kind: 'depths', depths: { 'orders-1': 0, 'orders-2': 1 } };
  expect(h.expect({ depth: 'orders', is: 0 }, () => h.wait(20_000).read(reading)).verdict).toBe('fail');
});

describe('caughtUp under traffic', () => {
  const trailing = (h) =>
    h
      .read(replicas(100, { n1: 100, n2: 90 }))
      .wait(200)
      .read(replicas(200, { n1: 200, n2: 190 }));

  test('aims at what was committed when the step began', () => {
    expect(verdictOf({ caughtUp: 'orders' }, trailing)).toBe('pass');
  });

  test('keeps a fixed goal when the first reading found no leader', () => {
    expect(verdictOf({ caughtUp: 'orders' }, (h) => trailing(h.read({ kind: 'replicas', replicas: {} })))).toBe('pass');
  });
});

test.each([
  ['PRECONDITION_FAILED', 'PRECONDITION_FAILED', false, 'pass'],
  ['PRECONDITION_FAILED', 'PRECONDITION_FAILED', true, 'fail'],
  ['PRECONDITION_FAILED', 'RESOURCE_LOCKED', false, 'fail'],
  ['PRECONDITION_FAILED', 'ok', true, 'fail'],
  ['ok', 'ok', true, 'pass'],
  ['ok', 'PRECONDITION_FAILED', false, 'fail'],
  ['ok', undefined, false, 'inconclusive'],
])('redeclare that should give %s and gives %s (channel open: %s) is %s', (gives, answer, channelOpen, verdict) => {
  const reading = answer ? { kind: 'declare', answer, text: '', channelOpen } : unanswered;
  expect(verdictOf({ redeclare: 'orders', with: { type: 'classic' }, gives }, (h) => h.read(reading))).toBe(verdict);
});

test.each([
  [0, 'fail'],
  [900, 'inconclusive'],
])('a queue that is still too deep at the deadline, after a lag of %i ms in the lab, is a %s', (lag, verdict) => {
  const during = (h) =>
    h
      .lag(lag)
      .wait(1100 - lag)
      .read({ kind: 'depths', depths: { orders: 5 } });
  expect(verdictOf({ depth: 'orders', is: 0, within: '1s' }, during)).toBe(verdict);
});

describe('unchanged', () => {
  const own = { ...queue, type: 'classic', durable: true, arguments: {} };
  const link = { vhost: 'v', source: 'events', destination: 'real', destination_type: 'queue', routing_key: 'k' };
  const before = { vhosts: [{ name: 'v' }], queues: [own], bindings: [link], policies: [rule] };
  const judged = (changes, more = {}, backup = { definitions: 'n1' }) => {
    const h = new History(scenario);
    const read = (file) => h.read(exportReading(JSON.stringify(file)));
    h.step({ backup, as: 'b' }, () => backup.definitions && read(before));
    return h.expect({ unchanged: 'b', ...more }, () => read({ ...before, ...changes }));
  };
  const late = (changes) => {
    const h = new History(scenario);
    h.step({ backup: { definitions: 'n1' }, as: 'b' }, () => h.read(exportReading(JSON.stringify(before))));
    return h.expect({ unchanged: 'b' }, () =>
      h.wait(10_001).read(exportReading(JSON.stringify({ ...before, ...changes }))),
    );
  };

  test.each([
    [{ queues: [{ ...own, type: 'quorum' }] }, 'the queue real in the vhost v differs'],
    [{ bindings: [] }, 'a binding events -> real in the vhost v is missing'],
    [{ bindings: [link, { ...link, routing_key: 'more' }] }, 'a binding events -> real in the vhost v differs'],
    [{ policies: [{ ...rule, priority: 1 }] }, 'the policy p in the vhost v differs'],
    [{ vhosts: [{ name: 'v' }, { name: 'holding' }] }, 'the vhost holding is new'],
  ])('fails on %j', (changes, words) => {
    expect(late(changes)).toMatchObject({ verdict: 'fail', detail: expect.stringContaining(words) });
  });

  test('passes where only a type is now stated, or an excepted queue is gone', () => {
    expect(judged({ queues: [{ ...own, arguments: { 'x-queue-type': 'classic' } }] }).verdict).toBe('pass');
    expect(judged({ queues: [], bindings: [] }, { except: 'orders' }).verdict).toBe('pass');
  });

  test('cannot pass on a backup of volumes', () => {
    expect(judged({}, {}, { volume: 'n1' }).verdict).toBe('inconclusive');
  });
});
