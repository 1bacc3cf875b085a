import { expect, test } from 'vitest';
import { productionOf } from '../../../../../src/features/audit/migration/production.js';
import { audited, binding, exchange, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, RELEASED, rehearsalOf } from './plans.js';

const policies = [policy('ha', '^[a-z]', MIRRORED)];
const shovel = (name, from, to, uri = 'amqp:///%2F') => ({
  ...{ component: 'shovel', vhost: '/', name },
  value: { 'src-uri': 'amqp://', 'src-queue': from, 'dest-uri': uri, 'dest-queue': to },
});
const traceOf = ({ scenario }) => scenario.steps.find(({ trace }) => trace).trace;
const toExchange = (source, destination, key) => ({
  ...binding(source, destination, key),
  destination_type: 'exchange',
});

const ROUTED = filesOf({
  policies,
  exchanges: [
    ...['edge', 'events', 'later'].map((name) => exchange(name, 'topic')),
    { ...exchange('forms', 'headers'), arguments: { 'alternate-exchange': 'rest' } },
    exchange('rest', 'fanout'),
  ],
  queues: [
    ...['work', 'pdf', 'other', 'outbox', 'archive'].map((name) => queue(name)),
    queue('wait', { 'x-message-ttl': 500, 'x-dead-letter-exchange': 'events' }),
  ],
  bindings: [
    ...Array.from({ length: 7 }, (_, index) => binding('events', 'work', `kind${index}`)),
    binding('events', 'work', 'order.#'),
    binding('later', 'wait', 'order.*'),
    toExchange('edge', 'events', '*.*.paid'),
    { ...binding('forms', 'pdf', ''), arguments: { 'x-match': 'any', format: 'pdf' } },
    binding('rest', 'other', ''),
  ],
  parameters: [
    shovel('near', 'outbox', 'archive', 'amqp://app:hunter2-hunter2@localhost'),
    shovel('far', 'other', 'archive', 'amqp://other.invalid'),
  ],
});

test('tracers go through every binding, and on through dead letters and shovels', () => {
  const { routes, compare, through, reject } = traceOf(rehearsalOf(ROUTED));
  expect(routes).toEqual(
    expect.arrayContaining([
      { exchange: 'events', routingKey: 'kind6' },
      { exchange: 'edge', routingKey: 'order.tracer.paid' },
      { exchange: 'later', routingKey: 'order.tracer' },
      { exchange: 'later', routingKey: 'order.tracer', expiration: '2s' },
      { exchange: 'forms', routingKey: 'tracer', headers: { format: 'pdf' } },
      { exchange: 'forms', routingKey: 'tracer' },
      { exchange: '', routingKey: 'outbox' },
    ]),
  );
  expect([compare.sort(), through.sort(), reject]).toEqual([
    ['archive', 'other', 'pdf', 'work'],
    ['outbox', 'wait'],
    ['wait'],
  ]);
});

test('tracers wait through the move, and the last ones come before the import that would mend a binding', () => {
  const { steps } = rehearsalOf(ROUTED).scenario;
  const move = steps.findLastIndex(({ ctl }) => ctl?.run.includes('move'));
  expect(steps[move - 1].trace).toHaveProperty('like');
  expect(steps.slice(move).find(({ collect }) => collect).collect).toBe(steps[move - 1].as);
  const imports = steps.findLastIndex(({ ctl }) => ctl?.run.includes('import_definitions'));
  expect(steps.findLastIndex(({ collect }) => collect)).toBeLessThan(imports);
});

test("a team's shovel runs only inside the lab, also if the plan's scenario is edited", () => {
  const { production, yaml } = rehearsalOf(ROUTED);
  expect(production.shovels.map(({ name, value }) => [name, value['dest-uri']])).toEqual([['near', 'amqp:///%2F']]);
  expect(production.shovelsNotRun).toEqual(['far (in /): it may lead to another cluster']);
  expect(yaml).not.toMatch(/other\.invalid|hunter2|@localhost/);
  const outward = (text) => text.replace('"dest-uri":"amqp:///%2F"', '"dest-uri":"amqp://other.invalid"');
  expect(() => rehearsalOf(ROUTED, { 'scenario.yaml': outward })).toThrow(/^scenario.yaml: .* only a shovel/);
});

