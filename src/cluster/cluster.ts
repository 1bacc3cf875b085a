import { randomBytes } from 'node:crypto';
import { parseConf } from '../base/conf.js';
import { EnvironmentError, UsageError } from '../base/errors.js';
import { settleAll, waitFor } from '../base/wait.js';
import type { Environment, Image } from '../history/events.js';
import type { Deployment, Placement, Runtime } from '../runtime/runtime.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { BALANCER, type ConnectionUrls, type Endpoint, LOOPBACK, type Protocol, urlOf } from '../scenario/endpoint.js';
import type { Capability } from '../scenario/faults.js';
import { DEFAULT_PROTOCOL, protocolsEnabledBy } from '../scenario/protocols.js';
import { nodeNames } from '../scenario/schema.js';
import { type Site, siteOf } from '../scenario/sites.js';
import { Balancer } from './balancer.js';
import { Node, type NodeListeners } from './node.js';
import { isReadyForPeers } from './probes.js';
import { brokerEnvironment, pluginsFor, seedOf } from './settings.js';
import { withTimeLimit } from './within.js';

export interface ClusterPlan {
  readonly settings: ClusterSettings;
  readonly rabbitmq: string;
  readonly images: NonNullable<Environment['images']>;
  /** What the faults that may come will take of the runtime. */
  readonly needs: readonly Capability[];
  /** It is to outlive this process. */
  readonly keep: boolean;
  /** No scenario has had it to itself, so later runs may lease it. */
  readonly isForLending?: boolean | undefined;
  readonly hasLargeDisks?: boolean | undefined;
  /** The nodes that `addNode` may add. */
  readonly spares?: readonly string[] | undefined;
}

/** What the running nodes said to one question. */
export interface Answers<T> {
  readonly answers: ReadonlyMap<Node, T>;
  /** Why each of the others gave none. */
  readonly silent: ReadonlyMap<Node, unknown>;
}

/** The RabbitMQ nodes of one deployment, with their own password. */
export class Cluster {
  readonly id: string;
  readonly nodes: Node[] = [];
  /** These have a host and no broker, and are no part of the cluster until they are added. */
  readonly #spares: Node[] = [];
  /** As the nodes last reported it. */
  metadataStore: 'khepri' | 'mnesia' | undefined;
  /** The exact version, as the nodes last reported it. */
  rabbitmq: string | undefined;
  #lastToBoot: Promise<Node | undefined> = Promise.resolve(undefined);

  private constructor(
    readonly runtime: Runtime,
    private readonly deployment: Deployment,
    readonly plan: ClusterPlan,
    private readonly password: string,
    private readonly cookie: string,
  ) {
    this.id = deployment.id;
  }

  /** `start` returns once the brokers run, which is long before they are ready. Whoever calls it must call `remove`. */
  static create(
    runtime: Runtime,
    plan: ClusterPlan,
    listeners: NodeListeners,
  ): { cluster: Cluster; start(): Promise<void> } {
    const [password, cookie] = [randomBytes(12).toString('hex'), randomBytes(16).toString('hex')];
    const deployment = runtime.create(`quorum-lab-${randomBytes(4).toString('hex')}`, {
      nodes: nodeNames(plan.settings.nodes),
      spares: plan.spares ?? [],
      images: plan.images,
      capabilities: plan.needs,
      keep: plan.keep,
      hasLargeDisks: plan.hasLargeDisks ?? false,
      hasPluginPorts: protocolsEnabledBy(pluginsFor(plan.settings)).length > 0,
      pods: plan.settings.pods ?? {},
      variables: {
        ...brokerEnvironment(plan.settings, plan.rabbitmq, password),
        QUORUM_LAB_COOKIE: cookie,
        QUORUM_LAB_PLAN: JSON.stringify(plan),
      },
    });
    deployment.watchPath?.(listeners);
    const cluster = new Cluster(runtime, deployment, plan, password, cookie);
    const start = async (): Promise<void> => {
      await deployment.start();
      await cluster.#findNodes(listeners);
      await settleAll(cluster.nodes.map((node) => node.watch()));
    };
    return { cluster, start };
  }

