import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { lock } from 'proper-lockfile';
import { codeOf, EnvironmentError, messageOf } from '../base/errors.js';
import { AbortError, waitFor } from '../base/wait.js';
import type { SetUp } from './set-up.js';

/** Holds what the lab installs for itself: Compose, build contexts, and the private engine's data. */
export function cachePath(...parts: string[]): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quorum-lab', ...parts);
}

/** Runs `work` while no other lab on this machine is setting anything up. */
export async function exclusively<T>(setUp: Pick<SetUp, 'note' | 'signal'>, work: () => Promise<T>): Promise<T> {
  try {
    mkdirSync(cachePath(), { recursive: true });
  } catch (error) {
    throw new EnvironmentError(
      `cannot create the cache (${messageOf(error)}): set XDG_CACHE_HOME to a writable folder`,
    );
  }
  let polls = 0;
  const release = await waitFor(
    async () => {
      if (++polls === 10) setUp.note('Waiting for another quorum-lab to finish setting up');
      // A lock is taken over once its holder has stopped touching it, as after a kill -9.
      const options = { lockfilePath: cachePath('lock'), stale: 20_000, update: 2000, onCompromised: (): void => {} };
      return lock(cachePath(), options).catch((error: unknown) => {
        if (codeOf(error) === 'ELOCKED') return undefined;
        throw new AbortError(`cannot lock the cache: ${messageOf(error)}`);
      });
    },
    { what: `turn at ${cachePath('lock')}`, ms: 1_800_000, every: 200, signal: setUp.signal },
  );
  try {
    return await work();
  } finally {
    await release().catch(() => undefined);
  }
}
