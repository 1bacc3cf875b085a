import { expect, test } from 'vitest';
import { searchAll } from '../../../src/definitions/model/patterns.js';
import { audit, binding, found, operatorPolicy, policy, queue } from './definitions.js';

const SLOW = '^([a-z]+\\.?)+$';
const NAME = 'ordersprocessingservicedeadletterqueue-1';
const TTL = { 'message-ttl': 1 };
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const withPattern = (pattern, more) => ({ queues: [queue(NAME)], policies: [policy('p', pattern, TTL, more)] });

test.each([
  ['a policy', withPattern(SLOW), {}, `the policy "p" in vhost "/" takes too long to match against "${NAME}"`],
  [
    'one that is too large to compile',
    withPattern('(a)+'.repeat(8000)),
    {},
    'the policy "p" in vhost "/" is too large',
  ],
  ['one of countless URIs', withPattern('://'.repeat(30_000)), {}, 'the limit is 100'],
  ['a look-ahead', withPattern('^(?!amq)(?=([a-z]+)+$)'), {}, 'the policy "p"'],
  ['one that is slow to compile too', withPattern(`${'(?:a?|b?)'.repeat(60)}z`), {}, 'the policy "p"'],
  [
    'an operator policy',
    { queues: [queue(NAME)], parameters: [operatorPolicy('o', SLOW, TTL)] },
    {},
    'operator policy "o"',
  ],
  [
    'a pattern of vhosts',
    { queues: [queue('q', {}, { vhost: NAME })] },
    { conf: `default_policies.operator.d.vhost_pattern = ${SLOW}` },
    'the default policy "d"',
  ],
  [
    'many that are each a little slow',
    {
      queues: times(1000, (i) => queue(`abcdefghijklmnop-${i}`)),
      policies: times(100, (i) => policy(`p${i}`, SLOW, TTL)),
    },
    {},
    'takes too long',
  ],
])('a slow pattern is refused by name: %s', (_, file, options, expected) => {
  expect(() => audit(file, options)).toThrow(
    expect.objectContaining({ name: 'UsageError', message: expect.stringContaining(expected) }),
  );
});

test('a pattern that could be slow is audited where it is not', () => {
  expect(audit({ ...withPattern(SLOW), queues: [queue('orders.eu')] }).queues[0].policy).toBe('p');
  expect(audit(withPattern(SLOW, { 'apply-to': 'exchanges' })).queues[0].policy).toBe(null);
});

test('a leading ".*" is not refused, however long the names', () => {
  const names = times(2000, (i) => `${'orders.'.repeat(30)}${i}`);
  expect([...searchAll([{ regex: /.*\.7$/, names, owner: '' }])[0]]).toEqual([names[7]]);
});

test('millions of quick matches are not refused, and an interruption loses none', () => {
  const names = times(4000, (i) => `orders.processing.${i}`);
  const searches = times(1000, (i) => ({ regex: new RegExp(`\\.${i}$`), names, owner: '' }));
  expect(searchAll(searches).map((each) => [...each])).toEqual(times(1000, (i) => [names[i]]));
});

const deadLettering = (name, key) =>
  queue(name, { 'x-dead-letter-exchange': 'amq.topic', 'x-dead-letter-routing-key': key });

test('a topic binding of many wildcards is followed', () => {
  const file = (last) => ({
    queues: [deadLettering('q', `${'a.'.repeat(120)}b`), queue('dead')],
    bindings: [binding('amq.topic', 'dead', `${'#.a.'.repeat(60)}${last}`)],
  });
  expect(audit(file('b')).queues[0].deadLetter.queues).toEqual(['dead']);
  expect(found('dead-letter-nowhere', file('c'))).toHaveLength(1);
});

test('thousands of them are refused by the name of their exchange', () => {
  const file = {
    queues: times(100, (i) => deadLettering(`q${i}`, `${'a.'.repeat(50)}${i}`)),
    bindings: times(2000, (i) =>
      binding('amq.topic', 'q0', times(11, (bit) => ((i >> bit) & 1 ? '#' : '*')).join('.')),
    ),
  };
  expect(() => audit(file)).toThrow('the exchange "amq.topic" in vhost "/"');
});

test('a waiver of many stars is matched', () => {
  const waivers = [{ finding: 'unreplicated-queue', name: `${'*a'.repeat(100)}*b*`, reason: 'r' }];
  const { waived } = audit({ queues: [queue('a'.repeat(200)), queue(`${'a'.repeat(200)}b`)] }, { waivers });
  expect(waived[0].subjects).toHaveLength(1);
});
