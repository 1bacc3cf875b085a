import { Judge } from '../../../src/check/judge.js';
import { FORMAT } from '../../../src/history/events.js';
import { upgrading } from '../../../src/history/upgrade.js';
import { inconsistencies } from '../../../src/scenario/consistency.js';
import { scenarioSchema } from '../../../src/scenario/schema.js';
import { state } from './states.js';

/** Events are this far apart unless `wait` says otherwise, so that "after" is never a tie. */
const TICK = 0.001;
export const SUM = 1234;

/** Writes a scenario and its history side by side: each verb adds a step, and the events that a run would record. */
export class History {
  now = 0;
  clusters = [state()];
  /** How long the ending examines the cluster. */
  examinesMs = 0;
  #events = [];
  #steps = [];
  #clients = 0;
  #publishers = [];

  constructor(scenario = {}, format = FORMAT) {
    this.format = format;
    this.written = { queues: { orders: {} }, ...scenario };
    this.queues = Object.entries(this.written.queues).flatMap(([key, { copies, type = 'quorum' }]) =>
      Array.from({ length: copies ?? 1 }, (_, i) => ({ queue: copies ? `${key}-${i + 1}` : key, queueType: type })),
    );
    for (const each of this.queues) this.add({ type: 'declared', ...each, leader: 'n1', members: ['n1', 'n2', 'n3'] });
  }

  add(data) {
    this.now += TICK;
    this.#events.push({ t: this.now, ...data });
    return this;
  }

  wait(ms) {
    this.now += ms;
    return this;
  }

  /** The lab stands still. */
  lag(ms) {
    return this.wait(ms).add({ type: 'lag', ms });
  }

  step(written, during = () => {}, nodes = undefined) {
    const step = this.#steps.push(written);
    this.add({ type: 'step', step, nodes });
    during(step);
    return this.add({ type: 'stepDone', step });
  }

  /** A step that the run never came to. */
  unreached(written) {
    this.#steps.push(written);
    return this;
  }

  abandon(written, during = () => {}) {
    const step = this.#steps.push(written);
    this.add({ type: 'step', step });
    during(step);
    return this.add({ type: 'abandoned', step, reason: 'it matched no node' });
  }

  /** `during` happens between the `begin` and the `effect`. */
  fault(fault, target, during = () => {}) {
    const nodes = [target].flat();
    return this.step({ [fault]: nodes }, (step) => {
      this.add({ type: 'begin', step, fault, nodes });
      during();
      this.add({ type: 'effect', step, fault, nodes, proof: 'seen' });
    });
  }

  kill(target, during = undefined) {
    return this.fault('kill', target, during);
  }

  /** A `ctl` step that succeeds. */
  ctl(words = ['list_queues'], during = () => {}) {
    return this.step({ ctl: { node: 'n1', run: ['rabbitmqctl', ...words] } }, (step) => {
      during();
      this.add({ type: 'ctl', step, node: 'n1', exitCode: 0, output: '' });
    });
  }

  /** Who leads `orders`, if anyone does. */
  survey(node, term, silent = []) {
    return this.add({ type: 'survey', asked: this.now, leaders: node ? { orders: { node, term } } : {}, silent });
  }

  elected(node, term) {
    return this.add({ type: 'elected', queue: 'orders', node, term });
  }

  /** The cluster as it is from now on, which every later look finds. */
  becomes(...clusters) {
    this.clusters = clusters;
    return this;
  }

  look(isDrained = undefined) {
    return this.add({ type: 'examined', asked: this.now, clusters: this.clusters, isDrained });
  }

  /** Looks twice, `ms` apart. */
  examine(ms, isDrained = undefined) {
    return ms === 0 ? this.look(isDrained) : this.look(isDrained).wait(ms).look(isDrained);
  }

