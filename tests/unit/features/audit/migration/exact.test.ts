import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../../../../src/base/errors.js';
import { auditDefinitions } from '../../../../../src/definitions/audit.js';
import { readClusterFiles } from '../../../../../src/definitions/read/cluster-files.js';
import { planMigration } from '../../../../../src/features/audit/migration/plan.js';
import { binding, exchange, policy, queue } from '../../../definitions/definitions.js';
import { MIRRORED, migrationOf } from './plans.js';

const policies = [policy('ha', '', MIRRORED)];
const bound = (key, args) => ({ bindings: [binding('amq.headers', 'q', key, { arguments: args })] });

/** Each puts "HOLE" where a literal is to go. */
const FOR_VALUES = [
  bound('', { tenant: 'HOLE' }),
  bound('', { tenant: { deep: ['HOLE'] } }),
  { queues: [queue('q', { note: 'HOLE' })] },
  { exchanges: [exchange('x', 'direct', { arguments: { note: 'HOLE' } })] },
];
const FOR_TEXTS = [
  ...FOR_VALUES,
  bound('HOLE', {}),
  bound('', { HOLE: 1 }),
  { queues: [queue('q'), queue('HOLE')] },
  { exchanges: [exchange('HOLE', 'direct')] },
  { vhosts: [{ name: 'HOLE' }] },
  { policies: [...policies, policy('p', '^none$', { 'dead-letter-routing-key': 'HOLE' })] },
];

function planWith(place, literal) {
  const text = JSON.stringify({ policies, queues: [queue('q')], ...place }).replace('"HOLE"', () => literal);
  return planMigration(auditDefinitions({ ...readClusterFiles([{ file: 'a.json', text }]), upgradeTo: '4.3' }));
}

test('a plan writes each text and number as the file has it, or there is no plan', () => {
  const pieces = [
    'sip://',
    'alice',
    '@pbx',
    ':',
    '?key=',
    'pass=',
    '%3A%2F%2F',
    '%40',
    'e\u0301',
    '\u202e',
    '😀',
    '\ud800',
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 4 }).map((all) => `k${all.join('')}`);
  const numbers = fc.tuple(fc.bigInt(1001n, 10n ** 22n), fc.constantFrom('', '.0')).map((all) => all.join(''));
  const cases = fc.oneof(
    fc.tuple(fc.constantFrom(...FOR_TEXTS), texts.map(JSON.stringify)),
    fc.tuple(
      fc.constantFrom(...FOR_VALUES),
      fc.oneof(numbers, fc.constantFrom('77.0', '7e3', '77.5', '7777', '1e999')),
    ),
  );
  const seen = { written: 0, refused: 0 };
  fc.assert(
    fc.property(cases, ([place, literal]) => {
      let plan = null;
      try {
        plan = planWith(place, literal);
      } catch (error) {
        expect(error).toBeInstanceOf(UsageError);
        seen.refused++;
        return;
      }
      seen.written++;
      const all = Object.values(plan.files).join('');
      expect(all).not.toContain('redacted');
      if (plan.leftOut.length === 0) expect(plan.files['definitions.json']).toContain(literal);
      if (place.bindings) expect(plan.files['moves.json']).toContain(literal);
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(Math.min(seen.written, seen.refused)).toBeGreaterThan(30);
});

test.each([
  ['"sip://alice@pbx"', /credentials/],
  ['1234567890123456789', /number/],
  ['1.0', /number/],
  ['1, "password": "PLANTED"', /secret/],
  ['{"api_key": "PLANTED"}', /secret/],
])('a binding with %s gets no plan, and the refusal has its place and no value', (literal, why) => {
  const plan = () => planWith(FOR_VALUES[0], literal);
  expect(plan).toThrow(/a\.json:1: the binding amq\.headers -> q/);
  expect(plan).toThrow(why);
  expect(plan).not.toThrow(/PLANTED|alice/);
});

test('a binding with a key that is given twice gets no plan', () => {
  expect(() => planWith(FOR_VALUES[0], '1, "tenant": 2')).toThrow(/a\.json:1:\d+: this key is given twice/);
});

test('a binding of a queue that the plan leaves out does not stop it', () => {
  const queues = [queue('stays'), queue('q', {}, { exclusive: true })];
  expect(planWith({ ...FOR_VALUES[0], queues }, '1.0').files['definitions.json']).not.toContain('tenant');
});

test('no queue is moved that a delayed message can reach', () => {
  const { sorted } = migrationOf({
    policies,
    exchanges: [
      exchange('later', 'x-delayed-message', { arguments: { 'alternate-exchange': 'rest' } }),
      ...['next', 'rest', 'dead'].map((name) => exchange(name, 'fanout')),
    ],
    queues: [queue('a', { 'x-dead-letter-exchange': 'dead' }), ...['b', 'c', 'd', 'free'].map((name) => queue(name))],
    bindings: [
      binding('later', 'next', '', { destination_type: 'exchange' }),
      ...Object.entries({ later: 'a', next: 'b', rest: 'c', dead: 'd' }).map((ends) => binding(...ends)),
    ],
  });
  expect(sorted.filter(({ moves }) => moves).map((each) => each.queue.name)).toEqual(['free']);
  expect(sorted[0].reason).toContain('x-delayed-message');
});

test('the order of two exports does not decide the version, and the audit names both', () => {
  const files = ['3.13.7', '4.3.2'].map((version) => ({
    file: `${version}.json`,
    text: JSON.stringify({ rabbit_version: version, queues: [queue(version)] }),
  }));
  for (const given of [files, files.toReversed()]) {
    const { audit } = auditDefinitions(readClusterFiles(given));
    expect(audit).toMatchObject({ rabbitmq: '3.13.7', verdict: 'inconclusive' });
    expect(audit.facts[0].at.file).toBe('3.13.7.json');
    expect(audit.notJudged[0].why).toContain('3.13.7 and 4.3.2');
    expect(auditDefinitions({ ...readClusterFiles(given), rabbitmq: '4.3' }).audit.notJudged).toEqual([]);
  }
});
