import { messageOf } from '../base/errors.js';
import { counted } from '../base/formatting.js';
import { DeadlineError, waitFor, waitWhileMoving } from '../base/wait.js';
import { HealthChecker } from '../check/checkers/health.js';
import type { QueueFacts } from '../check/record.js';
import { hasOtherSources, readsOf } from '../check/stream-sources.js';
import type { Node } from '../cluster/node.js';
import { depths } from '../cluster/probes.js';
import type { QueueStatus } from '../cluster/queues.js';
import { onAll } from '../faults/handler.js';
import type { Endpoint } from '../scenario/endpoint.js';
import type { Queue } from '../scenario/labels.js';
import { type Drained, drain } from '../workload/drain.js';
import { watchClients } from './clients.js';
import type { StepContext } from './context.js';
import { recordCounters } from './counters.js';
import { runTool } from './ctl.js';
import { examineCluster } from './examine.js';
import { crossingsOf } from './links.js';
import { liveDepths, type Poll, poll } from './poll.js';
import { finishServices, watchServices } from './services.js';

const LEADER_MS = 30_000;
const SILENCE_MS = 20_000;
/** Nothing tells what a shovel or a limit is still moving into a stream, so its consumers must fall quiet. */
const MOVING_MS = 2000;
/** From RabbitMQ 4.3 on, a quorum queue keeps what a vanished node's consumers had not acked for this long. */
const HELD_FOR_CONSUMER_MS = 60_000;

/** Stops sending, repairs what can be repaired, reads every queue to its end, and examines the cluster. */
export async function runEnding(context: StepContext): Promise<void> {
  const { history, workload, signal } = context;
  history.record({ type: 'ending' });
  // A service can show that it has recovered only while it is given work.
  const hasServices = workload.services.length > 0;
  if (!hasServices) workload.stopSending();
  context.background.stop('endless');
  let drained: ReadonlyMap<string, Drained>;
  try {
    // A request may be waiting for the repair.
    await repair(context);
    await context.background.end(context);
    if (hasServices) await awaitLeaders(context).then(() => watchServices(context));
    workload.stopSending();
    await examineCluster(context, 'before the drain');
    // What is confirmed only now may be all that a consumer is owed.
    if (await workload.awaitAnswers(leaderless(context), signal)) await examineCluster(context, 'before the drain');
    await finishServices(context);
    await awaitStreamReaders(context);
    if (workload.clientPrograms.length > 0) await awaitLeaders(context).then(() => watchClients(context));
    // A request that timed out can still run later and hold a message unacked, so the drain must be the only client.
    await closeClients(context);
    drained = await drainAll(context);
    await recordCounters(context);
  } catch (error) {
    signal.throwIfAborted();
    await context.background.dispose();
    drained = new Map(
      context.labels.queues.map(({ label }) => [label, { state: 'unknown', reason: messageOf(error) }]),
    );
  }
  context.injector.recovery.reset();
  for (const [queue, outcome] of drained) history.record({ type: 'drained', queue, ...outcome });
  await examineCluster(context, 'after the drain');
}

/** The labels of the queues that have had their time to elect a leader, and have none. */
function leaderless({ judge, labels }: StepContext): Set<string> {
  const { findings = [] } = judge.checker(HealthChecker).examination ?? {};
  const lasting = findings.filter(({ id, isLasting }) => id === 'no-leader' && isLasting);
  return new Set(lasting.flatMap(({ vhost, queue }) => labels.named(vhost ?? '', queue ?? '')?.label ?? []));
}

