import type { Recorder } from '../history/events.js';

const BEAT_MS = 20;
const NOTICEABLE_MS = 50;
/** A lag that goes on is recorded piece by piece, so that each event finds it up to date. */
const PIECE_MS = 10;
/** Less than this is the wall clock being corrected. */
const SLEEP_MS = 5000;

/**
 * Records whenever the lab's own event loop stood still, so that the broker is not blamed for it. The check also runs
 * before each other event, because after a standstill the overdue timers fire in no useful order. Only the timer shows
 * that the loop turns: a lab that is busy recording reads no socket either.
 */
export function watchLag(history: Recorder): Recorder & { stop(): void } {
  /** Time from here on is lag, unless the timer fires. */
  let dueAt = history.now() + BEAT_MS;
  let isLagging = false;
  let offset = Date.now() - history.now();
  const now = (): number => {
    const time = history.now();
    if (time - dueAt >= (isLagging ? PIECE_MS : NOTICEABLE_MS)) {
      history.record({ type: 'lag', ms: Math.round(time - dueAt) });
      [dueAt, isLagging] = [time, true];
    }
    return time;
  };
  // On Linux the monotonic clock stops while the machine sleeps, so only the wall clock shows that it did.
  const beat = (): void => {
    const before = offset;
    const time = now();
    [dueAt, isLagging, offset] = [time + BEAT_MS, false, Date.now() - time];
    if (offset - before > SLEEP_MS) history.record({ type: 'slept', ms: Math.round(offset - before) });
  };
  const timer = setInterval(beat, BEAT_MS).unref();
  return {
    now,
    record(data) {
      now();
      history.record(data);
    },
    stop: () => clearInterval(timer),
  };
}
