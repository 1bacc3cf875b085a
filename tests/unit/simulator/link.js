import { Connection } from './connection.js';

/** Keeps one of the lab's clients connected, and records each attempt. `via` is a node or `any`. */
export class Link {
  connection;
  #attempts = 0;
  #failures = 0;
  #isRetrying = true;

  constructor(broker, client, via, user) {
    Object.assign(this, { broker, client, user });
    this.nodes = via === 'any' ? [...new Set([...broker.running, ...broker.nodes])] : [via];
    broker.clock.after(broker.latency(), () => this.#connect());
  }

  get hasTried() {
    return this.#attempts > 0;
  }

  #connect() {
    if (!this.#isRetrying) return;
    const { broker, client, user } = this;
    const node = this.nodes[this.#attempts++ % this.nodes.length];
    const record = (type, more) => broker.clock.record({ type, client, node, ...more });
    if (!broker.running.has(node)) {
      record('connectFailed', { reason: 'connection refused' });
      this.#failures++;
      this.#retry();
      return;
    }
    this.connection = new Connection(broker, node, {
      blocked: user.isPublisher
        ? (isBlocked) => (isBlocked ? record('blocked', { reason: 'low on memory' }) : record('unblocked'))
        : undefined,
      lost: (reason) => {
        this.connection = undefined;
        record('disconnected', { reason });
        user.lost?.();
        this.#retry();
      },
    });
    record('connected');
    if (broker.isBlocked) this.connection.client.blocked?.(true);
    this.#failures = user.opened(this.connection) ? 0 : this.#failures + 1;
  }

  #retry() {
    const longest = Math.min(400, 50 * 2 ** this.#failures);
    this.broker.clock.after(this.broker.dice.between(longest / 2, longest), () => this.#connect());
  }

  stopRetrying() {
    this.#isRetrying = false;
  }

  close() {
    this.stopRetrying();
    this.connection?.close();
  }
}
