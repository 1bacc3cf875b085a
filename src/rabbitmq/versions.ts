// The series that the lab can run, with their metadata stores and feature flags. A new series begins here.
import coerce from 'semver/functions/coerce.js';
import satisfies from 'semver/functions/satisfies.js';
import { UsageError } from '../base/errors.js';

export type Store = 'khepri' | 'mnesia';

export interface Series {
  readonly series: string;
  /** The version that the catalogue has been run on. */
  readonly tested: string;
  /** The metadata stores that it supports, with a fresh node's first. */
  readonly stores: readonly [Store, ...Store[]];
  /** The Debian suites that may package it. With no registry, the other series come from conda-forge. */
  readonly debian?: readonly string[];
  /**
   * Before 4.1, RABBITMQ_FEATURE_FLAGS takes no "-flag" or "+flag", only the whole list. So these are the flags that a
   * fresh node turns on and could do without, by the application that brings them.
   */
  readonly optionalFlags?: Readonly<Record<string, readonly string[]>>;
}

/** Newest first. */
const SERIES: readonly [Series, ...Series[]] = [
  { series: '4.3', tested: '4.3', stores: ['khepri'], debian: ['sid', 'testing', 'stable'] },
  { series: '4.2', tested: '4.2.5', stores: ['khepri', 'mnesia'] },
  { series: '4.1', tested: '4.1.3', stores: ['mnesia', 'khepri'] },
  {
    series: '4.0',
    tested: '4.0',
    stores: ['mnesia', 'khepri'],
    debian: ['trixie'],
    optionalFlags: {
      rabbit: [
        'message_containers_deaths_v2',
        'quorum_queue_non_voters',
        'rabbit_exchange_type_local_random',
        'rabbitmq_4.0.0',
      ],
      rabbitmq_management: ['detailed_queues_endpoint'],
    },
  },
  {
    series: '3.13',
    tested: '3.13.7',
    stores: ['mnesia'],
    optionalFlags: {
      rabbit: [
        'message_containers',
        'message_containers_deaths_v2',
        'quorum_queue_non_voters',
        'restart_streams',
        'stream_filtering',
        'stream_sac_coordinator_unblock_group',
        'stream_update_config_command',
      ],
      rabbitmq_management: ['detailed_queues_endpoint'],
      rabbitmq_mqtt: ['delete_ra_cluster_mqtt_node', 'mqtt_v5', 'rabbit_mqtt_qos0_queue'],
    },
  },
];

/** The default, unless the machine cannot get it. */
export const NEWEST_SERIES = SERIES[0].series;
const OLDEST_SERIES = (SERIES.at(-1) as Series).series;

/** Newest first. */
export const TESTED_VERSIONS = SERIES.map(({ tested }) => tested);

/** A client that asks for smaller frames is hung up on, and only the broker's log says why. */
export const LEAST_FRAME = { since: '4.1', bytes: 8192 } as const;

/** `latest` is the newest series that the lab knows, so that a plan is the same on every machine. */
export function resolveVersion(asked: string): string {
  return asked === 'latest' ? NEWEST_SERIES : asked;
}

/** A version with no patch level asks for the newest release of its series that can be had. */
export function isSeries(version: string): boolean {
  return /^\d+\.\d+$/.test(version);
}

/** Whether a broker's version is the one asked for. `4.2` asks for any 4.2.x. */
export function isVersion(actual: string, asked: string): boolean {
  return actual === asked || actual.startsWith(`${asked}.`) || actual.startsWith(`${asked}+`);
}

function isIn(version: string, range: string): boolean {
  return satisfies(coerce(isSeries(version) ? `${version}.9999` : version) ?? '0.0.0', range);
}

/** Whether `version` is `first` or later. A `version` of `4.1` is the newest 4.1.x, and a `first` of `4.1` is 4.1.0. */
export function isFrom(version: string, first: string): boolean {
  return isIn(version, `>=${coerce(first)}`);
}

/** A series that the lab has never seen is taken to be like the newest one before it. */
export function seriesOf(version: string): Series {
  return SERIES.find(({ series }) => isFrom(version, series)) ?? (SERIES.at(-1) as Series);
}

/** What to tell a user who runs a series that is newer than any the lab knows. */
export function unknownSeriesNote(version: string): string | undefined {
  return isIn(version, `>${NEWEST_SERIES}`)
    ? `The lab has not been tested on RabbitMQ ${version}, and treats it as it does ${NEWEST_SERIES}`
    : undefined;
}

/** Why the lab cannot run this version at all, if it cannot. */
export function refusalOf(version: string): string | undefined {
  return coerce(version) && isIn(version, `<${OLDEST_SERIES}`)
    ? `RabbitMQ ${version} is too old: the lab runs ${OLDEST_SERIES} and later`
    : undefined;
}

export function requireRunnable(versions: readonly (string | undefined)[], source?: string): void {
  const [refusal] = versions.flatMap((version) => (version && refusalOf(resolveVersion(version))) || []);
  if (refusal) throw new UsageError(source === undefined ? refusal : `${source}: ${refusal}`);
}

/** Why the scenario does not apply to this version, if it does not. */
export function reasonToSkip(
  {
    when,
    cluster,
  }: {
    when?: { rabbitmq?: string | undefined } | undefined;
    cluster: { metadataStore?: Store | undefined; discovery?: 'list' | 'seed' | undefined };
  },
  version: string,
): string | undefined {
  if (when?.rabbitmq !== undefined && !isIn(version, when.rabbitmq)) return `it is for RabbitMQ ${when.rabbitmq}`;
  if (cluster.discovery === 'seed' && !isFrom(version, '4.1')) return 'discovery has a seed from RabbitMQ 4.1 on';
  const store = cluster.metadataStore;
  if (store === undefined || seriesOf(version).stores.includes(store)) return undefined;
  return store === 'khepri' ? 'Khepri is supported from RabbitMQ 4.0 on' : 'RabbitMQ 4.3 and later have no Mnesia';
}

/** RABBITMQ_FEATURE_FLAGS for a first boot that differs from a fresh node's in its store or in flags left off. */
export function featureFlagsVariable(
  version: string,
  wanted: { store: Store | undefined; off: readonly string[]; plugins: readonly string[] },
): string | undefined {
  const { stores, optionalFlags } = seriesOf(version);
  const { store = stores[0], plugins } = wanted;
  const on = store === 'khepri' && stores[0] !== store ? ['khepri_db'] : [];
  const off = [...(store === 'mnesia' && stores[0] !== store ? ['khepri_db'] : []), ...wanted.off];
  if (on.length + off.length === 0) return undefined;
  if (!optionalFlags) return [...on.map((flag) => `+${flag}`), ...off.map((flag) => `-${flag}`)].join(',');
  const usual = ['rabbit', ...plugins].flatMap((application) => optionalFlags[application] ?? []);
  // An empty list would read as no list, so it begins with a flag that every one of these versions requires.
  return ['quorum_queue', ...usual.filter((flag) => !off.includes(flag)), ...on].join(',');
}

export function officialRef(version: string): string {
  return `rabbitmq:${version}-management`;
}
