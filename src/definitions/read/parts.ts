// What the reader of each kind of file gives. `readClusters` joins these parts.
import type { Conf, Setting } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import type { Definitions } from './definitions.js';

export const MAX_AUDITED_NODES = 99;
export const MAX_FILE_MEGABYTES = 200;
export const MAX_CONF_MEGABYTES = 2;

export interface Stated<T> {
  readonly value: T;
  readonly at: Place;
}

/** What runs the brokers. Whatever its files do not show is left out. */
export interface StatedDeployment {
  /** Its data is on a claim that is not among the files. */
  readonly isClaimAssumed?: boolean;
  readonly isScaledToNothing?: boolean;
  readonly at: Place;
  /** Such as "a RabbitmqCluster". */
  readonly kind: string;
  readonly nodes?: Stated<number> | undefined;
  readonly rabbitmq?: Stated<string> | undefined;
  /** How the nodes find each other, or that they do not. */
  readonly clustering?: Stated<string> | undefined;
  /** Why several of its nodes may not form one cluster. No flag settles that. */
  readonly doubtOfJoining?: Stated<string> | undefined;
  /** Where the files show that a new container keeps each of these. */
  readonly keeps?: Readonly<Partial<Record<Volatility['loses'], Place | undefined>>>;
  /** Why a broker starts empty in a new container, if the file shows that it does. */
  readonly volatile?: Volatility | undefined;
  /** Why a new container renames a node, also where it loses its storage. */
  readonly renamed?: Volatility | undefined;
  /** Those of epmd and of Erlang's distribution, in a pod. */
  readonly peerPorts?: readonly number[];
  readonly memory?: Memory | undefined;
  /** Where a variable forces the boot, wherever the container gets it from. */
  readonly forcesBoot?: Place | undefined;
  readonly pods?: PodHabits | undefined;
  readonly statefulSet?: StatedSet | undefined;
}

/** In bytes. */
export interface Memory {
  readonly limit: Stated<number>;
  /** What an operator tells the broker that it has. */
  readonly total?: number | undefined;
}

/** The brokers' StatefulSet. */
export interface StatedSet extends ResourceName {
  /** The RabbitmqCluster that it is made for, if the operator makes it. */
  readonly cluster: string | undefined;
  readonly container: string;
  /** The other containers that have the broker's image. */
  readonly alike: readonly string[];
  readonly image: string | undefined;
  readonly data: { readonly claim: string; readonly mountPath: string; readonly subPath?: string };
  /** When Kubernetes deletes those claims, as the keys of its `persistentVolumeClaimRetentionPolicy`. */
  readonly deletesClaims: readonly string[];
  /** The keys of its pods' `spec` that say as whom they run, where, and with which pull secrets. */
  readonly pod: Readonly<Record<string, unknown>>;
  /** Of the broker's container. */
  readonly securityContext: unknown;
}

/** A resource of the topology operator. */
export interface TopologyResource extends ResourceName {
  readonly kind: string;
  readonly declares: { readonly vhost: string; readonly name: string };
  /** Its `rabbitmqClusterReference`. */
  readonly reference: unknown;
}

/** What Kubernetes does with the pods. Each place is where a manifest asks for that. */
export interface PodHabits {
  readonly graceSeconds: Stated<number>;
  readonly lacksHook: Place | undefined;
  /** Each pod is made only when the one before is ready, and that takes its peers. */
  readonly startsInOrder: Place | undefined;
  readonly killsWaitingNode: Place | undefined;
  readonly forcesBoot: Place | undefined;
  /** How many pods the disruption budget that selects them lets go at once. */
  readonly budget: Stated<number> | undefined;
  /** Kubernetes refuses to evict a pod that two budgets select. */
  readonly secondBudget: Place | undefined;
  /** One that does not hold for these pods, and why, if none does. */
  readonly strayBudget: Stated<string> | undefined;
  readonly isSpread: boolean;
}

export interface Volatility {
  /** What a new container does not keep. */
  readonly loses: 'storage' | 'hostname';
  readonly at: Place;
  readonly detail: string;
}

export interface Plugin {
  readonly name: string;
  readonly at: Place;
}

/** Something that bears on the broker, and that the lab cannot read exactly. */
export interface UnreadablePart {
  readonly at: Place;
  /** What it is, and what to do next. */
  readonly cause: string;
  /** The one fact that is missing. If a flag gives it, nothing is. */
  readonly lacks?: 'rabbitmq' | 'nodes';
  /** The team's own tool gives the exact answer, so no waiver stands in for it. */
  readonly needsRendering?: true;
  /** It can give the node another name or data folder. */
  readonly mayMoveNode?: boolean;
  /** It can keep the nodes from joining in the way that the settings name. */
  readonly mayKeepApart?: true;
}

export type Part =
  /** A broker can import only those that are a file. */
  | { readonly definitions: Definitions; readonly exportedAt?: Place; readonly isFile?: true }
  /** Settings that an operator or an image makes. Any file overrides them. */
  | { readonly defaults: Conf }
  | { readonly conf: Conf }
  | { readonly plugins: readonly Plugin[] }
  | { readonly deployment: StatedDeployment }
  | { readonly resource: TopologyResource }
  | { readonly unreadable: UnreadablePart }
  | { readonly note: string };