/** Where a stream's consumer resumes can be judged only once it has had the time to. */
async function awaitStreamReaders({ scenario, labels, judge, signal }: StepContext): Promise<void> {
  const judged = Object.entries(scenario.outcome ?? {}).filter(
    ([, outcome]) => 'skipped' in outcome || 'reread' in outcome,
  );
  const { record } = judge;
  if (!record) return;
  const streams = labels.select(...judged.map(([key]) => key)).map(({ label }) => label);
  const haveRead = (): boolean => streams.every((label) => readsOf(record, label).unread === 0);
  const progress = (): number => streams.reduce((sum, label) => sum + record.queue(label).tally.delivered, 0);
  await waitWhileMoving(haveRead, { progress, quietMs: SILENCE_MS, every: 200, signal });
  if (streams.some((label) => hasOtherSources(record, label))) {
    // A cycle of dead letters never falls quiet.
    const until = performance.now() + SILENCE_MS;
    await waitWhileMoving(() => performance.now() > until, { progress, quietMs: MOVING_MS, every: 200, signal });
  }
}

/** No drain can read a queue that goes with its consumer, so that consumer reads it to its end first. */
async function closeClients(context: StepContext): Promise<void> {
  const { workload, judge, signal } = context;
  const owned = workload.catchUp();
  if (owned.length === 0) return workload.closeClients(true);
  const factsOf = (label: string): QueueFacts | undefined => judge.record?.queue(label);
  const areEmpty = async (): Promise<boolean> => {
    const counts = await liveDepths(context);
    const isRead = (label: string): boolean | undefined => factsOf(label)?.consumers.some((each) => each.subscribed);
    return owned.every((label) => counts.get(label) === 0 || !isRead(label));
  };
  const progress = (): number => owned.reduce((sum, label) => sum + (factsOf(label)?.tally.delivered ?? 0), 0);
  await waitWhileMoving(areEmpty, { progress, quietMs: SILENCE_MS, every: 100, signal });
  await workload.closeClients(true);
  // One that outlives its connection is for the drain to report.
  const areGone = async (): Promise<boolean> => {
    const { queues } = await poll(context);
    return !owned.some((label) => queues.has(label));
  };
  await waitWhileMoving(areGone, { progress, quietMs: SILENCE_MS, every: 100, signal });
}

async function repair(context: StepContext): Promise<void> {
  const idle = context.cluster.nodes.filter(
    (node) => context.stoppedByTool.has(node) && ['running', 'paused'].includes(node.state),
  );
  await context.injector.undoAll();
  const startApp = async (node: Node): Promise<string> => {
    node.isReady = false;
    await runTool(context, node, ['rabbitmqctl', 'start_app']);
    return 'application started';
  };
  if (idle.length > 0) await context.injector.act('start', { step: null, nodes: idle }, () => onAll(idle, startApp));
  await awaitSurvivors(context);
}

/** A node whose last boot could be expected to fail gets one more, and the drain goes on without it if that fails too. */
async function awaitSurvivors(context: StepContext): Promise<void> {
  const { running } = context.cluster;
  if (running.length === 0) throw new Error('no node is left running');
  if (running.every(({ isReady }) => isReady)) return;
  await context.injector.recovery.await().catch((error: unknown) => {
    const dead = running.filter(({ crash }) => crash !== undefined);
    if (dead.length === 0 || dead.some(({ mayFailBoot, isDamaged }) => !mayFailBoot && !isDamaged)) throw error;
    return awaitSurvivors(context);
  });
  for (const node of context.cluster.running) node.mayFailBoot = false;
}

function isLed({ cluster }: StepContext, { leader }: QueueStatus): boolean {
  return cluster.running.some(({ name }) => name === leader);
}

function hasHope({ cluster }: StepContext, { members }: QueueStatus): boolean {
  return cluster.running.filter(({ name }) => members.includes(name)).length > members.length / 2;
}

/** Gives queues that have just come back the time to elect a leader. */
async function awaitLeaders(context: StepContext): Promise<Poll> {
  const givenUp = leaderless(context);
  let latest: Poll | undefined;
  const isSettled = async (): Promise<boolean> => {
    latest = await poll(context);
    const isDone = ([label, queue]: [string, QueueStatus]): boolean =>
      isLed(context, queue) || !hasHope(context, queue) || givenUp.has(label);
    return latest.silent.length === 0 && [...latest.queues].every(isDone);
  };
  await waitFor(isSettled, { what: 'leaders', ms: LEADER_MS, every: 200, signal: context.signal }).catch(
    (error: unknown) => {
      if (!(error instanceof DeadlineError)) throw error;
    },
  );
  if (!latest || latest.silent.length > 0)
    throw new Error(`${latest?.silent.join(', ') ?? 'the cluster'} did not answer`);
  return latest;
}

