import { expect, test } from 'vitest';
import { Course, outcomeOf } from '../../../../../src/features/audit/migration/outcome.js';
import { rehearsedPlanPage } from '../../../../../src/features/audit/report/migration.js';
import { countLines } from '../../../../../src/scenario/ctl.js';
import { policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, RELEASED, rehearsalOf, SHOP } from './plans.js';

const files = filesOf(SHOP, { conf: 'classic_queue.default_version = 1\nmqtt.default_user = guest' });
const edited = (edit) => rehearsalOf(files, { 'runbook.md': edit });
const without = (line) => edited((text) => text.replace(new RegExp(`^${line}.*\n`, 'm'), ''));
const withBlock = (block, language = 'sh') =>
  edited((text) => `${text}\n## Ours\n\n\`\`\`${language}\n${block}\n\`\`\`\n`);

test('the runbook decides what runs, and the steps in scenario.yaml do not', () => {
  const back = 'rabbitmq-queues rebalance quorum';
  expect(rehearsalOf(files).lines).toContain(back);
  expect(without(back).lines).not.toContain(back);
  expect(edited((text) => text.replace(back, `# ${back}`)).lines).not.toContain(back);
  expect(withBlock('rabbitmqctl -p "a \\"b" list_queues na\\ me # a note').commands).toContainEqual([
    ...['rabbitmqctl', '-p', 'a "b', 'list_queues', 'na me'],
  ]);
  const planted = (text) => text.replace('steps:\n', 'steps:\n  - client: { run: [touch, planted], to: orders }\n');
  expect(rehearsalOf(files, { 'scenario.yaml': planted }).yaml).toBe(files['scenario.yaml']);
});

test('a block that is commented out or marked as text is not run', () => {
  const block = '```sh\nrabbitmqctl list_users\n```\n';
  expect(edited((text) => text + block).lines).toContain('rabbitmqctl list_users');
  expect(edited((text) => `${text}<!--\n${block}-->\n`).lines).not.toContain('rabbitmqctl list_users');
  expect(withBlock('rabbitmqctl list_users', 'text').lines).not.toContain('rabbitmqctl list_users');
});

test('the goal is checked even if the runbook no longer tries for it', () => {
  const { scenario, lines } = edited((text) => text.slice(0, text.indexOf('## Stage 2')));
  expect(scenario.steps).toContainEqual({ expect: { cluster: 'whole', rabbitmq: '4.3', within: '1m' } });
  expect(lines).toContain('rabbitmqctl list_feature_flags stability state --silent');
  expect(scenario.steps.find((step) => step.expect?.defined).expect.defined).toEqual({
    queues: ['orders', 'invoices'].map((name) => ({ vhost: '/', name, arguments: QUORUM })),
    bindings: [{ vhost: '/', exchange: 'shop', queue: 'orders', routingKey: 'order.#' }],
    policies: [expect.objectContaining({ operator: true, definition: { 'delivery-limit': 1e9 } })],
  });
  const gone = rehearsalOf(files).scenario.steps.filter(({ ctl }) => ctl?.run.includes('list_vhosts'));
  expect(gone.map(({ ctl }) => ctl.until.are)).toEqual(['migration-holding-1']);
});

const flawsOfReleased = (name, from, into) =>
  rehearsalOf(RELEASED, { [name]: (text) => text.replace(from, into) }).runbook.flaws;

test("a wait for the shovels cannot be removed, though the lab's few messages would not need it", () => {
  const check = 'rabbitmqctl list_queues --vhost=migration-holding consumers messages';
  const flaw = [
    expect.stringMatching(/^runbook.md:\d+: delete_vhost comes before .* emptied the vhost migration-holding\./),
  ];
  for (const left of ['', check]) expect(flawsOfReleased('runbook.md', RegExp(`${check}.*`), left)).toEqual(flaw);
  expect(flawsOfReleased('runbook.md', check, check.replace('--vhost=', '-p '))).toEqual([]);
});

