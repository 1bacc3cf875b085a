import { describe, expect, test } from 'vitest';
import { Examination } from '../../../src/check/health/examination.js';
import { presentHealth } from '../../../src/check/health/present.js';
import { renderJunit } from '../../../src/report/junit.js';
import { renderSummary } from '../../../src/report/summary.js';
import { renderResult } from '../../../src/report/terminal.js';
import { check, History, verdictOf } from './history.js';
import { group, NODES, state } from './states.js';

const LONG = 130_000;
const DOWN = { role: 'down', term: undefined, applied: undefined, committed: undefined };
const GONE = { state: 'gone', reason: 'is gone', members: undefined, sees: undefined };
const SILENT = { state: 'unknown', reason: 'no answer', members: undefined, sees: undefined };
const withMembers = (members, more = {}) => state({ groups: [group({ members })], ...more });
const deadMember = withMembers({ n3: DOWN });
const stream = (members) => state({ groups: [group({ kind: 'stream', members })] });
const counted = (counts) => state({ groups: [group({ counts: { ready: 0, unacked: 0, consumers: 1, ...counts } })] });
const disk = (changes) => {
  const use = { bytes: 61e6, segments: 2, messages: 1, messageBytes: 256, oldest: 3, snapshot: 0, ...changes };
  return withMembers({ n1: { disk: use } });
};
const shovel = (...on) => state({ links: [{ kind: 'shovel', vhost: '/', name: 'out', on }] });
const silentOnShovel = (...on) => state({ links: [{ ...shovel(...on).links[0], silentOn: ['n1'] }] });
const gaveUp = (signature, more = {}) => ({
  ...{ kind: 'gave-up', signature, about: [], count: 1, isPast: false, output: ['reason: reached_max'] },
  ...more,
});
const logged = (entry, members = {}) => withMembers(members, { nodes: { n3: { log: [entry] } } });

/** A run in which nothing is lost, and whose cluster is like this from its end on. */
function endingWith(cluster, scenario = {}, ms = LONG) {
  const h = new History(scenario);
  const orders = h.publish().confirmed();
  h.becomes(...[cluster].flat()).examinesMs = ms;
  return h.finish({ orders });
}

const named = ({ health }) => health.map(({ id, node }) => [id, node].filter(Boolean).join(' '));

