import { createRequire } from 'node:module';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { forget, remember } from '../../../src/base/secrets/hide.js';
import { Tap } from '../../../src/clients/amqp091/tap.js';
import { Identities } from '../../../src/clients/identity.js';
import { Shapes } from '../../../src/clients/shapes.js';

// The frames come from amqplib's encoder, which shares nothing with the tap.
const load = (name) => createRequire(import.meta.url)(packagePath('node_modules', 'amqplib', 'lib', name));
const [defs, { makeBodyFrame, HEARTBEAT_BUF }] = [load('defs.js'), load('frame.js')];
const SEEDED = { seed: 14, numRuns: 300 };
const identities = new Identities();
const partsOf = new Map();

const method = (name, fields, channel = 1) => Buffer.from(defs.encodeMethod(defs[name], channel, fields));
const client = (...frames) => frames.map((bytes) => ['client', bytes]);
const broker = (...frames) => frames.map((bytes) => ['broker', bytes]);

function content(body, properties, frameSize = 16) {
  const parts = Array.from({ length: Math.ceil(body.length / frameSize) }, (_, index) =>
    makeBodyFrame(1, body.subarray(index * frameSize, (index + 1) * frameSize)),
  );
  return [Buffer.from(defs.encodeProperties(defs.BasicProperties, 1, body.length, properties)), ...parts];
}

const OPENING = [
  ...client(Buffer.from('AMQP\x00\x00\x09\x01')),
  ...client(method('ConnectionStartOk', { clientProperties: {}, response: Buffer.from('\0lab\0hunter2-secret') }, 0)),
  ...client(method('ConnectionTuneOk', { heartbeat: 7 }, 0), method('ConnectionOpen', { virtualHost: 'shop' }, 0)),
  ...broker(method('ConnectionOpenOk', {}, 0)),
];
const CONFIRMING = client(method('ConfirmSelect', {}));
const subscribing = (noAck) => [
  ...client(method('BasicConsume', { queue: 'orders', noAck, arguments: {} })),
  ...broker(method('BasicConsumeOk', { consumerTag: 'c' })),
];
const publishing = (body, properties) =>
  client(method('BasicPublish', { exchange: 'x', routingKey: 'k' }), ...content(Buffer.from(body), properties));
const delivering = (deliveryTag, body, properties) =>
  broker(
    method('BasicDeliver', { consumerTag: 'c', deliveryTag, exchange: '', routingKey: 'k' }),
    ...content(Buffer.from(body), properties),
  );

/** Each side's turn comes in pieces of these sizes. */
function heard(talk, sizes = [1e9]) {
  const events = [];
  const shapes = new Shapes((n, parts) => partsOf.set(n, parts));
  const tap = new Tap('n1', { identities, shapes, hear: ({ heldMs, ...event }) => events.push(event) });
  const turns = [];
  for (const [side, bytes] of talk) {
    if (turns.at(-1)?.[0] === side) turns.at(-1)[1] = Buffer.concat([turns.at(-1)[1], bytes]);
    else turns.push([side, bytes]);
  }
  let piece = 0;
  for (const [side, bytes] of turns) {
    for (let at = 0, size = 0; at < bytes.length; at += size) {
      size = sizes[piece++ % sizes.length];
      tap.data(side, bytes.subarray(at, at + size));
    }
  }
  tap.closed('broker');
  return events;
}
const only = (kind, events) => events.filter((event) => event.kind === kind);

const sizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
const headers = fc.dictionary(
  fc.string({ minLength: 1 }),
  fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.array(fc.string())),
  { noNullPrototype: true },
);
const message = fc.record({
  body: fc.uint8Array({ maxLength: 70 }),
  properties: fc.record(
    {
      contentType: fc.string(),
      headers,
      deliveryMode: fc.constantFrom(1, 2),
      priority: fc.nat(9),
      correlationId: fc.string(),
      replyTo: fc.string(),
    },
    { requiredKeys: [] },
  ),
  /** What answers it. With `multiple`, that goes for the open ones before it too. */
  answer: fc.constantFrom('ack', 'nack', 'none'),
  multiple: fc.boolean(),
});

