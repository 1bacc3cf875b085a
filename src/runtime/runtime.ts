// What the lab asks of whatever runs its nodes. The rest of the lab asks what a runtime can do, and never which it is.

import type { EnvironmentError } from '../base/errors.js';
import type { Environment, Image, KubernetesFacts } from '../history/events.js';
import type { PodSettings } from '../scenario/cluster.js';
import { LOOPBACK, type PublishedPorts, portOf } from '../scenario/endpoint.js';
import type { Capability, NodeState } from '../scenario/faults.js';

export const DATA_FOLDER = '/var/lib/rabbitmq';
/** The exit code after SIGKILL. */
export const KILLED = 137;

/** A deployment has these only if its plan asked for them. It has the others if its runtime does. */
export const GIVEN_AT_CREATION: readonly Capability[] = ['disks', 'delay'];

/** What may run beside the nodes, and the port that each serves on. */
export const SIDECARS = { balancer: portOf('amqp091'), prometheus: 9090 } as const;
export type SidecarName = keyof typeof SIDECARS;

export interface Runtime {
  /** Completes "on this ...". */
  readonly noun: string;
  /** What a history says of it. A deployment's `placement` may add to that. */
  readonly facts: Pick<Environment, 'engine' | 'runtime'>;
  /** The cores that all its brokers share. Undefined if it spreads them over machines. */
  readonly cpus: number | undefined;
  /** Where the runtime's own tools reach it. */
  readonly address: string;
  /** Where those tools find a deployment, as `up --json` says it. */
  locate(id: string): Readonly<Record<string, string>>;
  /** Returns the reason for each capability that is lacking. One that the runtime does not list is always lacking. */
  lacks(capabilities: readonly Capability[]): Promise<Map<Capability, string>>;
  /** Whether nodes of that version find each other through a seed, unless a scenario says how. Otherwise each has the list of all. */
  hasSeed?(version: string): boolean;
  /** The image of a version, or the one that the user named, which may hold `{version}`. */
  brokerImage(version: string, named?: string): Promise<Image>;
  /** The newest of the supported versions whose image can be had. */
  newestVersion(): Promise<string>;
  /** The version that an image says it holds. */
  versionIn(image: string): Promise<string | undefined>;
  /** Undefined if the nodes get no host of their own, and so no firewall. */
  hostImage(): Promise<Image | undefined>;
  sidecarImage(name: SidecarName): Promise<Image>;
  /** It starts nothing yet. Whoever calls `start` on it must call `remove`, however that went. */
  create(id: string, plan: DeploymentPlan): Deployment & { start(): Promise<void> };
  /** The deployments that were meant to outlive the command that made them, and have. */
  standing(named?: string): Promise<string[]>;
  /** Finds a standing deployment, and changes nothing. */
  attach(id: string): Promise<Deployment>;
}

/** Why a runtime lacks a capability that it does not list. */
export function unlisted(capability: Capability, reasons: Readonly<Partial<Record<Capability, string>>>): string {
  return reasons[capability] ?? `it needs "${capability}", which this runtime does not have`;
}

export interface DeploymentPlan {
  readonly nodes: readonly string[];
  /** Only with the capability `growth`. Each gets a machine after those of `nodes`, with no broker until `rebuild`. */
  readonly spares?: readonly string[];
  readonly images: { readonly broker: Image; readonly host: Image } & { readonly [Name in SidecarName]?: Image };
  /** What the faults that may come will take. */
  readonly capabilities: readonly Capability[];
  /** It is to outlive this process. */
  readonly keep: boolean;
  /** Its `disks` are as large as the room that the runtime has, since nobody knows yet what will be put on them. */
  readonly hasLargeDisks: boolean;
  readonly pods: PodSettings;
  /** The ports of the protocols that plugins bring are published too. */
  readonly hasPluginPorts: boolean;
  /** Each broker's environment. With an image for a balancer, `QUORUM_LAB_BALANCER` is its haproxy.cfg. */
  readonly variables: Readonly<Record<string, string>>;
}