  /** A cluster that another command left standing, as it is now. Nothing in it is changed. */
  static async attach(runtime: Runtime, id: string, listeners: NodeListeners): Promise<Cluster> {
    const standing = await runtime.standing(id);
    if (!standing.includes(id)) {
      throw new UsageError(`"up" has left no cluster ${id} (there are: ${standing.join(', ') || 'none'})`);
    }
    const deployment = await runtime.attach(id);
    deployment.watchPath?.(listeners);
    const { QUORUM_LAB_CONF: conf = '', QUORUM_LAB_COOKIE: cookie = '', QUORUM_LAB_PLAN: plan } = deployment.variables;
    const password = parseConf(conf, id).settings.get('default_pass')?.value;
    if (password === undefined || !plan) throw new EnvironmentError(`${id} does not say how it was made`);
    const cluster = new Cluster(runtime, deployment, JSON.parse(plan) as ClusterPlan, password, cookie);
    await cluster.#findNodes(listeners);
    await cluster.refresh();
    return cluster;
  }

  async #findNodes(listeners: NodeListeners): Promise<void> {
    for (const machine of this.deployment.machines) {
      const isSpare = this.plan.spares?.includes(machine.name) && (await machine.inspect()).state === 'destroyed';
      (isSpare ? this.#spares : this.nodes).push(new Node(machine, listeners));
    }
  }

  spare(name: string): Node {
    const node = this.#spares.find((each) => each.name === name && !this.nodes.includes(each));
    if (node) return node;
    throw new UsageError(
      `${this.id} has no room for a new node ${name}: only a scenario that has "addNode" makes that`,
    );
  }

  /** Gives a spare an empty broker like those that the cluster began with, and leaves it down. */
  async add(node: Node): Promise<string> {
    const { images, settings } = this.plan;
    const variables = this.variablesWith(settings.config);
    const proof = await node.rebuild({ volume: 'new', image: images.broker.ref, variables });
    this.nodes.push(node);
    this.nodes.sort((a, b) => a.name.localeCompare(b.name));
    return proof;
  }

  get secrets(): string[] {
    return [this.password, this.cookie];
  }

  /** The variables of a broker that has these settings in place of the scenario's `config`, and runs that version. */
  variablesWith(config: ClusterPlan['settings']['config'], rabbitmq = this.plan.rabbitmq): Record<string, string> {
    return brokerEnvironment({ ...this.plan.settings, config, rabbitmq }, this.plan.rabbitmq, this.password);
  }

  /** Reads each node's state anew, since another process may have changed it. */
  async refresh(): Promise<void> {
    await settleAll(this.nodes.map((node) => node.refresh()));
  }

  /** The image to upgrade to. A scenario has provided its own before the cluster was made. */
  async imageOf(version: string): Promise<Image> {
    return this.plan.images.upgrades?.[version] ?? this.runtime.brokerImage(version);
  }

