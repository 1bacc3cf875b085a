import { createWriteStream } from 'node:fs';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type Docker from 'dockerode';
import { EnvironmentError } from '../../base/errors.js';
import {
  type Changes,
  DATA_FOLDER,
  type ExecOptions,
  type Exited,
  type LogStream,
  type Machine,
  type MachineState,
} from '../runtime.js';
import { CLUSTER } from '../standing.js';
import { inThrowaway } from './capabilities.js';
import type { LoopDisk } from './disk.js';
import { dockerCall, unlessMissing } from './engine.js';
import { execInContainer, runScript } from './exec.js';
import { readContainerLog } from './log.js';
import { Shells } from './shells.js';

/** The variables that are the lab's and not the image's. */
export const OWN_VARIABLE = /^(QUORUM_LAB_\w+|RABBITMQ_(FEATURE_FLAGS|SCHEDULER_BIND_TYPE))=/;
const COPY_MS = 600_000;
/** The engine cannot take a limit on memory back, so it gets one that no machine reaches. */
const ENDLESS_BYTES = 2 ** 50;
const CPU_PERIOD_MICROSECONDS = 100_000;

export interface DockerMachineParts extends Pick<Machine, 'name' | 'hostname' | 'ports'> {
  readonly docker: Docker;
  readonly project: string;
  readonly disk: LoopDisk | undefined;
  /** Any broker of the cluster, and its volume's labels, as a pattern for one that must be made again. */
  readonly pattern: () => Promise<Pattern>;
}

export interface Pattern {
  readonly broker: Docker.ContainerInspectInfo;
  readonly volumeLabels: Readonly<Record<string, string>>;
}

export function hostOf(node: string): string {
  return node.replace('n', 'host');
}

/** Two containers, found by the names that Compose gives them, so that another process may make them anew. */
export class DockerMachine implements Machine {
  readonly name: string;
  readonly ports: Machine['ports'];
  readonly volume: string;
  readonly disk: LoopDisk | undefined;
  readonly provider = 'the Docker engine';
  hostname: string;
  readonly #docker: Docker;
  readonly #broker: Docker.Container;
  readonly #host: Docker.Container;
  readonly #shells: Shells;
  #address: string | undefined;
  /** The broker's container as it last was, once this process has removed it. */
  #removed: Docker.ContainerInspectInfo | undefined;

