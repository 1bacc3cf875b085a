/** Why each kind of thing stays out of the lab. */
const REASONS = {
  private: 'they could hold secrets, or make a broker reach out',
  placement: "the lab puts every queue's home or first leader on n1, which its faults hit",
  vanishing: "the queue would vanish on the lab's timing, and not by a fault",
  unroutable: 'they need a plugin, or headers that the traced messages lack',
  clogging: 'dead letters with nowhere to go would keep the queue from being read to its end',
  refused: 'the broker would refuse them; each is a finding',
  unneeded: "they do not bear on what a fault does, or are the lab's own to set",
} as const;

export interface Drop {
  readonly what: string;
  readonly count: number;
  readonly why: string;
}

/** What a rehearsal leaves out, by kind and count. It never holds a name or a value from the user's files. */
export class Dropped {
  readonly #drops = new Map<string, Drop>();

  add(what: string, reason: keyof typeof REASONS, count = 1): void {
    const key = `${reason} ${what}`;
    if (count > 0)
      this.#drops.set(key, { what, count: (this.#drops.get(key)?.count ?? 0) + count, why: REASONS[reason] });
  }

  get list(): Drop[] {
    return [...this.#drops.values()];
  }
}
