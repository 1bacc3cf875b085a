import type { Recorder } from '../history/events.js';

const BEAT_MS = 20;
const NOTICEABLE_MS = 50;
/** Less than this is the wall clock being corrected. */
const SLEEP_MS = 5000;

/**
 * Records whenever the lab's own event loop stood still, so that the broker is not blamed for it. The check also runs
 * before each other event, because after a standstill the overdue timers fire in no useful order.
 */
export function watchLag(history: Recorder): Recorder & { stop(): void } {
  let lastBeat = history.now();
  let offset = Date.now() - lastBeat;
  const now = (): number => {
    const time = history.now();
    const late = time - lastBeat - BEAT_MS;
    lastBeat = time;
    if (late >= NOTICEABLE_MS) history.record({ type: 'lag', ms: Math.round(late) });
    return time;
  };
  // On Linux the monotonic clock stops while the machine sleeps, so only the wall clock shows that it did.
  const beat = (): void => {
    const before = offset;
    offset = Date.now() - now();
    if (offset - before > SLEEP_MS) history.record({ type: 'slept', ms: Math.round(offset - before) });
  };
  const timer = setInterval(beat, BEAT_MS).unref();
  return {
    now,
    record(happening) {
      now();
      history.record(happening);
    },
    stop: () => clearInterval(timer),
  };
}
