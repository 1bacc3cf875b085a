import { Queue } from './queue.js';
import { Stream } from './stream.js';

/** The cluster: its nodes, its routing, and a ledger of every stay of every physical message. */
export class Broker {
  connections = new Set();
  stays = [];
  shovels = [];
  /** Each time that a queue was rid of messages, as by a purge, or could take no dead letter. */
  sweeps = [];
  /** By node: what it has counted since it started. */
  counters = new Map();
  #lives = 0;
  /** Publishes that have arrived and that no queue has taken or refused yet. */
  waiting = [];
  isBlocked = false;

  constructor(clock, dice, { cluster, queues, bindings = [] }, slowestMs) {
    Object.assign(this, { clock, dice, bindings });
    this.latency = () => dice.between(100, slowestMs * 100) / 100;
    this.nodes = Array.from({ length: cluster.nodes }, (_, index) => `n${index + 1}`);
    this.running = new Set(this.nodes);
    this.queues = new Map(
      Object.entries(queues).map(([label, queue]) => [
        label,
        new (queue.type === 'stream' ? Stream : Queue)(this, label, queue),
      ]),
    );
    for (const node of this.nodes) this.#resetCounters(node);
  }

  #resetCounters(node) {
    const none = () => ({ maxlen: 0, expired: 0, delivery_limit: 0 });
    const byType = () => ({ classic: none(), quorum: none() });
    this.counters.set(node, { life: ++this.#lives, dropped: byType(), withoutExchange: byType(), withoutConfirms: 0 });
  }

  sweep({ label }, end) {
    this.sweeps.push({ queue: label, end, at: this.clock.now });
  }

  /** A drop is counted on the queue's node, together with those of all queues of its type. */
  count({ node, type, deadLetter }, reason) {
    const { dropped, withoutExchange } = this.counters.get(node);
    for (const counts of deadLetter ? [dropped] : [dropped, withoutExchange])
      counts[type][reason === 'deliveryLimit' ? 'delivery_limit' : reason]++;
  }

  get hasMajority() {
    return this.running.size > this.nodes.length / 2;
  }

  begin(queue, { copy, previous, came, expiration, header, deaths = [] }) {
    const stay = {
      queue,
      copy,
      previous,
      came,
      expiration,
      header,
      deaths,
      deliveries: 0,
      replies: [],
      end: undefined,
    };
    this.stays.push(stay);
    return stay;
  }

  route({ exchange, queues }) {
    const labels = exchange ? this.bindings.filter((it) => it.exchange === exchange).map((it) => it.queue) : queues;
    return labels.map((label) => this.queues.get(label)).filter(({ isDeleted }) => !isDeleted);
  }

  #holds(destination) {
    const isStuck = (queue) => queue.stalls > 0 || (queue.type !== 'classic' && !queue.isServing);
    return this.isBlocked || this.route(destination).some(isStuck);
  }

  wouldConfirm(node, destination) {
    const isWilling = this.route(destination).every((queue) => !queue.refuses && queue.outages === 0);
    return this.running.has(node) && !this.#holds(destination) && isWilling;
  }

  /** `letterFor(label)` gives what goes into each queue. `answer` hears `confirmed`, `nacked` or `unroutable`. */
  publish(connection, destination, letterFor, answer) {
    connection.toBroker(() => {
      const publish = { connection, destination, letterFor, answer };
      if (this.#holds(destination)) this.waiting.push(publish);
      else this.#accept(publish);
    });
  }

  /** One queue's refusal nacks the publish, though the others keep their copies. */
  #accept({ connection, destination, letterFor, answer }) {
    const queues = this.route(destination);
    const willing = queues.filter((queue) => !queue.refuses && queue.outages === 0);
    for (const queue of willing) queue.enqueue(letterFor(queue.label));
    const taken = willing.length === queues.length ? 'confirmed' : 'nacked';
    connection.toClient(() => answer(queues.length === 0 ? 'unroutable' : taken));
  }

  /** Makes a change, and does whatever was waiting for it. */
  change(act) {
    act();
    for (const publish of this.waiting.splice(0)) {
      if (this.#holds(publish.destination)) this.waiting.push(publish);
      else this.#accept(publish);
    }
    for (const queue of this.queues.values()) queue.work();
  }

  block(isBlocked) {
    this.change(() => {
      this.isBlocked = isBlocked;
    });
    for (const connection of this.connections) connection.toClient(() => connection.client.blocked?.(isBlocked));
  }

  disconnect(node, isHit = () => true) {
    for (const connection of [...this.connections])
      if (connection.node === node && isHit(connection)) connection.cut('the connection was closed');
  }

  kill(node) {
    this.running.delete(node);
    this.waiting = this.waiting.filter(({ connection }) => connection.node !== node);
    const homed = [...this.queues.values()].filter((queue) => queue.node === node);
    for (const queue of homed) if (queue.type !== 'classic' && this.hasMajority) this.#elect(queue);
    this.disconnect(node);
    for (const queue of homed.filter(({ type }) => type === 'classic')) {
      queue.cancelConsumers();
      queue.lose('transient', ({ copy }) => !copy.message.isPersistent);
    }
  }

  start(node) {
    for (const queue of this.queues.values()) if (!queue.isServing && !queue.isDeleted) this.sweep(queue, 'down');
    this.change(() => {
      this.running.add(node);
      this.#resetCounters(node);
      for (const queue of this.queues.values())
        if (queue.type !== 'classic' && !this.running.has(queue.node)) queue.node = node;
    });
  }

  #elect(queue) {
    queue.isElecting = true;
    queue.node = this.dice.pick([...this.running]);
    this.clock.after(this.dice.between(50, 1500), () => this.change(() => Object.assign(queue, { isElecting: false })));
  }
}
