import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareWithPredictions } from '../../../../src/features/audit/rehearsal/compare.js';
import { planRehearsal } from '../../../../src/features/audit/rehearsal/plan.js';
import { resultSections } from '../../../../src/features/audit/report/rehearsal.js';
import { toTerminal } from '../../../../src/report/document.js';
import { FAULTS } from '../../../../src/scenario/faults.js';
import { parseScenario } from '../../../../src/scenario/parse.js';
import { audited, binding, exchange, fixture, policy, QUORUM, queue, STREAM } from '../../definitions/definitions.js';

function planned(file, options = {}) {
  const plan = planRehearsal(audited(file, options), options);
  return { ...plan, scenario: plan.yaml && parseScenario(plan.yaml, 'rehearsal.yaml') };
}

test('nothing planted reaches the scenario, and what was dropped is listed', () => {
  const [file, conf] = ['shop.json', 'shop.conf'].map((name) => readFileSync(fixture(name), 'utf8'));
  const { yaml, scenario, dropped, omitted } = planned(JSON.parse(file), { conf });
  expect(yaml + JSON.stringify(dropped)).not.toMatch(/PLANTED|federation-|\.invalid/);
  expect(scenario.cluster.config).toEqual({ net_ticktime: '45' });
  const sections = ['auth_ldap', 'cluster_formation', 'log', 'ssl_options'].map(
    (each) => `rabbitmq.conf ${each} setting`,
  );
  expect(dropped.map(({ what }) => what)).toEqual(
    expect.arrayContaining(['user', 'shovel', 'federation upstream', ...sections]),
  );
  expect(omitted).toMatchObject([{ name: 'urgent' }]);
});

test('whatever things are called, the scenario is valid and names the same queues', () => {
  const odd = [
    '__proto__',
    '<<',
    'constructor',
    '007',
    'true',
    'a: b',
    '# c',
    '*d',
    'a in v',
    'a',
    'é'.repeat(110),
    '-x',
  ];
  const name = fc.constantFrom(...odd);
  const entry = fc.tuple(name, fc.constantFrom('/', 'v', 'null'), name, fc.boolean());
  fc.assert(
    fc.property(
      fc.uniqueArray(entry, { minLength: 1, maxLength: 6, selector: ([n, v]) => `${v}\n${n}` }),
      (entries) => {
        const { scenario } = planned({
          queues: entries.map(([name, vhost, x, durable]) =>
            queue(name, { 'x-dead-letter-exchange': x }, { vhost, durable }),
          ),
          exchanges: entries.map(([name, vhost]) => exchange(name, 'fanout', { vhost })),
          bindings: entries.map(([name, vhost, key]) => binding(name, name, key, { vhost })),
        });
        const declared = Object.entries(scenario.queues).map(([label, each]) => [each.name ?? label, each.vhost]);
        expect(declared.sort()).toEqual(entries.map((each) => each.slice(0, 2)).sort());
      },
    ),
    { seed: 7, numRuns: 40 },
  );
});

