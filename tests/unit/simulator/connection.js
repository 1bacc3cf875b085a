/** A connection to one node. Each direction keeps its order, and a cut loses what is on its way. */
export class Connection {
  /** As the broker sees it. The client finds out later. */
  isOpen = true;
  #isHeard = true;
  #lastUp = 0;
  #lastDown = 0;

  /** The client has `lost(reason)`, and `blocked(isBlocked)` if it publishes. */
  constructor(broker, node, client) {
    Object.assign(this, { broker, node, client });
    broker.connections.add(this);
  }

  toBroker(act) {
    const { clock, latency } = this.broker;
    this.#lastUp = Math.max(this.#lastUp, clock.now + latency());
    clock.at(this.#lastUp, () => this.isOpen && act());
  }

  toClient(act) {
    const { clock, latency } = this.broker;
    if (!this.isOpen) return;
    this.#lastDown = Math.max(this.#lastDown, clock.now + latency());
    clock.at(this.#lastDown, () => this.#isHeard && act());
  }

  cut(reason) {
    const { broker } = this;
    if (!this.isOpen) return;
    this.isOpen = false;
    broker.connections.delete(this);
    for (const queue of broker.queues.values()) queue.unsubscribe(this, reason === 'closed by the lab');
    broker.clock.after(broker.latency(), () => {
      this.#isHeard = false;
      this.client.lost(reason);
    });
  }

  /** The broker first reads all that was sent before. */
  close() {
    this.toBroker(() => this.cut('closed by the lab'));
  }
}
