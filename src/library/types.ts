/** What the library's calls share. */
export interface Options {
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
  /** From 1 to 7; 3 by default. They are called n1, n2 and so on. */
  readonly nodes?: number;
  /** Keys of rabbitmq.conf. */
  readonly config?: Readonly<Record<string, string | number | boolean>>;
  readonly plugins?: readonly string[];
}

export interface RunOptions extends Options {
  /** Gets the run's folder and the reports; `quorum-lab-runs/<time>` by default. */
  readonly out?: string;
  readonly seed?: number;
}

export interface NodeUrls {
  readonly node: string;
  readonly amqp: string;
  readonly management: string;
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
  /** Removes the cluster and all that is in it. */
  dispose(): Promise<void>;
}
