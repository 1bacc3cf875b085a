// Which of a team's own queues a soak sends its messages through.

import { grouped } from '../../base/grouped.js';
import type { Like, LikeQueue } from '../../definitions/like.js';
import { queueKindOf } from '../../definitions/model/queue.js';
import { assignLabels } from '../../definitions/topology/labels.js';
import { asScenario } from '../../definitions/topology/scenario.js';
import { name as scenarioName } from '../../scenario/values.js';
import { SOAK_RATE, type SoakTraffic } from './schedule.js';

const MOST_QUEUES = 6;
/** A message with its envelope, at most. */
const MESSAGE_BYTES = 1500;
/** A fault gives back what a consumer holds, which counts towards the limit. The broker's default has room for that. */
const ROOMY_DELIVERY_LIMIT = 20;

/** Whether it is meant to keep every message for that long, so that a loss is the cluster's doing. */
function keepsAll(queue: LikeQueue, ms: number): boolean {
  const { messageTtlMs, expiresMs, maxLength, maxLengthBytes } = queue;
  const messages = (ms / 1000) * SOAK_RATE;
  return (
    queue.durable &&
    !queue.autoDelete &&
    Math.min(messageTtlMs ?? Infinity, expiresMs ?? Infinity) > ms &&
    Math.min(maxLength ?? Infinity, (maxLengthBytes ?? Infinity) / MESSAGE_BYTES) > messages
  );
}

/** One queue of each kind and policy, the commonest first. Undefined if none is fit for a soak of that length. */
export function trafficLike({ queues }: Like, ms: number): SoakTraffic | undefined {
  // The length of a soak is an estimate, and the queues are read after it.
  const longest = 2 * ms + 300_000;
  const fit = queues.filter(
    (queue) =>
      keepsAll(queue, longest) && [queue.name, queue.vhost].every((each) => scenarioName.safeParse(each).success),
  );
  const chosen = [...grouped(fit, (queue) => `${queueKindOf(queue)} ${queue.policy}`).values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, MOST_QUEUES)
    .flatMap((alike) => alike.slice(0, 1));
  if (chosen.length === 0) return undefined;
  const labels = [...assignLabels(chosen)];
  // The broker has these queues from the import, and a declaration with other arguments would be refused.
  const { queues: entries } = asScenario({ queues: labels.map(([{ members: _, ...queue }, label]) => [queue, label]) });
  return {
    queues: entries,
    consumed: labels.flatMap(([{ type, deliveryLimit = Infinity }, label]) =>
      type !== 'stream' && deliveryLimit >= ROOMY_DELIVERY_LIMIT ? label : [],
    ),
  };
}