describe('a cluster that stays broken fails the run', () => {
  const alone = { members: ['n1'], sees: ['n1'] };
  const lists = [
    { by: ['n1', 'n2'], members: ['n1', 'n2'] },
    { by: ['n3'], members: ['n1', 'n2', 'n3'] },
  ];
  const dispute = { what: 'the exchange x', vhost: '/', listedBy: ['n1', 'n2'], missingOn: ['n3'] };
  test.each([
    ['a dead member', deadMember, ['member-down n3']],
    ['a member that does not answer', withMembers({ n2: { isBusy: true } }), ['member-down n2']],
    ['a member that never ends its recovery', withMembers({ n2: { role: 'recover' } }), ['member-down n2']],
    ['a member that hangs', withMembers({ n1: { role: 'unknown', isBusy: true } }), ['member-down n1']],
    ["an idle stream's writer that hangs", stream({ n1: { isBusy: true } }), ['member-down n1']],
    ["an idle stream's replica that hangs", stream({ n3: { isBusy: true } }), ['member-down n3']],
    [
      'a replica that hangs and lags',
      stream({ n3: { isBusy: true, applied: 90, committed: 90 } }),
      ['member-behind n3'],
    ],
    ['a member that is one entry behind', withMembers({ n2: { applied: 99 } }), ['member-behind n2']],
    [
      'a member that applies nothing of what it writes',
      withMembers({ n2: { applied: 9, written: 100 } }),
      ['member-behind n2'],
    ],
    [
      'a member that lacks the last entry',
      withMembers({ n2: { applied: 99, committed: 99, written: 99 } }),
      ['member-behind n2'],
    ],
    ['a member whose disk takes nothing', withMembers({ n2: { last: 100, written: 2 } }), ['member-behind n2']],
    [
      'a leader that commits nothing',
      withMembers(Object.fromEntries(NODES.map((name) => [name, { last: 120, written: 120 }]))),
      ['member-behind n1'],
    ],
    ['a vhost that does not run', state({ nodes: { n2: { deadVhosts: ['tenant'] } } }), ['vhost-down n2']],
    ['a member in an old term', withMembers({ n2: { term: 1 } }), ['member-behind n2']],
    ['a second leader', withMembers({ n2: { role: 'leader' } }), ['member-behind n2']],
    ['a member without its vote', withMembers({ n2: { vote: 'promotable' } }), ['member-behind n2']],
    ['only followers', withMembers({ n1: { role: 'follower' } }), ['no-leader']],
    ['a leader of an old term', withMembers({ n1: { term: 1 } }), ['no-leader']],
    [
      'a leader with no majority',
      withMembers({ n2: DOWN, n3: DOWN }),
      ['no-leader', 'member-down n2', 'member-down n3'],
    ],
    [
      'a store with no leader',
      state({ groups: [group({ kind: 'store', members: { n1: DOWN } })] }),
      ['no-leader', 'member-down n1'],
    ],
    [
      'a dead classic queue',
      state({ groups: [{ kind: 'classic', name: 'a', members: [{ node: 'n2', ...DOWN }] }] }),
      ['member-down n2'],
    ],
    ['a node that is a cluster of its own', state({ nodes: { n1: alone } }), ['split-cluster n1']],
    ['a partition under Mnesia', state({ nodes: { n2: { partitionedFrom: ['n1', 'n3'] } } }), ['split-cluster n2']],
    ['a cut of one link', state({ nodes: { n1: { sees: ['n1', 'n2'] } } }), ['split-cluster n3']],
    ['lists of members that differ', state({ groups: [group({ lists })] }), ['membership-differs n3']],
    ['an exchange that one node lacks', state({ disputes: [dispute] }), ['topology-differs n3']],
    [
      'a member of a deleted queue',
      state({ leftovers: [{ node: 'n3', kind: 'quorum', process: '%2F_old' }] }),
      ['member-left-over n3'],
    ],
    ['unacked messages with no consumer', counted({ unacked: 3, consumers: 0 }), ['unacked-without-consumer']],
    ['no worker for dead letters to come', counted({ idleDeadLetters: 0, lacksWorker: true }), ['consumer-stuck n1']],
    ['dead letters that no worker takes', counted({ idleDeadLetters: 2 }), ['consumer-stuck n1']],
    ['a shovel that no node has', shovel(), ['link-down']],
    ['a shovel that keeps starting', shovel({ node: 'n2', state: 'starting' }), ['link-down n2']],
    [
      'a shovel on two nodes',
      shovel({ node: 'n1', state: 'running' }, { node: 'n2', state: 'running' }),
      ['link-duplicated'],
    ],
    ['a supervisor that gave up', logged(gaveUp('rabbit_shovel_dyn_worker_sup_sup')), ['supervisor-gave-up n3']],
    [
      "a member's supervisor that gave up",
      logged(gaveUp('ra_server_sup', { about: ['%2F_orders'] }), { n3: DOWN }),
      ['member-down n3', 'supervisor-gave-up n3'],
    ],
    ['a log behind one old message', disk(), ['disk-not-reclaimed n1']],
    [
      'the segments of an empty queue',
      disk({ bytes: 400e6, segments: 7, messages: 0, oldest: null }),
      ['disk-not-reclaimed n1'],
    ],
  ])('%s', (_, cluster, findings) => {
    const result = endingWith(cluster);
    expect([result.verdict, named(result)]).toEqual(['fail', findings]);
    for (const { repair } of result.health) expect(repair.some((line) => line.startsWith('rabbitmq'))).toBe(true);
  });
});

test.each([
  ['three level members', withMembers({})],
  [
    'a follower that has not heard of the last commit',
    withMembers({ n3: { applied: 99, committed: 99, written: 100 } }),
  ],
  ['a member that is meant to have no vote', withMembers({ n3: { vote: 'non_voter' } })],
  ['unacked messages that a consumer holds', counted({ unacked: 3 })],
  ['a shovel that ran elsewhere before', shovel({ node: 'n1', state: 'terminated' }, { node: 'n2', state: 'running' })],
  ['the supervisor of a connection', logged(gaveUp('rabbit_stream_connection_sup'))],
  ['a supervisor that gave up before the last boot', logged(gaveUp('ra_log_sup', { isPast: true }))],
  ['the supervisor of a member that was replaced', logged(gaveUp('ra_server_sup', { about: ['%2F_orders'] }))],
  ['a backlog', disk({ messages: 3000, messageBytes: 60e6 })],
  ['the end of a backlog', disk({ oldest: 50 })],
  ['an old message that a snapshot has passed', disk({ snapshot: 90 })],
  ['the last segment of an empty queue', disk({ messages: 0, oldest: null })],
])('%s is no finding', (_, cluster) => {
  expect(endingWith(cluster)).toMatchObject({ verdict: 'pass', health: [] });
});