type Keys<T> = T extends unknown ? keyof T : never;

export function partsWith<Key extends Keys<Part>>(
  parts: readonly Part[],
  key: Key,
): Extract<Part, Record<Key, unknown>>[] {
  return parts.filter((part): part is Extract<Part, Record<Key, unknown>> => key in part);
}

export interface ResourceName {
  readonly name: string;
  readonly namespace: string | undefined;
}

export interface KeyedResource {
  readonly key: string;
  readonly at: Place;
  readonly parts: readonly Part[];
}

/** Parts that are of one cluster: those of a file, or those of a deployment with all that it mounts. */
export interface Unit {
  /** The files that it was read from. The last one tells it from its neighbours. */
  readonly files: readonly string[];
  readonly parts: readonly Part[];
  /** What its file calls it. */
  readonly name?: string | undefined;
  /** The RabbitmqCluster that it is, or that it is for. */
  readonly cluster?: ResourceName | undefined;
  /** The `connectionSecret` that it reaches its broker by. That can be any broker. */
  readonly connection?: ResourceName | undefined;
  /** What a cluster has only once, such as a main rabbitmq.conf. Two units that differ and share one are of two clusters. */
  readonly claims?: readonly string[];
  /** Of the resources that share a key, only one takes effect in a cluster. */
  readonly resources?: readonly KeyedResource[];
  /** The user gave this very file, and so says that it is the cluster's. */
  readonly isNamed?: boolean;
  /** Although none of it could be read, it is a project of its own, and bears only on the clusters nearest to it. */
  readonly isProject?: true;
}

/** What a reader needs for the files that its own file holds or names. */
export interface ReadContext {
  /** The size of the cluster, if the user gave it. */
  readonly nodes?: number | undefined;
  /** All files share one redactor, so that different credentials get different stand-ins. */
  redact(text: string): string;
  /** Reads definitions, settings or plugins. Unless it `isSure`, a text must show that it is the broker's. */
  held(text: SourceText, isSure?: boolean): Part[];
  /** The file at this path, or those under it. They then belong to what mounts them. Undefined if there is nothing. */
  mounted(path: string): SourceText[] | undefined;
  /** The file of this name that the user gave, for a mount that cannot be followed. */
  standIn(name: string): SourceText | undefined;
}

export const CAUSES = {
  erlang:
    'this is the Erlang format of advanced.config, which the lab does not read: put what bears on queues or clustering into a rabbitmq.conf',
  classic:
    'the broker reads this in the Erlang format, which the lab does not, and then reads no rabbitmq.conf: mount settings as rabbitmq.conf',
  environment:
    'these are environment variables, as in rabbitmq-env.conf, which the lab does not read: put what bears on queues or clustering into a rabbitmq.conf',
  placeholder: 'this entry has a placeholder, which is taken as it is written: fill it in, and give the result',
  arguments: 'settings in Erlang arguments are not read: put them into a rabbitmq.conf',
  script:
    'the lab does not read what this command does to the broker: give an export of its definitions, and waive this',
  foreign:
    'this starts or changes a broker in a form that the lab does not read: give what it makes, or an export, and waive this',
  mistaken: 'the lab cannot read this as the file that the broker takes it for',
  unused:
    'nothing that the lab read shows that the broker uses this file: correct its name or the settings, or waive this',
  unmounted: 'nothing is mounted at the path that this imports definitions from: mount them there',
  unimported:
    'nothing that the lab read imports these definitions: name them in "load_definitions", or waive this if you import them',
  lone: 'no setting joins these replicas, so they are separate brokers with queues of their own: join them, or waive this',
  unjoined: 'nothing that the lab could read joins these replicas',
  unresolved:
    "nothing shows that the host in this node's name resolves to its own container, without which it does not start: use its host name, or waive this",
  plugin: 'the image has no plugin',
  elsewhere: 'this names settings or definitions that are kept elsewhere: give that file too',
} as const;

export function unreadable(at: Place, cause: string, more: Partial<UnreadablePart> = {}): Part {
  return { unreadable: { at, cause, ...more } };
}

export function noStorage(at: Place, detail: string): Volatility {
  return { loses: 'storage', at, detail };
}

export function defaultsAt(at: Place, values: Readonly<Record<string, string | number | false | undefined>>): Part {
  const settings = Object.entries(values).flatMap(([key, value]): [string, Setting][] =>
    value === undefined || value === false ? [] : [[key, { value: String(value), ...at }]],
  );
  return { defaults: { settings: new Map(settings), includes: [] } };
}

/** Only what can be a plugin's name is kept, so no URL is. */
export function pluginsAt(at: Place, names: readonly string[]): Plugin[] {
  return names.filter((name) => /^[a-z][a-z0-9_]{0,99}$/.test(name)).map((name) => ({ name, at }));
}

export function settingsIn(parts: readonly Part[]): Conf['settings'] {
  const confs = [
    ...partsWith(parts, 'defaults').map(({ defaults }) => defaults),
    ...partsWith(parts, 'conf').map(({ conf }) => conf),
  ];
  return new Map(confs.flatMap(({ settings }) => [...settings]));
}
