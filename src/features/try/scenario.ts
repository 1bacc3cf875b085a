// The ordinary scenario that `try` writes and runs.
import type { z } from 'zod';
import type { serviceSchema } from '../../scenario/programs.js';
import { type Scenario, scenarioSchema } from '../../scenario/schema.js';
import type { Discovery } from './discovery.js';
import { SERVICE, stepsOfFault, type TryFault } from './faults.js';
import { triedTopology } from './topology.js';

/** RabbitMQ proposes 60 s, with which a client may take two minutes to give up a silent node. */
export const SERVICE_HEARTBEAT_SECONDS = 10;
/** In messages a second: for each queue, and for all together. */
const FEED = { each: 20, most: 200 };

export interface Sample {
  readonly body: string;
  readonly contentType?: string;
}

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
  readonly sample: Sample;
  readonly faults: readonly TryFault[];
  /** How long the service may take to work again, once the cluster is whole. */
  readonly patienceMs: number;
  /** These three belong to the run, and are not written into the scenario. */
  readonly rabbitmq?: string | undefined;
  readonly image?: string | undefined;
  readonly seed?: number | undefined;
}

function headingOf({ name, cluster }: Trial, notes: readonly string[] = []): object {
  return {
    name,
    question: 'Does the service survive a failover?',
    ...(notes.length > 0 && { description: notes.join(' ') }),
    // The service's connections then share a node, at which the faults can aim.
    cluster: { ...cluster, balancer: { algorithm: 'first' } },
  };
}

/** `queue` is one that the service uses, and `heartbeat` the timeout that it agrees on. */
function episodesOf({ faults, patienceMs }: Trial, queue: string, heartbeat: number): object[][] {
  return [...new Set(faults)].map((fault) => {
    // A silent node is given up only after two heartbeat timeouts.
    const waited = fault === 'loseMachine' ? Math.min(2 * heartbeat, 600) : 0;
    const within = `${Math.ceil(patienceMs / 1000) + waited}s`;
    return [...stepsOfFault(fault, queue), { expect: { working: SERVICE, within } }, { sleep: '2s' }];
  });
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
  const { head, to, from, feeds, drained, withoutDeadLetters, ignore, notes } = triedTopology(discovery);
  const rate = Math.min(FEED.each, Math.floor(FEED.most / feeds.length));
  const service = {
    ...trial.service,
    ...(to.length > 0 && { to }),
    ...(from.length > 0 && { from }),
    ...(ignore.length > 0 && { ignore }),
    restartOnFailure: true,
  };
  const start = [
    ...feeds.map((feed) => ({ publish: { ...feed, rate, ...trial.sample } })),
    ...(drained.length > 0 ? [{ consume: { from: drained } }] : []),
    { service, as: SERVICE },
    { sleep: '2s' },
  ];
  const episodes = episodesOf(trial, [...from, ...to][0] as string, discovery.heartbeat);
  const outcome = Object.keys(head.queues).map((label) => [
    label,
    { order: 'any', ...(withoutDeadLetters.includes(label) && { discarded: 'none' }) },
  ]);
  return {
    head: { ...headingOf(trial, notes), ...head, outcome: Object.fromEntries(outcome) },
    episodes: [start, ...episodes],
    notes,
  };
}
