import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { EnvironmentError } from '../../base/errors.js';
import { packagePath } from '../../base/package.js';
import { withDeadline } from '../../base/wait.js';
import type { PathListeners } from '../runtime.js';
import type { Workspace } from './workspace.js';

export interface Forwarding {
  readonly context: string;
  readonly namespace: string;
  readonly cluster: string;
  readonly targets: readonly { readonly pod: string; readonly port: number }[];
  /** It goes on until the cluster is removed. Otherwise it ends with the process that started it. */
  readonly outlives: boolean;
}

/** What that process says: its ports once, and then each time that the API server has answered, or a tunnel has failed. */
export type Word = { ports: number[] } | { beat: true } | { failure: string };

export const BEAT_MS = 1000;
/** A heartbeat that is later than this shows that the path to the API server was blocked. */
const LATE_MS = 2 * BEAT_MS;

/**
 * Makes ports of pods reachable on this machine's loopback, through the API server. Another process does that, so that
 * encrypting the traffic does not delay the lab's clock. Returns the ports in the order of `targets`.
 */
export async function forward(
  { api, namespace, id }: Workspace,
  targets: Forwarding['targets'],
  outlives: boolean,
  listeners: Required<PathListeners>,
): Promise<{ ports: number[]; stop(): void }> {
  const forwarding: Forwarding = { context: api.context, namespace, cluster: id, targets, outlives };
  const script = packagePath('dist', 'runtime', 'kubernetes', 'forward-process.js');
  const child = spawn(process.execPath, [script, JSON.stringify(forwarding)], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  try {
    const [{ ports }] = await withDeadline(once(child, 'message'), {
      what: 'answer from the port forwarder',
      ms: 60_000,
    });
    const blind = (why: string): void =>
      listeners.blind(new EnvironmentError(`the lab's clients lost their way through the Kubernetes API: ${why}`));
    let lastBeat = performance.now();
    let toldUntil = lastBeat;
    // A gap in the heartbeats is reported while it lasts, since a step may be judged before it ends.
    const tellSilence = (): void => {
      const now = performance.now();
      if (now - lastBeat <= LATE_MS) return;
      listeners.late(Math.round(now - Math.max(lastBeat, toldUntil)));
      toldUntil = now;
    };
    const watch = setInterval(tellSilence, BEAT_MS / 4).unref();
    child
      .on('exit', () => {
        clearInterval(watch);
        blind('the port forwarder has exited');
      })
      .on('message', (word: Word) => {
        if ('failure' in word) return blind(word.failure);
        tellSilence();
        lastBeat = performance.now();
      });
    const stop = (): void => {
      clearInterval(watch);
      child.removeAllListeners('exit').kill();
    };
    return { ports, stop };
  } catch (error) {
    child.kill();
    throw error;
  } finally {
    child.channel?.unref();
    child.unref();
  }
}