/** The first answer that covers each message. */
function fates(messages, names) {
  return messages.map((_, index) => {
    const covering = messages.find(
      ({ answer, multiple }, at) => answer !== 'none' && (at === index || (multiple && at > index)),
    );
    return names[covering?.answer ?? 'none'];
  });
}
const answers = (messages) =>
  messages.flatMap(({ answer, multiple }, index) =>
    answer === 'none'
      ? []
      : [method(answer === 'ack' ? 'BasicAck' : 'BasicNack', { deliveryTag: index + 1, multiple, requeue: true })],
  );
const published = (messages) => [
  ...OPENING,
  ...CONFIRMING,
  ...messages.flatMap(({ body, properties }, index) => [
    ...publishing(body, { ...properties, messageId: `m${index}` }),
    ...client(HEARTBEAT_BUF),
  ]),
  ...broker(...answers(messages)),
];

test('each publish gets the answer that covers it, however the bytes are cut', () => {
  fc.assert(
    fc.property(fc.array(message), sizes, (messages, cuts) => {
      const events = heard(published(messages), cuts);
      expect(events[0]).toEqual({ kind: 'opened', node: 'n1', vhost: 'shop', heartbeat: 7 });
      expect(only('published', events).map(({ id, persistent }) => [id, persistent])).toEqual(
        messages.map(({ properties }, index) => [`m${index}`, properties.deliveryMode === 2]),
      );
      const answered = only('answered', events).sort((a, b) => a.n - b.n);
      expect(answered.map(({ answer }) => answer)).toEqual(
        fates(messages, { ack: 'confirmed', nack: 'nacked', none: 'never' }),
      );
    }),
    SEEDED,
  );
});

test('each delivery gets the reply that covers it, however the bytes are cut', () => {
  fc.assert(
    fc.property(fc.array(message), sizes, (messages, cuts) => {
      const deliveries = messages.flatMap(({ body, properties }, index) =>
        delivering(index + 1, body, { ...properties, messageId: String(index) }),
      );
      const events = heard([...OPENING, ...subscribing(false), ...deliveries, ...client(...answers(messages))], cuts);
      const replies = only('delivered', events).sort((a, b) => a.id - b.id);
      expect(replies.map(({ reply }) => reply)).toEqual(
        fates(messages, { ack: 'ack', nack: 'requeue', none: 'never' }),
      );
    }),
    SEEDED,
  );
});

