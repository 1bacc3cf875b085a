// Where the cluster after a plan would treat a message otherwise than today, whichever of the plan's changes causes that.
import { isDeepStrictEqual } from 'node:util';
import type { Audited } from '../../../definitions/audit.js';
import { importInto } from '../../../definitions/model/broker.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { bindingName } from '../../../definitions/read/definitions.js';
import type { FindingSubject } from '../../../definitions/rules/catalogue.js';
import { idOf, idWithKind } from '../../../rabbitmq/resources.js';
import type { CorrectedDefinitions } from './definitions.js';

type Subject = Pick<FindingSubject, 'kind' | 'vhost' | 'name'>;

function fateIn({ deadLettering, messageTtlMs, maxLength, maxLengthBytes, overflow }: ResolvedQueue): unknown[] {
  const whenFull = (maxLength ?? maxLengthBytes) !== undefined && overflow;
  return [deadLettering?.exchange, deadLettering?.routingKey, messageTtlMs, maxLength, maxLengthBytes, whenFull];
}

export function withOtherSettings(
  { broker, definitions }: Audited,
  { after, topology }: CorrectedDefinitions,
): Subject[] {
  // The cluster keeps what the corrected definitions leave out, and the new policies apply to that too.
  const queues = definitions.queues.filter((each) => !after.queues.has(idOf(each)));
  const rest = importInto(after, { ...definitions, queues, bindings: [], policies: topology.policies });
  const otherQueues = [...broker.queues].filter(([id, queue]) => {
    const later = after.queues.get(id) ?? rest.queues.get(id);
    return later && queue.refusal === undefined && !isDeepStrictEqual(fateIn(queue), fateIn(later));
  });
  const otherExchanges = [...broker.exchanges].filter(
    ([id, { alternate }]) => alternate !== rest.exchanges.get(id)?.alternate,
  );
  return [
    ...otherQueues.map(([, { vhost, name }]) => ({ kind: 'queue', vhost, name }) as const),
    ...otherExchanges.map(([, { vhost, name }]) => ({ kind: 'exchange', vhost, name }) as const),
  ];
}

/** Of those that today's broker takes. */
export function refusedEntries({ broker, upgraded }: Audited, { leftOut }: CorrectedDefinitions): Subject[] {
  const refused = new Set(
    [...leftOut, ...(upgraded?.hits.filter(({ id }) => id === 'binding-refused') ?? [])].map(idWithKind),
  );
  const today = [
    ...broker.policies.map(({ vhost, name }) => ({ kind: 'policy', vhost, name }) as const),
    ...broker.bindings.map((each) => ({ kind: 'binding', vhost: each.vhost, name: bindingName(each) }) as const),
  ];
  const known = new Set(broker.hits.filter(({ id }) => id !== 'mirroring-deprecated').map(idWithKind));
  return today.filter((each) => refused.has(idWithKind(each)) && !known.has(idWithKind(each)));
}