test('clients declare as they do today, until the runbook starts changed ones', () => {
  const last = (edit) =>
    rehearsalOf(ROUTED, { 'runbook.md': edit }).scenario.steps.findLast(({ consume }) => consume?.declare).consume
      .declare;
  expect(last((text) => text)).toBe(true);
  const changed = last((text) => text.replace(/^start the applications/m, 'start the changed applications'));
  expect(changed.work).toEqual({ durable: true, arguments: QUORUM });
});

test("an import of the plan's definitions keeps the default type that unchanged applications need", () => {
  expect(JSON.parse(ROUTED['definitions.json']).vhosts).toEqual([
    { name: '/', metadata: { default_queue_type: 'classic' } },
  ]);
});

test('the applications of a released plan change, as its runbook tells them to', () => {
  const declarations = rehearsalOf(RELEASED).scenario.steps.flatMap(({ consume }) => consume?.declare ?? []);
  expect(declarations[0]).toBe(true);
  expect(declarations.at(-1).work.arguments).toEqual({ 'x-dead-letter-exchange': 'retry', ...QUORUM });
});

test('a way in on which tracers would fare by chance gets none, and is named', () => {
  const queues = [
    queue('work'),
    queue('tiny', { 'x-max-length': 1, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'work' }),
  ];
  const plan = rehearsalOf(filesOf({ policies, queues }));
  expect(traceOf(plan).routes).toEqual([{ exchange: '', routingKey: 'work' }]);
  expect(plan.runbook.untraced[0]).toMatchObject({
    route: { routingKey: 'tiny' },
    why: expect.stringContaining('no room'),
  });
});

test('a plan of over 1,000 queues is rehearsed on each kind of queue, with those that it feeds', () => {
  const plain = Array.from({ length: 1001 }, (_, index) => queue(`q${index}`));
  const rare = queue('rare', {
    'x-message-ttl': 9000,
    'x-dead-letter-exchange': '',
    'x-dead-letter-routing-key': 'q502',
  });
  const { production, runbook, scenario, yaml } = rehearsalOf(filesOf({ policies, queues: [...plain, rare] }));
  const names = Object.keys(production.queues);
  expect(names).toEqual(expect.arrayContaining(['rare', 'q502']));
  expect(names.length).toBeLessThanOrEqual(100);
  expect([...names, ...runbook.leftOut.map(({ name }) => name)].sort()).toEqual(
    [...plain, rare].map(({ name }) => name).sort(),
  );
  expect(yaml).not.toMatch(RegExp(`\\b${runbook.leftOut[0].name}\\b`));
  expect(scenario.steps.findLast(({ ctl }) => ctl?.until?.are === 'quorum').ctl.until.lines).toBe(names.length);
  const samples = runbook.stages.flatMap(({ sample, wayBack }) => (sample && !wayBack ? sample : []));
  const total = (key) => samples.reduce((sum, each) => sum + each[key], 0);
  expect([total('rehearsed'), total('planned')]).toEqual([names.length, 1002]);
}, 60_000);

test('a kind that the sample has no room for is named, and so is a queue whose name no scenario can hold', () => {
  const plain = Array.from({ length: 1001 }, (_, index) => queue(`q${index}`));
  const hub = queue('hub', { 'x-dead-letter-exchange': 'amq.fanout' });
  const bindings = plain.slice(0, 300).map(({ name }) => binding('amq.fanout', name));
  const { lacks } = productionOf(audited({ queues: [...plain, hub], bindings }));
  expect(lacks).toEqual(['every queue like hub (in /): the sample has no room for that kind']);
  const long = 'x'.repeat(250);
  expect(rehearsalOf(filesOf({ queues: [queue('work'), queue(long)] })).production.lacks).toEqual([
    `the queue ${long} (in /): a scenario cannot hold its name`,
  ]);
});

test('tracers are rejected in a queue that dead-letters to itself, and each queue that they skip is named', () => {
  const policies = [policy('retry', '^jobs', { ...MIRRORED, 'dead-letter-exchange': '', 'max-length': 50_000 })];
  const queues = [
    queue('jobs'),
    queue('ticks', { 'x-message-ttl': 1000 }),
    queue('far', { 'x-max-length': 1 }, { vhost: 'v' }),
  ];
  const { scenario, runbook } = rehearsalOf(filesOf({ vhosts: [{ name: '/' }, { name: 'v' }], queues, policies }));
  expect(scenario.steps.find(({ trace }) => trace?.routes).trace.reject).toEqual(['jobs']);
  expect(runbook.untraced.map(({ route }) => route.routingKey).sort()).toEqual(['far', 'ticks']);
});
