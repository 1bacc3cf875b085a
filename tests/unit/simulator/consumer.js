import { Link } from './link.js';

/** One of the lab's consumers, or the final drain if `step` is null. Those of one step and queue share a `tally`. */
export class Consumer {
  constructor(broker, { client, step, via, queue, tally }, args) {
    Object.assign(this, { broker, client, step, tally, queue: broker.queues.get(queue) });
    this.args = { reply: 'ack', autoAck: false, prefetch: 200, count: Infinity, ...args };
    broker.clock.record({ type: 'consumer', client, step, queue, via });
    this.link = new Link(broker, client, via, this);
  }

  opened(connection) {
    const { broker, client, queue } = this;
    const { autoAck, prefetch, count } = this.args;
    if (queue.isDeleted || (queue.type === 'classic' && !queue.isServing)) {
      connection.cut('NOT_FOUND');
      return false;
    }
    if (this.step !== null) broker.clock.record({ type: 'subscribed', client, node: connection.node });
    queue.subscribe(connection, { autoAck, prefetch: Math.min(prefetch, count) }, (...delivery) =>
      this.#receive(...delivery),
    );
    return true;
  }

  #receive(stay, redelivered, answer) {
    const { autoAck, count } = this.args;
    const isBeyond = ++this.tally.received > count || this.isClosing;
    const reply = isBeyond && !autoAck ? 'never' : this.args.reply;
    if (reply !== 'never' && !autoAck) answer(reply);
    const { id, sum } = stay.copy.message;
    const delivery = { type: 'delivered', client: this.client, id, sum, redelivered, reply };
    const at = this.broker.clock.record(stay.header ? { ...delivery, deaths: stay.header } : delivery);
    stay.replies.push({ reply, at });
  }

  close() {
    this.isClosing = true;
    this.link.close();
  }
}
