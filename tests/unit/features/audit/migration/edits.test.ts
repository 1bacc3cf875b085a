import { expect, test } from 'vitest';
import { withEdits } from '../../../../../src/features/audit/migration/edits.js';
import { rehearsedPlanPage } from '../../../../../src/features/audit/report/migration.js';
import { toMarkdown } from '../../../../../src/report/document.js';
import { filesOf, RELEASED, rehearsalOf, SHOP } from './plans.js';

const files = filesOf(SHOP, { conf: 'consumer_timeout = 7200000\nmax_message_size = 67108864\ndefault_pass = s3cret' });
const editsOf = (name, edit, plan = files) => rehearsalOf(plan, { [name]: edit }).edits;
const lineWith = (text, part) => text.split('\n').findIndex((line) => line.includes(part)) + 1;
const REBALANCE = 'rabbitmq-queues rebalance quorum\n';
const START = '```manual\nstart the applications of vhost /\n```\n';
const LIMIT = `rabbitmqctl set_policy tmp orders '{"max-length":2}'`;
const QUORUM = '"x-queue-type": "quorum"';

test.each([
  ['runbook.md', REBALANCE, `${REBALANCE}${LIMIT}\n`, 'added', LIMIT],
  ['runbook.md', REBALANCE, '', 'removed', REBALANCE.trim()],
  ['runbook.md', START, '', 'removed', 'start the applications'],
  ['runbook.md', 'await_online_nodes 3', 'await_online_nodes 2', 'changed', 'await_online_nodes 2'],
  ['rabbitmq.conf', 'consumer_timeout = 7200000\n', '', 'removed', 'consumer_timeout'],
  ['rabbitmq.conf', '67108864', '6710886', 'changed', 'max_message_size'],
  ['definitions.json', QUORUM, `${QUORUM}, "x-delivery-limit": 1`, 'changed', 'orders'],
  ['moves.json', QUORUM, `${QUORUM}, "x-quorum-initial-group-size": 1`, 'changed', 'orders'],
])('in %s, %j as %j is an edit', (file, from, to, change, named) => {
  const text = change === 'removed' ? files[file] : files[file].replace(from, to);
  expect(editsOf(file, (old) => old.replace(from, to))).toEqual(
    [{ file, line: lineWith(text, named), change, what: expect.stringContaining(named) }].map((edit) =>
      file.endsWith('.json') ? { ...edit, line: expect.any(Number) } : edit,
    ),
  );
});

test('an order, a data folder, a cluster and a missing file are edits', () => {
  const [first, second] = ['rabbitmqctl await_online_nodes 3\n', 'rabbitmq-diagnostics check_alarms\n'];
  expect(editsOf('runbook.md', (text) => text.replace(first + second, second + first))).toMatchObject([
    { change: 'moved' },
  ]);
  const paths = editsOf('runbook.md', (text) => text.replaceAll('/var/lib/rabbitmq/', '/var/lib/rabitmq/'));
  expect(paths.map(({ what }) => /(copy|restore) .*rabitmq/.exec(what)[1]).sort()).toEqual([
    ...['copy', 'copy', 'restore', 'restore'],
  ]);
  expect(editsOf('scenario.yaml', (text) => text.replace('"7200000"', '"7"'))).toEqual([
    { file: 'scenario.yaml', line: lineWith(files['scenario.yaml'], 'cluster:'), change: 'changed', what: 'cluster' },
  ]);
  expect(editsOf('written.json', () => undefined)).toMatchObject([{ file: 'written.json', change: 'missing' }]);
  expect(() => editsOf('written.json', () => '{}')).toThrow(/written.json: .*write the plan again/);
});

test('prose, comments, line endings, a BOM, the form of JSON and a secret that is put back are no edits', () => {
  const windows = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  const sorted = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  const { edits, notCompared } = rehearsalOf(files, {
    'runbook.md': (text) =>
      `Call Ann.\n${text.replace(REBALANCE, `# Ours\n  ${REBALANCE}`).replace('Stage 1:', 'Monday:')}`,
    'rabbitmq.conf': (text) => windows(`# Ours\ndefault_pass = s3cret\n${text}`).slice(1),
    'definitions.json': (text) => JSON.stringify(JSON.parse(text), sorted),
    'moves.json': (text) => windows(text).slice(1),
    'scenario.yaml': (text) => windows(`# Ours\n${text}`),
  });
  expect([edits, notCompared]).toEqual([[], []]);
});

test('no secret is kept or named', () => {
  expect(files['written.json']).not.toContain('s3cret');
  const edits = editsOf('rabbitmq.conf', (text) => `${text}ssl_options.password = s3cret\ns3cret = =\n`);
  expect(edits).toHaveLength(2);
  expect(JSON.stringify(edits)).not.toContain('s3cret');
});

test('a plan from before the record is compared with its scenario, and the rest is named', () => {
  expect(rehearsalOf(RELEASED)).toMatchObject({ edits: [], notCompared: [expect.stringContaining('written.json')] });
  const added = (text) => text.replace(REBALANCE, `${REBALANCE}${LIMIT}\n`);
  expect(editsOf('runbook.md', added, RELEASED)).toEqual([
    { file: 'runbook.md', line: lineWith(added(RELEASED['runbook.md']), LIMIT), change: 'added', what: LIMIT },
  ]);
  const limited = (text) => text.replace(QUORUM, `${QUORUM}, "x-delivery-limit": 1`);
  expect(editsOf('move-1-declare.json', limited, RELEASED)).toMatchObject([{ change: 'changed' }]);
});

test('a run in which nothing failed passes with edits only if they are accepted, and names them', () => {
  const plan = rehearsalOf(files, { 'rabbitmq.conf': (text) => text.replace('67108864', '1') });
  const run = (verdict) => ({ verdict, stages: [], confirmed: 1, lost: 0, problems: [], health: [], unjudged: [] });
  const verdicts = (edits, accepts) =>
    ['pass', 'inconclusive', 'fail'].map((verdict) => withEdits(run(verdict), edits, accepts).verdict);
  expect(verdicts(plan.edits, false)).toEqual(['inconclusive', 'inconclusive', 'fail']);
  expect(verdicts(plan.edits, true)).toEqual(['pass', 'inconclusive', 'fail']);
  expect(verdicts([], false)).toEqual(['pass', 'inconclusive', 'fail']);
  const page = (accepts) =>
    toMarkdown(rehearsedPlanPage('plan', plan, withEdits(run('pass'), plan.edits, accepts), [])).replaceAll('\\', '');
  expect(page(false)).toMatch(/rabbitmq.conf:3: changed.*accept-edits/s);
  expect(page(true)).toMatch(/rabbitmq.conf:3: changed.*PASS.*1 edit that you accepted/s);
});
