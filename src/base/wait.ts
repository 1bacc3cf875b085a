import { setTimeout as delay } from 'node:timers/promises';
import pWaitFor from 'p-wait-for';
import { EnvironmentError, messageOf } from './errors.js';
import { timeSpan } from './formatting.js';

export class DeadlineError extends EnvironmentError {
  override name = 'DeadlineError';
}

export interface Deadline {
  /** Completes "no ... after 5 s". */
  readonly what: string;
  readonly ms: number;
  readonly signal?: AbortSignal | undefined;
}

/** Stops waiting for `work`, which may go on. The timer holds the process open meanwhile. */
export function withDeadline<T>(work: Promise<T>, { what, ms, signal }: Deadline): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const release = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    };
    const give = (reason: unknown): void => {
      release();
      reject(reason);
    };
    const abort = (): void => give(signal?.reason);
    const timer = setTimeout(() => give(new DeadlineError(`no ${what} after ${timeSpan(ms)}`)), ms);
    work.then(resolve, reject).finally(release);
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
  });
}

/** Thrown by a probe to end a wait early: what it waits for can no longer happen. */
export class AbortError extends EnvironmentError {
  override name = 'Hopeless';
}

/**
 * Polls until the probe returns anything but `undefined` or `false`. A probe that throws is asked again. At the
 * deadline its error is quoted, if that was its last answer. p-wait-for does not race its condition, so the deadline is
 * kept here.
 */
export async function waitFor<T>(
  probe: () => T | undefined | false | Promise<T | undefined | false>,
  deadline: Deadline & { readonly every?: number },
): Promise<T> {
  let over = false;
  let found: { value: T } | undefined;
  let lastError: unknown;
  const condition = async (): Promise<boolean> => {
    if (over) return true;
    try {
      const value = await probe();
      lastError = undefined;
      if (value !== undefined && value !== false) found = { value };
    } catch (error) {
      if (error instanceof AbortError) throw error;
      lastError = error;
    }
    return found !== undefined;
  };
  try {
    await withDeadline(pWaitFor(condition, { interval: deadline.every ?? 100 }), deadline);
    return (found as { value: T }).value;
  } catch (error) {
    if (!(error instanceof DeadlineError) || lastError === undefined) throw error;
    throw new DeadlineError(`${error.message} (last seen: ${messageOf(lastError)})`);
  } finally {
    over = true;
  }
}

/** Waits until `done`, for as long as `progress` keeps changing. Returns false after `quietMs` without a change. */
export async function waitWhileMoving(
  done: () => boolean | Promise<boolean>,
  options: { progress: () => number; quietMs: number; every?: number; signal: AbortSignal },
): Promise<boolean> {
  const { progress, quietMs, every = 20, signal } = options;
  for (;;) {
    const before = progress();
    const probe = async (): Promise<'done' | 'moved' | undefined> => {
      if (await done()) return 'done';
      return progress() === before ? undefined : delay(every, 'moved');
    };
    try {
      if ((await waitFor(probe, { what: 'progress', ms: quietMs, every, signal })) === 'done') return true;
    } catch (error) {
      if (error instanceof DeadlineError) return false;
      throw error;
    }
  }
}

/** For time that is part of the experiment. To wait for something to happen, use `waitFor`. */
export async function hold(ms: number, signal: AbortSignal): Promise<void> {
  // A timer may fire a fraction of a millisecond early.
  for (const end = performance.now() + ms; performance.now() < end; ) {
    await delay(Math.ceil(end - performance.now()), undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}

/** Like `Promise.all`, but nothing is still running when it rejects. */
export async function settleAll<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
