import { figure, listed } from '../../formatting.js';
import { isFrom } from '../../plan/versions.js';
import type { Broker } from '../model/broker.js';
import { isMirrored, type Queue } from '../model/queue.js';
import { stopsBetween } from '../model/versions.js';
import { idOf } from '../read/definitions.js';
import type { Hit } from './catalogue.js';

export interface UpgradeChange {
  readonly id: 'mirroring' | 'policy' | 'delivery-limit' | 'lazy-mode' | 'fsync' | 'refused' | 'restart';
  readonly detail: string;
}

export function checkUpgrade(from: string, to: string): Hit[] {
  const stops = stopsBetween(from, to);
  const detail = `it must stop at ${listed(stops)}`;
  return stops.length > 0
    ? [{ id: 'upgrade-skips-series', kind: 'upgrade', vhost: null, name: `${from} to ${to}`, detail }]
    : [];
}

/** What the upgrade changes for one queue. */
export function* changesOf(before: Queue, from: Broker, to: Broker): Generator<UpgradeChange> {
  const after = to.queues.get(idOf(before)) ?? before;
  const crosses = (version: string): boolean => !isFrom(from.version, version) && isFrom(to.version, version);
  if (isMirrored(before) && !isMirrored(after))
    yield {
      id: 'mirroring',
      detail: 'It is no longer mirrored: it goes down with its node, and is lost with that disk.',
    };

  const [was, is] = [before, after].map(({ policy }) => policy.policy?.name);
  if (is !== undefined && is !== was) {
    const keys = listed(Object.keys(after.policy.policy?.definition ?? {}));
    yield { id: 'policy', detail: `The policy ${is} begins to apply to it, with ${keys}.` };
  }

  const fate = after.deadLettering ? 'dead-lettered' : 'dropped';
  if (after.deliveryLimit !== undefined && after.deliveryLimit !== before.deliveryLimit) {
    const detail = `It gets a delivery limit of ${figure(after.deliveryLimit)}: a message requeued more often is ${fate}.`;
    const when = ' A queue that exists already can go without it until it is declared anew or a policy changes.';
    yield { id: 'delivery-limit', detail: detail + when };
  }
  if (after.deliveryLimit !== undefined && crosses('4.3'))
    yield { id: 'delivery-limit', detail: 'A nack no longer counts towards its delivery limit.' };
  if (before.isLazy && crosses('3.12')) yield { id: 'lazy-mode', detail: 'Its lazy mode is ignored.' };
  if (before.type === 'classic' && before.durable && crosses('4.0'))
    yield { id: 'fsync', detail: 'Nothing is fsynced before a confirm any more, so a power cut can take more.' };
  if (after.refusal !== undefined && before.refusal === undefined)
    yield { id: 'refused', detail: `Declaring it is refused: ${after.refusal}.` };
  if (before.type === 'classic' && !isMirrored(after)) {
    const cost = before.durable ? 'loses its transient messages' : 'is gone, with its messages,';
    yield { id: 'restart', detail: `It ${cost} when its node takes its turn.` };
  }
}
