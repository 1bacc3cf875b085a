import { crc32 } from 'node:zlib';
import { msOf } from './clock.js';
import { Link } from './link.js';

/** One of the lab's publishers. Its `messages` keep every try, with the answer that reached it. */
export class Publisher {
  isPublisher = true;
  messages = [];
  /** The times at which a message was due and could not be sent, and the queues that would have confirmed it. */
  misses = [];
  inFlight = 0;
  stoppedAt;
  #backlog = 0;
  #unanswered = new Set();

  constructor(broker, { client, step, via, everyMs, destination }, args) {
    Object.assign(this, { broker, client, via, everyMs, destination });
    this.args = { confirms: true, mandatory: true, persistent: true, inFlight: 1000, ...args };
    this.startedAt = broker.clock.record({ type: 'publisher', client, step, queues: destination.queues, via, everyMs });
    this.link = new Link(broker, client, via, this);
  }

  get isFinished() {
    return this.#backlog === 0 && this.#unanswered.size === 0;
  }

  #record(type, more) {
    return this.broker.clock.record({ type, client: this.client, ...more });
  }

  #repeat(firstMs, everyMs, act) {
    this.broker.clock.after(firstMs, () => {
      if (this.stoppedAt !== undefined) return;
      act();
      this.#repeat(everyMs, everyMs, act);
    });
  }

  /** Sends `count` messages at once, or one on each tick from `firstMs` on. */
  begin(count, firstMs) {
    const { retry } = this.args;
    if (retry) this.#repeat(msOf(retry) / 4, msOf(retry) / 4, () => this.#retry());
    if (this.everyMs !== null) this.#repeat(firstMs, this.everyMs, () => this.#tick());
    this.#backlog = count;
    this.#pump();
  }

  opened() {
    this.#retry();
    this.#pump();
    return true;
  }

  lost() {
    this.inFlight = 0;
    if (!this.args.retry) this.#unanswered.clear();
    for (const message of this.#unanswered) message.retryAt = 0;
  }

  get #canSend() {
    return this.link.connection !== undefined && this.inFlight < this.args.inFlight;
  }

  #next() {
    const seq = this.messages.length;
    const id = `${this.client}.${seq}`;
    const { queues: to } = this.destination;
    this.messages.push({
      id,
      seq,
      to,
      sum: crc32(id),
      isPersistent: this.args.persistent,
      tries: [],
      routedTo: new Set(),
      copies: {},
    });
    return this.messages[seq];
  }

  #miss(type, more) {
    const couldServe = this.link.nodes.some((node) => this.broker.wouldConfirm(node, this.destination));
    const willing = couldServe ? this.broker.route(this.destination).map(({ label }) => label) : [];
    this.misses.push({ at: this.#record(type, more), willing });
  }

  #tick() {
    if (this.#canSend) this.#send(this.#next());
    else if (this.link.connection) this.#miss('skipped', { ticks: 1, why: 'full' });
    else this.#miss('refused', { seq: this.#next().seq, why: 'unsent' });
  }

  #pump() {
    for (; this.#backlog > 0 && this.#canSend; this.#backlog--) this.#send(this.#next());
  }

  #retry() {
    if (!this.args.retry || this.stoppedAt !== undefined) return;
    for (const message of this.#unanswered)
      if (this.#canSend && message.retryAt <= this.broker.clock.now) this.#send(message);
  }

  #send(message) {
    const { connection } = this.link;
    const { confirms, mandatory, retry, expiration } = this.args;
    const { seq, sum, copies } = message;
    const attempt = { node: connection.node, sentAt: this.#record('sent', { seq, node: connection.node, sum }) };
    message.tries.push(attempt);
    for (const { label } of this.broker.route(this.destination)) message.routedTo.add(label);
    const hear = (answer) => {
      const isRefusal = answer === 'nacked' || answer === 'returned';
      attempt.answer = answer;
      attempt.answeredAt = isRefusal ? this.#record('refused', { seq, why: answer }) : this.#record(answer, { seq });
    };
    const letterFor = (queue) => {
      copies[queue] ??= { message, origin: queue };
      return { copy: copies[queue], expiration: expiration && msOf(expiration) };
    };
    this.broker.publish(connection, this.destination, letterFor, (answer) => {
      const isReturned = answer === 'unroutable' && mandatory;
      if (isReturned) hear('returned');
      else if (confirms) hear(answer === 'nacked' ? 'nacked' : 'confirmed');
      if (!confirms) return;
      this.inFlight--;
      this.#unanswered.delete(message);
      this.#pump();
    });
    if (!confirms) return hear('written');
    this.inFlight++;
    this.#unanswered.add(message);
    message.retryAt = retry && attempt.sentAt + msOf(retry);
  }

  stop() {
    if (this.stoppedAt !== undefined) return;
    for (; this.#backlog > 0; this.#backlog--) this.#miss('refused', { seq: this.#next().seq, why: 'unsent' });
    this.link.stopRetrying();
    this.stoppedAt = this.#record('stopped');
  }
}