describe('what cannot be told is inconclusive', () => {
  test.each([
    ['a node did not answer', withMembers({ n1: { role: 'unknown' } }, { nodes: { n1: SILENT } }), LONG],
    ['a finding was seen for too short a time', deadMember, 5000],
    ['a node did not say whether it runs a shovel', silentOnShovel(), LONG],
    ['a node did not say whether it runs a shovel as well', silentOnShovel({ node: 'n2', state: 'running' }), LONG],
  ])('%s', (_, cluster, ms) => {
    expect(endingWith(cluster, {}, ms)).toMatchObject({ verdict: 'inconclusive', health: [] });
  });

  test.each([
    ['a node', withMembers({ n1: { role: 'unknown' } }, { nodes: { n1: SILENT } })],
    ['a leader', withMembers({ n1: { isBusy: true } })],
  ])('%s answered only after the drain, which hides what it held', (_, before) => {
    const h = new History();
    h.becomes(before).drain({ orders: h.publish().confirmed() }).becomes(withMembers({})).look(true);
    expect(verdictOf(h.result(), 'health')).toBe('inconclusive');
  });

  test('but a silent node hides no finding', () => {
    const cluster = withMembers({ n2: { role: 'unknown' }, n3: DOWN }, { nodes: { n2: SILENT } });
    expect(endingWith(cluster).verdict).toBe('fail');
  });

  test.each([
    ['after the drain', (event) => event.isDrained],
    ['before the drain', (event) => !event.isDrained],
  ])('a history with no look %s', (_, isDropped) => {
    const h = new History();
    const orders = h.publish().confirmed();
    const add = h.add.bind(h);
    h.add = (event) => (event.type === 'examined' && isDropped(event) ? h : add(event));
    expect(verdictOf(h.finish({ orders }), 'health')).toBe('inconclusive');
  });

  test("the lab's own lag is no time in which a member stayed down", () => {
    const h = new History();
    h.publish().confirmed();
    h.becomes(deadMember).drain().lag(LONG).look(true);
    expect(verdictOf(h.result(), 'health')).toBe('inconclusive');
  });

  test('a history from before runs were examined keeps its verdict, and says so', () => {
    const h = new History({}, 2);
    const result = h.finish({ orders: h.publish().confirmed() });
    expect([result.verdict, check(result, 'health'), result.health]).toEqual(['pass', undefined, undefined]);
    expect(result.notJudged).toMatchObject([{ what: expect.stringContaining('whole') }]);
  });
});

test('a stream coordinator that lacks a node is named as not judged', () => {
  const { members, ...coordinator } = group({ kind: 'coordinator', name: undefined });
  const result = endingWith(state({ groups: [{ ...coordinator, members: members.slice(0, 1) }] }));
  expect(result.notJudged).toMatchObject([{ what: expect.stringMatching(/coordinator.*n2 and n3/) }]);
});

test('an alarm that outlasts the run is named as not judged', () => {
  const { notJudged } = endingWith(state({ nodes: { n2: { restrictions: ['a disk alarm'] } } }));
  expect(notJudged).toMatchObject([{ what: 'That n2 is in a disk alarm' }]);
});

test.each([
  ['a non-voter', withMembers({ n3: { vote: 'non_voter' } }), 'The lack of a vote for the member of orders on n3'],
  [
    'a dead letter that a worker holds',
    counted({ pendingDeadLetters: 1 }),
    'Whether another queue takes the dead letters of orders',
  ],
])('%s is named as not judged, in a run and on a standing cluster', async (_, cluster, what) => {
  expect(endingWith(cluster).notJudged).toMatchObject([{ what }]);
  expect(await presentHealth(async () => [cluster])).toMatchObject({ health: [], notJudged: [{ what }] });
});

