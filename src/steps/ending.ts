import type { Node } from '../cluster/node.js';
import { messageOf } from '../errors.js';
import type { Queue } from '../scenario/labels.js';
import { DeadlineError, waitFor } from '../wait.js';
import { type Drained, drain } from '../workload/drain.js';
import { runTool } from './ctl.js';
import { injectEach } from './inject.js';
import type { Lab } from './lab.js';
import { heal } from './network.js';
import { awaitPrograms } from './programs.js';
import { relieve } from './resources.js';
import { liveDepths, type Sighting, type Survey, survey } from './survey.js';

const LEADER_MS = 30_000;
const SILENCE_MS = 20_000;
/** From RabbitMQ 4.3 on, a quorum queue keeps what a vanished node's consumers had not acked for this long. */
const HELD_FOR_CONSUMER_MS = 60_000;

/** Stops sending, repairs what can be repaired, and reads every queue to its end. */
export async function conclude(lab: Lab): Promise<void> {
  const { history, workload, signal } = lab;
  history.record({ type: 'ending' });
  workload.stopSending();
  let drained: ReadonlyMap<string, Drained>;
  try {
    await repair(lab);
    await workload.awaitAnswers(signal);
    if (workload.programs.length > 0) await awaitLeaders(lab).then(() => awaitPrograms(lab));
    // A request that timed out can still run later and hold a message unacked, so the drain must be the only client.
    await workload.closeClients(true);
    drained = await drainAll(lab);
  } catch (error) {
    signal.throwIfAborted();
    drained = new Map(lab.labels.queues.map(({ label }) => [label, { state: 'unknown', reason: messageOf(error) }]));
  }
  lab.recovery.reset();
  for (const [queue, outcome] of drained) history.record({ type: 'drained', queue, ...outcome });
}

async function repair(lab: Lab): Promise<void> {
  const those = (state: Node['state']): Node[] => lab.cluster.nodes.filter((node) => node.state === state);
  if (lab.cluster.network.impaired.length > 0) await heal(lab, null);
  const paused = those('paused');
  if (paused.length > 0) await injectEach(lab, { step: null, fault: 'resume', nodes: paused }, (node) => node.resume());
  const short = lab.cluster.nodes.filter(
    ({ shortage, state }) => shortage && shortage !== 'past alarm' && state !== 'destroyed',
  );
  if (short.length > 0) await relieve(lab, null, short);
  const down = those('down');
  if (down.length > 0)
    await injectEach(lab, { step: null, fault: 'start', nodes: down }, (node) => lab.cluster.boot(node, lab.signal));
  const idle = lab.cluster.running.filter((node) => lab.stoppedByTool.has(node) && !down.includes(node));
  if (idle.length > 0) {
    await injectEach(lab, { step: null, fault: 'start', nodes: idle }, async (node) => {
      node.isReady = false;
      await runTool(lab, node, ['rabbitmqctl', 'start_app']);
      return 'application started';
    });
  }
  await awaitSurvivors(lab);
}

/** A node whose last boot was expected to fail gets one more, and the drain goes on without it if that fails too. */
async function awaitSurvivors(lab: Lab): Promise<void> {
  const { running } = lab.cluster;
  if (running.length === 0) throw new Error('no node is left running');
  if (running.every(({ isReady }) => isReady)) return;
  await lab.recovery.await().catch((error: unknown) => {
    const dead = running.filter(({ crash }) => crash !== undefined);
    if (dead.length === 0 || dead.some(({ mayFailBoot }) => !mayFailBoot)) throw error;
    return awaitSurvivors(lab);
  });
  for (const node of lab.cluster.running) node.mayFailBoot = false;
}

/** Gives queues that have just come back the time to elect a leader. One that never does is still read, to hear its error. */
async function awaitLeaders(lab: Lab): Promise<Survey> {
  let latest: Survey | undefined;
  const isSettled = async (): Promise<boolean> => {
    latest = await survey(lab);
    const isLed = ({ leader }: Sighting): boolean => lab.cluster.running.some(({ name }) => name === leader);
    const hasHope = ({ members }: Sighting): boolean =>
      lab.cluster.running.filter(({ name }) => members.includes(name)).length > members.length / 2;
    return latest.silent.length === 0 && [...latest.queues.values()].every((queue) => isLed(queue) || !hasHope(queue));
  };
  await waitFor(isSettled, { what: 'leaders', ms: LEADER_MS, every: 200, signal: lab.signal }).catch(
    (error: unknown) => {
      if (!(error instanceof DeadlineError)) throw error;
    },
  );
  if (!latest || latest.silent.length > 0)
    throw new Error(`${latest?.silent.join(', ') ?? 'the cluster'} did not answer`);
  return latest;
}

async function drainAll(lab: Lab): Promise<Map<string, Drained>> {
  const { cluster, labels, signal } = lab;
  const { queues: seen } = await awaitLeaders(lab);
  const nodeFor = (queue: Queue): Node =>
    cluster.running.find(({ name }) => name === seen.get(queue.label)?.leader) ?? (cluster.running[0] as Node);
  const queues = labels.queues
    .filter(({ label }) => seen.has(label))
    .map((queue) => ({ queue, address: cluster.access(nodeFor(queue)) }));
  const mayMove = labels.queues.some(({ label }) => lab.judge.record?.routes.hopsFrom(label).length);
  const silenceMs = SILENCE_MS + (cluster.running.length < cluster.nodes.length ? HELD_FOR_CONSUMER_MS : 0);
  const read = await drain(lab.workload, { queues, depths: () => liveDepths(lab), mayMove, silenceMs, signal });

  const failed = [...read].filter(([, { state }]) => state === 'unreadable').map(([label]) => label);
  if (failed.length > 0) {
    // "Unreadable" accuses the queue, so it must still exist, on a cluster that is still in good health.
    const after = await survey(lab);
    const isHealthy = after.silent.length === 0 && cluster.nodes.every(({ crash }) => crash === undefined);
    for (const label of failed) {
      if (!isHealthy) read.set(label, { state: 'unknown', reason: 'a node failed during the drain' });
      else if (!after.queues.has(label)) read.delete(label);
    }
  }
  return new Map(labels.queues.map(({ label }) => [label, read.get(label) ?? { state: 'gone' }]));
}
