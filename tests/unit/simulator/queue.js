const DEFAULT_DELIVERY_LIMIT = 20;

/**
 * One queue, as RabbitMQ 4.2 runs it. It holds stays: a stay is one physical message's time in one queue. Its `end` says
 * how it left, `previous` where it came from, and `replies` what consumers answered, whether or not the broker heard.
 */
export class Queue {
  ready = [];
  subscriptions = [];
  isDeleted = false;
  /** A quorum queue has no leader for a while after it loses one. */
  isElecting = false;
  /** Planted: publishes wait, publishes are nacked, and this many dead letters go nowhere. */
  stalls = 0;
  outages = 0;
  lettersToDrop = 0;
  #arrivals = 0;
  #turn = 0;

  constructor(broker, label, { type, node, deadLetter, arguments: args = {} }) {
    Object.assign(this, { broker, label, type, node, deadLetter });
    this.ttl = args['x-message-ttl'];
    this.maxLength = args['x-max-length'];
    this.rejectsPublishes = args['x-overflow'] === 'reject-publish';
    this.deliveryLimit = type === 'quorum' ? (args['x-delivery-limit'] ?? DEFAULT_DELIVERY_LIMIT) : undefined;
    // A quorum queue tells its publishers that it is full only after it is.
    this.overshoot = type === 'quorum' ? broker.dice.between(1, 3) : 0;
  }

  get isServing() {
    if (this.isDeleted) return false;
    return this.type === 'classic' ? this.broker.running.has(this.node) : this.broker.hasMajority && !this.isElecting;
  }

  get refuses() {
    if (this.type === 'classic' && !this.isServing) return true;
    return this.rejectsPublishes && this.ready.length >= this.maxLength + this.overshoot;
  }

  get held() {
    return this.ready;
  }

  get depth() {
    return this.subscriptions.reduce((sum, { unacked }) => sum + unacked.size, this.ready.length);
  }

  enqueue(letter) {
    const { clock } = this.broker;
    const life = Math.min(this.ttl ?? Infinity, letter.expiration ?? Infinity);
    const stay = this.broker.begin(this.label, letter);
    stay.arrivedAt = clock.now;
    stay.place = this.#arrivals++;
    stay.expires = clock.now + life;
    if (life < Infinity) clock.at(stay.expires, () => this.work());
    this.ready.push(stay);
    this.work();
  }

  /** Only the head expires, and only ready messages count towards the length. */
  work() {
    while (this.isServing && this.ready.length > 0) {
      if (this.ready[0].expires <= this.broker.clock.now) {
        this.#die(this.ready.shift(), 'expired');
        continue;
      }
      const free = this.subscriptions.filter(({ unacked, prefetch }) => unacked.size < prefetch);
      if (free.length > 0) this.#deliver(this.ready.shift(), free[this.#turn++ % free.length]);
      else if (!this.rejectsPublishes && this.ready.length > this.maxLength) this.#die(this.ready.shift(), 'maxlen');
      else return;
    }
  }

  /** `receive(stay, redelivered, reply)` runs at the client. */
  subscribe(connection, { prefetch, autoAck }, receive) {
    this.subscriptions.push({ connection, prefetch, autoAck, receive, unacked: new Set() });
    this.work();
  }

  unsubscribe(connection, isClean) {
    const gone = this.subscriptions.find((each) => each.connection === connection);
    if (!gone) return;
    if (gone.autoAck && !isClean) this.broker.sweep(this, 'autoAcked');
    this.subscriptions = this.subscriptions.filter((each) => each !== gone);
    for (const stay of gone.unacked) this.#takeBack(stay);
    this.work();
  }

  #deliver(stay, { connection, autoAck, receive, unacked }) {
    const redelivered = stay.deliveries++ > 0;
    if (autoAck) stay.end = 'autoAcked';
    else unacked.add(stay);
    const settle = (reply) => {
      if (!unacked.delete(stay)) return;
      if (reply === 'ack') stay.end = 'acked';
      else if (reply === 'reject') this.#die(stay, 'rejected');
      else this.#takeBack(stay);
      this.work();
    };
    connection.toClient(() => receive(stay, redelivered, (reply) => connection.toBroker(() => settle(reply))));
  }

  #takeBack(stay) {
    if (this.isDeleted) stay.end = 'deleted';
    else if (stay.deliveries > this.deliveryLimit) this.#die(stay, 'deliveryLimit');
    else this.ready.splice(this.ready.findLastIndex(({ place }) => place < stay.place) + 1, 0, stay);
  }

  /** Dead-lettering is at most once: nobody hears of a dead letter that its target does not take. */
  #die(stay, reason) {
    stay.end = reason;
    if (reason !== 'rejected') this.broker.count(this, reason);
    const target = this.broker.queues.get(this.deadLetter);
    if (!target) return;
    const deaths = [...stay.deaths, { queue: this.label, reason }];
    const lap = deaths.findLastIndex(({ queue }) => queue === target.label);
    const counts = {};
    for (const { queue } of deaths) counts[queue] = (counts[queue] ?? 0) + 1;
    const header = { first: deaths[0].queue, counts };
    const letter = { copy: stay.copy, previous: stay, came: reason, deaths, header };
    const drop = (end, whyRefused) => Object.assign(this.broker.begin(target.label, letter), { end, whyRefused });
    if (this.lettersToDrop-- > 0) drop('droppedDeadLetter');
    else if (lap >= 0 && deaths.slice(lap).every((death) => death.reason !== 'rejected')) drop('endlessCycle');
    else if (target.isDeleted) drop('refusedDeadLetter', 'queue-gone');
    else if (target.refuses) drop('refusedDeadLetter', target.isServing ? 'unknown' : 'dead-letter-dropped');
    else target.enqueue(letter);
  }

  /** Removes ready messages without a trace. */
  lose(end, isHit = () => true) {
    this.broker.sweep(this, end);
    for (const stay of this.ready.filter(isHit)) stay.end = end;
    this.ready = this.ready.filter((stay) => stay.end === undefined);
    this.work();
  }

  cancelConsumers() {
    for (const { connection } of this.subscriptions) connection.cut('the consumer was cancelled');
  }

  delete() {
    this.isDeleted = true;
    this.deletedAt = this.broker.clock.now;
    this.cancelConsumers();
    this.lose('deleted');
  }
}