test.each([
  [
    'two replicas',
    { n2: { isBusy: true }, n3: { isBusy: true } },
    'That leaves 1 of 3 members, so it confirms nothing.',
  ],
  ['the writer', { n1: { isBusy: true } }, 'It is the leader, so until it answers, it confirms nothing.'],
])('a stream is not said to survive the hang of %s', async (_, members, cost) => {
  const { health } = await presentHealth(async () => [stream(members)]);
  expect(health.map(({ detail }) => detail)).toEqual(Object.keys(members).map(() => expect.stringContaining(cost)));
});

test('a worker that holds no dead letter leaves no doubt', async () => {
  expect((await presentHealth(async () => [counted({ pendingDeadLetters: 0 })])).notJudged).toEqual([]);
});

test('during a split, no repair forces a leader', () => {
  const { health } = endingWith(withMembers({ n2: DOWN, n3: DOWN }, { nodes: { n3: { members: ['n3'] } } }));
  expect(health.map(({ id }) => id)).toContain('no-leader');
  expect(new Set(health.map(({ repair }) => String(repair)))).toEqual(new Set([String(health[0].repair)]));
});

describe('several looks', () => {
  const lasting = (...looks) => {
    const examination = new Examination();
    for (const [index, cluster] of looks.entries()) examination.take([cluster], index * 30_000, index * 30_000);
    return examination.findings.map(({ id, isLasting }) => `${id} ${isLasting}`);
  };
  const at = (leader, follower) =>
    withMembers({ n1: { applied: leader, committed: leader }, n2: { applied: follower }, n3: { applied: leader } });

  test('under traffic a member need only reach what was committed at the first', () => {
    expect(lasting(at(100, 90), at(200, 190))).toEqual([]);
  });

  test('a member that moves is not stuck, and one that stops is', () => {
    expect(lasting(at(100, 10), at(200, 20), at(300, 30))).toEqual(['member-behind false']);
    expect(lasting(at(100, 10), at(200, 10), at(300, 10))).toEqual(['member-behind true']);
  });

  test('elections that nobody wins are no progress', () => {
    const candidate = (term) => withMembers({ n1: { role: 'candidate', term } });
    expect(lasting(candidate(3), candidate(9))).toEqual(['no-leader true']);
  });

  test('a member that ran in between starts its time anew', () => {
    expect(lasting(deadMember, withMembers({}), deadMember)).toEqual(['member-down false']);
  });

  test('the last queue gets its time after the others have mended', () => {
    const queues = (...down) =>
      state({ groups: ['a', 'b'].map((name) => group({ name, members: down.includes(name) ? { n3: DOWN } : {} })) });
    const examination = new Examination();
    for (const [t, look] of [queues('a', 'b'), queues('b'), queues('b')].entries())
      examination.take([look], t * 15_000, t * 15_000);
    expect(examination.findings).toMatchObject([{ queue: 'b', isLasting: false }]);
  });
});