test('of many queues one of each shape is rehearsed, with its own dead-letter queue', () => {
  const queues = Array.from({ length: 100 }, (_, index) => [
    queue(`dead-${99 - index}`),
    queue(`work-${index}`, { ...QUORUM, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': `dead-${index}` }),
  ]).flat();
  const { sampledQueues, isSample, scenario } = planned({ queues });
  expect(isSample).toBe(true);
  expect(sampledQueues.map(({ label, standsFor }) => [label, standsFor.length])).toEqual([
    ['dead-99', 98],
    ['work-0', 99],
    ['dead-0', 0],
  ]);
  expect(scenario.queues['work-0'].deadLetter).toBe('dead-0');
});

test('dropping a federation policy does not let the one that it shadowed apply', () => {
  const policies = [
    policy('fed', '^a', { 'federation-upstream': 'u' }, { priority: 1 }),
    policy('ttl', '', { 'message-ttl': 1 }),
  ];
  const { scenario } = planned({ policies, queues: [queue('a'), queue('b.c')] });
  expect(scenario.policies).toMatchObject([{ name: 'ttl', pattern: '^(b\\.c)$' }]);
});

test('a narrowed pattern is split, so that 4.3 takes it', () => {
  const names = Array.from({ length: 20 }, (_, index) => `${'q'.repeat(100)}${index}`);
  const policies = [policy('a', '', { 'max-length': 1000 }), policy('b', '', { 'max-length': 2000 })];
  const { scenario } = planned({ policies, queues: names.map((name) => queue(name)) }, { rabbitmq: '4.3' });
  const patterns = scenario.policies.map(({ pattern }) => pattern);
  expect(Math.max(...patterns.map(({ length }) => length))).toBeLessThanOrEqual(1024);
  expect(patterns.flatMap((pattern) => pattern.slice(2, -2).split('|'))).toEqual(names);
  expect(new Set(scenario.policies.map(({ name }) => name)).size).toBe(patterns.length);
});

test("a delay queue's messages come in with a key that leads on", () => {
  const queues = [
    queue('work', { 'x-dead-letter-exchange': 'amq.fanout', 'x-dead-letter-routing-key': 'work' }),
    queue('wait', { 'x-dead-letter-exchange': '', 'x-message-ttl': 5000 }),
  ];
  const { scenario } = planned({ queues, bindings: [binding('amq.fanout', 'wait')] });
  expect(scenario.queues).toMatchObject({ work: { deadLetter: 'wait' }, wait: { deadLetter: 'work' } });
  const [sent] = scenario.steps.filter(({ publish }) => publish?.count && publish.to.includes('wait'));
  expect(sent.publish).toMatchObject({ exchange: 'amq.fanout', routingKey: 'work' });
});

test('mirroring is given up before an upgrade, and a power cut comes first', () => {
  const file = {
    policies: [policy('ha', '', { 'ha-mode': 'nodes', 'ha-params': ['rabbit@a', 'rabbit@b'] })],
    queues: [queue('q')],
  };
  const { scenario, phases } = planned(file, { upgradeTo: '4.2.5', powerCut: true });
  expect(phases.map(({ fault }) => fault)).toEqual(['powerCut', 'nodeLoss', 'majorityLoss', 'restart', 'upgrade']);
  expect(scenario.policies[0].definition).toEqual({ 'ha-mode': 'exactly', 'ha-params': 2 });
  const order = scenario.steps.flatMap(({ ctl, upgrade }) => ctl?.run[1] ?? upgrade?.to ?? []);
  expect(order).toEqual(['enable_feature_flag', 'clear_policy', '4.2.5']);
});

/** Compares a result in which every check passed and nothing was lost, but for `accounts` and `checks`. */
function compared(
  written,
  { accounts = {}, checks = {}, verdict = 'pass', conf, reading, all, more = [], health } = {},
) {
  const plan = planned({ queues: [written] }, { conf, reading });
  const { steps } = plan.scenario;
  const traffic = steps.flatMap(({ publish, as }) =>
    (publish?.count ? publish.to : []).map((label) => {
      const { lost = 0, discarded = 0 } = accounts[as] ?? {};
      const account = { confirmed: 20, claimed: 20, processed: 20 - lost - discarded, lost, discarded };
      return { name: as, queue: label, account };
    }),
  );
  const judged = steps.flatMap(({ expect: it }, index) => {
    const [kind] = Object.keys(it ?? {});
    const id = ['cluster', 'exists', 'absent'].includes(kind) ? kind : `${kind}:q`;
    return it ? [{ id: `step-${index + 1}:${id}`, verdict: 'pass', ...checks[kind] }] : [];
  });
  const results = {
    verdict,
    runs: [{ traffic, checks: [...judged, ...more], health, faults: [], environment: {}, dir: 'run' }],
    skipped: [],
  };
  const comparison = compareWithPredictions(plan, results);
  const page = toTerminal(resultSections(comparison, results, 'rehearsal.yaml', { all }), { width: 500 });
  const faults = Object.fromEntries(comparison.queues[0].faults.map((trial) => [trial.fault, trial]));
  return { verdict: comparison.verdict, page, ...faults };
}

test('a loss belongs to the fault whose messages they were', () => {
  expect(compared(queue('q', QUORUM)).verdict).toBe('pass');
  expect(compared(queue('q', QUORUM), { accounts: { 'majority-loss-persistent': { lost: 3 } } })).toMatchObject({
    verdict: 'fail',
    nodeLoss: { agreement: 'agrees' },
    majorityLoss: { agreement: 'differs', observed: { persistent: { lost: 3, kept: 17 } } },
    restart: { agreement: 'agrees' },
  });
});

test('a predicted loss that did not happen differs', () => {
  expect(compared(queue('q')).restart).toMatchObject({ agreement: 'differs', observed: { transient: { lost: 0 } } });
});

test('what is observed is what the checks said, and not what they asked', () => {
  const checks = { available: { verdict: 'fail' }, exists: { verdict: 'fail', evidence: { wrong: ['queue q'] } } };
  expect(compared(queue('q', QUORUM), { checks }).nodeLoss).toMatchObject({
    agreement: 'differs',
    observed: { service: 'stops', queue: 'gone' },
  });
  expect(compared(queue('q', QUORUM), { checks: { unavailable: { verdict: 'inconclusive' } } })).toMatchObject({
    verdict: 'inconclusive',
    majorityLoss: { agreement: 'unknown', observed: { service: null } },
  });
});

test.each([{ 'x-message-ttl': 100 }, { 'x-max-length': 1 }])(
  'no fault is blamed for what %j could have done',
  (limit) => {
    const accounts = Object.fromEntries(
      ['node-loss', 'majority-loss', 'restart'].map((f) => [`${f}-persistent`, { lost: 20 }]),
    );
    const alone = compared(queue('q', { ...QUORUM, ...limit }), { accounts });
    expect(alone.restart).toMatchObject({
      agreement: 'unjudged',
      observed: { persistent: { lost: null, missing: 20 } },
    });
    expect(alone.verdict).toBe('inconclusive');
  },
);

test('a loss that a later fault could also explain is unknown', () => {
  const first = { 'node-loss-persistent': { lost: 1 } };
  const unread = compared(queue('q', QUORUM), { accounts: first, checks: { depth: { verdict: 'fail' } } });
  const stream = compared(queue('q', STREAM), { accounts: { ...first, 'restart-persistent': { lost: 1 } } });
  for (const { nodeLoss } of [unread, stream])
    expect(nodeLoss).toMatchObject({ agreement: 'unknown', observed: { persistent: { lost: null } } });
  expect(stream.restart.agreement).toBe('differs');
});

test('nothing is observed of a fault that the run did not get through', () => {
  const { verdict, restart } = compared(queue('q', QUORUM), { checks: { cluster: { verdict: 'inconclusive' } } });
  expect(verdict).toBe('inconclusive');
  expect(restart.observed).toEqual({ queue: null, service: null, persistent: null, transient: null });
});

test('a run that failed fails the rehearsal, though every prediction held', () => {
  expect(compared(queue('q', QUORUM), { verdict: 'fail' }).verdict).toBe('fail');
});

test('the report has the rows that differ, and the others only when all are asked for', () => {
  const accounts = { 'restart-persistent': { lost: 3 } };
  const rows = (options) => compared(queue('q', QUORUM), options).page.match(/(agrees|DIFFERS)$/gm) ?? [];
  expect(rows({})).toEqual([]);
  expect(rows({ accounts })).toEqual(['DIFFERS']);
  expect(rows({ accounts, all: true })).toEqual(['agrees', 'agrees', 'DIFFERS']);
});

test('a rehearsal that changed anything for the cluster to boot says so in its headline', () => {
  const file = { queues: [queue('q')], policies: [policy('ha', '.*', { 'ha-mode': 'all' })] };
  const conf = 'classic_queue.default_version = 1\nmqtt.default_user = guest';
  expect(planned(file, { conf, rabbitmq: '3.13.7' }).repairs).toEqual([]);
  const waivers = [{ finding: 'mirroring-refused', reason: 'we know' }];
  expect(planned(file, { conf, upgradeTo: '4.2.5', waivers }).repairs).toEqual([
    'left out 2 fatal settings',
    'took mirroring out of 1 policy',
  ]);
  expect(compared(queue('q', QUORUM)).page).toMatch(/^PASS {2}Of 3 predictions/m);
  expect(compared(queue('q', QUORUM), { conf }).page).toMatch(
    /^PASS ONLY AFTER CHANGES {2}To make the cluster boot, the lab left out 2 fatal settings/m,
  );
});

test('storage that the team lacks, and a plugin that its upgrade needs, count as changes', () => {
  const at = { file: 'values.yaml', line: 1 };
  const deployment = { at, volatile: { loses: 'storage', at, detail: 'no volume' } };
  const reading = { deployment, plugins: [{ name: 'rabbitmq_delayed_message_exchange', at }] };
  expect(planned({ queues: [queue('q')] }, { reading, rabbitmq: '4.2.5', upgradeTo: '4.3' }).repairs).toEqual([
    expect.stringContaining("kept each node's data"),
    "left out 1 third party's plugin",
  ]);
  expect(compared(queue('q', QUORUM), { reading }).page).toMatch(/^PASS ONLY AFTER CHANGES .* boot with its data,/m);
});

test.each(['fail', 'inconclusive'])(
  'the check health, at %s, decides a rehearsal in which each prediction held',
  (verdict) => {
    const others = Array.from({ length: 12 }, (_, index) => ({ id: `order:${index}`, verdict, detail: 'Another.' }));
    const finding = { id: 'member-down', node: 'n3', queue: 'q', detail: 'It is dead.', log: [], repair: ['mend it'] };
    const more = [...others, { id: 'health', verdict, detail: 'Of the cluster.' }];
    const result = compared(queue('q', QUORUM), { verdict, more, health: verdict === 'fail' ? [finding] : [] });
    expect(result).toMatchObject({ verdict, nodeLoss: { agreement: 'agrees' } });
    expect(result.page).toContain(`${verdict}: Of the cluster.`);
    expect(/member-down of q on n3.*mend it/s.test(result.page)).toBe(verdict === 'fail');
  },
);

test('a rehearsal starts again each node that it takes down, so nothing is broken on purpose when it is examined', () => {
  const { steps } = planned({ queues: [queue('q', QUORUM)] }, { powerCut: true }).scenario;
  const faults = steps.flatMap((step) => Object.keys(step).filter((verb) => verb in FAULTS || verb === 'examine'));
  expect(faults).toEqual(['powerCut', 'start', 'kill', 'start', 'kill', 'start', 'stop', 'start']);
  expect(steps.flatMap(({ start }) => start ?? [])).toEqual(Array(4).fill('down'));
});
