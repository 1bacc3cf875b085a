// The ordinary scenario that `try` writes and runs.
import type { z } from 'zod';
import { NEWEST_SERIES, seriesOf } from '../../rabbitmq/versions.js';
import { milliseconds } from '../../scenario/duration.js';
import type { serviceSchema } from '../../scenario/programs.js';
import { nodeNames, type Scenario, scenarioSchema } from '../../scenario/schema.js';
import type { Discovery } from '../../service/discovery.js';
import type { FeedRules, Sample } from '../../service/feed.js';
import { triedTopology } from '../../service/topology.js';
import { type Aim, inOrder, SERVICE, stepsOfFault, type TryFault } from './faults.js';
import { type Upgrade, upgradeEpisodes } from './upgrade.js';

/** RabbitMQ proposes 60 s, with which a client may take two minutes to give up a silent node. */
export const SERVICE_HEARTBEAT_SECONDS = 10;
/** With RabbitMQ's 60 s, nodes would take 75 s to give up a peer that is cut off. */
const NET_TICKTIME = 10;
const SHORTEST_MS = 15_000;
/** In messages a second: for each queue, and for all together. */
const FEED = { each: 20, most: 200 };

/** All that `try` was told, checked and with its defaults. */
export interface Trial {
  readonly name: string;
  readonly service: z.input<typeof serviceSchema>;
  readonly cluster: {
    readonly nodes: number;
    readonly rabbitmq?: string;
    readonly like?: readonly string[];
    readonly pick?: string;
    readonly config?: object;
  };
  /** The `net_ticktime` of the team's files, if they set one. */
  readonly netTicktime?: number | undefined;
  readonly upgrade?: Upgrade | undefined;
  readonly sample: Sample;
  readonly feed: FeedRules;
  readonly faults: readonly TryFault[];
  /** How long the service may take to work again, once the cluster is whole. */
  readonly patienceMs: number;
  /** These three belong to the run, and are not written into the scenario. */
  readonly rabbitmq?: string | undefined;
  readonly image?: string | undefined;
  readonly seed?: number | undefined;
}

/**
 * A partial partition breaks clients only once the two nodes have given each other up. Mnesia would stay split after
 * that, whatever the service does, so there the cut ends before they do.
 */
function cutOf({ rabbitmq, cluster, netTicktime = NET_TICKTIME }: Trial): { seconds: number; isNoticed: boolean } {
  const isNoticed = seriesOf(rabbitmq ?? cluster.rabbitmq ?? NEWEST_SERIES).stores[0] === 'khepri';
  return { seconds: isNoticed ? Math.ceil(1.25 * netTicktime) + 2 : 10, isNoticed };
}

export function aimOf(trial: Trial, queue: string): Aim {
  return { queue, node: { nodeOf: SERVICE }, lastNode: `n${trial.cluster.nodes}`, cutSeconds: cutOf(trial).seconds };
}

/** With this balancer the service's connections share a node, at which the faults can aim. */
function clusterOf(trial: Trial): object {
  const { cluster, faults, netTicktime } = trial;
  if (!faults.includes('partialPartition')) return { ...cluster, balancer: { algorithm: 'first' } };
  const config = { ...cluster.config, ...(netTicktime === undefined && { net_ticktime: NET_TICKTIME }) };
  // The queues' leaders are on the first node, and the cut must come between them and the service.
  return {
    ...cluster,
    ...(cutOf(trial).isNoticed && { metadataStore: 'khepri', config }),
    balancer: { algorithm: 'last' },
  };
}

function headingOf(trial: Trial, notes: readonly string[] = []): object {
  const { name, upgrade } = trial;
  return {
    name,
    question: `Does the service survive ${upgrade ? `an upgrade to RabbitMQ ${upgrade.hops.at(-1)}` : 'a failover'}?`,
    ...(notes.length > 0 && { description: notes.join(' ') }),
    cluster: clusterOf(trial),
  };
}

/** `queue` is one that the service uses, and `heartbeat` the timeout that it agrees on. */
function episodesOf(trial: Trial, queue: string, heartbeat: number): object[][] {
  const { faults, patienceMs, upgrade, service } = trial;
  const working = (within: string): object[] => [{ expect: { working: SERVICE, within } }, { sleep: '2s' }];
  const seconds = Math.ceil(patienceMs / 1000);
  const episodes = inOrder(faults).map((fault) => {
    // A silent node is given up only after two heartbeat timeouts.
    const waited = fault === 'loseMachine' ? Math.min(2 * heartbeat, 600) : 0;
    return [...stepsOfFault(fault, aimOf(trial, queue)), ...working(`${seconds + waited}s`)];
  });
  if (!upgrade) return episodes;
  return [...episodes, ...upgradeEpisodes(upgrade, working(`${seconds}s`), working(service.patience ?? '30s'))];
}

/** A run that ended within seconds would never see a queue that the service joins after warming a cache. */
function longEnough(episodes: object[][]): object[][] {
  const slept = episodes
    .flat()
    .reduce((sum, step) => sum + ('sleep' in step ? milliseconds(String(step.sleep)) : 0), 0);
  return slept < SHORTEST_MS ? [...episodes, [{ sleep: `${Math.ceil((SHORTEST_MS - slept) / 1000)}s` }]] : episodes;
}

/** The scenario as far as it is known before the first look. It needs the same cluster as the whole one will. */
export function outlineOf(trial: Trial): Scenario {
  const steps = [{ service: trial.service, as: SERVICE }, ...episodesOf(trial, 'unknown', 0).flat()];
  return { ...scenarioSchema.parse({ ...headingOf(trial), queues: { unknown: {} }, steps }), name: trial.name };
}

export function tryScenario(
  discovery: Discovery,
  trial: Trial,
): { head: object; episodes: object[][]; notes: readonly string[] } {
  const { head, to, from, feeds, drained, withoutDeadLetters, ignore, notes } = triedTopology(discovery, trial.feed);
  const rate = Math.min(FEED.each, Math.floor(FEED.most / feeds.length));
  const service = {
    ...trial.service,
    // Most clients take the first host of a list, and the partial partition aims at the last node.
    ...(trial.service.via !== undefined &&
      trial.faults.includes('partialPartition') && { via: nodeNames(trial.cluster.nodes).reverse() }),
    ...(to.length > 0 && { to }),
    ...(from.length > 0 && { from }),
    ...(ignore.length > 0 && { ignore }),
    restartOnFailure: true,
  };
  const start = [
    ...feeds.map(({ sample = trial.sample, ...feed }) => ({ publish: { ...feed, rate, ...sample } })),
    ...(drained.length > 0 ? [{ consume: { from: drained } }] : []),
    { service, as: SERVICE },
    // The lab learns from this what the service does, and a timer must fire twice in it.
    { sleep: '5s' },
  ];
  const episodes = episodesOf(trial, [...from, ...to][0] as string, discovery.heartbeat);
  const outcome = Object.keys(head.queues).map((label) => [
    label,
    { order: 'any', ...(withoutDeadLetters.includes(label) && { discarded: 'none' }) },
  ]);
  return {
    head: { ...headingOf(trial, notes), ...head, outcome: Object.fromEntries(outcome) },
    episodes: longEnough([start, ...episodes]),
    notes,
  };
}
