import fc from 'fast-check';
import { expect, test } from 'vitest';
import { clusterOf, fatesIn } from './fates.js';
import { MIRRORED, migrationOf } from './plans.js';
import { randomCluster } from './random-cluster.js';

const SEEDS = Number(process.env.PLAN_RUNS ?? 40);
const KEYS = ['created', 'eu.paid', 'known', 'work', 'sms', 'nobody'];

/** Adds policies that overlap, and dead letters that go round, go nowhere, or go on through an alternate exchange. */
function withStrayPolicies({ definitions, rabbitmq }, seed) {
  const { queues, exchanges } = definitions;
  const names = exchanges.map(({ name }) => name);
  const settings = fc.record(
    {
      'dead-letter-exchange': fc.constantFrom('', 'missing', ...names),
      'dead-letter-routing-key': fc.constantFrom(...KEYS),
      'max-length': fc.constant(50_000),
      'message-ttl': fc.constant(60_000),
      overflow: fc.constantFrom('drop-head', 'reject-publish'),
    },
    { requiredKeys: ['dead-letter-exchange'] },
  );
  const alternate = fc.record({ 'alternate-exchange': fc.constantFrom('missing', ...names) });
  const stray = fc.record({
    vhost: fc.constantFrom(...queues.map(({ vhost }) => vhost)),
    pattern: fc.constantFrom('.*', '-1', '-[23]', 'e$', '\\.[a-l]'),
    definition: fc.oneof(settings, settings, alternate),
    mirrors: fc.constantFrom(rabbitmq.startsWith('3.') && MIRRORED, false),
  });
  // No two policies of a vhost tie, since the broker would then choose by chance.
  const added = fc
    .sample(stray, { seed, numRuns: 4, unbiased: true })
    .map(({ mirrors, definition, ...rest }, index) => ({
      ...{ ...rest, name: `stray-${index}`, 'apply-to': 'all', priority: [-1, 1, 2, 7][index] },
      definition: { ...mirrors, ...definition },
    }));
  return { ...definitions, policies: [...definitions.policies, ...added] };
}

/** Does to today's cluster what the runbook's commands say. */
function afterRunbook(today, { stages, files, sorted }) {
  const cluster = { ...today };
  const planned = clusterOf(JSON.parse(files['definitions.json']));
  const isSame = (one) => (other) => one.vhost === other.vhost && one.name === other.name;
  const moved = sorted.flatMap(({ queue, moves }) => (moves ? queue : []));
  cluster.queues = today.queues.map((each) => (moved.some(isSame(each)) ? planned.queues.find(isSame(each)) : each));
  for (const { words = [] } of stages.flatMap(({ parts }) => parts.flatMap(({ actions }) => actions))) {
    const flag = (name) => words.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
    const [, verb = '', ...operands] = words.filter((word) => !word.startsWith('--'));
    if (verb === 'import_definitions')
      for (const [list, added] of Object.entries(clusterOf(JSON.parse(files[operands[0].split('/').at(-1)]))))
        cluster[list] = [...cluster[list], ...added];
    if (!/^(set|clear)_(operator_)?policy$/.test(verb)) continue;
    const [name, pattern, definition] = operands;
    const list = verb.includes('operator') ? 'operators' : 'policies';
    const policy = {
      vhost: flag('vhost'),
      name,
      pattern,
      'apply-to': flag('apply-to'),
      priority: Number(flag('priority')),
    };
    const set = definition ? [{ ...policy, definition: JSON.parse(definition) }] : [];
    cluster[list] = [...cluster[list].filter((each) => !isSame(policy)(each)), ...set];
  }
  return { upgraded: cluster, planned };
}

test('each message goes where it went before the plan, when it is published or rejected, expires or overflows', () => {
  const seen = { moved: 0, deadEnds: 0, loops: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { definitions: _, patterns: __, ...options } = randomCluster(seed);
    const file = withStrayPolicies(randomCluster(seed), seed);
    const migration = migrationOf(file, options);
    const before = fatesIn(clusterOf(file), KEYS);
    for (const [name, cluster] of Object.entries(afterRunbook(clusterOf(file), migration))) {
      const after = fatesIn(cluster, KEYS);
      const changed = {
        gone: [...before].filter((each) => !after.has(each)),
        added: [...after].filter((each) => !before.has(each)),
      };
      expect(changed, `seed ${seed}, ${name}`).toEqual({ gone: [], added: [] });
    }
    const paths = [...migration.audited.deadLetters.values()];
    seen.moved += migration.sorted.filter(({ moves }) => moves).length;
    seen.deadEnds += paths.filter(({ deadEnd, isLoop }) => deadEnd && !isLoop).length;
    seen.loops += paths.filter(({ deadEnd, isLoop }) => deadEnd && isLoop).length;
  }
  for (const [what, count] of Object.entries(seen)) expect(count, what).toBeGreaterThanOrEqual(10);
});
