const ms = (amount) => `${amount}ms`;

/** How often each move is drawn. A calm script has no background traffic and no plants, so a real broker can run it. */
const CALM = {
  batch: 5,
  take: 5,
  chase: 4,
  poison: 1,
  sleep: 2,
  purge: 2,
  delete: 1,
  unbind: 1,
  shovel: 6,
  restart: 1,
};
const BUSY = {
  ...CALM,
  ...{ batch: 3, take: 4, sleep: 3, restart: 2 },
  ...{ stream: 2, listen: 4, rush: 3, churn: 2, end: 1, crash: 3, disconnect: 3, start: 4 },
  ...{ vanish: 2, dropDeadLetters: 2, stall: 3, block: 1, idle: 1, expect: 4 },
};

/** Draws each step just before it is played, so that it fits what the broker then holds. */
export function* drawScript(dice, run, { shovels, isCalm }) {
  const moves = new Moves(dice, run, shovels, isCalm);
  if (dice.chance(0.5)) yield* moves.shovel();
  yield* !isCalm && dice.chance(0.75) ? moves.stream() : moves.batch();
  for (let left = dice.between(2, 9); left > 0; left--) yield* moves[dice.weighted(isCalm ? CALM : BUSY)]();
  yield* moves.vanishFromStream();
  if (!isCalm && dice.chance(0.25)) return;
  yield* moves.start();
  yield { sleep: ms(isCalm ? 1500 : 800) };
}

/** Each move yields a few steps or plants, or nothing if it does not fit. */
class Moves {
  #names = 0;
  #clients = [];

  constructor(dice, run, shovels, isCalm) {
    Object.assign(this, { dice, run, isCalm, broker: run.broker, shovels, unstarted: [...shovels] });
  }