  constructor(private readonly parts: DockerMachineParts) {
    const { docker, project, name } = parts;
    ({ name: this.name, hostname: this.hostname, ports: this.ports, disk: this.disk, docker: this.#docker } = parts);
    this.volume = `${project}_${name.replace('n', 'data')}`;
    this.#broker = docker.getContainer(`${project}-${name}-1`);
    this.#shells = new Shells(this.#broker);
    this.#host = docker.getContainer(`${project}-${hostOf(name)}-1`);
  }

  #describe(): Promise<Docker.ContainerInspectInfo | undefined> {
    return dockerCall(`inspect ${this.name}`, this.#broker.inspect()).catch(unlessMissing);
  }

  async inspect(): Promise<MachineState> {
    const found = await this.#describe();
    if (!found) return { state: 'destroyed' };
    const { Running, Paused, ExitCode, OOMKilled, StartedAt } = found.State;
    const { CpuQuota = 0 } = found.HostConfig;
    return {
      state: Paused ? 'paused' : Running ? 'running' : 'down',
      exitCode: ExitCode,
      isOutOfMemory: OOMKilled,
      imageId: found.Image,
      startedAt: Date.parse(StartedAt),
      cpuPercent: CpuQuota > 0 ? (100 * CpuQuota) / CPU_PERIOD_MICROSECONDS : undefined,
    };
  }

  async address(): Promise<string> {
    if (this.#address === undefined) {
      const { NetworkSettings } = await dockerCall(`inspect ${this.name}'s host`, this.#host.inspect());
      const address = Object.values(NetworkSettings.Networks)[0]?.IPAddress ?? '';
      if (!/^[\d.]+$/.test(address)) throw new EnvironmentError(`${this.name} has no IPv4 address`);
      this.#address = address;
    }
    return this.#address;
  }

  async kill(): Promise<void> {
    await dockerCall(`kill ${this.name}`, this.#broker.kill());
  }

  /** For the cluster's removal. Either container may be dead already. */
  async killBoth(): Promise<void> {
    await Promise.allSettled([this.#broker, this.#host].map((each) => dockerCall('kill', each.kill())));
  }

  async stop(graceSeconds: number): Promise<void> {
    await dockerCall(`stop ${this.name}`, this.#broker.stop({ t: graceSeconds }), (graceSeconds + 30) * 1000);
  }

  async start(): Promise<void> {
    await dockerCall(`start ${this.name}`, this.#broker.start());
  }

  async pause(): Promise<void> {
    await dockerCall(`pause ${this.name}`, this.#broker.pause());
  }

  async resume(): Promise<void> {
    await dockerCall(`resume ${this.name}`, this.#broker.unpause());
  }

  async limitCpu(percent: number | undefined): Promise<void> {
    const CpuQuota = percent === undefined ? -1 : (CPU_PERIOD_MICROSECONDS * percent) / 100;
    await dockerCall(`limit ${this.name}'s CPU`, this.#broker.update({ CpuPeriod: CPU_PERIOD_MICROSECONDS, CpuQuota }));
  }

  async limitMemory(bytes: number | undefined): Promise<void> {
    const limits = { Memory: bytes ?? ENDLESS_BYTES, MemorySwap: bytes ?? -1 };
    await dockerCall(`limit ${this.name}'s memory`, this.#broker.update(limits));
  }

  async runOnVolume(command: readonly string[]): Promise<Exited> {
    if ((await this.inspect()).state !== 'down') throw new EnvironmentError(`${this.name} is not down`);
    const { Labels } = await dockerCall(`inspect ${this.volume}`, this.#docker.getVolume(this.volume).inspect());
    if (Labels?.[CLUSTER] !== this.parts.project)
      throw new EnvironmentError(`the lab did not make the volume ${this.volume}, and leaves it alone`);
    const { Image } = await dockerCall(`inspect ${this.name}'s host`, this.#host.inspect());
    return inThrowaway(this.parts, Image, { Binds: [`${this.volume}:${DATA_FOLDER}`] }, (container) =>
      execInContainer(container, command, { ms: COPY_MS }),
    );
  }

  async #removeBroker(): Promise<void> {
    await this.parts.pattern();
    const found = await this.#describe();
    if (!found) return;
    this.#removed = found;
    await dockerCall(`remove ${this.name}`, this.#broker.remove());
  }

  /** The host stays, so the node's name still resolves. */
  async destroy(): Promise<void> {
    await this.#removeBroker();
    await dockerCall(`remove ${this.volume}`, this.#docker.getVolume(this.volume).remove()).catch(unlessMissing);
  }

  async rebuild({ volume, hostname, image, variables = {} }: Changes): Promise<string> {
    await (volume === 'new' ? this.destroy() : this.#removeBroker());
    const pattern = await this.parts.pattern();
    if (volume === 'new') {
      const Labels = { ...pattern.volumeLabels, 'com.docker.compose.volume': this.name.replace('n', 'data') };
      const options = this.disk && { DriverOpts: { type: 'ext4', device: await this.disk.format() } };
      await dockerCall(`create ${this.volume}`, this.#docker.createVolume({ Name: this.volume, Labels, ...options }));
    }
    if (hostname !== undefined) await this.#rename(hostname);
    const { Config, HostConfig } = this.#removed ?? pattern.broker;
    const options: Docker.ContainerCreateOptions = {
      name: this.#broker.id,
      Image: image ?? Config.Image,
      Env: [
        ...Config.Env.filter((each) => OWN_VARIABLE.test(each) && !Object.hasOwn(variables, each.split('=')[0] ?? '')),
        ...Object.entries(variables).map(([name, value]) => `${name}=${value}`),
      ],
      Entrypoint: Config.Entrypoint,
      Labels: { ...Config.Labels, 'com.docker.compose.service': this.name },
      HostConfig: {
        ...HostConfig,
        CpuQuota: 0,
        Mounts: [],
        Binds: [`${this.volume}:${DATA_FOLDER}`],
        NetworkMode: `container:${this.#host.id}`,
      },
    };
    return `container ${(await dockerCall(`create ${this.name}`, this.#docker.createContainer(options))).id.slice(0, 12)}`;
  }

  /** A broker takes its host name from the host container, so that is made again, on the same ports. */
  async #rename(hostname: string): Promise<void> {
    const { Config, HostConfig, NetworkSettings } = await dockerCall(
      `inspect ${this.name}'s host`,
      this.#host.inspect(),
    );
    await dockerCall(`remove ${this.name}'s host`, this.#host.remove({ force: true }));
    const options: Docker.ContainerCreateOptions = {
      ...Config,
      name: this.#host.id,
      Hostname: hostname,
      HostConfig: { ...HostConfig, PortBindings: NetworkSettings.Ports },
    };
    await dockerCall(`create ${this.name}'s host`, this.#docker.createContainer(options));
    await dockerCall(`start ${this.name}'s host`, this.#host.start());
    this.hostname = hostname;
    this.#address = undefined;
  }

  async saveVolume(file: string): Promise<void> {
    const archive = await dockerCall(`read ${this.volume}`, this.#broker.getArchive({ path: DATA_FOLDER }));
    await dockerCall(`copy ${this.volume}`, pipeline(archive, createWriteStream(file, { mode: 0o600 })), COPY_MS);
  }

  async loadVolume(file: string): Promise<void> {
    await dockerCall(
      `restore ${this.volume}`,
      this.#broker.putArchive(file, { path: posix.dirname(DATA_FOLDER) }),
      COPY_MS,
    );
  }

  exec(command: readonly string[], options: ExecOptions): Promise<Exited> {
    return options.isProbe ? this.#shells.run(command, options) : execInContainer(this.#broker, command, options);
  }

  runOnHost(doing: string, script: string, ...args: string[]): Promise<string> {
    return runScript(this.#host, doing, script, ...args);
  }

  readLog(options: { since: number | 'now'; follow: boolean }, onLine: (line: string) => void): Promise<LogStream> {
    return readContainerLog(this.#broker, options, onLine);
  }
}
