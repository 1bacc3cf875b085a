// Locks between the processes of one user, each a folder in the lab's cache.
import { mkdirSync } from 'node:fs';
import { check, type LockOptions, lock } from 'proper-lockfile';
import { codeOf, messageOf } from '../base/errors.js';
import { AbortError, type Deadline, waitFor } from '../base/wait.js';
import { cachePath } from './cache.js';

export type Release = () => Promise<void>;

/** A lock is taken over once its holder has stopped touching it, as after a kill -9. */
function optionsOf(file: string): LockOptions {
  return { lockfilePath: cachePath(file), realpath: false, stale: 20_000, update: 2000 };
}

export async function tryLock(file: string, onCompromised = (): void => {}): Promise<Release | undefined> {
  try {
    mkdirSync(cachePath(), { recursive: true });
    const release = await lock(cachePath(file), { ...optionsOf(file), onCompromised });
    return () => release().catch(() => undefined);
  } catch (error) {
    if (codeOf(error) === 'ELOCKED') return undefined;
    throw new AbortError(`cannot lock ${cachePath(file)}: ${messageOf(error)}`);
  }
}

export function isLocked(file: string): Promise<boolean> {
  return check(cachePath(file), optionsOf(file));
}

/** `onWait` is called once, after about 2 s. */
export async function awaitLock(file: string, deadline: Deadline, onWait = (): void => {}): Promise<Release> {
  let tries = 0;
  let latest: Promise<Release | undefined> | undefined;
  const probe = (): Promise<Release | undefined> => {
    if (++tries === 20) onWait();
    latest = tryLock(file);
    return latest;
  };
  try {
    return await waitFor(probe, deadline);
  } catch (error) {
    // The try that was under way may still get the lock.
    await latest?.then((release) => release?.()).catch(() => undefined);
    throw error;
  }
}
