import type { ClientSession } from '../clients/driver.js';
import type { Recorder } from '../history/events.js';

/** The deliveries of one connection that its consumer acks later, or holds. The broker requeues those that are left. */
export class Unacked {
  /** By delivery tag. One that is held has no timer. */
  readonly #waiting = new Map<number, { readonly id: string; readonly timer: NodeJS.Timeout | undefined }>();
  held = 0;

  constructor(
    private readonly history: Recorder,
    private readonly client: number,
    private readonly session: ClientSession,
  ) {
    void session.ended.then(() => {
      for (const { timer } of this.#waiting.values()) clearTimeout(timer);
      this.#waiting.clear();
    });
  }

  get size(): number {
    return this.#waiting.size;
  }

  /** Without `ms`, it is held. */
  add(tag: number, id: string, ms?: number): void {
    if (!this.session.isOpen) return;
    if (ms === undefined) this.held++;
    this.#waiting.set(tag, { id, timer: ms === undefined ? undefined : setTimeout(() => this.#ack(tag, id), ms) });
  }

  ackAll(): void {
    for (const [tag, { id, timer }] of this.#waiting) {
      clearTimeout(timer);
      this.#ack(tag, id);
    }
  }

  #ack(tag: number, id: string): void {
    this.#waiting.delete(tag);
    if (this.session.settle(tag, 'ack')) this.history.record({ type: 'acked', client: this.client, id });
  }
}