test('damaged traffic never throws, and nothing is made of what follows an unreadable frame', () => {
  let unreadable = 0;
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.array(message, { minLength: 1 }), damage, sizes, (messages, changes, cuts) => {
      const talk = [
        ...published(messages),
        ...subscribing(true),
        ...delivering(1, 'x', { headers: { 'x-death': [{ queue: 'q', count: 1 }] } }),
      ].map(([side, bytes]) => [side, Buffer.from(bytes)]);
      for (const [frame, at, value] of changes) {
        const [, bytes] = talk[frame % talk.length];
        bytes[at % bytes.length] = value;
      }
      const events = heard(talk, cuts);
      const at = events.findIndex(({ kind }) => kind === 'unreadable');
      if (at < 0) return;
      unreadable++;
      expect(events[at].reason).not.toContain('the tap failed');
      expect(events.slice(at + 1).map(({ kind }) => kind)).toEqual(['closed']);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
  expect(unreadable).toBeGreaterThan(250);
});

test.each([
  ['TLS', '\x16\x03\x01\x02\x00\x01\x00\x01'],
  ['AMQP 1.0', 'AMQP\x03\x01\x00\x00'],
])('%s is unreadable', (_, opening) => {
  expect(heard(client(Buffer.from(opening, 'latin1')))[0]).toMatchObject({ kind: 'unreadable' });
});

test('a message with no message_id is known by its content, and neither it nor the password is kept', () => {
  const talk = [
    ...publishing('card 4111', {}),
    ...publishing('card 4112', {}),
    ...subscribing(true),
    ...delivering(1, 'card 4111', {}),
  ];
  const events = heard([...OPENING, ...talk]);
  const [first, second] = only('published', events);
  expect(first.id).not.toBe(second.id);
  expect(only('delivered', events)).toMatchObject([{ id: first.id, reply: 'ack' }]);
  expect(JSON.stringify(events)).not.toMatch(/card|hunter2/);
});

test('a returned message is not confirmed by the ack that follows it', () => {
  const returned = method('BasicReturn', { replyCode: 312, exchange: 'x', routingKey: 'k' });
  const events = heard([
    ...[...OPENING, ...CONFIRMING, ...publishing('a', { messageId: 'a' }), ...publishing('b', { messageId: 'b' })],
    ...broker(
      returned,
      ...content(Buffer.from('b'), { messageId: 'b' }),
      method('BasicAck', { deliveryTag: 2, multiple: true }),
    ),
  ]);
  expect(only('answered', events).map(({ answer }) => answer)).toEqual(['confirmed', 'returned']);
});

test('a commit confirms its transaction, and a rollback withdraws it', () => {
  const events = heard([
    ...[...OPENING, ...client(method('TxSelect', {})), ...publishing('a', {}), ...client(method('TxCommit', {}))],
    ...[
      ...broker(method('TxCommitOk', {})),
      ...publishing('b', {}),
      ...client(method('TxRollback', {})),
      ...publishing('c', {}),
    ],
  ]);
  expect(only('answered', events).map(({ answer }) => answer)).toEqual(['confirmed', 'rolledBack', 'never']);
});

test('only an exclusive or auto-delete queue is temporary', () => {
  const declared = ['durable', 'passive', 'exclusive', 'autoDelete'].map((flag) =>
    method('QueueDeclare', { queue: flag, [flag]: true, arguments: {} }),
  );
  const events = heard([...OPENING, ...client(...declared)]);
  expect(only('temporary', events).map(({ queue }) => queue)).toEqual(['exclusive', 'autoDelete']);
});

test('a passive declaration makes no queue temporary, whatever flags the Java client sets', () => {
  const flags = { passive: true, exclusive: true, autoDelete: true, arguments: {} };
  const talk = [
    ...client(method('QueueDeclare', { queue: 'orders', ...flags })),
    ...broker(method('QueueDeclareOk', { queue: 'orders', messageCount: 0, consumerCount: 0 })),
  ];
  expect(only('temporary', heard([...OPENING, ...talk]))).toEqual([]);
});

test('a queue that the broker names is temporary under that name, and bound once the broker says so', () => {
  const bind = (routingKey) =>
    client(method('QueueBind', { queue: '', exchange: 'events', routingKey, arguments: {} }));
  const events = heard([
    ...[...OPENING, ...client(method('QueueDeclare', { queue: '', autoDelete: true, arguments: {} }))],
    ...broker(method('QueueDeclareOk', { queue: 'amq.gen-1', messageCount: 0, consumerCount: 0 })),
    ...[...bind('paid'), ...broker(method('QueueBindOk', {})), ...bind('unanswered')],
  ]);
  expect(events.slice(1, -1)).toEqual([
    expect.objectContaining({ kind: 'deprecated', feature: 'transient_nonexcl_queues' }),
    { kind: 'temporary', queue: 'amq.gen-1', isAutoDelete: true },
    { kind: 'bound', queue: 'amq.gen-1', exchange: 'events', routingKey: 'paid' },
  ]);
});

test.each([
  [{ CC: ['copy'], BCC: ['blind', 7] }, ['copy', 'blind']],
  [{ cc: ['copy'], note: 'CC' }, undefined],
])('the headers %j add the routing keys %j', (headers, keys) => {
  expect(only('published', heard([...OPENING, ...publishing('a', { headers })]))[0].cc).toEqual(keys);
});

test("a message holds the ids of this run's feed, also amid other digits, and none of another run's", () => {
  const [own, other] = [identities.newPrefix(), new Identities().newPrefix()];
  const talk = publishing(`7${own}00000012 ${other}0000002`, { correlationId: `${own}0000003` });
  expect(only('published', heard([...OPENING, ...talk]))[0].fed).toEqual([`${own}0000001`, `${own}0000003`]);
  expect(only('published', heard([...OPENING, ...talk]))[0].outsideBody).toEqual([`${own}0000003`]);
});

test.each([
  ['client', 7001, 1],
  ['client', 6000, 0],
  ['broker', 7001, 0],
])('when the %s ends a connection after %i ms of silence, %i is given up', (side, silence, count) => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0);
  const events = [];
  const tap = new Tap('n1', { identities, hear: (event) => events.push(event) });
  for (const turn of OPENING) tap.data(...turn);
  now.mockReturnValue(silence);
  tap.ended(side);
  now.mockRestore();
  expect(only('gaveUp', events)).toHaveLength(count);
});

