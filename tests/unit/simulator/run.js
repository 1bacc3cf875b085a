import { state } from '../check/states.js';
import { Broker } from './broker.js';
import { Clock, msOf } from './clock.js';
import { Consumer } from './consumer.js';
import { Publisher } from './publisher.js';
import { isServed } from './service.js';
import { startShovel } from './shovel.js';

const QUIET_MS = 15_000;

/**
 * Plays a script against a simulated broker, and records what the lab would. A script has a scenario's steps, and
 * plants, which no scenario or history mentions. `pace` has `latencyMs` and `stepMs`, the longest that either takes.
 */
export class Run {
  clock = new Clock();
  script = [];
  publishers = [];
  /** The `expect` steps, each with the time from which it is to be judged. */
  expectations = [];
  isAbandoned = false;
  #steps = 0;
  #clients = 0;
  #consumers = new Set();
  #named = new Map();
  #changedAt;

  constructor(topology, dice, pace) {
    Object.assign(this, { topology, dice, pace });
    this.broker = new Broker(this.clock, dice, topology, pace.latencyMs);
  }

  play(script) {
    this.#declare();
    for (const item of script) {
      this.script.push(item);
      if (item.plant) this.#plant(item);
      else this.#perform(item);
      if (this.isAbandoned) break;
    }
    this.#conclude();
    return this;
  }

