import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { effectiveLimits } from '../../../../../src/rabbitmq/limits.js';
import { binding, exchange, operatorPolicy, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { MIRRORED, migrationOf } from './plans.js';

// The truth of these tests. It is written from rabbit_policy, rabbit_amqqueue_process, rabbit_quorum_queue and each
// type's capabilities, at 3.13.7, 4.0.0, 4.2.5 and 4.3.5, and uses none of the lab's model.
const REACH = { classic: ['all', 'queues', 'classic_queues'], quorum: ['all', 'queues', 'quorum_queues'] };
const UNSUPPORTED = {
  classic: (is3) => ['delivery-limit', 'dead-letter-strategy', ...(is3 ? ['queue-leader-locator'] : [])],
  quorum: () => ['ha-mode', 'ha-sync-mode', 'queue-mode', 'queue-master-locator'],
};
const [ofPolicy, ofArgument] = [(fromPolicy) => fromPolicy, (_, argument) => argument];
const resolvers = (type, is3) => ({
  'message-ttl': Math.min,
  'max-length': Math.min,
  'max-length-bytes': Math.min,
  'consumer-timeout': Math.min,
  'dead-letter-exchange': ofArgument,
  'dead-letter-routing-key': ofArgument,
  'federation-upstream': ofPolicy,
  overflow: type === 'quorum' ? ofPolicy : ofArgument,
  expires: type === 'quorum' && is3 ? ofPolicy : Math.min,
  ...(type === 'quorum' && { 'delivery-limit': Math.min, 'dead-letter-strategy': ofArgument }),
});
const either = (a, b, resolve) => (a === undefined || b === undefined ? (a ?? b) : resolve(a, b));

/** Of the policies with the highest priority, the broker may take any. */
function contenders(policies, name, type, is3) {
  const fitting = policies.filter(
    ({ pattern, definition, 'apply-to': to = 'all' }) =>
      RegExp(pattern).test(name) &&
      REACH[type].includes(to) &&
      !UNSUPPORTED[type](is3).some((key) => key in definition),
  );
  const highest = Math.max(...fitting.map(({ priority = 0 }) => priority));
  const first = fitting.filter(({ priority = 0 }) => priority === highest).map(({ definition }) => definition);
  return first.length > 0 ? first : [{}];
}

/** Each set of settings that the broker could give the queue. */
function settingsIn({ queues, policies = [], parameters = [] }, name, version) {
  const args = queues.find((each) => each.name === name).arguments;
  const [type, is3] = [args['x-queue-type'] ?? 'classic', version.startsWith('3.')];
  const operators = parameters.map(({ value }) => value);
  return contenders(policies, name, type, is3).flatMap((own) =>
    contenders(operators, name, type, is3).map((operator) => {
      const merged = (key) => either(own[key], operator[key], key === 'overflow' ? () => operator[key] : Math.min);
      const { overflow = 'drop-head', ...rest } = Object.fromEntries(
        Object.entries(resolvers(type, is3)).map(([key, resolve]) => [
          key,
          either(merged(key), args[`x-${key}`], resolve),
        ]),
      );
      // From 4.0 on there is a default limit. No message is requeued a billion times.
      const limit = rest['delivery-limit'] ?? (type === 'quorum' && !is3 ? 20 : undefined);
      if (type === 'quorum') rest['delivery-limit'] = limit >= 1e9 ? undefined : limit;
      return { ...rest, overflow: type === 'quorum' && overflow !== 'reject-publish' ? 'drop-head' : overflow };
    }),
  );
}

const correctedIn = ({ files }) => JSON.parse(files['definitions.json']);

test.each([
  ['a policy', { policies: [policy('ha', '', { ...MIRRORED, overflow: 'drop-head' })] }],
  [
    'a policy that a quorum queue reads as drop-head',
    { policies: [policy('ha', '', { ...MIRRORED, overflow: 'reject-publish-dlx' })] },
  ],
  [
    'an operator policy',
    { policies: [policy('ha', '', MIRRORED)], parameters: [operatorPolicy('op', '', { overflow: 'drop-head' })] },
  ],
])('a moved queue goes on rejecting publishes, though its argument would now lose to %s', (_, rest) => {
  const queues = [queue('strict', { 'x-max-length': 10, 'x-overflow': 'reject-publish' })];
  const migration = migrationOf({ queues, ...rest });
  expect(migration.sorted[0].moves).toBe(true);
  expect(settingsIn(correctedIn(migration), 'strict', '3.13.7')).toMatchObject([{ overflow: 'reject-publish' }]);
});

test('a plan is refused if it cannot know whether a policy would apply to a moved queue', () => {
  const unread = (more) => policy('odd', '(?>orders)', { 'max-length': 1 }, more);
  const planWith = (more) => () =>
    migrationOf({ queues: [queue('orders')], policies: [policy('ha', '', MIRRORED), unread(more)] });
  expect(planWith({ 'apply-to': 'quorum_queues' })).toThrow(/"odd", so it does not know which settings/);
  expect(planWith({ 'apply-to': 'streams' })).not.toThrow();
});

test('a queue keeps the settings of a policy that the new version refuses', () => {
  const policies = [policy('ha', `^orders|${'x'.repeat(1024)}`, { ...MIRRORED, 'max-length': 7 })];
  const migration = migrationOf({ queues: [queue('orders')], policies }, { upgradeTo: '4.3.5' });
  expect(settingsIn(correctedIn(migration), 'orders', '4.3.5')).toMatchObject([{ 'max-length': 7 }]);
});

test('the runbook names a moved queue whose policies tie', () => {
  const policies = [1, 2].map((limit) => policy(`p${limit}`, '', { ...MIRRORED, 'max-length': limit }));
  expect(renderRunbook(migrationOf({ queues: [queue('orders')], policies }))).toContain('policy-tie, for orders.');
});

const one = fc.constantFrom;
const few = (model) =>
  fc
    .tuple(fc.record(model), fc.subarray(Object.keys(model), { maxLength: 4 }))
    .map(([all, keys]) => Object.fromEntries(keys.map((key) => [key, all[key]])));
const capped = {
  'message-ttl': one(60_000, 120_000),
  'max-length': one(10, 20),
  'max-length-bytes': one(1000, 2000),
  expires: one(86_400_000, 172_800_000),
  overflow: one('drop-head', 'reject-publish', 'reject-publish', 'reject-publish-dlx'),
};
const shared = { ...capped, 'dead-letter-exchange': one('x', 'y'), 'consumer-timeout': one(60_000, 120_000) };
const ofPolicies = {
  ...shared,
  'dead-letter-routing-key': one('k', 'l'),
  'dead-letter-strategy': one('at-least-once'),
  'delivery-limit': one(5, 50),
  'federation-upstream': one('up'),
  'queue-leader-locator': one('balanced'),
  'queue-mode': one('lazy'),
};
const rules = (model, maxLength) =>
  fc.array(
    fc.record({
      pattern: one('^q', '^qa', '^q[bc]'),
      priority: one(0, 1, 2, 3),
      'apply-to': one('all', 'queues', 'classic_queues', 'quorum_queues'),
      definition: fc
        .tuple(one(MIRRORED, {}), few(model))
        .map(([ha, rest]) => ({ ...ha, ...rest }))
        .filter((each) => Object.keys(each).length > 0),
    }),
    { maxLength },
  );
const args = few(shared).map((table) =>
  Object.fromEntries(Object.entries(table).map(([key, value]) => [`x-${key}`, value])),
);
const definitionFiles = fc
  .tuple(args, args, args, rules(ofPolicies, 4), rules({ ...capped, 'delivery-limit': one(3) }, 2))
  .map(([a, b, c, own, operators]) => ({
    queues: [queue('qa', a), queue('qb', b), queue('qc', { ...c, ...QUORUM }), queue('dead')],
    exchanges: [exchange('x', 'fanout'), exchange('y', 'fanout')],
    bindings: [binding('x', 'dead'), binding('y', 'dead')],
    policies: [
      ...own.map((each, index) => ({ vhost: '/', name: `p${index}`, ...each })),
      policy('ha', '^q', MIRRORED, { priority: -1 }),
    ],
    parameters: operators.map((value, index) => ({ ...operatorPolicy(`o${index}`), value })),
  }));

test('every queue has the same settings on each version that follows the move, or the runbook names the difference', () => {
  const seen = { moved: 0, named: 0 };
  fc.assert(
    fc.property(definitionFiles, one('4.0', '4.3'), (file, upgradeTo) => {
      const migration = migrationOf(file, { rabbitmq: '3.13.7', upgradeTo });
      const [corrected, lines] = [correctedIn(migration), renderRunbook(migration).split('\n')];
      for (const {
        queue: { name },
        moves,
        arguments: kept,
        reason,
      } of migration.sorted) {
        const [before, ...others] = settingsIn(file, name, '3.13.7');
        // The files do not say what a queue has today if its policies tie.
        if (others.length > 0 || !kept) continue;
        seen.moved += Number(moves);
        if (moves) {
          // From its move until mirroring ends, it has the old policies and the interim ones of its own batch.
          const { interim } = JSON.parse(migration.files['moves.json']).batches.find(({ declare }) =>
            declare.queues.some((each) => each.name === name),
          );
          const policies = [...file.policies, ...interim.policies];
          const meanwhile = {
            queues: corrected.queues,
            policies,
            parameters: [...file.parameters, ...interim.parameters],
          };
          for (const each of settingsIn(meanwhile, name, '3.13.7'))
            expect(settingsIn(corrected, name, '3.13.7'), name).toContainEqual(each);
        }
        for (const version of ['3.13.7', ...migration.hops]) {
          // What else an upgrade alone does to a queue that stays is the audit's matter.
          const isJudged = (key) => moves || name !== 'qc' || version === '3.13.7' || key === 'delivery-limit';
          for (const after of settingsIn(corrected, name, version)) {
            const changed = Object.keys(after).filter((key) => isJudged(key) && after[key] !== before[key]);
            const isNamed = (key) =>
              (!moves && reason.includes(`without "x-${key}"`)) ||
              (moves &&
                ['delivery-limit', 'dead-letter-strategy'].includes(key) &&
                lines.some((line) => line.includes(`"${key}": ${JSON.stringify(after[key])}`) && line.includes(name)));
            expect(
              changed.filter((key) => !isNamed(key)),
              `${name} on ${version}`,
            ).toEqual([]);
            seen.named += changed.length;
          }
        }
      }
    }),
    { seed: 22, numRuns: Number(process.env.PLAN_RUNS ?? 400) },
  );
  // Moving nothing would pass too.
  expect(seen.moved).toBeGreaterThan(300);
  expect(seen.named).toBeGreaterThan(10);
});

test("the lab's limits have the broker's precedence", () => {
  const cases = fc.tuple(one('classic', 'quorum'), one('3.13.7', '4.0.0', '4.3.5'), args, few(capped));
  fc.assert(
    fc.property(cases, ([type, version, given, definition]) => {
      const file = {
        queues: [queue('q', { ...given, 'x-queue-type': type })],
        policies: [policy('p', '', definition)],
      };
      const [truth] = settingsIn(file, 'q', version);
      expect(effectiveLimits(type, given, definition, version)).toMatchObject({
        messageTtlMs: truth['message-ttl'],
        expiresMs: truth.expires,
        maxLength: truth['max-length'],
        maxLengthBytes: truth['max-length-bytes'],
        overflow: truth.overflow,
      });
    }),
    { seed: 22, numRuns: 1000 },
  );
});