test('an error comes with the call that it refuses, without the values of its arguments', () => {
  const declaring = (queue, channel) =>
    method('QueueDeclare', { queue, autoDelete: true, arguments: { 'x-token': 'hunter2' } }, channel);
  const error = { replyCode: 406, replyText: 'no', classId: 50, methodId: 10 };
  const talk = [
    ...OPENING,
    ...client(declaring('first', 1), declaring('second', 2)),
    ...broker(method('ChannelClose', error, 1), method('ConnectionClose', error, 0)),
  ];
  const settings = ['not durable', 'auto-delete', 'x-token'];
  expect(only('refused', heard(talk)).map(({ call }) => call)).toEqual(
    ['first', 'second'].map((subject) => ({ method: 'queue.declare', subject, settings })),
  );
});

test.each([
  [4096, false, 1],
  [4096, true, 0],
  [8192, false, 0],
])('a broker hangs up on frames of %i bytes, having opened the connection: %s', (frameMax, hasOpened, refusals) => {
  const tuning = client(Buffer.from('AMQP\x00\x00\x09\x01'), method('ConnectionTuneOk', { frameMax }, 0));
  const talk = [...tuning, ...(hasOpened ? broker(method('ConnectionOpenOk', {}, 0)) : [])];
  expect(only('refused', heard(talk))).toHaveLength(refusals);
});

test.each([
  [{ durable: false }, ['transient_nonexcl_queues']],
  [{ durable: false, exclusive: true }, []],
  [{ durable: false, passive: true }, []],
  [{ durable: true, arguments: { 'x-queue-master-locator': 'random' } }, ['queue_master_locator']],
])('a queue that is declared twice with %j uses %j', (options, features) => {
  const declare = method('QueueDeclare', { queue: 'mine', arguments: {}, ...options });
  expect(only('deprecated', heard([...OPENING, ...client(declare, declare)])).map(({ feature }) => feature)).toEqual(
    features,
  );
});

const shapeOf = (body, properties) =>
  partsOf.get(only('published', heard([...OPENING, ...publishing(body, properties)]))[0].shape);

