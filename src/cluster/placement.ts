import { median } from 'simple-statistics';
import { Session } from '../clients/amqp091/session.js';
import type { KubernetesFacts } from '../history/events.js';
import type { Placement } from '../runtime/runtime.js';
import type { Cluster } from './cluster.js';

const SAMPLES = 21;

export type MeasuredPlacement = Placement & KubernetesFacts;

async function timePings(session: Session): Promise<number> {
  const times: number[] = [];
  while (times.length < SAMPLES) {
    const began = performance.now();
    await session.ping();
    times.push(performance.now() - began);
  }
  return Number(median(times).toFixed(2));
}

/** Where the brokers run, and how far they are from the lab's clients. Undefined if the runtime does not say. */
export async function measurePlacement(cluster: Cluster, signal: AbortSignal): Promise<MeasuredPlacement | undefined> {
  const placement = await cluster.placement();
  if (!placement) return undefined;
  const roundTripMs: Record<string, number> = {};
  for (const node of cluster.nodes)
    roundTripMs[node.name] = await Session.with(
      cluster.endpoint(node),
      { name: 'probe', vhost: '/', signal },
      timePings,
    );
  return { ...placement, roundTripMs };
}
