// `node bench/clients.js FOLDER [FAULT,...]` measures the table of clients in docs/service.md. docs/performance.md says
// what to install. The example services run side by side on one cluster, each in a vhost of its own.
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { stepsOfFault } from '../dist/features/try/faults.js';
import { trialOf } from '../dist/features/try/inputs.js';
import { aimOf, outlineOf } from '../dist/features/try/scenario.js';
import { eventsOf, here, lab, scenarioFile, scratch } from './measure.js';

if (process.argv.length < 3) {
  console.error('Give the folder in which the packages of examples/services/package.json are installed.');
  process.exit(2);
}
const cwd = resolve(process.argv[2]);
cpSync(here('../examples/services'), cwd, { recursive: true });
await execa('javac', ['Orders.java'], { cwd });

const both = (run, more) => ({ plain: run, fixed: [...run, 'safe'], ...more });
/** `isRefused` says that the default broker lets the tutorial's service do no work. That is tried, and not assumed. */
const CLIENTS = {
  amqplib: { plain: ['node', 'amqplib.js'], fixed: ['node', 'amqplib-safe.js'] },
  'amqp-connection-manager': both(['node', 'connection-manager.js']),
  'rabbitmq-client': both(['node', 'rabbitmq-client.js']),
  rascal: both(['node', 'rascal.js']),
  nest: both(['node', 'nest.js'], { isRefused: true }),
  pika: { plain: ['python3', 'pika_plain.py'], fixed: ['python3', 'pika_safe.py'] },
  // On a quorum queue, it first declares 28 more for its delays.
  celery: both(['python3', 'celery_app.py'], { isRefused: true, queue: 'celery', patience: '90s' }),
  java: both(['java', '-cp', `.:${process.env.CLASSPATH}`, 'Orders']),
};
/** The fixed ones come first, because each service's wait adds to the patience that the later ones get. */
const SERVICES = ['fixed', 'plain'].flatMap((kind) =>
  Object.entries(CLIENTS).map(([client, { queue = 'orders', isRefused, patience, [kind]: run }]) => ({
    name: `${client}-${kind}`,
    run,
    patience,
    queue: { name: queue, type: kind === 'fixed' ? 'quorum' : 'classic' },
    isRefused: isRefused && kind === 'plain',
  })),
);
const tried = SERVICES.filter(({ isRefused }) => !isRefused);
const names = tried.map(({ name }) => name);

/**
 * A fault must meet every service as it meets the one of `try`. So `kill` comes while all leaders are still on n1, and
 * after a fault that has moved the services off the last node, they are all started again.
 */
const ORDER = ['partialPartition', 'kill', 'alarm', 'majority', 'dropConnections', 'stop', 'loseMachine', 'noLeader'];
const MOVING = ['stop', 'loseMachine'];
const faults = ORDER.filter((fault) => process.argv[3]?.split(',').includes(fault) ?? true);

const trial = trialOf(['node'], {});
const aim = { ...aimOf(trial, names[0]), node: [`n${trial.cluster.nodes}`] };
const WATCH_SECONDS = 5;
const expectAll = (within) => names.map((name) => ({ expect: { working: name, within } }));

function episodeOf(fault) {
  const patience = trial.patienceMs / 1000 + (fault === 'loseMachine' ? 2 * trial.cluster.config.heartbeat : 0);
  const isMoving = MOVING.includes(fault) && fault !== faults.at(-1);
  return [
    ...stepsOfFault(fault, aim),
    // They all use their patience at once. One after the other, each that hangs would cost the whole of it.
    { sleep: `${patience - WATCH_SECONDS}s` },
    ...expectAll(`${WATCH_SECONDS}s`),
    ...(isMoving ? [...names.map((name) => ({ restartClient: name })), ...expectAll('60s')] : []),
    { sleep: '2s' },
  ];
}

