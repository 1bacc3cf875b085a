import type { FileKind, QueueName } from '../rabbitmq/data-files.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Fault } from '../scenario/faults.js';
import type { Scenario } from '../scenario/schema.js';
import type { ClusterState } from './cluster-state.js';
import type { LogReading } from './log-work.js';
import type { Reading, Routing } from './readings.js';
import type { Part } from './shapes.js';
import type { Sighting } from './tracers.js';
import type { WireEvent } from './wire.js';

/** Raised whenever a reader of the previous format would misjudge a history. */
export const FORMAT = 3;

/** The longest that one of the lab's clients waits between two attempts to connect. */
export const LONGEST_RETRY_MS = 400;

/** The longest that a service waits for its restart, as on Kubernetes. */
export const LONGEST_BACK_OFF_MS = 300_000;

export interface Image {
  readonly ref: string;
  readonly id: string;
  /** `conda-forge` and `debian` were built here, because no registry could be reached. `named` came from `--image`. */
  readonly origin: 'official' | 'conda-forge' | 'debian' | 'named' | 'built';
}

export interface KubernetesFacts {
  readonly namespace: string;
  /** Where each node began. `machine` is the name of Kubernetes' node, and `image` the id that its kubelet gives. */
  readonly brokers: Readonly<
    Record<string, { readonly machine: string; readonly zone: string | null; readonly image: string }>
  >;
  /** No two brokers shared a kernel. */
  readonly separateMachines: boolean;
  /** What the file of `--pods-like` has, and these pods did not. */
  readonly leftOut?: readonly { readonly what: string; readonly why: string }[];
  /** The median time of a trivial request to each node, through the API server. Every confirm takes this much longer. */
  readonly roundTripMs: Readonly<Record<string, number>>;
}

/** What the experiment stood on. A run whose cluster never formed has only what was known by then. */
export interface Environment {
  readonly rabbitmq: string;
  readonly erlang?: string;
  readonly metadataStore?: 'khepri' | 'mnesia';
  readonly nodes: readonly string[];
  readonly images?: {
    readonly broker: Image;
    readonly host: Image;
    readonly balancer?: Image;
    readonly prometheus?: Image;
    readonly upgrades?: Readonly<Record<string, Image>>;
  };
  readonly settings?: Readonly<Record<string, string>>;
  readonly plugins?: readonly string[];
  readonly volumes?: Readonly<Record<string, string>>;
  readonly engine: {
    readonly version: string;
    readonly compose: string;
    readonly private: boolean;
    readonly os: string;
    readonly kernel: string;
    readonly architecture: string;
    readonly memoryBytes: number;
  };
  /** Left out for Compose. */
  readonly runtime?: 'kubernetes';
  readonly kubernetes?: KubernetesFacts;
  /** The cluster was one that `up` had left, emptied for this run. */
  readonly reused?: true;
  /** The run shared the machine with others: how many ran at a time, which is 2 or more. */
  readonly jobs?: number;
  readonly cpus: number;
  readonly cpuModel: string;
  readonly lab: { readonly version: string; readonly node: string };
  /** The command that repeats this run. */
  readonly command: string;
}

/** `unwritable` is a stream that delivered without an error, and did not take the message that marks its end. */
export type QueueState = 'present' | 'gone' | 'unreadable' | 'unwritable' | 'unknown';

/** `mirrored` is a classic queue under a policy that mirrors it. */
export type SeenType = QueueType | 'mirrored' | 'absent';

export interface Leadership {
  readonly node: string;
  readonly term: number;
}

/** Settings under which a queue drops messages by design, from its arguments and its policy. */
export interface Limits {
  readonly ttlMs?: number;
  /** The queue itself is deleted after this long unused. Format 1 has it in `ttlMs`. */
  readonly expiresMs?: number;
  readonly maxLength?: number;
  readonly maxBytes?: number;
  readonly deliveryLimit?: number;
}

/** Why a queue lets a message go, in the broker's own words. */
export type DropReason = 'maxlen' | 'expired' | 'delivery_limit';

