import type Docker from 'dockerode';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { settleAll } from '../../base/wait.js';
import { BASIC_PORTS, NODE_PORTS, publishedAs } from '../../scenario/endpoint.js';
import { ownerToken } from '../owner.js';
import {
  advertising,
  type Deployment,
  type DeploymentPlan,
  GIVEN_AT_CREATION,
  SIDECARS,
  type Sidecar,
  type SidecarName,
} from '../runtime.js';
import { verifyReleased } from './capabilities.js';
import { runCompose } from './compose-program.js';
import { LoopDisk, thawAll } from './disk.js';
import { dockerCall, type Engine } from './engine.js';
import { runScript } from './exec.js';
import { removeCluster } from './leftovers.js';
import { DockerMachine, hostOf, OWN_VARIABLE, type Pattern } from './machine.js';
import { type Published, publishedPorts, startPublishing } from './ports.js';
import { relay } from './relay.js';

const SIDECAR_NAMES = Object.keys(SIDECARS) as SidecarName[];
const SERVICE = 'com.docker.compose.service';

/** One Compose project, with its own label and ports. */
export class ComposeDeployment implements Deployment {
  readonly machines: DockerMachine[] = [];
  variables: Deployment['variables'] = {};
  sidecars: Deployment['sidecars'] = {};
  #helper: Docker.Container | undefined;
  #hostImage = '';
  #pattern: Promise<Pattern> | undefined;

  constructor(
    private readonly engine: Engine,
    readonly id: string,
  ) {}

  /** Returns once the containers run, which is long before the brokers are ready. */
  async up({
    nodes,
    spares = [],
    images,
    capabilities,
    keep,
    hasLargeDisks,
    hasPluginPorts,
    variables: given,
  }: DeploymentPlan): Promise<void> {
    this.variables = given;
    this.#hostImage = images.host.ref;
    const variables: Record<string, string> = {
      ...given,
      QUORUM_LAB_CLUSTER: this.id,
      QUORUM_LAB_OWNER: ownerToken(),
      QUORUM_LAB_KEPT: String(keep),
      QUORUM_LAB_BROKER_IMAGE: images.broker.ref,
      QUORUM_LAB_HOST_IMAGE: images.host.ref,
    };
    const sidecars = SIDECAR_NAMES.filter((name) => images[name]);
    for (const name of sidecars) variables[`QUORUM_LAB_${name.toUpperCase()}_IMAGE`] = images[name]?.ref ?? '';
    // These give the containers more rights. Each adds the file of its name to compose.yaml.
    const files = [
      'compose',
      ...GIVEN_AT_CREATION.filter((file) => capabilities.includes(file)),
      ...sidecars,
      ...(hasPluginPorts ? ['ports'] : []),
    ];
    // Compose is detached from the terminal: Ctrl-C would leave it creating what the lab is removing.
    const start = (...services: string[]): Promise<void> =>
      runCompose(
        this.engine,
        { name: this.id, files, variables },
        ['--profile', 'large', 'up', '--detach', ...services],
        {
          ms: 120_000,
          detached: true,
        },
      );
    if (capabilities.includes('disks')) {
      await start('helper');
      this.#helper = this.engine.docker.getContainer(`${this.id}-helper-1`);
      for (const [index, node] of nodes.entries()) {
        variables[`QUORUM_LAB_DISK${index + 1}`] = await new LoopDisk(this.#helper, this.id, node).format(
          hasLargeDisks,
        );
      }
    }
    const publish = (services: readonly string[], portsOf: (service: string) => number[]): Promise<void> =>
      startPublishing(
        services.map((service) => ({
          service,
          container: this.engine.docker.getContainer(`${this.id}-${service}-1`),
          ports: portsOf(service),
        })),
        (ports) => {
          Object.assign(variables, ports);
          return start(...services);
        },
      );
    await publish([...nodes, ...spares].map(hostOf), () => (hasPluginPorts ? NODE_PORTS : BASIC_PORTS));
    // A broker that advertises its port can start only once the way to that is known.
    if (!hasPluginPorts) await start(...nodes);
    if (sidecars.length > 0) await publish(sidecars, (name) => [SIDECARS[name as SidecarName]]);
    await this.#findMachines('removal');
    if (!hasPluginPorts) return;
    Object.assign(variables, advertising(this.machines));
    await start(...nodes);
  }

