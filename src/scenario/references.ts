import { unknownName } from '../base/formatting.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { BALANCER } from './endpoint.js';
import { Labels, type Queue } from './labels.js';
import type { Path, Problem } from './problems.js';
import { nodeNames, type Scenario } from './schema.js';
import type { ScenarioBinding } from './topology.js';
import type { Target } from './values.js';

export type NameKind =
  'nodes' | 'fault' | 'publisher' | 'consumer' | 'program' | 'service' | 'backup' | 'trace' | 'background';

/** Collects the problems with the names that a scenario uses: its queues, exchanges, nodes and those from `as`. */
export class References {
  readonly problems: Problem[] = [];
  readonly labels: Labels;
  /** With those that the steps so far have added. */
  readonly nodes: string[];
  readonly #given = new Map<string, NameKind>();

  constructor(readonly scenario: Scenario) {
    this.labels = new Labels(scenario);
    this.nodes = nodeNames(scenario.cluster.nodes);
  }

  refuse(path: Path, message: string, atKey = false): void {
    this.problems.push({ path, message, atKey });
  }

  #known(path: Path, noun: string, name: string, choices: readonly string[], atKey = false): boolean {
    if (!choices.includes(name)) this.refuse(path, unknownName(noun, name, choices), atKey);
    return choices.includes(name);
  }

  node(path: Path, name: string, alternatives: readonly string[] = []): void {
    if (/^n\d+$/.test(name) && !this.nodes.includes(name)) {
      this.refuse(path, `unknown node "${name}": the cluster has ${this.nodes.join(', ')} (see "cluster.nodes")`);
    } else this.#known(path, 'node', name, [...this.nodes, ...alternatives]);
  }

  /** Returns the first queue under the key, if it exists and is of a type that `only` allows. */
  queue(path: Path, key: string, only?: readonly QueueType[], atKey = false): Queue | undefined {
    this.#known(path, 'queue', key, this.labels.keys, atKey);
    const [queue] = this.labels.select(key);
    if (!queue || !only || only.includes(queue.type)) return queue;
    this.refuse(path, `"${key}" is a ${queue.type} queue, and this needs a ${only.join(' or ')} queue`);
    return undefined;
  }

  queues(path: Path, keys: readonly string[], only?: readonly QueueType[]): Queue[] {
    return keys.flatMap((key, index) => this.queue([...path, index], key, only) ?? []);
  }

  singleQueue(path: Path, key: string): Queue | undefined {
    const queue = this.queue(path, key);
    if (queue?.copies !== undefined) this.refuse(path, `"${key}" has copies, and this needs a single queue`);
    return queue;
  }

  /** Also checks that the exchange can reach `queues`. */
  exchange(path: Path, label: string, queues: readonly Queue[] = []): void {
    if (!this.#known(path, 'exchange', label, this.labels.exchangeLabels)) return;
    const { vhost } = this.labels.exchange(label, queues[0]?.vhost);
    const elsewhere = queues.find((queue) => queue.vhost !== vhost);
    if (elsewhere) this.refuse(path, `exchange "${label}" and queue "${elsewhere.key}" must be in the same vhost`);
  }

  binding(path: Path, binding: ScenarioBinding): void {
    const queue = this.queue([...path, 'queue'], binding.queue);
    this.exchange([...path, 'exchange'], binding.exchange, queue ? [queue] : []);
  }

  target(path: Path, target: Target | undefined, alternatives: readonly string[] = []): void {
    if (target === undefined) return;
    if (Array.isArray(target)) {
      const words = ['all', 'down', ...this.#givenTo('nodes', 'fault'), ...(target.length === 1 ? alternatives : [])];
      for (const [index, name] of target.entries()) this.node([...path, index], name, words);
    } else if ('leader' in target) this.queue([...path, 'leader'], target.leader);
    else if ('except' in target) this.target([...path, 'except'], target.except);
    else if ('nodeOf' in target) this.given([...path, 'nodeOf'], '"service" step', target.nodeOf, ['service']);
    else if ('site' in target) {
      if (!this.scenario.cluster.secondSite)
        this.refuse([...path, 'site'], 'there is only one site: see "cluster.secondSite"');
    } else if ('zone' in target) {
      const zones = Object.keys(this.scenario.cluster.zones ?? {});
      for (const [index, zone] of target.zone.entries()) this.#known([...path, 'zone', index], 'zone', zone, zones);
    } else this.queue([...path, 'follower'], target.follower, ['quorum', 'stream']);
  }

  #givenTo(...kinds: NameKind[]): string[] {
    return [...this.#given].filter(([, kind]) => kinds.includes(kind)).map(([name]) => name);
  }

  give(path: Path, name: string, kind: NameKind): void {
    if (/^(n\d+|all|down|any)$/.test(name) || (name === BALANCER && this.scenario.cluster.balancer))
      this.refuse(path, `"${name}" already means something: choose another name`);
    else if (this.#given.has(name))
      this.refuse(path, `an earlier step is already called "${name}": choose another name`);
    else this.#given.set(name, kind);
  }

  /** Where a client connects. `words` are those that the step takes besides nodes. */
  via(path: Path, target: Target | undefined, words: readonly string[] = []): void {
    const isBalancer = Array.isArray(target) && target.join() === BALANCER && !this.#given.has(BALANCER);
    if (isBalancer) this.balancer(path);
    else this.target(path, target, words);
  }

  balancer(path: Path): void {
    if (!this.scenario.cluster.balancer)
      this.refuse(path, 'the cluster has no balancer: add "cluster: { balancer: true }"');
  }

  /** A name that an earlier step gave with `as`. */
  given(path: Path, noun: string, name: string, kinds: NameKind[]): void {
    const choices = this.#givenTo(...kinds);
    if (choices.length > 0) this.#known(path, noun, name, choices);
    else this.refuse(path, `unknown ${noun} ${JSON.stringify(name)}: name one in an earlier step with "as"`);
  }
}
