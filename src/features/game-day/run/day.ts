// What the commands of a game day do. Each takes its turn, calls the injector, and notes what it saw.

import { messageOf, UsageError } from '../../../base/errors.js';
import { AbortError } from '../../../base/wait.js';
import { undisturbed } from '../../../cluster/pausing.js';
import type { Injection } from '../../../faults/handler.js';
import type { FaultRequest } from '../../../faults/injector.js';
import { type ClusterStatus, type LastLook, statusOf } from '../../../faults/status.js';
import { lastingAfter } from '../../../history/lasting.js';
import { Attached, NEVER } from '../../../run/attach.js';
import { dayFolder } from '../../../run/day-record.js';
import { isTurnTaken } from '../../../run/locks.js';
import { startStopped } from '../../../run/tool.js';
import type { SetUp } from '../../../runtime/set-up.js';
import type { ClusterSettings } from '../../../scenario/cluster.js';
import { inconsistencies } from '../../../scenario/consistency.js';
import { queueOf } from '../../../scenario/faults.js';
import { stepSchema } from '../../../scenario/steps.js';
import { queueSchema } from '../../../scenario/topology.js';
import { type Day, eventsOf, isDayFolder, merged, queuesNamedBy } from '../../../store/day.js';

/** `down` does not wait long for a command that is still at work on the cluster. */
const LAST_TURN_MS = 5000;

type Asked = Pick<FaultRequest, 'fault' | 'args'> & { readonly vhost?: string | undefined };

/** Refuses what `validate` would refuse in a scenario for this cluster. */
function requireSound(cluster: ClusterSettings, { fault, args }: Asked): void {
  const own = queueOf(fault, args);
  const typeOf = (name: string): object => (name === own?.key ? { type: own.types[0] } : {});
  const queues = Object.fromEntries(queuesNamedBy(fault, args).map((name) => [name, queueSchema.parse(typeOf(name))]));
  const problems = inconsistencies({ name: fault, cluster, queues, steps: [stepSchema.parse({ [fault]: args })] });
  const [problem] = problems.filter(({ path }) => path[0] === 'steps');
  if (problem) throw new UsageError(problem.message);
}

/** Once the fault has begun, `signal` no longer stops it: half a fault could not be undone. One that fails is undone. */
export function injectFault(attached: Attached, asked: Asked, signal: AbortSignal): Promise<Injection> {
  const { cluster, record } = attached;
  requireSound(cluster.plan.settings, asked);
  const injector = attached.injector(NEVER, asked.vhost);
  return attached.inTurn(async (step) => {
    await record.look(signal);
    const resolving = attached.injector(signal, asked.vhost).resolve({ ...asked, step });
    const injection = await resolving.catch((error: unknown) => {
      throw error instanceof AbortError ? new UsageError(error.message) : error;
    });
    signal.throwIfAborted();
    try {
      return { ...injection, nodes: await injector.apply(injection) };
    } catch (error) {
      const hasBegun = eventsOf(record.read(), 'begin').some((each) => each.step === step);
      if (hasBegun) await injector.undo(injection, step).catch(() => false);
      throw error;
    }
  });
}

/** Returns false if it has ended, and then waits for no turn. */
export async function undoFault(attached: Attached, injection: Injection): Promise<boolean> {
  if (!lastingAfter(attached.record.read()).some(({ step }) => step === injection.step)) return false;
  return attached.inTurn((step) => attached.injector(NEVER).undo(injection, step), NEVER);
}

/** Undoes every fault, and waits until the cluster serves. `signal` ends only the waiting. */
export function healAll(attached: Attached, signal: AbortSignal): Promise<{ started: string[]; destroyed: string[] }> {
  const { cluster, record } = attached;
  return attached.inTurn(async (step) => {
    await record.look(signal);
    const alive = cluster.nodes.filter(({ state }) => state === 'running' || state === 'paused');
    await attached.injector(NEVER).undoAll(step);
    const started = await startStopped(record, alive, signal);
    await attached.injector(signal).recovery.await();
    // The timeline draws such a node as down until it is seen to serve.
    if (started.length > 0) await record.look(signal);
    return { started, destroyed: cluster.nodes.filter(({ state }) => state === 'destroyed').map(({ name }) => name) };
  });
}

/** It takes no turn, so it answers while another command works. */
export async function lookAt(attached: Attached, signal: AbortSignal, last?: LastLook): Promise<ClusterStatus> {
  const status = await statusOf(attached.cluster, attached.injector(signal), signal, last);
  const queues = status.queues.toSorted((a, b) => a.vhost.localeCompare(b.vhost) || a.name.localeCompare(b.name));
  return { ...status, queues };
}

/**
 * Reads the record, and says whether a command is still at work on the last thing in it. The turn is looked at before and
 * after, since it may begin or end meanwhile.
 */
export async function readWhileAtWork(id: string, read: () => Day): Promise<{ day: Day; isAtWork: boolean }> {
  const wasTaken = await isTurnTaken(id);
  const day = read();
  return { day, isAtWork: day.at(-1)?.type === 'begin' && (wasTaken || (await isTurnTaken(id))) };
}

export function hasDay(id: string): boolean {
  return isDayFolder(dayFolder(id));
}

/** The saved day, with what has happened since if its cluster still stands. */
export async function dayUntilNow(day: Day, setUp: SetUp): Promise<Day> {
  if (eventsOf(day, 'down').length > 0) return day;
  try {
    const { cluster, record } = await Attached.to(day[0].cluster, setUp);
    return merged(day, await undisturbed(cluster, setUp.signal, () => record.observe(day, setUp.signal)));
  } catch (error) {
    setUp.signal.throwIfAborted();
    setUp.note(`The report ends at the last command, because the cluster cannot be read: ${messageOf(error)}`);
    return day;
  }
}

/** Saves what only the brokers' logs hold, before they are removed. Failing to is no reason to keep the cluster. */
export async function closeDay(id: string, setUp: SetUp): Promise<void> {
  if (!hasDay(id)) return;
  try {
    const attached = await Attached.to(id, setUp);
    await attached.inTurn(() => attached.record.look(setUp.signal), AbortSignal.timeout(LAST_TURN_MS));
    attached.record.add({ type: 'down' });
  } catch (error) {
    setUp.note(`The record of ${id} ends at its last command: ${messageOf(error)}`);
  }
}