export interface Deployment {
  readonly id: string;
  readonly variables: DeploymentPlan['variables'];
  /** Empty until it has started. */
  readonly machines: readonly Machine[];
  /** Those that its plan had an image for. */
  readonly sidecars: Readonly<Partial<Record<SidecarName, Sidecar>>>;
  /** Only where the clients' way to the brokers can fail by itself. */
  watchPath?(listeners: PathListeners): void;
  /** Only where the brokers may run on other machines than the runtime's own. */
  placement?(): Promise<Placement>;
  /** `onStopped` is awaited once the brokers are dead, while their logs can still be read. */
  remove(onStopped: () => Promise<unknown>): Promise<void>;
}

export interface PathListeners {
  /** A client could not get through, and the broker had no part in that. */
  blind(error: EnvironmentError): void;
  /** No traffic is known to have reached the brokers in the last `ms`. */
  late?(ms: number): void;
}

export interface Placement extends Omit<KubernetesFacts, 'roundTripMs'> {
  readonly hardware: Pick<Environment, 'cpus' | 'cpuModel'> &
    Pick<Environment['engine'], 'kernel' | 'architecture' | 'memoryBytes'>;
}

export interface Sidecar {
  /** On this machine's loopback. */
  readonly port: number;
  /** Runs a bash script beside it, and returns its output. It throws if the script fails. */
  run(doing: string, script: string, ...args: string[]): Promise<string>;
}

export interface MachineState {
  readonly state: NodeState;
  readonly exitCode?: number;
  readonly isOutOfMemory?: boolean;
  /** Kubernetes has ended the broker for that. */
  readonly failedProbe?: 'liveness' | 'startup' | undefined;
  readonly imageId?: string;
  /** Its pod has been told to end, or has. */
  readonly isPodEnding?: boolean;
  /** When the broker last started, in milliseconds since 1970. */
  readonly startedAt?: number;
  /** The share of one core that the broker is limited to. */
  readonly cpuPercent?: number | undefined;
}

