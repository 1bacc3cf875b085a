import { randomBytes } from 'node:crypto';
import type { Address } from '../address.js';
import { ask, type Engine } from '../engine/engine.js';
import { ownerToken } from '../engine/owner.js';
import { relay } from '../engine/relay.js';
import { EnvironmentError } from '../errors.js';
import type { Environment } from '../history/events.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Need } from '../scenario/needs.js';
import { nodeNames } from '../scenario/schema.js';
import { together, waitFor } from '../wait.js';
import { verifyReleased } from './capabilities.js';
import { compose, type Project } from './compose.js';
import { Disks } from './disks.js';
import { onMisfit } from './evaluate.js';
import { removeCluster } from './leftovers.js';
import { Network } from './network.js';
import { Node, type NodeListeners } from './node.js';
import { isReadyForPeers } from './probes.js';
import { brokerEnvironment } from './settings.js';

export interface ClusterPlan {
  readonly settings: ClusterSettings;
  readonly rabbitmq: string;
  readonly images: NonNullable<Environment['images']>;
  readonly needs: readonly Need[];
  /** It is to outlive this process. */
  readonly keep: boolean;
  /** No scenario has had it to itself, so later runs may borrow it. */
  readonly isForLending?: boolean | undefined;
}

function hostOf(node: string): string {
  return node.replace('n', 'host');
}

/** One Compose project with its own label, password, cookie and ports. Whoever calls `up` must call `remove`. */
export class Cluster {
  readonly id: string;
  readonly nodes: Node[] = [];
  network = new Network();
  readonly #password: string;
  /** As the nodes last reported it. */
  metadataStore: 'khepri' | 'mnesia' | undefined;
  /** The exact version, as the nodes last reported it. */
  rabbitmq: string | undefined;
  #lastToBoot: Promise<Node | undefined> = Promise.resolve(undefined);
  readonly #project: Project;
  #disks: Disks | undefined;

  constructor(
    readonly engine: Engine,
    readonly plan: ClusterPlan,
    identity = { id: `quorum-lab-${randomBytes(4).toString('hex')}`, password: randomBytes(12).toString('hex') },
  ) {
    ({ id: this.id, password: this.#password } = identity);
    const variables = {
      ...brokerEnvironment(plan.settings, plan.rabbitmq, this.#password),
      QUORUM_LAB_PLAN: JSON.stringify(plan),
      QUORUM_LAB_CLUSTER: this.id,
      QUORUM_LAB_OWNER: ownerToken(),
      QUORUM_LAB_KEPT: String(plan.keep),
      QUORUM_LAB_COOKIE: randomBytes(16).toString('hex'),
      QUORUM_LAB_BROKER_IMAGE: plan.images.broker.ref,
      QUORUM_LAB_HOST_IMAGE: plan.images.host.ref,
    };
    this.#project = { name: this.id, needs: plan.needs, variables };
  }

  get disks(): Disks {
    if (!this.#disks) throw new EnvironmentError('this cluster has no disks of its own');
    return this.#disks;
  }

  async #attachDisks(names: readonly string[]): Promise<void> {
    await compose(this.engine, this.#project, ['up', '--detach', 'helper']);
    this.#disks = new Disks(this.engine.docker.getContainer(`${this.id}-helper-1`), this.id);
    for (const [index, name] of names.entries()) {
      this.#project.variables[`QUORUM_LAB_DISK${index + 1}`] = await this.#disks.attach(name);
    }
  }

  /** Returns once the containers run, which is long before the brokers are ready. */
  async up(listeners: NodeListeners): Promise<void> {
    const names = nodeNames(this.plan.settings.nodes);
    if (this.plan.needs.includes('disks')) await this.#attachDisks(names);
    await compose(this.engine, this.#project, ['up', '--detach', ...names.map(hostOf), ...names]);
    await this.findNodes(listeners, 'removal');
    await together(this.nodes.map((node) => node.watch()));
  }

  /** Finds the containers, and the ports at which they can be reached until the cluster's removal or the lab's exit. */
  async findNodes(listeners: NodeListeners, until: 'removal' | 'exit'): Promise<void> {
    const { docker, isPrivate } = this.engine;
    const names = nodeNames(this.plan.settings.nodes);
    const filters = { label: [`com.docker.compose.project=${this.id}`] };
    const containers = await ask('list the containers', docker.listContainers({ all: true, filters }));
    const find = (service: string): (typeof containers)[number] => {
      const container = containers.find(({ Labels }) => Labels['com.docker.compose.service'] === service);
      if (!container) throw new EnvironmentError(`${this.id} has no container for ${service}`);
      return container;
    };
    const published = names.flatMap((name) =>
      [5672, 15672].map((port) => {
        const outer = find(hostOf(name)).Ports.find(({ PrivatePort }) => PrivatePort === port)?.PublicPort;
        if (!outer) throw new EnvironmentError(`the engine did not publish port ${port} of ${name}`);
        return outer;
      }),
    );
    const ports = isPrivate ? await relay(published, `${this.id}_default`, until) : published;

    for (const [index, name] of names.entries()) {
      const [amqp = 0, management = 0] = ports.slice(2 * index);
      const [host, broker] = [docker.getContainer(find(hostOf(name)).Id), docker.getContainer(find(name).Id)];
      const volume = `${this.id}_data${index + 1}`;
      const node = new Node({ name, docker, host, broker, volume, ports: { amqp, management } }, listeners);
      onMisfit(node, (error) => listeners.blind(error));
      this.nodes.push(node);
    }
  }

  /** Undoes every fault that a run may have left, without knowing which there were. It does not wait for the brokers. */
  async mend(signal: AbortSignal): Promise<void> {
    this.network = new Network();
    await together(this.nodes.map((node) => this.network.clear(node).then(() => node.adopt())));
    await together(this.nodes.filter(({ state }) => state === 'down').map((node) => this.boot(node, signal)));
  }

  /**
   * Starts a node that is down. Under Mnesia nodes take turns through the first seconds of their boot, in which
   * RabbitMQ checks the cluster with a throwaway Mnesia. If a peer's real one starts just then, it merges its schema
   * into that, and the node dies with "Cannot create Mnesia dir" (see with_running_or_clean_mnesia in rabbit_mnesia).
   */
  async boot(node: Node, signal: AbortSignal): Promise<string> {
    await this.network.revive(node);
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

  /** The broker knows nodes by host name, which a scenario can change. */
  nameOf(hostname: string): string {
    return this.nodes.find((node) => node.hostname === hostname)?.name ?? hostname;
  }

  access({ name, ports }: Node): Address {
    return {
      node: name,
      amqpPort: ports.amqp,
      managementPort: ports.management,
      username: 'lab',
      password: this.#password,
    };
  }

  /** Lets go of a cluster that stays up. */
  leave(): void {
    for (const node of this.nodes) node.unwatch();
  }

  async remove(): Promise<void> {
    for (const node of this.nodes) node.release();
    try {
      // Killing is quicker than Compose's stop, one service after another, and ends the logs cleanly.
      await Promise.allSettled(
        this.nodes.flatMap(({ broker, host }) => [broker, host].map((each) => ask('kill', each.kill()))),
      );
      await Promise.all(this.nodes.map((node) => node.settleLog()));
      // Whether it worked is decided by what is left, not by Compose's exit code.
      await compose(this.engine, this.#project, ['down', '--volumes', '--timeout', '0']).catch(() => undefined);
      await removeCluster(this.engine, this.id);
      if (this.#disks) await verifyReleased(this.engine, this.plan.images.host.ref, this.id);
    } finally {
      this.leave();
    }
  }
}