  read(reading, takesMs = 0) {
    if (['views', 'members', 'examination'].includes(reading.kind)) this.look();
    const asked = this.now;
    return this.wait(takesMs).add({ type: 'reading', step: this.#steps.length, asked, reading });
  }

  /** Adds an `expect` step and returns its first check. */
  expect(expectation, during = () => {}) {
    const watch = (step) => {
      during(step);
      // Unless the test has a reading of its own, every publish reached its node.
      const isRead = this.#events.some((event) => event.type === 'reading' && event.step === step);
      const arrivals = { orders: { n1: 1e6, n2: 1e6, n3: 1e6 } };
      if (expectation.unavailable && !isRead) this.read({ kind: 'arrivals', arrivals });
    };
    this.step({ expect: expectation }, watch, expectation.via && [expectation.via].flat());
    return this.result().checks.find(({ id }) => id.startsWith(`step-${this.#steps.length}:`));
  }

  /** A `publish` step with one publisher. `queues` are its labels, where they differ from `to`. */
  publish({ as, queues, ...args } = {}) {
    const publish = { to: 'orders', via: 'n1', ...(args.count === undefined && { rate: 100 }), ...args };
    const publisher = new Publisher(this, ++this.#clients);
    this.step({ publish, as }, (step) => {
      const { to, via, rate } = publish;
      publisher.add('publisher', { step, queues: queues ?? [to].flat(), via, everyMs: rate ? 1000 / rate : null });
      publisher.connect(via === 'any' ? 'n1' : via);
    });
    this.#publishers.push(publisher);
    return publisher;
  }

  consume(queue = 'orders', via = 'n1', as = undefined, args = {}) {
    const consumer = new Consumer(this, ++this.#clients);
    this.step({ consume: { from: queue, via, ...args }, as }, (step) => {
      consumer.add('consumer', { step, queue, via });
      consumer.connect(via);
      consumer.add('subscribed', { node: via });
    });
    return consumer;
  }

  stopSending() {
    for (const publisher of this.#publishers) publisher.stop();
    return this;
  }

  /** Drains each queue of the ids given for it, or finds it in the state given for it. `states` are those after such ids. */
  drain(found = {}, states = {}) {
    this.add({ type: 'ending' }).stopSending().examine(this.examinesMs);
    for (const { queue } of this.queues) {
      const held = Object.hasOwn(found, queue) ? found[queue] : [];
      if (Array.isArray(held)) {
        const drain = new Consumer(this, ++this.#clients);
        drain.add('consumer', { step: null, queue, via: 'n1' });
        drain.connect('n1');
        drain.take(held);
      }
      this.add({
        type: 'drained',
        queue,
        state: Array.isArray(held) ? (new Map(Object.entries(states)).get(queue) ?? 'present') : held,
      });
    }
    return this.examine(this.examinesMs, true);
  }

  finish(found = {}, states = {}) {
    return this.drain(found, states).add({ type: 'end', how: 'finished', sum: 0 }).result();
  }

  get events() {
    // As in a stored run, an expectation may lack the publisher that `validate` would ask for.
    const written = JSON.parse(JSON.stringify({ name: 'tiny', ...this.written, steps: this.#steps }));
    const scenario = scenarioSchema.parse(written);
    const [problem] = inconsistencies(scenario);
    if (problem) throw new Error(problem.message);
    const environment = { rabbitmq: '4.2.5', nodes: ['n1', 'n2', 'n3'], command: 'quorum-lab run tiny.yaml' };
    const start = {
      t: 0,
      type: 'start',
      format: this.format,
      date: '2026-01-01T00:00:00Z',
      seed: 7,
      scenario,
      environment,
    };
    return [start, ...this.#events];
  }

  result() {
    const judge = new Judge();
    this.events.forEach(upgrading((event) => judge.take(event)));
    return judge.result('run');
  }
}

class Client {
  constructor(history, client) {
    this.history = history;
    this.client = client;
  }

  add(type, fields = {}) {
    this.history.add({ type, client: this.client, ...fields });
  }

  connect(node) {
    this.node = node;
    this.add('connected', { node });
  }

  disconnect() {
    this.add('disconnected', { node: this.node, reason: 'reset' });
  }
}

const seqOf = (id) => Number(id.split('.')[1]);

class Publisher extends Client {
  #next = 0;
  #isStopped = false;

  /** Sends a new message, or tries an old one again. Returns its id. */
  send(id = `${this.client}.${this.#next++}`) {
    this.add('sent', { seq: seqOf(id), node: this.node, sum: SUM });
    return id;
  }

  /** `answer` is confirmed, written, nacked, returned or silence. */
  answer(id, answer = 'confirmed') {
    if (answer === 'confirmed' || answer === 'written') this.add(answer, { seq: seqOf(id) });
    else if (answer !== 'silence') this.add('refused', { seq: seqOf(id), why: answer });
    return id;
  }

  /** One new message for each answer, which may also be `unsent`. */
  gets(...answers) {
    return answers.map((answer) =>
      this.answer(answer === 'unsent' ? `${this.client}.${this.#next++}` : this.send(), answer),
    );
  }

  confirmed(count = 1) {
    return this.gets(...Array(count).fill('confirmed'));
  }

  stop() {
    if (!this.#isStopped) this.add('stopped');
    this.#isStopped = true;
  }
}

class Consumer extends Client {
  take(ids, reply = 'ack', fields = {}) {
    for (const id of [ids].flat()) this.add('delivered', { id, sum: SUM, redelivered: false, reply, ...fields });
  }
}

export function check(result, id) {
  return result.checks.find((each) => each.id === id);
}

export function verdictOf(result, id) {
  return check(result, id)?.verdict;
}