describe('what a scenario breaks on purpose', () => {
  test('a destroyed node is named as not judged', () => {
    const result = endingWith(withMembers({ n3: DOWN }, { nodes: { n3: GONE } }), {}, 0);
    expect(result).toMatchObject({ verdict: 'pass', health: [], notJudged: [{ what: 'The members on n3' }] });
  });

  test('so is a queue that lost its majority with it', () => {
    const result = endingWith(withMembers({ n2: DOWN, n3: DOWN }, { nodes: { n2: GONE, n3: GONE } }), {}, 0);
    expect([verdictOf(result, 'health'), result.notJudged[0].what]).toEqual(['pass', 'The health of orders']);
  });

  test('a destroyed node excuses no dead member on another', () => {
    const result = endingWith(withMembers({ n2: DOWN, n3: DOWN }, { nodes: { n3: GONE } }));
    expect(named(result)).toEqual(['no-leader', 'member-down n2']);
  });

  test.each([
    [['member-down'], deadMember, 'pass'],
    [[{ id: 'member-down', queue: 'orders', node: 'n3' }], deadMember, 'pass'],
    [[{ id: 'member-down', node: 'n2' }], deadMember, 'fail'],
    [[{ id: 'member-down', queue: 'other' }], deadMember, 'fail'],
    [['no-leader'], deadMember, 'fail'],
    [['member-down'], withMembers({}), 'fail'],
    [[{ id: 'member-down', optional: true }], withMembers({}), 'pass'],
    [['member-down'], withMembers({ n2: { applied: 1 }, n3: DOWN }), 'fail'],
  ])('health: %j (%#)', (health, cluster, verdict) => {
    expect(verdictOf(endingWith(cluster, { health, queues: { orders: {}, other: {} } }), 'health')).toBe(verdict);
  });

  test.each([
    ['unreadable', 'pass'],
    ['any', 'fail'],
  ])('a queue whose outcome is %s', (queue, verdict) => {
    expect(verdictOf(endingWith(deadMember, { outcome: { orders: { queue } } }), 'health')).toBe(verdict);
  });

  test.each([
    ['is expected', () => {}, 'pass'],
    ['was expected before a repair', (h) => h.fault('restart', 'n2'), 'fail'],
  ])('a split that %s', (_, then, verdict) => {
    const h = new History();
    then(h.step({ expect: { cluster: 'split' } }));
    h.becomes(state({ nodes: { n2: { partitionedFrom: ['n1', 'n3'] } } })).examinesMs = LONG;
    expect(verdictOf(h.finish(), 'health')).toBe(verdict);
  });

  test.each([[{ queue: 'nothing' }], [{ node: 'n9' }]])('a finding that names %j is refused', (place) => {
    expect(() => endingWith(deadMember, { health: [{ id: 'member-down', ...place }] })).toThrow(/nothing|n9/);
  });
});

