// Docker 20.10 can hang for good if it pauses a container in which a command is just starting. So probes and pauses are
// kept apart: within a process by waiting for each other, and between processes by a lock.

import { withDeadline } from '../base/wait.js';
import { awaitLock, type Release } from '../runtime/lock.js';
import type { Exited } from '../runtime/runtime.js';
import type { Node } from './node.js';

/** The engine does not say when a command has started. One that has not ended after this long is taken to have. */
const START_MS = 5000;
/** The most that the engine's own calls add to a command's time. */
const ENGINE_MS = 130_000;
const LOCK_MS = 120_000;

/** As much of a cluster as this needs. */
interface Cluster {
  readonly id: string;
  readonly plan: { readonly keep: boolean };
  readonly nodes: readonly Node[];
}

const starting = new WeakMap<Node, Set<Promise<unknown>>>();
const pausing = new WeakMap<Node, Promise<unknown>>();
const held = new WeakMap<Cluster, { users: number; readonly taking: Promise<Release> }>();

/** Runs a command beside the broker. `signal` frees the caller at once, though the engine may still be starting it. */
export async function execProbe(
  node: Node,
  command: readonly string[],
  { ms, signal }: { ms: number; signal: AbortSignal | undefined },
): Promise<Exited> {
  while (pausing.has(node)) await pausing.get(node);
  signal?.throwIfAborted();
  const unwanted = new AbortController();
  const running = node.exec(command, { ms, isProbe: true, signal: unwanted.signal });
  const started = withDeadline(running, { what: 'start', ms: START_MS }).catch(() => undefined);
  const all = starting.get(node) ?? new Set();
  starting.set(node, all.add(started));
  void started.then(() => all.delete(started));
  try {
    return await withDeadline(running, { what: `end of ${command[0]}`, ms: ms + ENGINE_MS, signal });
  } catch (error) {
    void started.then(() => unwanted.abort());
    throw error;
  }
}

/** Does `work` while no other process looks at a standing cluster or pauses one of its nodes. Calls may be nested. */
export async function undisturbed<T>(cluster: Cluster, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const { id, plan, nodes } = cluster;
  if (!plan.keep) return work();
  const lock = held.get(cluster) ?? {
    users: 0,
    taking: awaitLock(`${id}.look`, { what: `end to another command's look at ${id}`, ms: LOCK_MS, signal }),
  };
  held.set(cluster, lock);
  lock.users++;
  let release: Release | undefined;
  try {
    release = await lock.taking;
    return await work();
  } finally {
    if (lock.users === 1) await probesStarted(nodes);
    if (--lock.users === 0) {
      held.delete(cluster);
      await release?.();
    }
  }
}

/** Resolves once none of the probes that this process has sent is still starting. */
export function probesStarted(nodes: readonly Node[]): Promise<unknown> {
  return Promise.all(nodes.flatMap((node) => [...(starting.get(node) ?? [])]));
}

/** Does `work`, which pauses these nodes and must not probe them, while no probe is starting on any. */
export function withoutProbes<T>(
  cluster: Cluster,
  nodes: readonly Node[],
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  return undisturbed(cluster, signal, () => {
    const working = probesStarted(nodes).then(work);
    const over = Promise.allSettled([working]).then(() => {
      for (const node of nodes) pausing.delete(node);
    });
    for (const node of nodes) pausing.set(node, over);
    return working;
  });
}