  /** Finds what another process made, and reads its settings back from a broker. */
  async attach(): Promise<void> {
    const { Env } = (await this.#findPattern()).broker.Config;
    const pairs = Env.filter((each) => OWN_VARIABLE.test(each)).map(
      (each) => /^(\w+)=(.*)$/s.exec(each)?.slice(1) ?? [],
    );
    this.variables = Object.fromEntries(pairs);
    await this.#findMachines('exit');
  }

  #containers(): Promise<Docker.ContainerInfo[]> {
    const filters = { label: [`com.docker.compose.project=${this.id}`] };
    return dockerCall('list the containers', this.engine.docker.listContainers({ all: true, filters }));
  }

  #findPattern(): Promise<Pattern> {
    const { docker } = this.engine;
    this.#pattern ??= this.#containers().then(async (containers) => {
      const any = containers.find(({ Labels }) => /^n\d$/.test(Labels[SERVICE] ?? ''));
      if (!any) throw new EnvironmentError(`every node of ${this.id} was destroyed: remove it with "down"`);
      const broker = await dockerCall(`inspect ${this.id}`, docker.getContainer(any.Id).inspect());
      const volume = broker.Mounts.find(({ Name }) => Name?.startsWith(this.id))?.Name ?? '';
      return {
        broker,
        volumeLabels: (await dockerCall(`inspect ${volume}`, docker.getVolume(volume).inspect())).Labels,
      };
    });
    return this.#pattern;
  }

  /** The machines can be reached at their ports until the cluster's removal, or until this process exits. */
  async #findMachines(until: 'removal' | 'exit'): Promise<void> {
    const { docker, isPrivate } = this.engine;
    const containers = await this.#containers();
    const serviceOf = ({ Labels }: Docker.ContainerInfo): string => Labels[SERVICE] ?? '';
    const helper = containers.find((each) => serviceOf(each) === 'helper');
    this.#helper = helper && docker.getContainer(helper.Id);
    const hosts = containers
      .filter((each) => serviceOf(each).startsWith('host'))
      .sort((a, b) => serviceOf(a).localeCompare(serviceOf(b)));
    this.#hostImage ||= hosts[0]?.Image ?? '';
    const sidecars = SIDECAR_NAMES.flatMap((name) =>
      containers.filter((each) => serviceOf(each) === name).map((container) => ({ name, container })),
    );
    const portsOf = (container: Docker.ContainerInfo): Promise<Published> =>
      publishedPorts(docker.getContainer(container.Id), serviceOf(container)).catch((error: unknown) => {
        if (until === 'removal') throw error;
        throw new EnvironmentError(
          `${this.id} cannot be reached: ${messageOf(error)}. Remove it with "down ${this.id}", and start another with "up"`,
        );
      });
    const ofSidecars = await settleAll(sidecars.map(({ container }) => portsOf(container)));
    const ofHosts = await settleAll(hosts.map(portsOf));
    const inner = NODE_PORTS.filter((port) => ofHosts.every((ports) => ports.has(port)));
    const published = [
      ...sidecars.map(({ name }, index) => ofSidecars[index]?.get(SIDECARS[name]) ?? 0),
      ...ofHosts.flatMap((ports) => inner.map((port) => ports.get(port) ?? 0)),
    ];
    const outer = isPrivate ? await relay(published, `${this.id}_default`, until) : published;
    for (const { name, container } of sidecars) {
      const run: Sidecar['run'] = (...args) => runScript(docker.getContainer(container.Id), ...args);
      this.sidecars = { ...this.sidecars, [name]: { port: outer.shift(), run } };
    }

    for (const host of hosts) {
      const name = serviceOf(host).replace('host', 'n');
      const ports = publishedAs(inner, outer.splice(0, inner.length));
      const found =
        until === 'exit'
          ? await dockerCall(`inspect ${name}'s host`, docker.getContainer(host.Id).inspect())
          : undefined;
      const disk = this.#helper && new LoopDisk(this.#helper, this.id, name);
      const hostname = found?.Config.Hostname ?? name;
      const pattern = (): Promise<Pattern> => this.#findPattern();
      this.machines.push(new DockerMachine({ docker, project: this.id, name, hostname, ports, disk, pattern }));
    }
  }

  async remove(onStopped: () => Promise<unknown>): Promise<void> {
    if (this.#helper) await thawAll(this.#helper).catch(() => undefined);
    // Killing them all at once is quicker than Compose's stop, and ends the logs cleanly.
    await Promise.all(this.machines.map((machine) => machine.killBoth()));
    await onStopped();
    await removeCluster(this.engine, this.id);
    if (this.#helper) await verifyReleased(this.engine, this.#hostImage, this.id);
  }
}
