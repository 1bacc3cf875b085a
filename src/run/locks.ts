// Who may change a standing cluster: one command at a time for its turn, or one `run --cluster` until it ends.
import { EnvironmentError } from '../base/errors.js';
import { awaitLock, isLocked, type Release, tryLock } from '../runtime/lock.js';

/** A turn can include the boot of every node. */
const LONGEST_WAIT_MS = 600_000;

function leasedError(id: string): Error {
  return new EnvironmentError(`another lab is running on ${id}, or was in the last 20 s`);
}

export function isLeased(id: string): Promise<boolean> {
  return isLocked(`${id}.lock`);
}

export function isTurnTaken(id: string): Promise<boolean> {
  return isLocked(`${id}.turn`);
}

export async function requireUnleased(id: string): Promise<void> {
  if (await isLeased(id)) throw leasedError(id);
}

/** Waits until no other command is changing the cluster. One that is leased is refused. */
export async function takeTurn(id: string, signal: AbortSignal, onWait?: () => void): Promise<Release> {
  const release = await awaitLock(`${id}.turn`, { what: `turn at ${id}`, ms: LONGEST_WAIT_MS, signal }, onWait);
  await requireUnleased(id).catch(async (error: unknown) => {
    await release();
    throw error;
  });
  return release;
}

export async function takeLease(id: string, signal: AbortSignal, onCompromised: () => void): Promise<Release> {
  const endTurn = await takeTurn(id, signal);
  const release = await tryLock(`${id}.lock`, onCompromised).finally(endTurn);
  if (!release) throw leasedError(id);
  return release;
}