/** What one broker has counted since it started, over all its queues. */
export interface Counters {
  /** It differs after each start. */
  readonly life: number;
  /** Those that were dead-lettered at least once are left out, since the queue keeps them until they are safe. */
  readonly dropped: Readonly<Record<'classic' | 'quorum', Readonly<Record<DropReason, number>>>>;
  /** Of those, the ones whose queue had no dead-letter exchange. */
  readonly withoutExchange?: Counters['dropped'];
  /** The rejects with no requeue, whatever became of the message. */
  readonly rejected?: Readonly<Record<'classic' | 'quorum', number>>;
  readonly withoutConfirms: number;
}

/** A dead letter's past, from its `x-death` header. Queues go by label, and those that have none are left out. */
export interface Deaths {
  /** The queue in which it first died. */
  readonly first: string | null;
  /** How often it has died in each queue. */
  readonly counts: Readonly<Record<string, number>>;
}

/** What was done to one file, or to the folder of a `member`. The path is within the node's data folder. */
export interface Damage {
  readonly file: FileKind | 'member';
  readonly how: 'flip' | 'truncate' | 'delete';
  readonly path: string;
  /** In the broker's names. It is left out for what several queues share. */
  readonly queue?: QueueName;
  readonly size: number;
  /** Null if it is gone. */
  readonly sizeAfter: number | null;
  readonly flips?: readonly { readonly offset: number; readonly before: number; readonly after: number }[];
}

/** `ack` finished the message. `duplicate` was acked and not applied, because its id had been seen. */
export type Reply = 'ack' | 'duplicate' | 'requeue' | 'reject' | 'never';

/** A request that is `unanswered` may have been done, or may still be. */
export type ChangeAnswer = 'accepted' | 'refused' | 'unanswered';