  /**
   * Starts a node that is down. Under Mnesia nodes take turns through the first seconds of their boot, in which
   * RabbitMQ checks the cluster with a throwaway Mnesia. If a peer's real one starts just then, it merges its schema
   * into that, and the node dies with "Cannot create Mnesia dir" (see with_running_or_clean_mnesia in rabbit_mnesia).
   */
  async boot(node: Node, signal: AbortSignal): Promise<string> {
    if (this.metadataStore === 'khepri') return node.start();
    const started = this.#lastToBoot.then(async (previous) => {
      const isPast = async (): Promise<boolean> =>
        previous?.state !== 'running' || previous.isReady || (await isReadyForPeers(previous, signal));
      await waitFor(isPast, {
        what: `end to the first phase of ${previous?.name}'s boot`,
        ms: 120_000,
        every: 250,
        signal,
      });
      return node.start();
    });
    this.#lastToBoot = started.then(
      () => node,
      () => undefined,
    );
    return started;
  }

  node(name: string): Node {
    const node = this.nodes.find((each) => each.name === name);
    if (!node) throw new EnvironmentError(`the cluster has no node ${name}`);
    return node;
  }

  get running(): Node[] {
    return this.nodes.filter((node) => node.state === 'running');
  }

  runningIn(site: Site): Node[] {
    return this.running.filter(({ name }) => siteOf(this.plan.settings, name) === site);
  }

  /** Those of `among` that form one cluster with the node, itself included. */
  peersOf({ name }: Pick<Node, 'name'>, among: readonly Node[] = this.nodes): Node[] {
    const { settings } = this.plan;
    return among.filter((each) => siteOf(settings, each.name) === siteOf(settings, name));
  }

  /** A seed that came back empty forms a cluster of its own, so nothing may wait for it to join its peers. */
  mayBeAlone(node: Node): boolean {
    return node.wasEmptied && seedOf(this.plan.settings, node.name) === node.name;
  }

  /** Asks every running node, or only `nodes`, the same question. One that takes longer than `ms` counts as silent. */
  async askAll<T>(
    probe: (node: Node, signal: AbortSignal) => Promise<T>,
    signal: AbortSignal,
    ms?: number,
    nodes: readonly Node[] = this.running,
  ): Promise<Answers<T>> {
    const ask = (each: AbortSignal): Promise<PromiseSettledResult<T>[]> =>
      Promise.allSettled(nodes.map((node) => probe(node, each)));
    const settled = await (ms === undefined ? ask(signal) : withTimeLimit(ms, signal, ask));
    signal.throwIfAborted();
    const [answers, silent] = [new Map<Node, T>(), new Map<Node, unknown>()];
    for (const [index, each] of settled.entries()) {
      if (each.status === 'fulfilled') answers.set(nodes[index] as Node, each.value);
      else silent.set(nodes[index] as Node, each.reason);
    }
    return { answers, silent };
  }

  /** The broker knows nodes by host name, which a scenario can change. */
  nameOf(hostname: string): string {
    return this.nodes.find((node) => node.hostname === hostname)?.name ?? hostname;
  }

  endpoint({ name, machine }: Node, protocol: Protocol = DEFAULT_PROTOCOL): Endpoint {
    const { password } = this;
    const port = machine.ports[protocol];
    if (port === undefined) throw new EnvironmentError(`${this.id} was made without the plugin for ${protocol}`);
    return { name, protocol, host: LOOPBACK, port, nodes: [name], username: 'lab', password };
  }

  /** Undefined where all brokers share the runtime's machine. */
  placement(): Promise<Placement> | undefined {
    return this.deployment.placement?.();
  }

  get sidecars(): Deployment['sidecars'] {
    return this.deployment.sidecars;
  }

  get balancer(): Balancer {
    const { balancer } = this.sidecars;
    if (balancer) return new Balancer(balancer);
    throw new UsageError(`${this.id} has no balancer`);
  }

  get balancerEndpoint(): Endpoint {
    const nodes = this.nodes.map(({ name }) => name);
    return { ...this.endpoint(this.nodes[0] as Node), name: BALANCER, port: this.balancer.machine.port, nodes };
  }

  urls(node: Node): ConnectionUrls {
    const others = protocolsEnabledBy(pluginsFor(this.plan.settings)).filter((each) => node.machine.ports[each]);
    const url = (protocol: Protocol): string => urlOf(this.endpoint(node, protocol));
    return {
      node: node.name,
      amqp: url(DEFAULT_PROTOCOL),
      management: url('management'),
      ...Object.fromEntries(others.map((each) => [each, url(each)])),
    };
  }

  /** Lets go of a cluster that stays up. */
  leave(): void {
    for (const node of this.nodes) node.unwatch();
  }

  async remove(): Promise<void> {
    for (const node of this.nodes) node.release();
    try {
      await this.deployment.remove(() => Promise.all(this.nodes.map((node) => node.settleLog())));
    } finally {
      this.leave();
    }
  }
}