describe('a consumer', () => {
  const judged = (counts, act = () => {}, args = {}) => {
    const h = new History();
    const consumer = h.consume('orders', 'n2', undefined, args);
    const orders = h.publish().confirmed(2);
    act(h, consumer, orders);
    h.becomes(counted(counts)).add({ type: 'ending' }).examine(LONG);
    consumer.add('stopped');
    h.becomes(counted({ consumers: 0 }));
    const add = h.add.bind(h);
    h.add = (event) => (event.type === 'ending' || (event.type === 'examined' && !event.isDrained) ? h : add(event));
    return h.finish({ orders });
  };

  const holdOne = (_, consumer, [first]) => consumer.take(first, 'never');
  const cancel = (_, consumer) => consumer.add('cancelled', { by: 'broker' });

  test.each([
    ['and has room for those that are ready', { ready: 1, unacked: 1 }],
    ['while the queue waits for the ack of two', { unacked: 2 }],
  ])('that holds one message is stuck %s', (_, counts) => {
    expect(named(judged(counts, holdOne, { hold: 1 }))).toEqual(['consumer-stuck n2']);
  });

  test.each([
    ['ready', { ready: 1, unacked: 1, consumers: 2 }],
    ['unacked', { unacked: 2, consumers: 2 }],
  ])('that is full does not hide a stuck one, with a message %s', (_, counts) => {
    const act = (h, ...rest) => [h.consume('orders', 'n3'), holdOne(h, ...rest)];
    expect(named(judged(counts, act, { reply: 'never', prefetch: 1 }))).toContain('consumer-stuck n3');
  });

  test('that works off a backlog slowly does not hide a stuck one', () => {
    const h = new History();
    const slow = h.consume('orders', 'n2', undefined, { ackAfter: '1s', prefetch: 1 });
    h.consume('orders', 'n3');
    const ids = h.publish().confirmed(15);
    h.becomes(counted({ ready: 5, unacked: 1, consumers: 2 }));
    h.step({ examine: 'cluster' }, () => {
      for (const id of ids) {
        slow.take(id, 'never');
        h.look().wait(1000);
        slow.add('acked', { id });
      }
    });
    expect(named(h.becomes(counted({ consumers: 2 })).finish())).toEqual(['consumer-stuck n3']);
  });

  test.each([
    [1, []],
    [2, ['unacked-without-consumer']],
  ])('that keeps one message after its cancel explains only one of %i', (unacked, expected) => {
    const act = (...all) => [holdOne(...all), cancel(...all)];
    expect(named(judged({ unacked, consumers: 0 }, act, { hold: 1, stayAfterCancel: true }))).toEqual(expected);
  });

  test('whose exclusive queue has vanished is stuck', () => {
    const h = new History({ queues: { orders: { type: 'classic', exclusive: true } } });
    h.consume('orders', 'n2').take(h.publish().confirmed());
    h.examinesMs = LONG;
    expect(named(h.finish({ orders: 'gone' }))).toEqual(['consumer-stuck n2']);
  });

  test.each([
    ['while messages are ready', { ready: 2 }],
    ['while the queue waits for its acks', { unacked: 2 }],
    ['and whom the queue has forgotten', { consumers: 0 }],
  ])('that receives nothing %s is stuck, though the drain gets everything', (_, counts) => {
    const result = judged(counts);
    expect([result.verdict, verdictOf(result, 'lost:orders'), named(result)]).toEqual([
      'fail',
      'pass',
      ['consumer-stuck n2'],
    ]);
  });

  test.each([
    ['its queue is empty', {}],
    ['it is meant to hold its messages', { ready: 1, unacked: 1 }, holdOne, { reply: 'never', prefetch: 1 }],
    ['it holds one message, and no other is left', { unacked: 1 }, holdOne, { hold: 1 }],
    ['it stays after a cancel', { ready: 2, consumers: 0 }, cancel, { stayAfterCancel: true }],
    ['it was disconnected', { ready: 2, consumers: 0 }, (_, consumer) => consumer.disconnect()],
    ['the queue keeps what a destroyed node held', { unacked: 2 }, (h) => h.fault('destroy', 'n3')],
    ['another consumer holds the messages', { unacked: 2, consumers: 2 }],
  ])('is not stuck if %s', (_, counts, act = undefined, args = undefined) => {
    expect(judged(counts, act, args).health).toEqual([]);
  });

  test('is not singled out if the queue has forgotten one of two', () => {
    expect(named(judged({ consumers: 1 }, (h) => h.consume('orders', 'n3').add('stopped')))).toEqual([]);
    expect(named(judged({ consumers: 1 }, (h) => h.consume('orders', 'n3')))).toContain('consumer-stuck');
  });

  test('whose machine was lost is not judged', () => {
    const result = judged({ ready: 2, consumers: 0 }, (h) => h.fault('loseMachine', 'n2').fault('start', 'n2'));
    expect([result.health, result.notJudged[0].what]).toEqual([[], expect.stringContaining('orders on n2')]);
  });

  test.each([
    ['stopped before its end', 1, 2, ['consumer-stuck n2']],
    ['read to its end', 2, 2, []],
    ['lacks only what the stream lost', 1, 1, []],
  ])('of a stream that %s', (_, read, kept, findings) => {
    const h = new History({ queues: { orders: { type: 'stream' } } });
    const consumer = h.consume('orders', 'n2');
    const ids = h.publish().confirmed(2);
    consumer.take(ids.slice(0, read));
    h.becomes(state({ groups: [group({ kind: 'stream' })] })).examinesMs = LONG;
    expect(named(h.finish({ orders: ids.slice(0, kept) }))).toEqual(findings);
  });

  test('that is cancelled or disconnected again and again is listed, and fails nothing', () => {
    const h = new History();
    const consumer = h.consume();
    h.ctl();
    for (const reason of [...Array(20).fill('the broker cancelled the consumer'), ...Array(6).fill('reset')])
      consumer.add('disconnected', { node: 'n1', reason });
    expect(h.finish({ orders: h.publish().confirmed() })).toMatchObject({
      verdict: 'pass',
      incidents: [
        { kind: 'cancelled', count: 20 },
        { kind: 'disconnected', count: 6 },
      ],
    });
  });
});

test.each([
  ['its last publish has no answer', (p) => p.gets('confirmed', 'silence'), ['publisher-stuck n1']],
  ['a later publish was confirmed', (p) => p.gets('silence', 'confirmed'), []],
  ['an alarm blocks it', (p) => p.gets('silence') && p.add('blocked', { node: 'n1', reason: 'memory' }), []],
  ['it has reconnected', (p) => p.gets('silence') && p.connect('n1'), []],
  ['its connection may be dead', (p, h) => p.gets('silence') && h.fault('cutClients', 'n1'), []],
  [
    'its queue has no leader',
    (p, h) => p.gets('silence') && h.becomes(withMembers({ n1: { role: 'follower' } })),
    ['no-leader'],
  ],
])('a publisher, if %s', (_, act, findings) => {
  const h = new History().becomes(withMembers({}));
  act(h.publish(), h);
  h.examinesMs = LONG;
  expect(named(h.finish())).toEqual(findings);
});

