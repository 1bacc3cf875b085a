// The ordinary scenario that `try` writes and runs.
import type { z } from 'zod';
import type { serviceSchema } from '../../scenario/programs.js';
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

export interface TryOptions {
  readonly service: z.input<typeof serviceSchema>;
  readonly cluster: object;
  readonly sample: Sample;
  readonly faults: readonly TryFault[];
  /** How long the service may take to work again, once the cluster is whole. */
  readonly patienceMs: number;
}

export function tryScenario(
  discovery: Discovery,
  trial: TryOptions,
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
  const episodes = [...new Set(trial.faults)].map((fault) => {
    // A silent node is given up only after two heartbeat timeouts.
    const waited = fault === 'loseMachine' ? Math.min(2 * discovery.heartbeat, 600) : 0;
    const within = `${Math.ceil(trial.patienceMs / 1000) + waited}s`;
    return [
      ...stepsOfFault(fault, [...from, ...to][0] as string),
      { expect: { working: SERVICE, within } },
      { sleep: '2s' },
    ];
  });
  const outcome = Object.keys(head.queues).map((label) => [
    label,
    { order: 'any', ...(withoutDeadLetters.includes(label) && { discarded: 'none' }) },
  ]);
  return {
    head: {
      name: 'try',
      question: 'Does the service survive a failover?',
      ...(notes.length > 0 && { description: notes.join(' ') }),
      // The service's connections then share a node, at which the faults can aim.
      cluster: { ...trial.cluster, balancer: { algorithm: 'first' } },
      ...head,
      outcome: Object.fromEntries(outcome),
    },
    episodes: [start, ...episodes],
    notes,
  };
}
