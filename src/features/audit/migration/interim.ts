// A policy that mirrors never applies to a quorum queue, and it must stay as long as any queue needs its mirrors. So until
// mirroring ends, a moved queue has the settings that it will have afterwards from an interim policy.
import { isDeepStrictEqual } from 'node:util';
import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import { type Broker, importInto } from '../../../definitions/model/broker.js';
import { without } from '../../../definitions/model/policies.js';
import { parseDefinitions, type WrittenPolicy } from '../../../definitions/read/definitions.js';
import { asDefinitions } from '../../../definitions/topology/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { patternsFor } from '../rehearsal/policies.js';
import type { Batch } from './batches.js';
import { isForAll } from './delivery-limit.js';
import { freeName, NEUTRAL, tiedWith } from './policies.js';

/** For each batch. `corrected` are all the policies that there are once mirroring has ended. */
export function interimPolicies(
  batches: readonly Batch[],
  broker: Broker,
  corrected: readonly WrittenPolicy[],
): WrittenPolicy[][] {
  const version = isFrom(broker.version, '3.13') ? broker.version : '3.13';
  const moved = batches.flatMap(({ queues }) =>
    queues.map(({ vhost, name }) => ({ vhost, name, arguments: { 'x-queue-type': 'quorum' } })),
  );
  const under = (policies: readonly WrittenPolicy[]): Broker['queues'] => {
    const json = JSON.stringify(asDefinitions({ queues: moved, policies }));
    return importInto({ ...broker, version }, parseDefinitions(json, 'the moved queues')).queues;
  };
  const [meanwhile, afterwards] = [under(broker.policies), under(corrected)];
  const bearing = (policy: WrittenPolicy | undefined): FieldTable =>
    without(policy?.definition ?? {}, (key) => key in NEUTRAL);
  const rivalsIn = grouped([...broker.policies, ...corrected], ({ vhost }) => vhost);

  return batches.map(({ number, vhost, queues }) => {
    const rivals = rivalsIn.get(vhost) ?? [];
    const priority = Math.max(0, ...rivals.map((each) => each.priority)) + 1;
    const taken = new Set(rivals.map(({ name }) => name));
    return (['policy', 'operatorPolicy'] as const).flatMap((kind) => {
      const nameIt = (): string => {
        const name = freeName(`batch-${number}-interim`, (each) => taken.has(each));
        taken.add(name);
        return name;
      };
      // A policy for every quorum queue needs no list of names.
      const wide = new Set<WrittenPolicy>();
      const unserved = queues.flatMap((queue) => {
        const final = afterwards.get(idOf(queue))?.[kind].policy;
        const wanted = bearing(final);
        const match = meanwhile.get(idOf(queue))?.[kind];
        if (final && isForAll(final) && !match?.policy) {
          wide.add(final);
          return [];
        }
        const mayGet = [match?.policy, ...(match ? tiedWith(match) : [])];
        return mayGet.every((each) => isDeepStrictEqual(bearing(each), wanted)) ? [] : { name: queue.name, wanted };
      });
      const named = [...grouped(unserved, ({ wanted }) => JSON.stringify(wanted)).values()].flatMap((alike) => {
        const wanted = alike[0]?.wanted ?? {};
        const definition = Object.keys(wanted).length > 0 ? wanted : NEUTRAL;
        const names = alike.map(({ name }) => name);
        return patternsFor(names, version).map((pattern): WrittenPolicy => {
          return {
            vhost,
            name: nameIt(),
            isOperator: kind !== 'policy',
            pattern,
            applyTo: 'quorum_queues',
            priority,
            definition,
          };
        });
      });
      return [...named, ...[...wide].map((each) => ({ ...each, name: nameIt() }))];
    });
  });
}