test('a check that waits for too little, a shovel that waits for no confirm and a purge are flaws', () => {
  for (const weaker of ['no line is: 1 20', '1 line is: 1 0', '2 lines are: 0 20'])
    expect(flawsOfReleased('runbook.md', '2 lines are: 1 0', weaker)).toHaveLength(1);
  expect(flawsOfReleased('move-1-back.json', 'on-confirm', 'no-ack')).toEqual([expect.stringMatching(/ack-mode/)]);
  expect(withBlock('rabbitmqctl purge_queue orders').runbook.flaws).toEqual([expect.stringMatching(/throws/)]);
});

test('no block has a command after a check, which a shell would run without waiting', () => {
  expect(files['runbook.md'].match(/(?<= {2}# until .*\n).*/g)).toEqual(Array(2).fill('```'));
});

test('what only production would miss is a flaw: the first feature flags, and a permit', () => {
  expect(without('rabbitmqctl enable_feature_flag').runbook.flaws).toEqual([expect.stringMatching(/first upgrade/)]);
  const transient = filesOf({ queues: [queue('orders'), queue('cache', {}, { durable: false })] });
  expect(rehearsalOf(transient).runbook.flaws).toEqual([]);
  const forgotten = rehearsalOf(transient, { 'runbook.md': (text) => text.replace(/^install .*/m, '') });
  expect(forgotten.runbook.flaws[0]).toMatch(/node 1 would refuse a shared non-durable queue on 4.3/);
});

test('the flags of each series must be enabled before the next, though a single node boots on 4.3 without them', () => {
  const hasty = edited((text) => text.replace(/(flags of 4\.2\n[\s\S]*?)rabbitmqctl enable_feature_flag all/, '$1'));
  expect(hasty.runbook.flaws).toEqual([expect.stringMatching(/between the last upgrade to 4.2 and this one/)]);
});

test('a command that was removed, and a block that is not run, are named', () => {
  expect(rehearsalOf(files).removed).toEqual([]);
  expect(without('rabbitmq-upgrade drain').removed).toEqual(['rabbitmq-upgrade drain']);
  expect(withBlock('rabbitmqctl reset', 'text').runbook.notRun).toEqual([files['runbook.md'].split('\n').length + 3]);
});

test("the cluster starts with production's settings, and a node gets the corrected ones when they are installed", () => {
  const { scenario, runbook } = rehearsalOf(files, { 'rabbitmq.conf': (text) => `${text}heartbeat = 7\n` });
  expect(scenario.cluster.config).toEqual({ 'classic_queue.default_version': '1' });
  expect(scenario.steps.find((step) => step.upgrade).upgrade).toEqual({
    node: ['n1'],
    to: '4.2',
    config: { heartbeat: '7', 'quorum_queue.property_equivalence.relaxed_checks_on_redeclaration': 'true' },
  });
  expect(runbook.flaws).toEqual([]);
  expect(without('install rabbitmq.conf').runbook.flaws[1]).toMatch(/node 1 would not boot on 4.2.*mqtt.default_user/);
  const broken = rehearsalOf(files, { 'rabbitmq.conf': () => 'amqp1_0.default_user = guest' });
  expect(broken.runbook.flaws[0]).toMatch(/rabbitmq.conf has amqp1_0.default_user/);
});

const EMPTY = 'empty the definitions that every node imports at boot';
const REFILL = 'give every node the new export to import at boot';

test.each([
  'load_definitions = /etc/rabbitmq/definitions.json',
  'management.load_definitions = /etc/rabbitmq/definitions.json',
  'definitions.import_backend = local_filesystem\ndefinitions.local.path = /etc/rabbitmq/definitions',
  'definitions.import_backend = https\ndefinitions.https.url = https://ann:secret@config.invalid/d.json',
])('nothing is imported at boot from the first change to the last: %s', (conf) => {
  const booting = filesOf(SHOP, { conf });
  expect(booting['runbook.md']).toContain(EMPTY);
  expect(rehearsalOf(booting).runbook.flaws).toEqual([]);
});

const importing = filesOf(SHOP, { conf: 'load_definitions = /d.json', upgradeTo: '4.2' });

test.each([
  [EMPTY, '', /would undo this/],
  [EMPTY, 'restart node 1\n$&', /would undo this/],
  ['rabbitmqctl export_definitions', 'rabbitmqctl clear_policy ha\n$&', /would undo this/],
  ['stop all applications', 'install definitions.json on node 1\n$&', /would undo this/],
  [REFILL, '', /never given back/],
  [/^rabbitmqctl export_definitions .*boot.json/m, '', /no export/],
])('with an import at boot, it is a flaw to replace %s by %j', (from, into, flaw) => {
  const { runbook } = rehearsalOf(importing, { 'runbook.md': (text) => text.replace(from, into) });
  expect(runbook.flaws).toEqual([expect.stringMatching(flaw)]);
});

test('applications that never start again are a flaw', () => {
  expect(without('start the applications').runbook.flaws).toEqual([expect.stringMatching(/never started again/)]);
});

const shovel = (uri) =>
  `rabbitmqctl set_parameter shovel s '{"src-uri":"amqp://","src-queue":"a","dest-uri":"${uri}","dest-queue":"b"}'`;

test.each([
  ['ls', /runs only rabbitmqctl/],
  ["rabbitmqctl eval 'node().'", /does not run "rabbitmqctl eval"/],
  ["rabbitmqctl -q -p list_queues eval 'node().'", /does not run "rabbitmqctl eval"/],
  ['rabbitmqctl join_cluster rabbit@other.invalid', /does not run/],
  ['rabbitmqctl -n rabbit@other.invalid status', /does not take the option -n/],
  ['rabbitmqctl status --node=rabbit@other.invalid', /does not take the option --node/],
  ['rabbitmq-diagnostics check_port_connectivity --address other.invalid', /does not take the option/],
  ['rabbitmq-plugins enable rabbitmq_federation', /can enable only/],
  ['rabbitmqctl set_parameter federation-upstream u \'{"uri":"amqp://other.invalid"}\'', /only a shovel/],
  [shovel('amqp://other.invalid'), /only a shovel/],
  [shovel('amqp:///v?server_name_indication=other.invalid'), /only a shovel/],
  ['rabbitmqctl import_definitions ../other.json', /with no path/],
  ['rabbitmqctl status | head', /needs a shell/],
  ['rabbitmqctl list_queues -p "$VHOST"', /needs a shell/],
  ["rabbitmqctl list_queues -p 'open", /quote is not closed/],
  ['rabbitmqctl status # until it works', /write a check as/],
  ['# on node 4\nrabbitmqctl status', /no node 4 in a cluster of 3/],
])('a runbook cannot have the lab run: %s', (command, message) => {
  expect(() => withBlock(command)).toThrow(message);
  expect(() => withBlock(command)).toThrow(/^runbook.md:\d+: /);
});

test('what looks like a step and would not be run is refused', () => {
  expect(() => withBlock('rabbitmqctl status', '')).toThrow(/mark this block/);
  expect(() => withBlock('have lunch', 'manual')).toThrow(/cannot play this step/);
  for (const start of ['', '    ', '> ', '1. `', '- [ ] sudo ', '$ '])
    expect(() => edited((text) => `${text}\n${start}rabbitmqctl status\n`)).toThrow(/put this command in a block/);
  expect(() => withBlock('rabbitmqctl status # on node 2')).toThrow(/on a line of its own/);
  expect(() => edited((text) => `<!--\n${text}`)).toThrow(/runbook.md:1: this comment is never closed/);
  expect(() => edited((text) => `${text}\`\`\`sh\n`)).toThrow(/never closed/);
  expect(() => edited(() => '# Nothing')).toThrow(/no commands/);
});

test('the other files of a plan cannot make a broker reach out either', () => {
  expect(withBlock(shovel('amqp:///%2F')).lines.join()).toContain('set_parameter shovel');
  const outward = (text) => text.replace('amqp:///migration-holding', 'amqp://other.invalid');
  expect(() => rehearsalOf(RELEASED, { 'move-1-out.json': outward })).toThrow(/in move-1-out.json, .* only a shovel/);
  const upstream = { component: 'federation-upstream', vhost: '/', name: 'u', value: { uri: 'amqp://other.invalid' } };
  const added = (text) => JSON.stringify({ ...JSON.parse(text), users: [{ name: 'PLANTED' }], parameters: [upstream] });
  const ldap = (text) => `${text}auth_ldap.servers.1 = other.invalid`;
  expect(rehearsalOf(files, { 'definitions.json': added, 'rabbitmq.conf': ldap }).yaml).not.toMatch(/PLANTED|invalid/);
  const setting = (text) => text.replace('  config:\n', '  config:\n    log.syslog.host: other.invalid\n');
  expect(() => rehearsalOf(files, { 'scenario.yaml': setting })).toThrow(/does not take "log.syslog.host"/);
});

test('every queue gets messages, unless it would drop them by design', () => {
  const retry = { 'x-message-ttl': 5000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'b' };
  const hour = { 'x-message-ttl': 3_600_000 };
  const queues = [
    queue('a'),
    queue('a2'),
    queue('a3'),
    queue('b'),
    queue('c'),
    queue('hour', hour),
    queue('retry', retry),
  ];
  const idle = [queue('short', { 'x-message-ttl': 5000 }), queue('Cache', {}, { durable: false })];
  const { runbook, scenario } = rehearsalOf(
    filesOf({ queues: [...queues, ...idle], policies: [policy('ha', '^[a-z]', MIRRORED)] }),
  );
  expect(runbook.traffic.map(({ role }) => role).join(' ')).toBe(
    'busy busy busy resting resting passing idle idle idle',
  );
  expect(Object.values(scenario.outcome).map(({ lost }) => lost)).toEqual([
    ...Array(6).fill('none'),
    'any',
    'any',
    'any',
  ]);
  expect(runbook.traffic.filter(({ isFollowed }) => !isFollowed).map(({ name }) => name)).toEqual(['short', 'Cache']);
});

test('lines are counted whatever parts their columns', () => {
  expect(countLines('1\t0\n1\t05\n1\t0\n\n', { are: '1 0' })).toBe(2);
  expect(countLines('a\n\nb\n', {})).toBe(2);
});

const { runbook } = rehearsalOf(files);

/** The outcome of a run whose steps before `last` were done, and which then saw these events. */
function outcome({ last = runbook.steps.length + 1, events = [], open, ...result }) {
  const course = new Course();
  for (let step = 1; step <= Math.min(last, runbook.steps.length); step++) {
    course.take({ type: 'step', step, t: step * 1000 });
    if (step < last) course.take({ type: 'stepDone', step, t: step * 1000 + 1000 });
  }
  for (const event of events) course.take({ t: last * 1000, step: last, ...event });
  const queues = { orders: { confirmed: 20, lost: 0 } };
  const run = { verdict: 'pass', checks: [], traffic: [], stalls: [], steps: [], queues, ...result };
  return outcomeOf(runbook, { verdict: run.verdict, runs: [run], skipped: [] }, course, open);
}

test('a command that the broker refuses fails the plan, and a failure of the lab does not', () => {
  const [last, lines] = [...runbook.lines].findLast(([step]) => runbook.steps[step - 1].ctl?.run.includes('move'));
  const broken = (...events) =>
    outcome({ last, verdict: 'inconclusive', events: [...events, { type: 'abandoned', reason: 'why' }] });
  const refused = broken({ type: 'ctl', exitCode: 70 });
  expect(refused.verdict).toBe('fail');
  expect(
    refused.stages
      .filter(({ wayBack }) => wayBack === null)
      .slice(0, 3)
      .map(({ verdict }) => verdict),
  ).toEqual(['pass', 'fail', null]);
  expect(refused.problems[0]).toMatch(`runbook.md:${lines[0]}:`);
  expect(rehearsedPlanPage('plan', rehearsalOf(files), refused, []).at(-1).heading).toMatch(
    /It fails in "Stage 2: Move 2 queues of the vhost \/", with none of 20 confirmed messages lost$/,
  );
  expect(broken({ type: 'crashed', reason: 'failed_to_deny_deprecated_features' }).verdict).toBe('fail');
  expect(broken({ type: 'crashed', reason: 'it ran out of memory' }).verdict).toBe('inconclusive');
  expect(broken({ type: 'ctl', exitCode: 137 }).verdict).toBe('inconclusive');
  expect(broken().verdict).toBe('inconclusive');
});

test('losses and stalls are booked to their stages', () => {
  const [, move, , upgrade] = runbook.stages;
  const { stages, verdict } = outcome({
    verdict: 'fail',
    checks: [move, upgrade].map(({ last }) => ({ id: `step-${last - 1}:depth:invoices`, verdict: 'fail' })),
    traffic: [
      { step: runbook.stages[0].first - 1, queue: 'invoices', account: { confirmed: 20, refused: 0, lost: 20 } },
      { step: upgrade.first, queue: 'orders', account: { confirmed: 90, refused: 4, lost: 3 } },
    ],
    stalls: [900, 2500].map((ms) => ({ step: upgrade.first + 3, queue: 'orders', via: null, ms, ended: true })),
  });
  expect(verdict).toBe('fail');
  expect(stages.slice(0, 5).map(({ lost }) => lost)).toEqual([0, 20, 0, 3, 0]);
  expect(stages[3]).toMatchObject({ verdict: 'fail', confirmed: 90, refused: 4, stall: { queue: 'orders', ms: 2500 } });
  expect(stages[1].stoppedMs).toBe((move.pauses[0][1] - move.pauses[0][0]) * 1000);
});

test('no stage passes if a loss could be that of any', () => {
  const traffic = [{ step: 1, queue: 'retry', account: { confirmed: 20, refused: 0, lost: 20 } }];
  const { stages, verdict } = outcome({ verdict: 'fail', traffic });
  expect(verdict).toBe('fail');
  expect(new Set(stages.map((stage) => `${stage.verdict} ${stage.lost}`))).toEqual(new Set(['inconclusive null']));
});

test('an interrupted run says so first, and then each failure once', () => {
  const checks = [
    ...[5, 9].map((step) => ({ id: `step-${step}:depth:invoices`, verdict: 'fail', detail: 'short' })),
    { id: 'step-20:available:orders', verdict: 'inconclusive', detail: 'not judged' },
    { id: 'run', verdict: 'inconclusive', detail: 'interrupted' },
  ];
  expect(outcome({ last: 10, verdict: 'fail', checks }).problems).toEqual(['interrupted', 'short']);
});

test('a message that found no queue fails the plan, since most publishers would not have noticed', () => {
  const { verdict, problems } = outcome({ queues: { orders: { confirmed: 20, lost: 0, returned: 3 } } });
  expect([verdict, ...problems]).toEqual(['fail', expect.stringMatching(/returned 3 messages for orders/)]);
});

test('a run in which nothing was confirmed does not pass', () => {
  expect(outcome({}).verdict).toBe('pass');
  expect(outcome({ queues: { orders: { confirmed: 0, lost: 0 } } }).verdict).toBe('inconclusive');
});

test('a plan for brokers that start empty in a new container fails, unless that is waived', () => {
  const reading = { deployment: { at: { file: 'values.yaml', line: 1 } } };
  reading.deployment.volatile = { loses: 'storage', at: reading.deployment.at, detail: 'no volume' };
  const flawsOf = (waivers) => rehearsalOf(filesOf(SHOP, { reading, waivers })).runbook.flaws;
  expect(flawsOf()).toEqual([expect.stringContaining('(storage-not-kept: values.yaml: no volume)')]);
  expect(flawsOf([{ finding: 'storage-not-kept', reason: 'mended' }])).toEqual([]);
});

test('a plan that was written without all of the files cannot pass', () => {
  const unreadable = [{ at: { file: 'advanced.config', line: 1 }, cause: 'Erlang' }];
  const { open } = rehearsalOf(filesOf(SHOP, { reading: { unreadable } }));
  expect(outcome({}).verdict).toBe('pass');
  expect(outcome({ open })).toMatchObject({ verdict: 'inconclusive', problems: [expect.stringContaining('advanced')] });
});

test.each(['fail', 'inconclusive'])('the check health, at %s, decides a plan whose stages all passed', (verdict) => {
  const finding = { id: 'link-down', node: null, queue: null, detail: 'It is dead.', log: [], repair: ['mend it'] };
  const health = verdict === 'fail' ? [finding] : [];
  const result = outcome({ verdict, health, checks: [{ id: 'health', verdict, detail: 'Of the cluster.' }] });
  expect(result).toMatchObject({ verdict, health, problems: ['Of the cluster.'] });
  expect(result.stages.map((stage) => stage.verdict)).toEqual(result.stages.map(() => 'pass'));
  const page = JSON.stringify(rehearsedPlanPage('plan', rehearsalOf(files), result, []));
  expect(page).toContain('Of the cluster.');
  expect(page.includes('mend it')).toBe(verdict === 'fail');
});
