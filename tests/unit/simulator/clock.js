/** Simulated time, in milliseconds, and the history that is written on it. */
export class Clock {
  now = 0;
  events = [];
  /** The latest comes first. */
  #timers = [];

  at(time, act) {
    let index = this.#timers.length;
    while (index > 0 && this.#timers[index - 1].time <= time) index--;
    this.#timers.splice(index, 0, { time, act });
  }

  after(ms, act) {
    this.at(this.now + ms, act);
  }

  /** Lets up to `ms` pass, and says whether the condition came true. */
  until(isDone, ms) {
    const deadline = this.now + ms;
    while (!isDone()) {
      if (!(this.#timers.at(-1)?.time <= deadline)) {
        this.now = Math.max(this.now, deadline);
        return false;
      }
      const { time, act } = this.#timers.pop();
      this.now = Math.max(this.now, time);
      act();
    }
    return true;
  }

  pass(ms) {
    this.until(() => false, ms);
  }

  /** Returns the event's time, which no other event shares. */
  record(happening) {
    this.now += 0.001;
    this.events.push({ t: this.now, ...happening });
    return this.now;
  }
}

/** The simulator writes every duration as `250ms`. */
export const msOf = (duration) => Number.parseInt(duration, 10);