/** `client` numbers a publisher or consumer. A message is its publisher's number and a `seq`, counted from 0. */
export type EventData =
  | {
      type: 'start';
      format: number;
      date: string;
      seed: number;
      scenario: Scenario;
      variant?: Readonly<Record<string, unknown>>;
      environment: Environment;
      /** It was recorded in a format that has no `examined`. */
      isUnexamined?: true;
    }
  | { type: 'declared'; queue: string; queueType: QueueType; leader: string; members: string[] }
  /** With `replaces`, they are all that the queue has from now on. Otherwise the earlier ones may still apply. */
  | { type: 'limits'; queue: string; limits: Limits; replaces?: true }
  /** Where the queue sends its dead letters from now on, by its arguments or its policy. The names are the broker's. */
  | { type: 'deadLettering'; queue: string; exchange: string | null; routingKey: string | null }
  /** From its arguments and its policy. It is recorded only where it is not the default. */
  | { type: 'settings'; queue: string; isMirrored: boolean; overflow: string | null; isAtLeastOnce?: true }
  /** The queues whose type, as the nodes give it, is not the one that was last recorded. */
  | { type: 'queueTypes'; queues: Partial<Record<SeenType, string[]>> }
  | { type: 'counters'; node: string; counters: Counters }
  | ({ type: 'logWork'; node: string } & LogReading)
  /** The node's log tells for the first time of a write that failed on a full disk. */
  | { type: 'outOfSpace'; node: string }
  | { type: 'routing'; routing: Routing }
  | { type: 'step'; step: number; nodes?: string[] }
  /** A step in the background has only begun by then. */
  | { type: 'stepDone'; step: number }
  /** A request of a step in the background, or a deletion. `request` counts the run's. `queue` is a label. */
  | { type: 'changeSent'; request: number; step: number; node: string; queue?: string }
  /** `messages` is how many a deleted queue held, by the broker's answer. */
  | { type: 'changeAnswered'; request: number; answer: ChangeAnswer; reason?: string; messages?: number }
  /** A step in the background could not reach its node in this round. */
  | { type: 'changeUnsent'; step: number; reason: string }
  | { type: 'backgroundDone'; step: number }
  /** The experiment did not go as written. `step` is null outside the steps. */
  | { type: 'abandoned'; step: number | null; reason: string }
  /** `step` is null for the repairs of the ending. A repair with `of` undoes only the fault of that step. */
  | { type: 'begin'; step: number | null; fault: Fault; nodes: string[]; of?: number }
  | { type: 'effect'; step: number | null; fault: Fault; nodes: string[]; of?: number; proof: string }
  | ({ type: 'damaged'; step: number | null; node: string } & Damage)
  | { type: 'ready'; node: string; rabbitmq?: string }
  /** A node whose boot was expected to fail takes connections. */
  | { type: 'booted'; node: string }
  /** The broker's answer to a step that expected to be refused. */
  | { type: 'refusal'; step: number; error: string }
  /**
   * `foreseen` if its disk was full, it booted from damaged files or its boot was expected to fail, so that the exit is a result and not an accident. Such a
   * boot has its last `output` too.
   */
  | { type: 'crashed'; node: string; reason: string; foreseen?: boolean; output?: string }
  /** Each running node was asked, from `asked` on, which quorum queues it leads. */
  | { type: 'survey'; asked: number; leaders: Record<string, Leadership>; silent: string[] }
  /** A node's log says that it won an election. */
  | { type: 'elected'; queue: string; node: string; term: number }
  | { type: 'reading'; step: number; asked: number; reading: Reading }
  /** Each running node was asked about itself, from `asked` on. There is one state for each site. */
  | { type: 'examined'; asked: number; clusters: ClusterState[]; isDrained?: true }
  /** `each` is the place of its last word in the step's `each`, from 0. */
  | { type: 'ctl'; step: number; node: string; exitCode: number; output: string; each?: number }
  /**
   * `via` is a node or `any`. `everyMs` is the time between this client's publishes, if it has a rate. With `idPrefix`,
   * a message's id is that and its `seq`.
   */
  | {
      type: 'publisher';
      client: number;
      step: number;
      queues: string[];
      via: string;
      everyMs: number | null;
      idPrefix?: string;
    }
  /** `step` is null for the final drain. `hidesDeaths` if its deliveries were recorded without `deaths`. */
  | { type: 'consumer'; client: number; step: number | null; queue: string; via: string; hidesDeaths?: true }
  | { type: 'connected' | 'subscribed' | 'unblocked'; client: number; node: string }
  | { type: 'connectFailed' | 'blocked'; client: number; node: string; reason: string }
  /** `closed` is what the broker closed, if it was the broker that ended the session with an error. `isOwnError` if the lab's client failed. */
  | {
      type: 'disconnected';
      client: number;
      node: string;
      reason: string;
      closed?: 'channel' | 'connection';
      isOwnError?: true;
    }
  | { type: 'stopped'; client: number }
  /** `sum` is the CRC-32 of the body. A retry has the same `seq`. */
  | { type: 'sent'; client: number; seq: number; node: string; sum: number }
  | { type: 'confirmed' | 'written'; client: number; seq: number }
  /** With `count`, that many messages from `seq` on were never sent. */
  | { type: 'refused'; client: number; seq: number; why: 'nacked' | 'returned' | 'unsent'; count?: number }
  /** A reply has come to a publish that had a `reply_to`. */
  | { type: 'replied'; client: number; seq: number }
  | { type: 'skipped'; client: number; ticks: number; why: 'full' | 'late' }
  | {
      type: 'delivered';
      client: number;
      /** The message id as it arrived: what `messageId` gives if the lab sent it. If it has none, see `BY_CONTENT`. */
      id: string;
      sum: number;
      redelivered: boolean;
      reply: Reply;
      /** Only a dead letter has them. */
      deaths?: Deaths;
    }
  /** A consumer has acked a delivery that it did not answer when it came. */
  | { type: 'acked'; client: number; id: string }
  /** A consumer's subscription has ended, and its channel stays open. */
  | { type: 'cancelled'; client: number; by: 'broker' | 'client' }
  /** A consumer could not declare its queue as it connected. */
  | { type: 'undeclared'; step: number; queue: string; reason: string }
  /** A `trace` step has sent its messages, which count from 0. With a `reason`, its connection ended meanwhile. */
  | { type: 'tracers'; step: number; unconfirmed: number[]; reason?: string }
  | ({ type: 'traced' } & Sighting)
  /** The program of a `client` or `service` step has started, or started again. */
  | { type: 'program'; client: number; step: number }
  /** It says that the message is safely sent, or processed. One `receipt` stands for one processing, however often it is said. */
  | { type: 'claim'; client: number; id: string; receipt?: string }
  /** `isAsked` if the lab ended it. `isDone` if it had said that its work was finished. */
  | { type: 'exited'; client: number; how: string; isAsked: boolean; isDone: boolean; lastWords: string }
  /** A process or container of a service has exited by itself, and is started again after `backOffMs`. */
  | { type: 'restarting'; client: number; how: string; lastWords: string; livedMs: number; backOffMs: number }
  /** The cluster has been whole from `since` on, and the program had work to do. `connections` are all but the lab's. */
  | { type: 'awaited'; client: number; since: number; connections: number | null }
  | ({ type: 'wire'; client: number; connection: number } & WireEvent)
  /** An HTTP request to a service. `n` counts them from 0. `status` is null if no answer came. */
  | { type: 'requested'; client: number; n: number }
  | { type: 'responded'; client: number; n: number; status: number | null; reason?: string }
  /** The body of a 2xx has come. */
  | { type: 'answerRead'; client: number; n: number; status: number; shape: number }
  /** It comes before the first message or answer of a service that has this shape. An `UNNUMBERED` one marks the limit. */
  | { type: 'shape'; client: number; n: number; parts: Part[] }
  /** From now on the lab waits for a service to show that it is at work. */
  | { type: 'watching'; client: number }
  /**
   * Its `verify` command printed this many `lines`. Only what the run knew is kept of them, once for each line that held
   * it: the numbers of requests, and the ids of messages. With a `reason`, the command gave no answer. `isRunning` if the
   * lab had not yet ended the service. The command took `ms`.
   */
  | {
      type: 'verified';
      client: number;
      lines: number;
      requests: number[];
      ids: string[];
      reason?: string;
      isRunning?: true;
      ms?: number;
    }
  | { type: 'prometheus'; version: string }
  /** `rule` numbers the scenario's alerting rules from 0. Its labels tell a rule's alerts apart. */
  | { type: 'alert'; rule: number; labels: Readonly<Record<string, string>>; state: 'pending' | 'firing' | 'inactive' }
  /** The rule's selectors that no series has matched so far, and why it could not be evaluated, if that has happened. */
  | { type: 'alertRule'; rule: number; missing: string[]; error: string | null }
  /** Every change of an alert since Prometheus started is in the history, and no later one will be. */
  | { type: 'alertsWatched' }
  /** The wall clock ran on by `ms` while the monotonic one did not. */
  | { type: 'slept'; ms: number }
  /** The lab's own event loop stood still for `ms`, until now. Or its way to the brokers did. */
  | { type: 'lag'; ms: number }
  | { type: 'ending' }
  | { type: 'drained'; queue: string; state: QueueState; reason?: string }
  /** `sum` seals the history: see `sealOf`. */
  | { type: 'end'; how: 'finished' | 'interrupted' | 'failed'; reason?: string; sum: number };

/** `t` is in milliseconds since `start`, on one monotonic clock. */
export type Event = EventData & { t: number };
export type EventOf<Type extends Event['type']> = Event & { type: Type };

/** Where the live parts write what happens. */
export interface Recorder {
  record(data: EventData): void;
  now(): number;
}

/** An id with a prefix fits a JSON number. It has a fixed length, so that it can be found amid other digits. */
export const ID_DIGITS = { prefix: 8, seq: 7 };

export function messageId(publisher: number, seq: number, idPrefix?: string): string {
  return idPrefix === undefined ? `${publisher}.${seq}` : idPrefix + String(seq).padStart(ID_DIGITS.seq, '0');
}