  #queue(fits = () => true) {
    const queues = [...this.broker.queues.values()].filter((queue) => !queue.isDeleted && fits(queue));
    return queues.length > 0 ? this.dice.pick(queues).label : undefined;
  }

  get #isUp() {
    return this.broker.running.size === this.broker.nodes.length;
  }

  #ctl(...words) {
    return { ctl: { node: [...this.broker.running][0], run: ['rabbitmqctl', ...words] } };
  }

  #maybe(share, keys) {
    return this.dice.chance(share) ? keys : {};
  }

  #via() {
    return this.#maybe(0.6, { via: this.dice.pick(['any', ...this.broker.running]) });
  }

  #publish(amount) {
    const { dice } = this;
    const { bindings = [], queues } = this.run.topology;
    const bound = bindings.map(({ queue }) => queue);
    const labels = Object.keys(queues);
    const where =
      bound.length > 0 && dice.chance(0.55)
        ? {
            exchange: bindings[0].exchange,
            to: dice.chance(0.25) ? bound.toSpliced(dice.between(0, bound.length - 1), 1) : bound,
          }
        : { to: [dice.chance(0.6) ? labels[0] : dice.pick(labels)] };
    return {
      ...where,
      ...amount,
      ...this.#via(),
      ...(dice.chance(0.12)
        ? { confirms: false }
        : this.#maybe(this.isCalm ? 0 : 0.35, { retry: ms(dice.pick([200, 800])) })),
      ...this.#maybe(0.15, { persistent: false }),
      ...this.#maybe(0.15, { mandatory: false }),
      ...this.#maybe(0.1, { inFlight: dice.between(2, 10) }),
      ...this.#maybe(where.to.every((label) => queues[label].deadLetter) ? 0.25 : 0.03, {
        expiration: ms(dice.pick([100, 500])),
      }),
    };
  }

  #named(step) {
    const as = `client${++this.#names}`;
    this.#clients.push(as);
    return { ...step, as };
  }

  *batch() {
    if (this.#isUp) yield { publish: this.#publish({ count: this.dice.between(1, 8) }) };
  }

  *stream() {
    yield this.#named({ publish: this.#publish({ rate: this.dice.pick([5, 10, 20]) }) });
    yield { sleep: ms(this.dice.between(100, 600)) };
  }

  *take() {
    const { dice } = this;
    const from = this.#queue(
      ({ ready, isServing }) => isServing && ready.length > 0 && ready[0].expires > this.broker.clock.now + 300,
    );
    if (!from) return;
    const depth = this.broker.queues.get(from).ready.length;
    const reply = dice.weighted({ ack: 2, reject: 6, requeue: 2, never: 2 });
    const autoAck = (reply === 'ack' || reply === 'never') && this.#maybe(0.25, { autoAck: true });
    yield {
      consume: { from, reply, count: dice.chance(0.5) ? depth : dice.between(1, depth), ...autoAck, ...this.#via() },
    };
  }

  /** Rejects messages from queue to queue, down a chain or round a cycle, and from a second queue that shares its end. */
  *chase() {
    const { dice } = this;
    const holds = (queue) => queue.isServing && queue.ready[0]?.expires > this.broker.clock.now + 300;
    let from = this.#queue((queue) => queue.deadLetter && holds(queue));
    for (let left = dice.between(1, 4); from && left > 0; left--) {
      const { ready, deadLetter } = this.broker.queues.get(from);
      yield {
        consume: { from, reply: 'reject', count: dice.chance(0.7) ? ready.length : dice.between(1, ready.length) },
      };
      if (dice.chance(0.15)) yield* this.purge();
      from = this.#queue((next) => deadLetter && holds(next) && [next.label, next.deadLetter].includes(deadLetter));
    }
  }

  /** Leaves messages unanswered until the delivery limit takes them. */
  *poison() {
    const from = this.#queue(
      ({ isServing, ready, deliveryLimit }) => isServing && ready.length > 0 && deliveryLimit < 5,
    );
    const queue = this.broker.queues.get(from);
    for (let left = queue?.deliveryLimit; left >= 0 && queue.ready[0]?.expires > this.broker.clock.now + 300; left--)
      yield { consume: { from, reply: 'never', count: queue.ready.length } };
  }

  /** A fault in the midst of fast traffic, which loses confirms, deliveries and replies on their way. */
  *rush() {
    const { dice } = this;
    if (!this.#isUp) return;
    const publish = this.#publish({ rate: 50 });
    const from = dice.pick(publish.to);
    const { isDeleted, type } = this.broker.queues.get(from);
    if (isDeleted || type === 'stream') return;
    yield this.#named({ consume: { from, reply: dice.pick(['ack', 'reject']), ...this.#via() } });
    yield this.#named({ publish });
    yield { sleep: ms(dice.between(40, 150)) };
    yield { [dice.pick(['disconnect', 'disconnect', 'kill'])]: dice.pick(this.broker.nodes) };
    yield* this.#endLatest();
    if (dice.chance(0.6) || this.#isInCycle(from)) yield { end: this.#clients.pop() };
    yield* this.start();
  }

  *listen() {
    const { dice } = this;
    const from = this.#queue(({ isServing, type }) => isServing && type !== 'stream');
    if (!from) return;
    const reply = dice.weighted({ ack: 4, reject: 4, never: 1 });
    const autoAck = reply !== 'reject' && this.#maybe(0.25, { autoAck: true });
    const prefetch = this.#maybe(0.4, { prefetch: dice.between(1, 5) });
    yield this.#named({ consume: { from, reply, ...autoAck, ...prefetch, ...this.#via() } });
    // A fault at once finds deliveries and replies on their way.
    if (dice.chance(0.3)) yield* dice.chance(0.5) ? this.disconnect() : this.restart();
    // Consumers that reject all round a cycle would fill the history.
    if (reply === 'reject' && this.#isInCycle(from) && this.#names > 2) yield* this.#endLatest();
  }

  #isInCycle(label) {
    let at = label;
    return [...this.broker.queues.keys()].some(() => {
      at = this.broker.queues.get(at)?.deadLetter;
      return at === label;
    });
  }

  *#endLatest() {
    yield { sleep: ms(this.dice.between(30, 200)) };
    yield { end: this.#clients.pop() };
  }

  *churn() {
    const from = this.#queue(({ ready, isServing }) => isServing && ready.length > 0);
    if (!from) return;
    yield this.#named({ consume: { from, reply: 'requeue', prefetch: this.dice.between(1, 3), via: 'any' } });
    yield* this.#endLatest();
  }

  *end() {
    if (this.#clients.length > 0)
      yield { end: this.#clients.splice(this.dice.between(0, this.#clients.length - 1), 1)[0] };
  }

  *sleep() {
    yield { sleep: ms(this.isCalm ? 1500 : this.dice.pick([50, 300, 1200])) };
  }

  *purge() {
    const queue = this.#queue(({ ready }) => ready.length > 0);
    if (queue && this.#isUp) yield this.#ctl('purge_queue', queue);
  }

  /** A shovel would declare its queues again. */
  *delete() {
    const queue = this.#queue(({ label }) => !this.shovels.some(({ from, to }) => label === from || label === to));
    if (!queue || !this.#isUp || !this.dice.chance(0.6)) return;
    yield this.run.script.length % 2 === 0 ? { delete: queue } : this.#ctl('delete_queue', queue);
  }

  *unbind() {
    const bindings = this.broker.bindings.filter(({ queue }) => !this.broker.queues.get(queue).isDeleted);
    if (bindings.length > 0 && this.#isUp && this.dice.chance(0.5)) yield { unbind: this.dice.pick(bindings) };
  }

  *shovel() {
    if (this.unstarted.length === 0 || !this.#isUp) return;
    const { from, to } = this.unstarted.pop();
    const definition = { 'src-uri': 'amqp://', 'src-queue': from, 'dest-uri': 'amqp://', 'dest-queue': to };
    yield this.#ctl('set_parameter', 'shovel', `from-${from}`, JSON.stringify(definition));
    if (this.isCalm) yield* this.sleep();
  }

  *#fault(verb) {
    if (this.broker.running.size === 0) return;
    yield { [verb]: this.dice.pick([...this.broker.running]) };
    if (!this.isCalm && this.dice.chance(0.4)) yield* this.expect();
  }

  *restart() {
    if (this.#isUp) yield* this.#fault('restart');
  }

  *crash() {
    yield* this.#fault('kill');
    if (this.dice.chance(0.3)) yield* this.#fault('kill');
    if (this.dice.chance(0.6)) yield* this.start();
  }

  *disconnect() {
    if (this.broker.connections.size > 0) yield* this.#fault('disconnect');
  }

  *start() {
    if (this.#isUp) return;
    yield { start: 'down' };
    if (this.dice.chance(0.4)) yield* this.expect();
  }

  *vanish() {
    const queue = this.#queue(({ held }) => held.length > 0);
    if (queue) yield { plant: 'vanish', queue, amount: this.dice.between(0, 99) };
  }

  /** No consumer and no purge takes from a stream, so it would seldom lose anything otherwise. */
  *vanishFromStream() {
    const queue = this.#queue(({ type, held }) => type === 'stream' && held.length > 0);
    if (queue && this.dice.chance(0.3)) yield { plant: 'vanish', queue, amount: this.dice.between(0, 99) };
  }

  *dropDeadLetters() {
    const queue = this.#queue(({ deadLetter }) => deadLetter);
    if (!queue) return;
    yield { plant: 'dropDeadLetters', queue, amount: this.dice.between(1, 3) };
    yield* this.take();
  }

  /** The queues that a publisher with confirms is at work on. */
  #watched() {
    const atWork = this.run.publishers.filter(({ args, stoppedAt }) => args.confirms && !stoppedAt);
    return this.#queue(({ label }) => atWork.some(({ destination }) => destination.queues.includes(label)));
  }

  *stall() {
    const { dice } = this;
    const queue = this.#watched();
    if (!queue) return;
    const amount = dice.pick([400, 1200, 3000]);
    yield { plant: dice.pick(['stall', 'outage']), queue, amount };
    if (dice.chance(0.4)) yield* this.idle();
    yield* dice.chance(0.6) ? this.expect(queue) : [{ sleep: ms(amount + dice.between(-200, 400)) }];
  }

  *block() {
    if (!this.#isUp) return;
    yield this.#ctl('set_vm_memory_high_watermark', '0');
    yield* this.dice.chance(0.6) ? this.expect() : this.sleep();
    yield this.#ctl('set_vm_memory_high_watermark', '0.6');
  }

  /** A step that changes nothing but the time from which expectations count. */
  *idle() {
    if (!this.#isUp) return;
    yield this.dice.pick([
      this.#ctl('list_queues'),
      { policy: { name: 'idle', pattern: '^nothing$', definition: { 'max-length': 1 } } },
    ]);
  }

  *expect(queue = this.#watched()) {
    const { dice } = this;
    if (!queue) return;
    const [available, within, hold] = [dice.chance(0.55), dice.pick([800, 2000, 3000]), dice.pick([700, 1500])];
    const canServe = this.broker.running.size > 0;
    if (canServe)
      yield { expect: available ? { available: queue, within: ms(within) } : { unavailable: queue, for: ms(hold) } };
  }
}