/** Under at-least-once dead-lettering a queue keeps what was refused, and by default offers it again only after 3 minutes. */
async function waitingForDeadLetters({ cluster, labels, signal }: StepContext): Promise<Map<string, string>> {
  const { answers } = await cluster.askAll(depths, signal);
  return new Map(
    [...answers.values()].flat().flatMap(({ vhost, name, messages, deadLetters }): [string, string][] => {
      const label = labels.named(vhost, name)?.label;
      if (label === undefined || deadLetters === 0 || messages !== deadLetters) return [];
      return [[label, `it keeps ${counted(deadLetters, 'dead letter')} that no queue has taken yet`]];
    }),
  );
}

/** A user's program may have published compressed batches, which the broker skips in silence for any other protocol. */
function streamPeersOf({ cluster, workload, labels }: StepContext, { type, label }: Queue): Endpoint[] | undefined {
  const targets = workload.clientPrograms.flatMap(({ step }) => step.args.to ?? []);
  const mayHaveBatches =
    type === 'stream' &&
    labels.select(...targets).some((each) => each.label === label) &&
    cluster.running.every((node) => cluster.urls(node).stream !== undefined);
  return mayHaveBatches ? cluster.running.map((node) => cluster.endpoint(node, 'stream')) : undefined;
}

async function drainAll(context: StepContext): Promise<Map<string, Drained>> {
  const { cluster, labels, signal } = context;
  const { queues: seen } = await awaitLeaders(context);
  const nodeFor = (queue: Queue): Node =>
    cluster.running.find(({ name }) => name === seen.get(queue.label)?.leader) ??
    cluster.peersOf({ name: queue.node }, cluster.running)[0] ??
    (cluster.running[0] as Node);
  // A stream can be read from a replica. A subscription to a quorum queue with no leader would only hang.
  const unreadable = [...leaderless(context)].filter((label) => {
    const queue = seen.get(label);
    return queue?.type === 'quorum' && !(isLed(context, queue) && hasHope(context, queue));
  });
  const isReadable = (label: string): boolean => seen.has(label) && !unreadable.includes(label);
  const queues = labels.queues
    .filter(({ label }) => isReadable(label))
    .map((queue) => ({
      queue,
      endpoint: cluster.endpoint(nodeFor(queue)),
      streamPeers: streamPeersOf(context, queue),
    }));
  const mayMove = labels.queues.some(({ label }) => context.judge.record?.routes.hopsFrom(label).length);
  const silenceMs = SILENCE_MS + (cluster.running.length < cluster.nodes.length ? HELD_FOR_CONSUMER_MS : 0);
  const crossings = crossingsOf(context, isReadable);
  const read = await drain(context.workload, {
    queues,
    crossings,
    depths: () => liveDepths(context),
    mayMove,
    silenceMs,
    signal,
  });

  for (const label of unreadable) read.set(label, { state: 'unreadable', reason: 'it has no leader' });
  const failed = [...read]
    .filter(([, { state }]) => state === 'unreadable' || state === 'unwritable')
    .map(([label]) => label);
  if (failed.length > 0) {
    // Both states blame the queue, so they hold only if it still exists and the cluster is healthy.
    const after = await poll(context);
    const isHealthy = after.silent.length === 0 && cluster.nodes.every(({ crash }) => crash === undefined);
    const waiting = await waitingForDeadLetters(context);
    for (const label of failed) {
      const reason = waiting.get(label);
      if (!isHealthy) read.set(label, { state: 'unknown', reason: 'a node failed during the drain' });
      else if (!after.queues.has(label)) read.delete(label);
      else if (reason !== undefined) read.set(label, { state: 'unknown', reason });
    }
  }
  return new Map(labels.queues.map(({ label }) => [label, read.get(label) ?? { state: 'gone' }]));
}
