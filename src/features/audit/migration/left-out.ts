// What a plan has, and the sample on which it is rehearsed does not.
import type { FieldTable } from '../../../base/field-table.js';
import type { Definitions } from '../../../definitions/read/definitions.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { Labels } from '../../../scenario/labels.js';
import type { Production } from './production.js';

/** By id. */
export type LeftOut = Readonly<Record<'queue' | 'exchange', ReadonlyMap<string, Named>>>;

/** `added` is what the runbook adds to today's cluster. */
export function leftOutOf(production: Production, planned: Definitions, added: Definitions | undefined): LeftOut {
  const labels = new Labels(production);
  const beyond = (all: readonly Named[], present: readonly Named[]): Map<string, Named> => {
    const ids = new Set(present.map(idOf));
    const lacking = production.isSample ? all.filter((each) => !ids.has(idOf(each))) : [];
    return new Map(lacking.map(({ vhost, name }) => [idOf({ vhost, name }), { vhost, name }]));
  };
  const exchanges = Object.keys(production.exchanges ?? {}).map((label) => labels.exchange(label));
  return {
    queue: beyond(planned.queues, [...labels.queues, ...(added?.queues ?? [])]),
    exchange: beyond(planned.exchanges, [...exchanges, ...(added?.exchanges ?? [])]),
  };
}

export function withoutLeftOut(leftOut: LeftOut, lists: Record<string, FieldTable[]>): Record<string, FieldTable[]> {
  const has = (kind: unknown, vhost: unknown, name: unknown): boolean =>
    !leftOut[kind === 'exchange' ? kind : 'queue'].has(idOf({ vhost: String(vhost), name: String(name) }));
  const { queues = [], exchanges = [], bindings = [] } = lists;
  return {
    ...lists,
    exchanges: exchanges.filter(({ vhost, name }) => has('exchange', vhost, name)),
    queues: queues.filter(({ vhost, name }) => has('queue', vhost, name)),
    bindings: bindings.filter(
      ({ vhost, source, destination, destination_type: to }) =>
        has('exchange', vhost, source) && has(to, vhost, destination),
    ),
  };
}
