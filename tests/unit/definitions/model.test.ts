import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compile } from '../../../src/definitions/model/patterns.js';
import { audit, audited, binding, exchange, operatorPolicy, policy, QUORUM, queue, STREAM } from './definitions.js';

const only = (file, options) => audit(file, options).queues[0];
const byDefault = (type) => [{ name: '/', metadata: { default_queue_type: type } }];
const NODE_QUORUM = { conf: 'default_queue_type = quorum' };

test.each([
  ['nothing', { queues: [queue('q')] }, {}, 'classic', 'default'],
  ['a top-level type', { queues: [queue('q', {}, { type: 'quorum' })] }, {}, 'classic', 'default'],
  ['the node', { queues: [queue('q')] }, NODE_QUORUM, 'quorum', 'node'],
  ['an "undefined" vhost', { vhosts: byDefault('undefined'), queues: [queue('q')] }, NODE_QUORUM, 'quorum', 'node'],
  ['the vhost', { vhosts: byDefault('classic'), queues: [queue('q')] }, NODE_QUORUM, 'classic', 'vhost'],
  ['its argument', { vhosts: byDefault('quorum'), queues: [queue('q', STREAM)] }, {}, 'stream', 'argument'],
  [
    'non-durable',
    { vhosts: byDefault('quorum'), queues: [queue('q', {}, { durable: false })] },
    {},
    'classic',
    'default',
  ],
  ['auto-delete', { queues: [queue('q', {}, { auto_delete: true })] }, NODE_QUORUM, 'classic', 'default'],
])('the type of a queue, by %s', (_, file, options, type, typeFrom) => {
  expect(only(file, options)).toMatchObject({ type, typeFrom });
});

test('the highest policy that suits the type applies, and alone', () => {
  const policies = [
    policy('low', '', { 'message-ttl': 1 }),
    policy('classic', 'q', { 'queue-mode': 'lazy', 'max-length': 2 }, { priority: 5 }),
    policy('other-type', 'q', { 'max-length-bytes': 3 }, { priority: 9, 'apply-to': 'streams' }),
    policy('other-vhost', 'q', { 'max-length': 4 }, { priority: 9, vhost: 'v' }),
  ];
  expect(audit({ policies, queues: [queue('q1'), queue('q2', QUORUM)] }).queues).toMatchObject([
    { policy: 'classic', maxLength: 2, messageTtlMs: null },
    { policy: 'low', maxLength: null, messageTtlMs: 1 },
  ]);
});

test('the lowest limit of argument, policy and operator policy holds, and an argument names the exchange', () => {
  const file = {
    policies: [
      policy('p', '', { 'max-length': 9, 'message-ttl': 5, 'dead-letter-exchange': 'p', 'delivery-limit': 7 }),
    ],
    parameters: [operatorPolicy('o', '', { 'max-length': 3, 'message-ttl': 8 })],
    queues: [queue('q', { ...QUORUM, 'x-max-length': 4, 'x-dead-letter-exchange': 'a', 'x-delivery-limit': -1 })],
  };
  expect(only(file)).toMatchObject({ maxLength: 3, messageTtlMs: 5, deliveryLimit: 7, deadLetter: { exchange: 'a' } });
});

test("a policy's overflow beats the argument on a quorum queue alone", () => {
  const queues = [
    queue('c', { 'x-overflow': 'reject-publish' }),
    queue('q', { ...QUORUM, 'x-overflow': 'reject-publish' }),
  ];
  const result = audit({ policies: [policy('p', '', { overflow: 'drop-head' })], queues });
  expect(result.queues.map(({ overflow }) => overflow)).toEqual(['reject-publish', 'drop-head']);
});

test('rabbitmq.conf gives the nodes, the members and default operator policies', () => {
  const peers = [1, 2, 3, 4, 5].map((n) => `cluster_formation.classic_config.nodes.${n} = rabbit@h${n}`);
  const own = ['quorum_queue.initial_cluster_size = 7', 'default_policies.operator.a.message_ttl = 1h30m'];
  const result = audit({ queues: [queue('q', QUORUM)] }, { conf: [...peers, ...own].join('\n') });
  expect(result).toMatchObject({ nodes: 5, queues: [{ members: 5, operatorPolicy: 'a', messageTtlMs: 5_400_000 }] });
});

