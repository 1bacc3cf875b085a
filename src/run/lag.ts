import type { Recorder } from '../history/events.js';

const BEAT_MS = 20;
const NOTICEABLE_MS = 50;

/**
 * Records whenever the lab's own event loop stood still, so that the broker is not blamed for it. The check also runs
 * before each other event, because after a standstill the overdue timers fire in no useful order.
 */
export function watchLag(history: Recorder): Recorder & { stop(): void } {
  let lastBeat = history.now();
  const now = (): number => {
    const time = history.now();
    const late = time - lastBeat - BEAT_MS;
    lastBeat = time;
    if (late >= NOTICEABLE_MS) history.record({ type: 'lag', ms: Math.round(late) });
    return time;
  };
  const timer = setInterval(now, BEAT_MS).unref();
  return {
    now,
    record(happening) {
      now();
      history.record(happening);
    },
    stop: () => clearInterval(timer),
  };
}
