import type { HealthFinding } from '../check/health/findings.js';
import type { FaultName, LabFault } from './fault-step.js';

/** Where the cluster runs. These are the flags of the same names. All but `runtime` are for Kubernetes. */
export interface RuntimeOptions {
  readonly runtime?: 'compose' | 'kubernetes';
  /** Of the kubeconfig. The current one is never used. */
  readonly context?: string;
  /** An empty one. By default each cluster gets a new one. */
  readonly namespace?: string;
  /** An image with nftables, for the network faults. */
  readonly hostImage?: string;
  /** A file with a RabbitmqCluster or a rendered StatefulSet, whose pods the lab's are made like. */
  readonly podsLike?: string;
  readonly storageClass?: string;
  /** Each broker's requests and limits, such as `{ cpu: '2', memory: '4Gi' }`. */
  readonly resources?: Readonly<Record<string, string>>;
  readonly nodeSelector?: Readonly<Record<string, string>>;
}

/** What the library's calls share. */
export interface Options extends RuntimeOptions {
  /** The broker's version. The default is that of `quorum-lab run`. */
  readonly rabbitmq?: string;
  /** This broker image and no other. It may hold `{version}`. */
  readonly image?: string;
  /** With `false`, a missing engine, Compose or image recipe is an error, and nothing is installed. */
  readonly install?: boolean;
  /** Gives up, after cleaning up. */
  readonly signal?: AbortSignal;
}

export interface ClusterOptions extends Options {
  /** From 1 to 7; by default as many as the files in `like` say, or else 3. They are called n1, n2 and so on. */
  readonly nodes?: number;
  /** Keys of rabbitmq.conf. */
  readonly config?: Readonly<Record<string, string | number | boolean>>;
  readonly plugins?: readonly string[];
  /** The nodes of each zone, for a target such as `{ zone: 'a' }`. */
  readonly zones?: Readonly<Record<string, string | readonly string[]>>;
  /** Files and folders that `audit` reads, filtered as for `up --like`. The other options win over them. */
  readonly like?: string | readonly string[];
  /** Which cluster or environment, if the files in `like` describe several. */
  readonly pick?: string;
  /** `powerCut`, `fillDisk`, `stallDisk` and `delay` need a cluster that was made for them, which takes longer. */
  readonly prepareFor?: readonly FaultName[];
}

export interface RunOptions extends Options {
  /** Gets the run's folder and the reports; `quorum-lab-runs/<time>` by default. */
  readonly out?: string;
  readonly seed?: number;
}

export interface NodeUrls {
  readonly node: string;
  /** For AMQP 0-9-1 and 1.0. */
  readonly amqp: string;
  readonly management: string;
  /** With the plugin rabbitmq_mqtt. */
  readonly mqtt?: string;
  /** With the plugin rabbitmq_stream. */
  readonly stream?: string;
}

export interface InjectedFault {
  /** The nodes that it hit. */
  readonly nodes: readonly string[];
  /** What showed its effect, such as the file and the bytes that `corrupt` changed. */
  readonly proof: string;
  /** Undoes this fault and leaves the others. Resolves to false if nothing was left to undo, or nothing can undo it. */
  undo(): Promise<boolean>;
}

export interface LabStatus {
  readonly cluster: string;
  readonly nodes: readonly {
    readonly node: string;
    readonly state: 'running' | 'paused' | 'down' | 'destroyed';
    /** Those that last on it now. */
    readonly faults: readonly FaultName[];
  }[];
  readonly queues: readonly {
    readonly vhost: string;
    readonly name: string;
    readonly type: 'quorum' | 'classic' | 'stream';
    /** The node that says it leads, or a classic queue's node. Null if no running node says so. */
    readonly leader: string | null;
    /** Whether that node reaches a majority of the members. One that is cut off still calls itself leader. */
    readonly hasMajority: boolean;
    /** Ready and unacked. Null for a stream, or if no leader answered. */
    readonly messages: number | null;
  }[];
  /** What is broken now, also through a fault in force, with the commands that repair it. */
  readonly health: readonly HealthFinding[];
  /** Each node or log that could not be read. */
  readonly notJudged: readonly { readonly what: string; readonly why: string }[];
  /** Everything was examined, nothing is broken, and no fault is in force. */
  readonly isWhole: boolean;
}

/** A running cluster. Each fault resolves once it is seen to have taken effect, and rejects if it did not. */
export interface LabCluster extends AsyncDisposable {
  /** They stay the same through every fault. */
  readonly nodes: readonly NodeUrls[];
  /** The AMQP URL of each node. */
  readonly urls: readonly string[];
  /** A quorum queue's or a stream's leader, or a classic queue's node. It waits for a leader that a majority can reach. */
  leader(queue: string, vhost?: string): Promise<string>;
  /** Kills that node, and resolves to its name. */
  killLeader(queue: string, vhost?: string): Promise<string>;
  kill(...nodes: string[]): Promise<void>;
  /** Starts nodes that were killed, and waits until they serve if enough of their peers run. */
  start(...nodes: string[]): Promise<void>;
  /** Cuts these groups off from each other, but not from clients. The nodes in none make one more group. */
  partition(...groups: readonly (string | readonly string[])[]): Promise<void>;
  /** Ends every partition, and waits until the running nodes see each other. */
  heal(): Promise<void>;
  /** Does any fault or repair, written as a scenario's step. `vhost` is that of the queues that its targets name. */
  fault(step: LabFault, vhost?: string): Promise<InjectedFault>;
  /** The nodes and queues as they are now. It needs no majority. */
  status(): Promise<LabStatus>;
  /** Runs one of RabbitMQ's own tools on a node. It resolves whatever the tool's exit status, with secrets hidden. */
  ctl(node: string, ...command: string[]): Promise<{ exitCode: number; stdout: string; stderr: string }>;
  /** The last 10,000 lines of each broker's log, or of one's. Each line begins with its node's name. */
  logs(node?: string): Promise<string>;
  /** Removes the cluster and all that is in it. A cluster from `attachCluster` is only let go, and stays as it is. */
  dispose(): Promise<void>;
}
