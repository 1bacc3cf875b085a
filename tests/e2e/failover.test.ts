import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { commandLine } from '../../src/base/formatting.js';
import { packagePath } from '../../src/base/package.js';
import { checkOf, eventsOf, lab, NO_DOCKER, runPassing, scenarioFile, scratch } from './lab.js';

/** The lab's own rules with shorter ranges, since the first fault waits for as long as they look back. */
function briefRules() {
  const file = join(scratch(), 'alerts.yaml');
  writeFileSync(file, readFileSync(packagePath('examples', 'alerts.yaml'), 'utf8').replaceAll('[1m]', '[15s]'));
  return file;
}

test('failover proves the election, the contrast, the silence of a lone leader, and preservation', async () => {
  const rules = briefRules();
  const { result, results, out } = await runPassing('failover', '--seed', '7', '--alerts', rules);

  const [election] = result.elections;
  expect(election).toMatchObject({ queue: 'orders', from: 'n1', to: expect.stringMatching(/^n[23]$/) });
  expect(election.toTerm).toBeGreaterThan(election.fromTerm);
  expect(result.stalls).toContainEqual(expect.objectContaining({ step: 4, queue: 'orders', via: null, ended: true }));
  expect(checkOf(result, 'step-7:unavailable:legacy').evidence.attempts).toHaveLength(2);

  const { attempts, consumers } = checkOf(result, 'step-10:unavailable:orders').evidence;
  expect(attempts).toEqual([expect.objectContaining({ role: 'leader' })]);
  expect(attempts[0].arrived).toBeGreaterThan(0);
  expect(consumers).toEqual([attempts[0].node]);

  // The lab's own rules see both outages.
  expect(result.alerts.unjudged).toEqual([]);
  expect(result.alerts.faults.map(({ seen }) => seen)).toEqual(['yes', 'yes']);

  // Counted again from the raw events, with none of the judge's code.
  const events = eventsOf(result.dir);
  const acked = new Set(events.filter((e) => e.type === 'delivered' && e.reply === 'ack').map((e) => e.id));
  const confirmed = events.filter((e) => e.type === 'confirmed').map((e) => `${e.client}.${e.seq}`);
  expect(confirmed.length).toBe(result.queues.orders.confirmed + result.queues.legacy.confirmed);
  expect(confirmed.filter((id) => !acked.has(id))).toEqual([]);
  for (const account of Object.values(result.queues)) {
    expect(account).toMatchObject({ state: 'present', lost: 0, unexpected: 0 });
    expect(account.confirmed + account.refused + account.indeterminate).toBe(account.attempted);
  }

  expect(result.environment).toMatchObject({
    rabbitmq: expect.stringMatching(/^\d+\.\d+\.\d+$/),
    erlang: expect.stringMatching(/^\d+/),
    metadataStore: 'khepri',
    images: { broker: { id: expect.stringMatching(/^sha256:/) }, host: { id: expect.stringMatching(/^sha256:/) } },
    queues: { orders: { members: ['n1', 'n2', 'n3'] }, legacy: { members: ['n1'] } },
    command: `quorum-lab run failover --rabbitmq ${process.env.LAB_TEST_DEFAULT} --seed 7 --alerts ${commandLine([rules])}`,
  });
  expect(result.environment.rabbitmq).toContain(process.env.LAB_TEST_DEFAULT);
  expect(readdirSync(result.dir).sort()).toEqual(
    ['history.jsonl', 'lab.log', 'n1.log', 'n2.log', 'n3.log', 'result.json', 'scenario.yaml'].sort(),
  );
  expect(readFileSync(join(result.dir, 'n1.log'), 'utf8').match(/Server startup complete/g)).toHaveLength(2);
  expect(JSON.parse(readFileSync(join(result.dir, 'result.json'), 'utf8'))).toEqual(result);
  expect((await lab(['validate', join(result.dir, 'scenario.yaml')])).exitCode).toBe(0);

  for (const level of [out, result.dir]) {
    const again = await lab(['check', level, '--json'], NO_DOCKER);
    expect([again.exitCode, JSON.parse(again.stdout)]).toEqual([0, results]);
  }

  const history = join(result.dir, 'history.jsonl');
  const doctored = events.filter((e) => e.type !== 'delivered' || e.id !== confirmed[0]);
  writeFileSync(history, doctored.map((e) => `${JSON.stringify(e)}\n`).join(''));
  const disputed = await lab(['check', out, '--json'], NO_DOCKER);
  const { orders, legacy } = JSON.parse(disputed.stdout).runs[0].queues;
  expect([disputed.exitCode, orders.lost + legacy.lost]).toEqual([1, 1]);
});

// A power cut leaves such a record by chance. Here it is written into Mnesia's log on purpose.
const UNDECIDED = `Decision = {decision, {tid, 99999, self()}, presume_abort, [node() | nodes()], []},
  ok = mnesia_log:append(latest_log, {commit, node(), Decision, [], [], [], [], []}),
  ok = mnesia:sync_log().`.replace(/\s+/g, ' ');

test('a lone follower serves nothing either, two nodes come back together under Mnesia, and one that waits to hear how a transaction ended does not hold them back', async () => {
  const { queues, steps } = parse(readFileSync(packagePath('scenarios', 'cluster', 'lone-follower.yaml'), 'utf8'));
  const scenario = {
    cluster: { rabbitmq: '4.2.5', metadataStore: 'mnesia' },
    queues,
    steps: [
      ...steps,
      { expect: { cluster: 'whole' } },
      { ctl: { node: 'n1', run: ['rabbitmqctl', 'eval', UNDECIDED] } },
      { kill: 'all' },
      { start: 'n1' },
      { start: ['n2', 'n3'] },
    ],
    outcome: { orders: { lost: 'none' } },
  };
  const { result } = await runPassing(scenarioFile(JSON.stringify(scenario)));
  expect(result.environment).toMatchObject({ rabbitmq: '4.2.5', metadataStore: 'mnesia' });
  const { attempts, consumers } = checkOf(result, 'step-9:unavailable:orders').evidence;
  expect(attempts).toEqual([expect.objectContaining({ role: 'follower' })]);
  expect(attempts[0].arrived).toBeGreaterThan(0);
  expect(consumers).toEqual([attempts[0].node]);

  const lastTime = (node, sign) =>
    readFileSync(join(result.dir, `${node}.log`), 'utf8')
      .split('\n')
      .findLast((line) => line.includes(sign))
      .slice(0, 26);
  const firstPeerAt = ['n2', 'n3'].map((node) => lastTime(node, 'starting system coordination')).sort()[0];
  expect(lastTime('n1', 'Starting RabbitMQ') > firstPeerAt, 'n1 waited for a peer').toBe(true);
});
