// Who may change a standing cluster: one command at a time for its turn, or one `run --cluster` until it ends.
import { mkdirSync } from 'node:fs';
import { check, type LockOptions, lock } from 'proper-lockfile';
import { codeOf, EnvironmentError, messageOf } from '../errors.js';
import { cachePath } from '../runtime/cache.js';
import { AbortError, waitFor } from '../wait.js';

/** A turn can include the boot of every node. */
const LONGEST_WAIT_MS = 600_000;

export type Release = () => Promise<void>;

/** A lock is taken over once its holder has stopped touching it, as after a kill -9. */
function optionsOf(file: string): LockOptions {
  return { lockfilePath: cachePath(file), realpath: false, stale: 20_000, update: 2000 };
}

async function tryLock(file: string, onCompromised: () => void): Promise<Release | undefined> {
  try {
    mkdirSync(cachePath(), { recursive: true });
    const release = await lock(cachePath(file), { ...optionsOf(file), onCompromised });
    return () => release().catch(() => undefined);
  } catch (error) {
    if (codeOf(error) === 'ELOCKED') return undefined;
    throw new AbortError(`cannot lock ${cachePath(file)}: ${messageOf(error)}`);
  }
}

export function isLeased(id: string): Promise<boolean> {
  return check(cachePath(`${id}.lock`), optionsOf(`${id}.lock`));
}

function leasedError(id: string): Error {
  return new EnvironmentError(`another lab is running on ${id}, or was in the last 20 s`);
}

/** Waits until no other command is changing the cluster. One that is leased is refused. */
export async function takeTurn(id: string, signal: AbortSignal, onWait = (): void => {}): Promise<Release> {
  let polls = 0;
  const probe = (): Promise<Release | undefined> => {
    if (++polls === 20) onWait();
    return tryLock(`${id}.turn`, () => {});
  };
  const release = await waitFor(probe, { what: `turn at ${id}`, ms: LONGEST_WAIT_MS, signal });
  if (!(await isLeased(id))) return release;
  await release();
  throw leasedError(id);
}

export async function takeLease(id: string, signal: AbortSignal, onCompromised: () => void): Promise<Release> {
  const endTurn = await takeTurn(id, signal);
  const release = await tryLock(`${id}.lock`, onCompromised).finally(endTurn);
  if (!release) throw leasedError(id);
  return release;
}