export interface Exited {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ExecOptions {
  readonly user?: string;
  /** It is one of many short commands, so the runtime may keep a shell open for them. */
  readonly isProbe?: boolean;
  readonly ms: number;
  readonly signal?: AbortSignal | undefined;
}

export interface LogStream {
  /** Resolves when the broker has exited and its last line is out, or the runtime is gone. */
  readonly ended: Promise<void>;
  stop(): void;
}

export interface Changes {
  readonly volume: 'keep' | 'new';
  readonly hostname?: string | undefined;
  /** It stays the node's image from then on. */
  readonly image?: string;
  /** These replace the broker's variables of the same names from then on. */
  readonly variables?: DeploymentPlan['variables'];
}

/** A node's broker, and the host that owns its name, address, ports and firewall and outlives it. */
export interface Machine {
  readonly name: string;
  readonly hostname: string;
  /** On this machine's loopback. They stay the same through every fault. */
  readonly ports: PublishedPorts;
  readonly volume: string;
  /** Only with the capability `disks`. */
  readonly disk: Disk | undefined;
  /** Only with the capability `pods`. */
  readonly pod?: Pod;
  /** Completes "... no longer answers". */
  readonly provider: string;
  /** It throws only if the runtime does not answer. */
  inspect(): Promise<MachineState>;
  /** At which its peers reach it. */
  address(): Promise<string>;
  kill(): Promise<void>;
  /** Asks the broker to stop, and kills it after that long. */
  stop(graceSeconds: number): Promise<void>;
  start(): Promise<void>;
  pause(): Promise<void>;
  resume(): Promise<void>;
  /** Removes a broker that is down, and its volume. */
  destroy(): Promise<void>;
  /** Replaces a broker that is down or destroyed, and leaves the new one down. Returns what the runtime calls it. */
  rebuild(changes: Changes): Promise<string>;
  limitCpu(percentOfCore: number | undefined): Promise<void>;
  /** Of memory and swap together. */
  limitMemory(bytes: number | undefined): Promise<void>;
  /** Runs a command that has the volume of a broker that is down at `DATA_FOLDER`. It throws if the broker is not down. */
  runOnVolume(command: readonly string[]): Promise<Exited>;
  saveVolume(file: string): Promise<void>;
  /** Unpacks a saved volume into the new one of a broker that is down. */
  loadVolume(file: string): Promise<void>;
  /** Runs a command beside the broker. One that fails does not throw: look at its exit code. */
  exec(command: readonly string[], options: ExecOptions): Promise<Exited>;
  /** Runs a bash script on the host, and returns its output. It throws if the script fails. */
  runOnHost(doing: string, script: string, ...args: string[]): Promise<string>;
  /** The broker's output from that time on. With `follow` it goes on until the broker exits. */
  readLog(options: { since: number | 'now'; follow: boolean }, onLine: (line: string) => void): Promise<LogStream>;
}

export type PodEnding =
  | { readonly by: 'eviction' }
  | { readonly by: 'deletion'; readonly withClaim: boolean }
  /** It waits for the pod's turn in that rollout, which a new `id` begins. With no `image`, the pods keep theirs. */
  | { readonly by: 'rollout'; readonly id?: string; readonly image?: string };

/** A node's place in a StatefulSet. `end` and `awaitSuccessor` return their proofs. */
export interface Pod {
  /** Returns once the pod is gone. */
  end(ending: PodEnding, signal: AbortSignal): Promise<string>;
  /** Returns once a new pod runs, with its broker down. `whileAbsent` is called while there is none, and may throw. */
  awaitSuccessor(signal: AbortSignal, whileAbsent: () => void): Promise<string>;
  endRollout(): Promise<void>;
  /** No pod is made while an earlier one is not ready. */
  isOrdered(): Promise<boolean>;
  /** For a pod whose broker is down. Its probe takes some seconds to tell Kubernetes of that. */
  awaitUnready(signal: AbortSignal): Promise<void>;
}

/** A node's own file system. Each change returns its proof. */
export interface Disk {
  /** Whatever was not fsynced is gone. */
  cutPower(): Promise<string>;
  fill(): Promise<string>;
  free(): Promise<string>;
  isFilled(): Promise<boolean>;
  /** Every write waits until `thaw`. */
  freeze(): Promise<string>;
  thaw(): Promise<string>;
  isFrozen(): Promise<boolean>;
}

/** What `down` is asked to remove. */
export interface RemovalRequest {
  readonly only: readonly string[];
  readonly keepEngine: boolean;
  isInUse(id: string): Promise<boolean>;
  beforeRemoval?(id: string): Promise<void>;
}

export interface RemovalResult {
  readonly removed: readonly string[];
  /** Clusters of labs that are still running, or that cannot be seen from here. */
  readonly spared: readonly string[];
  readonly privateEngine: 'stopped' | 'in use' | 'not running' | 'kept';
}

/** One line of what `doctor` says. */
export interface Diagnosis {
  readonly topic: string;
  /** `pending` is missing now, and the first run will see to it. */
  readonly status: 'ok' | 'pending' | 'problem';
  readonly detail: string;
}

/** The variable by which each broker sends the clients of a stream to its port on this machine's loopback. */
export function advertising(machines: readonly Pick<Machine, 'name' | 'ports'>[]): DeploymentPlan['variables'] {
  const lines = machines.flatMap(({ name, ports }) => [
    `${name} stream.advertised_host = ${LOOPBACK}`,
    `${name} stream.advertised_port = ${ports.stream}`,
  ]);
  return { QUORUM_LAB_ADVERTISED: lines.join('\n') };
}