test.each([
  ['3.13.7', {}, null],
  ['4.0.1', {}, 20],
  ['4.2', { 'x-delivery-limit': -1 }, null],
])('the delivery limit on %s with %j is %s', (rabbitmq, args, deliveryLimit) => {
  expect(only({ queues: [queue('q', { ...QUORUM, ...args })] }, { rabbitmq }).deliveryLimit).toBe(deliveryLimit);
});

const MIRRORED = { policies: [policy('ha', '', { 'ha-mode': 'all' })], queues: [queue('q')] };

test.each([
  ['quorum', { queues: [queue('q', QUORUM)] }, {}, ['kept kept null', 'kept kept continues', 'kept kept null']],
  [
    'quorum on two nodes',
    { queues: [queue('q', QUORUM)] },
    { nodes: 2 },
    ['kept kept null', 'kept kept stops', 'kept kept null'],
  ],
  ['stream', { queues: [queue('q', STREAM)] }, {}, ['kept kept null', 'kept kept continues', 'at-risk at-risk null']],
  ['classic', { queues: [queue('q')] }, {}, ['kept lost null', 'kept lost stops', 'at-risk lost null']],
  [
    'non-durable',
    { queues: [queue('q', {}, { durable: false })] },
    {},
    ['lost lost null', 'lost lost stops', 'lost lost null'],
  ],
  [
    'mirrored on 3.13',
    MIRRORED,
    { rabbitmq: '3.13.7' },
    ['kept lost null', 'kept kept continues', 'at-risk lost null'],
  ],
  ['mirrored on 4.x', MIRRORED, {}, ['kept lost null', 'kept lost stops', 'at-risk lost null']],
])('restart, node loss and power cut of a %s queue', (_, file, options, expected) => {
  const { restart, nodeLoss, powerCut } = only(file, options).faults;
  expect([restart, nodeLoss, powerCut].map((f) => `${f.persistent} ${f.transient} ${f.service}`)).toEqual(expected);
});

test('a PCRE pattern is translated, or set aside, and never misread', () => {
  expect(compile('(?i)\\Aorders\\.[[:digit:]]+\\z')).toEqual(/^orders\.[0-9]+$/i);
  expect(compile('^(?!amq\\.).*')).toEqual(/^(?!amq\.).*/);
  expect(['\\Qa.b\\E', 'a++', '(?>a)', '\\p{L}', '*', '('].map(compile)).toEqual([
    ...Array(4).fill('foreign'),
    'invalid',
    'invalid',
  ]);
});

function naiveMatch([word, ...pattern], key) {
  if (word === undefined) return key.length === 0;
  if (word === '#') return naiveMatch(pattern, key) || (key.length > 0 && naiveMatch(['#', ...pattern], key.slice(1)));
  return key.length > 0 && (word === '*' || word === key[0]) && naiveMatch(pattern, key.slice(1));
}

test('a topic exchange routes as the naive rule does', () => {
  const words = (...choices) => fc.array(fc.constantFrom(...choices), { maxLength: 4 });
  fc.assert(
    fc.property(fc.array(words('a', 'b', '*', '#'), { maxLength: 6 }), words('a', 'b'), (patterns, key) => {
      const { broker } = audited({
        exchanges: [exchange('x', 'topic')],
        queues: patterns.map((_, index) => queue(`${index}`)),
        bindings: patterns.map((pattern, index) => binding('x', `${index}`, pattern.join('.'))),
      });
      const reached = broker.router.route('/', 'x', key.join('.')).queues.map(({ name }) => Number(name));
      expect(reached.sort()).toEqual(patterns.flatMap((pattern, index) => (naiveMatch(pattern, key) ? [index] : [])));
    }),
    { seed: 7, numRuns: 300 },
  );
});
