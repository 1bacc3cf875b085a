import { setMaxListeners } from 'node:events';
import { timeSpan } from '../base/formatting.js';
import { DeadlineError } from '../base/wait.js';

/** A node that takes longer to answer is passed over by whoever only looks at the cluster. */
export const ANSWER_MS = 5000;

/** Gives `work` a signal that also aborts after that long. */
export async function withTimeLimit<T>(
  ms: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const late = new AbortController();
  const abort = (): void => late.abort(signal.reason);
  const timer = setTimeout(() => late.abort(new DeadlineError(`no answer after ${timeSpan(ms)}`)), ms);
  setMaxListeners(0, late.signal);
  signal.addEventListener('abort', abort);
  try {
    return await work(late.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}