const { env } = trial.service;
const scenario = {
  cluster: outlineOf(trial).cluster,
  queues: Object.fromEntries(tried.map(({ name, queue }) => [name, { ...queue, vhost: name }])),
  steps: [
    ...tried.map(({ name, run, patience }) => ({
      service: { run, cwd, env, to: name, from: name, vhost: name, patience, restartOnFailure: true },
      as: name,
    })),
    { sleep: '2s' },
    ...faults.flatMap(episodeOf),
  ],
  outcome: Object.fromEntries(names.map((name) => [name, { order: 'any' }])),
};

const rows = [];
for (const { name, run } of SERVICES.filter(({ isRefused }) => isRefused)) {
  console.error(`Starting ${name}...`);
  const looking = lab('try', '--cwd', cwd, '--write', join(scratch, `${name}.yaml`), '--', ...run);
  const { stderr } = await looking.catch((failure) => failure);
  const [said] = /RabbitMQ \S+ refused .*/.exec(stderr) ?? [
    `IT WAS NOT REFUSED, so take "isRefused" off it: ${stderr}`,
  ];
  rows.push(`${name}: ${said}`);
}

const running = lab('run', scenarioFile('clients', scenario), '--json', '--out', join(cwd, `run-${Date.now()}`));
running.stderr.pipe(process.stderr);
const [result] = JSON.parse((await running.catch((failure) => failure)).stdout).runs;

/** For each service, the faults that found it on another node than the one they aimed at. */
function missesIn(events) {
  const [open, misses] = [new Map(), new Map(names.map((name) => [name, new Set()]))];
  const clients = new Map();
  for (const { type, kind, client, connection, node, step, fault } of events) {
    if (type === 'program') clients.set(client, scenario.steps[step - 1]?.as ?? clients.get(client));
    if (kind === 'opened') open.set(`${client} ${connection}`, { name: clients.get(client), node });
    if (kind === 'closed') open.delete(`${client} ${connection}`);
    if (type !== 'begin' || ['start', 'heal', 'relieve'].includes(fault)) continue;
    for (const each of open.values()) if (each.node !== aim.lastNode) misses.get(each.name).add(`step ${step}`);
  }
  return misses;
}

const misses = missesIn(eventsOf(result));
const isOwn = (name, { id, detail }) => id.split(':').includes(name) || detail.startsWith(`${name} `);
for (const name of names) {
  const { published, lost, duplicated, faults: each, findings } = result.services?.[name] ?? {};
  const unmet = result.checks.filter((check) => check.verdict !== 'pass' && isOwn(name, check));
  const verdict = ['fail', 'inconclusive'].find((worst) => unmet.some((check) => check.verdict === worst)) ?? 'pass';
  const labels = (some) => some.map((fault) => fault.name ?? fault.fault).join(', ') || 'none';
  if (!each) rows.push(`${name}: it did not run`);
  else
    rows.push(
      `${name}: ${verdict}. Lost ${lost ?? 'an unknown number'} of ${published}, and duplicated ${duplicated}.`,
      `  Exited after: ${labels(each.filter(({ crashed }) => crashed))}`,
      `  Did not work again after: ${labels(each.filter((fault) => fault.publishedMs === null || fault.consumedMs === null))}`,
      ...findings.map(({ id, detail }) => `  ${id}: ${detail}`),
      ...(findings.length === 0 ? unmet.map(({ id, detail }) => `  ${id}: ${detail}`) : []),
      ...(misses.get(name).size > 0
        ? [`  It had a connection to another node at ${[...misses.get(name)].join(', ')}.`]
        : []),
    );
}
const others = result.checks.filter((check) => check.verdict !== 'pass' && !names.some((name) => isOwn(name, check)));
console.log(`\nOn RabbitMQ ${result.environment.rabbitmq}, in ${result.dir}\n\n${rows.join('\n')}`);
for (const { id, detail } of others)
  console.log(`The table does not hold, since the run itself did not pass ${id}: ${detail}`);
process.exitCode = others.length > 0 ? 1 : 0;