test('a shape names each property, header and field', () => {
  const texts = [
    'contentType',
    'contentEncoding',
    'correlationId',
    'replyTo',
    'expiration',
    'messageId',
    'type',
    'userId',
    'appId',
  ];
  const properties = {
    ...Object.fromEntries(texts.map((name) => [name, 'a'])),
    deliveryMode: 2,
    priority: 1,
    timestamp: 5,
  };
  const parts = shapeOf('{"lines":[{"sku":""}]}', {
    ...properties,
    headers: { tenant: 'acme', isTest: false, share: 0.5 },
  });
  const snake = (name) => name.replace(/[A-Z]/, (letter) => `_${letter.toLowerCase()}`);
  expect(
    parts
      .slice(0, 12)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(Object.keys(properties).map(snake).sort());
  expect(parts.slice(12).map(({ name, type }) => `${name} ${type}`)).toEqual([
    ...['headers object', 'headers.tenant text', 'headers.isTest boolean', 'headers.share number'],
    ...['body object', 'body.lines list', 'body.lines[] object', 'body.lines[].sku text'],
  ]);
});

test('a shape holds no value, and no name that looks like data or is a secret', () => {
  remember('opensesame');
  const body = { card: '4111', 'ann@example.org': 1, 'user-83721': 2, opensesame: 3, note: 'pay 12 euros' };
  const saved = JSON.stringify(
    shapeOf(JSON.stringify(body), { type: 'charge', headers: { authorization: 'Bearer x' } }),
  );
  forget('opensesame');
  expect(saved).toContain('body.card');
  expect(saved).not.toMatch(/4111|ann|83721|opensesame|euros|charge|Bearer/);
});

test('a shape has a limit, however wide or deep the body is', () => {
  const wide = JSON.stringify(Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`f${n}`, n])));
  expect([shapeOf(wide, {}).length, shapeOf(`${'['.repeat(500)}${']'.repeat(500)}`, {}).length]).toEqual([200, 9]);
});

test('a header or a timestamp may be any 64-bit number', () => {
  const headers = { debt: { '!': 'long', value: -5 }, sent: { '!': 'timestamp', value: 2 ** 61 } };
  const names = shapeOf('', { headers, timestamp: 2 ** 61 }).map(({ name }) => name);
  expect(names).toEqual(['timestamp', 'headers', 'headers.debt', 'headers.sent', 'body']);
});

test('no name is saved from within a part that varies', () => {
  const announce = vi.fn();
  new Shapes(announce, ['body.scores']).of({}, 'body', Buffer.from('{"game":1,"scores":{"ann.smith":3}}'));
  expect(announce.mock.calls[0][1].map(({ name }) => name)).toEqual(['body', 'body.game']);
});

test('the shapes of one service have a limit, which is announced once', () => {
  const sizes = new Map();
  const shapes = new Shapes((n, parts) => sizes.set(n, sizes.has(n) ? Number.NaN : parts.length), [], 10);
  const numbers = Array.from({ length: 8 }, (_, priority) => shapes.of({ priority }, 'body', Buffer.alloc(0)));
  expect([numbers, [...sizes.values()]]).toEqual([
    [0, 1, 2, 3, 4, -1, -1, -1],
    [2, 2, 2, 2, 2, 0],
  ]);
});

test('it hears the exchanges and bindings that the broker accepted, what is deleted, and a prefetch', () => {
  const declaring = (exchange, flags) => [
    ...client(method('ExchangeDeclare', { exchange, arguments: {}, ...flags })),
    ...broker(method('ExchangeDeclareOk', {})),
  ];
  const binding = { source: 'a', destination: 'b', routingKey: 'k' };
  const events = heard([
    ...OPENING,
    ...declaring('looked-up', { passive: true }),
    ...declaring('a', { durable: true }),
    ...declaring('b', { autoDelete: true }),
    ...client(method('ExchangeBind', { ...binding, arguments: {} })),
    ...broker(method('ExchangeBindOk', {})),
    ...client(method('ExchangeUnbind', { ...binding, arguments: {} })),
    ...client(method('ExchangeDelete', { exchange: 'a' }), method('QueueDelete', { queue: 'q' })),
    ...client(method('BasicQos', { prefetchCount: 300 })),
    ...subscribing(false),
    ...client(method('ExchangeBind', { ...binding, source: 'missing', arguments: {} })),
  ]);
  expect(events.slice(1, -2)).toEqual([
    { kind: 'exchange', exchange: 'a' },
    { kind: 'exchangeBinding', ...binding, isBound: true },
    { kind: 'exchangeBinding', ...binding, isBound: false },
    { kind: 'deleted', what: 'exchange', name: 'a' },
    { kind: 'deleted', what: 'queue', name: 'q' },
    { kind: 'subscribed', queue: 'orders', autoAck: false, prefetch: 300 },
  ]);
});