  #record(type, more) {
    return this.clock.record({ type, ...more });
  }

  #dawdle() {
    this.clock.pass(this.dice.between(0, this.pace.stepMs));
  }

  #declare() {
    for (const {
      label: queue,
      type,
      node,
      ttl,
      maxLength,
      maxBytes,
      deadLetter,
      rejectsPublishes,
      deliveryLimit,
    } of this.broker.queues.values()) {
      const limits = { ttlMs: ttl, maxLength: rejectsPublishes ? undefined : maxLength, maxBytes, deliveryLimit };
      const given = Object.entries(limits).filter(([, limit]) => limit !== undefined);
      if (given.length > 0) this.#record('limits', { queue, limits: Object.fromEntries(given) });
      if (deadLetter) this.#record('deadLettering', { queue, exchange: '', routingKey: deadLetter });
      const members = type === 'classic' ? [node] : this.broker.nodes;
      this.#record('declared', { queue, queueType: type, leader: node, members });
    }
    this.#readRouting();
  }

  #readRouting() {
    const named = (name) => ({ vhost: '/', name });
    const queues = [...this.broker.queues.values()].flatMap(({ label, isDeleted }) => (isDeleted ? [] : [label]));
    const exchanges = Object.entries(this.topology.exchanges ?? {}).map(([name, { type }]) => ({
      ...named(name),
      type,
      alternate: null,
    }));
    const bindings = this.broker.bindings
      .filter(({ queue }) => queues.includes(queue))
      .map(({ exchange, queue }) => ({
        vhost: '/',
        source: exchange,
        destination: queue,
        to: 'queue',
        routingKey: '',
        arguments: {},
      }));
    this.#record('routing', { routing: { queues: queues.map(named), exchanges, bindings } });
  }

  #readCounters() {
    for (const node of this.broker.running)
      this.#record('counters', { node, counters: structuredClone(this.broker.counters.get(node)) });
  }

  #plant({ plant, queue: label, amount }) {
    const { broker } = this;
    const queue = broker.queues.get(label);
    if (plant === 'vanish') queue.lose('vanished', (_, index) => index === amount % queue.held.length);
    else if (plant === 'dropDeadLetters') queue.lettersToDrop = amount;
    else {
      const key = plant === 'stall' ? 'stalls' : 'outages';
      queue[key]++;
      this.clock.after(amount, () => broker.change(() => queue[key]--));
    }
  }

  #perform({ as, ...written }) {
    const [[verb, args]] = Object.entries(written);
    const step = ++this.#steps;
    this.#record('step', { step });
    const swept = this.broker.sweeps.length;
    const end = this[verb](args, step);
    // A history does not show when, within its step, a change or a fault came.
    for (const sweep of verb === 'sleep' || verb === 'expect' ? [] : this.broker.sweeps.slice(swept))
      sweep.at = this.clock.now;
    if (this.isAbandoned) return;
    if (['ctl', 'delete', 'unbind'].includes(verb)) this.#readRouting();
    if (as) this.#named.set(as, end);
    const doneAt = this.#record('stepDone', { step });
    if (['ctl', 'delete', 'unbind', 'policy'].includes(verb)) this.#changedAt = doneAt;
  }

  #routes({ via, count }) {
    const { nodes, running } = this.broker;
    return via ? [via] : nodes.filter((node) => count === undefined || running.has(node));
  }

  #connect(clients) {
    this.#dawdle();
    const made = clients.flatMap((make) => make());
    this.clock.until(() => made.every(({ link }) => link.hasTried), QUIET_MS);
    return made;
  }

  #close(clients) {
    for (const client of clients) (client.isPublisher ? client.link : client).close();
    this.clock.until(() => clients.every(({ link }) => !link.connection), QUIET_MS);
    for (const consumer of clients.filter((client) => this.#consumers.delete(client)))
      this.#record('stopped', { client: consumer.client });
  }

  publish(args, step) {
    const { to, exchange, rate, count = 0, confirms = true } = args;
    const routes = this.#routes(args);
    const everyMs = rate ? (1000 * routes.length) / rate : null;
    const destinations = exchange ? [{ exchange, queues: to }] : to.map((queue) => ({ queues: [queue] }));
    const team = this.#connect(
      destinations.map(
        (destination) => () =>
          routes.map(
            (via) => new Publisher(this.broker, { client: ++this.#clients, step, via, everyMs, destination }, args),
          ),
      ),
    );
    this.publishers.push(...team);
    for (const [index, publisher] of team.entries()) {
      const turn = index % routes.length;
      publisher.begin(Math.max(0, Math.ceil((count - turn) / routes.length)), (turn * everyMs) / routes.length);
    }
    const stop = () => {
      for (const publisher of team) publisher.stop();
    };
    if (rate) {
      return () => {
        stop();
        this.clock.until(() => team.every(({ inFlight }) => inFlight === 0), 1000);
      };
    }
    this.clock.until(() => team.every(({ isFinished }) => isFinished), QUIET_MS);
    stop();
    if (confirms) this.#close(team.filter(({ inFlight }) => inFlight === 0));
  }

  consume(args, step) {
    const { from: queue, count } = args;
    const tally = { received: 0 };
    const team = this.#connect(
      this.#routes(args).map(
        (via) => () => new Consumer(this.broker, { client: ++this.#clients, step, via, queue, tally }, args),
      ),
    );
    for (const consumer of team) this.#consumers.add(consumer);
    if (count === undefined) return () => this.#close(team);
    this.isAbandoned = !this.clock.until(() => tally.received >= count, QUIET_MS);
    this.clock.pass(this.dice.between(0, 2 * this.pace.latencyMs));
    this.#close(team);
    if (this.isAbandoned) this.#record('abandoned', { step, reason: `${queue} made too few deliveries` });
  }

  end(name) {
    this.#named.get(name)();
  }

  sleep(duration) {
    this.clock.pass(msOf(duration));
  }

  /** A change comes at some moment within its step. */
  #change(act) {
    this.#dawdle();
    this.broker.change(act);
    this.#dawdle();
  }

  ctl({ node, run: [, command, ...words] }, step) {
    const { broker } = this;
    let output = '';
    this.#change(() => {
      if (command === 'delete_queue') {
        const queue = broker.queues.get(words[0]);
        output = `Queue was successfully deleted with ${queue.ready.length} ready messages`;
        queue.delete();
      }
      if (command === 'purge_queue') broker.queues.get(words[0]).lose('purged');
      if (command === 'set_vm_memory_high_watermark') broker.block(words[0] === '0');
      if (command === 'set_parameter') {
        const { 'src-queue': from, 'dest-queue': to } = JSON.parse(words[2]);
        broker.shovels.push({ from, to });
        startShovel(broker, from, to);
      }
    });
    this.#record('ctl', { step, node, exitCode: 0, output });
    this.#dawdle();
  }

  delete(label) {
    this.#change(() => this.broker.queues.get(label).delete());
  }

  unbind({ exchange, queue }) {
    const { broker } = this;
    this.#change(() => {
      broker.bindings = broker.bindings.filter((it) => it.exchange !== exchange || it.queue !== queue);
    });
  }

  /** The drawn policies match no queue. */
  policy() {
    this.#dawdle();
  }

  #inject(step, fault, nodes, act) {
    this.#readCounters();
    this.#record('begin', { step, fault, nodes });
    this.#change(act);
    this.#changedAt = this.#record('effect', { step, fault, nodes, proof: 'simulated' });
  }

  #boot(nodes) {
    this.clock.pass(this.dice.between(200, 1500) + this.pace.stepMs);
    for (const node of nodes) this.broker.start(node);
    this.#dawdle();
    for (const node of this.broker.running) this.#record('ready', { node });
  }

  kill(node, step) {
    this.#inject(step, 'kill', [node], () => this.broker.kill(node));
  }

  start(_down, step) {
    const down = this.broker.nodes.filter((node) => !this.broker.running.has(node));
    this.#inject(step, 'start', down, () => {});
    this.#boot(down);
  }

  restart(node, step) {
    this.#inject(step, 'restart', [node], () => this.broker.kill(node));
    this.#boot([node]);
  }

  disconnect(node, step) {
    this.#inject(step, 'disconnect', [node], () => this.broker.disconnect(node, ({ client }) => !client.isShovel));
  }

  expect(args, step) {
    const { clock, broker } = this;
    const kind = args.available ? 'available' : 'unavailable';
    const queue = args[kind];
    const since = this.#changedAt ?? clock.now;
    const deadline = kind === 'available' ? since + msOf(args.within) : clock.now + msOf(args.for);
    const asked = this.publishers.filter(
      ({ destination, args, via, stoppedAt }) =>
        destination.queues.includes(queue) && args.confirms && !stoppedAt && (via === 'any' || broker.running.has(via)),
    );
    const expectation = { step, kind, queue, since, deadline, asked, running: [...broker.running] };
    this.expectations.push(expectation);
    if (kind === 'available') {
      do clock.pass(20);
      while (clock.now < deadline + 1000 && !asked.every((publisher) => isServed(publisher, since, Infinity)));
      return;
    }
    clock.pass(msOf(args.for));
    const askedAt = clock.now;
    const arrived = {};
    for (const { connection, destination } of broker.isBlocked ? [] : broker.waiting)
      if (destination.queues.includes(queue)) arrived[connection.node] = (arrived[connection.node] ?? 0) + 1;
    this.#dawdle();
    this.#record('reading', { step, asked: askedAt, reading: { kind: 'arrivals', arrivals: { [queue]: arrived } } });
  }

  #conclude() {
    const { broker, clock, publishers } = this;
    this.#record('ending');
    for (const publisher of publishers) publisher.stop();
    if (broker.running.size < broker.nodes.length) this.start('down', null);
    clock.until(() => publishers.every(({ inFlight }) => inFlight === 0), 20_000);
    // The simulated broker has no members that could stay behind.
    this.#record('examined', { asked: clock.now, clusters: [state()] });
    this.#close([...publishers, ...this.#consumers]);
    this.closedAt = clock.now;
    this.#dawdle();
    const present = [...broker.queues.values()].filter(({ isDeleted }) => !isDeleted);
    for (const { label: queue, node: via } of present)
      new Consumer(broker, { client: ++this.#clients, step: null, via, queue, tally: { received: 0 } }, {});
    clock.pass(100);
    const isEmpty = () => broker.waiting.length === 0 && present.every(({ depth }) => depth === 0);
    if (!clock.until(isEmpty, 60_000)) throw new Error('the simulated drain did not finish');
    clock.pass(100);
    this.#readCounters();
    for (const { label: queue, isDeleted } of broker.queues.values())
      this.#record('drained', { queue, state: isDeleted ? 'gone' : 'present' });
    this.#record('examined', { asked: clock.now, clusters: [state()], isDrained: true });
    this.#record('end', { how: 'finished', sum: 0 });
  }
}