test.each([
  [2, ['publisher-stuck n1'], 0],
  [3, [], 1],
])('a publisher that has sent nothing since the repair, and may have %i in flight', (inFlight, findings, unjudged) => {
  const h = new History().becomes(withMembers({}));
  h.publish({ inFlight }).gets('silence', 'silence');
  h.fault('restart', 'n2').examinesMs = LONG;
  const result = h.finish();
  expect(named(result)).toEqual(findings);
  expect(result.notJudged.filter(({ what }) => what.includes('publisher to orders on n1'))).toHaveLength(unjudged);
});

describe('in the middle of a run', () => {
  const view = { rabbitmq: '4.2.5', metadataStore: 'khepri', sees: ['n1', 'n2', 'n3'], partitionedFrom: [] };
  const READINGS = {
    cluster: { kind: 'views', views: { n1: view, n2: view, n3: view } },
    members: { kind: 'members', members: { orders: ['n1', 'n2', 'n3'] } },
    finding: { kind: 'examination' },
  };
  const silent = withMembers({ n3: { role: 'unknown' } }, { nodes: { n3: SILENT } });
  const destroyed = withMembers({ n3: DOWN }, { nodes: { n3: GONE } });

  test.each([
    [{ cluster: 'whole' }, deadMember, 'fail'],
    [{ cluster: 'whole' }, silent, 'inconclusive'],
    [{ cluster: 'whole' }, destroyed, 'pass'],
    [{ members: 'orders', are: 3 }, withMembers({}), 'pass'],
    [{ members: 'orders', are: 3 }, deadMember, 'fail'],
    [{ members: 'orders', are: 3 }, destroyed, 'fail'],
    [{ members: 'orders', are: 3 }, silent, 'inconclusive'],
    [{ finding: 'member-down', queue: 'orders', node: 'n3' }, deadMember, 'pass'],
    [{ finding: 'member-down' }, destroyed, 'pass'],
    [{ finding: 'member-down', node: 'n2' }, deadMember, 'fail'],
    [{ finding: 'member-down', for: '8s' }, deadMember, 'fail'],
    [{ finding: 'member-down' }, withMembers({}), 'fail'],
    [{ finding: 'member-down' }, silent, 'inconclusive'],
  ])('expect: %j (%#)', (expectation, cluster, verdict) => {
    const reading = READINGS[Object.keys(expectation)[0]];
    const h = new History().becomes(cluster);
    const watch = () => {
      h.read(reading).wait(3000).read(reading);
      if (verdict !== 'pass') h.wait(2001).read(reading);
    };
    expect(h.expect({ ...expectation, within: '5s' }, watch).verdict).toBe(verdict);
  });

  test('what an examine step found fails the run, though the ending has mended it', () => {
    const h = new History();
    const orders = h.publish().confirmed();
    h.abandon({ examine: 'cluster' }, () => h.becomes(deadMember).examine(LONG)).becomes(withMembers({}));
    expect(h.finish({ orders })).toMatchObject({ verdict: 'fail', health: [{ id: 'member-down', step: 2 }] });
  });
});

test('every report has the finding, its log and its repair', () => {
  const result = endingWith(logged(gaveUp('ra_server_sup', { about: ['%2F_orders'] }), { n3: DOWN }));
  const results = { verdict: 'fail', runs: [result], skipped: [] };
  for (const text of [
    renderResult(result, { width: 200, colour: false }),
    renderSummary(results),
    renderJunit(results),
  ])
    for (const part of ['if one more fails', 'n3: reason: reached_max', ...result.health[0].repair])
      expect(text).toContain(part);
});

test('a thousand queues with a dead member take a few lines', () => {
  const groups = Array.from({ length: 1000 }, (_, index) => group({ name: `q${index}`, members: { n3: DOWN } }));
  const result = endingWith(state({ groups }));
  expect(result.health).toHaveLength(1000);
  expect(renderResult(result, { width: 100, colour: false }).split('\n').length).toBeLessThan(40);
});
