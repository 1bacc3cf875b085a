// What a running cluster holds, in the form that the audit's rules take.
import { UsageError } from '../../../base/errors.js';
import { type Place, placeName } from '../../../base/place.js';
import { redactor } from '../../../base/secrets/hide.js';
import type { LiveCluster } from '../../../definitions/live.js';
import { definitionsFrom } from '../../../definitions/read/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { membersIn } from './admit.js';
import { answerTo, type Command, jsonOf, type Row, rowsOf } from './collected.js';
import { type SeenQueue, typeOf, type View, vhostsIn } from './queues.js';

const NEEDED: readonly Command[] = [
  'list_queues',
  'list_bindings',
  'list_exchanges',
  'list_policies',
  'list_operator_policies',
];

/** Some versions print it as JSON inside a string. */
export function policyDefinition({ definition }: Row<'list_policies'>): unknown {
  return typeof definition === 'string' ? jsonOf(definition) : definition;
}

/** The listing garbles what is nested, and no rule reads it. */
function argumentsOf(table: Row<'list_queues'>['arguments']): Record<string, unknown> {
  return Object.fromEntries(table.flatMap(([key, , value]) => (typeof value === 'object' ? [] : [[key, value]])));
}

/** By the account of the node that knows the most others. `queues` are those that are there to stay. */
export function liveCluster(views: readonly View[], queues: readonly SeenQueue[]): LiveCluster | undefined {
  const [{ look } = { look: undefined }] = views.toSorted(
    (a, b) => membersIn(b.look).length - membersIn(a.look).length,
  );
  const at = answerTo(look, 'cluster_status')?.at;
  const versions = views.flatMap((view) =>
    (rowsOf(view.look, 'status') ?? []).flatMap(({ rabbitmq_version: version }) => {
      const value = /^\d{1,3}\.\d{1,3}\.\d{1,4}/.exec(version)?.[0];
      return value === undefined ? [] : { value, at: answerTo(view.look, 'status')?.at as Place };
    }),
  );
  const [oldest] = versions.sort((a, b) => a.value.localeCompare(b.value, 'en', { numeric: true }));
  if (!at || !oldest || membersIn(look).length === 0) return undefined;

  const vhosts = vhostsIn(look).filter((vhost) => NEEDED.every((command) => rowsOf(look, command, vhost)));
  const all = <C extends Command>(command: C): (Row<C> & { vhost: string; at: Place })[] =>
    vhosts.flatMap((vhost) => {
      const { file, line } = answerTo(look, command, vhost)?.at ?? at;
      return (rowsOf(look, command, vhost) ?? []).map((row, index) =>
        Object.assign({ vhost, at: { file, line: line + 2 + index } }, row),
      );
    });
  const held = queues.filter(({ vhost }) => vhosts.includes(vhost));
  const ids = new Set(held.map(idOf));
  const policyOf = (policy: Row<'list_policies'>): object => ({ ...policy, definition: policyDefinition(policy) });
  const lists: Record<string, readonly (object & { at?: Place })[]> = {
    vhosts: vhosts.map((name) => ({ name, at })),
    queues: held.map(({ vhost, name, row, group, at }) => ({
      ...{ vhost, name, at, durable: row?.durable ?? true, auto_delete: row?.auto_delete ?? false },
      arguments: {
        ...argumentsOf(row?.arguments ?? []),
        'x-queue-type': (row && typeOf(row)) ?? group?.kind ?? 'classic',
      },
    })),
    exchanges: all('list_exchanges').flatMap((each) =>
      each.name === '' || each.name.startsWith('amq.') ? [] : { ...each, arguments: argumentsOf(each.arguments) },
    ),
    bindings: all('list_bindings').flatMap(
      ({ source_name: source, destination_name: destination, destination_kind: kind, ...rest }) =>
        source === '' || (kind === 'queue' && !ids.has(idOf({ vhost: rest.vhost, name: destination })))
          ? []
          : { ...rest, source, destination, destination_type: kind },
    ),
    policies: all('list_policies').map(policyOf),
    parameters: all('list_operator_policies').map((each) => ({
      ...each,
      component: 'operator_policy',
      value: policyOf(each),
    })),
  };
  const placeOf = (list: unknown, index: unknown): Place => lists[String(list)]?.[Number(index)]?.at ?? at;
  const definitions = definitionsFrom(lists, {
    redact: redactor(),
    placeOf,
    refusal: ([list, index], cause) => new UsageError(`${placeName(placeOf(list, index))}: ${cause}`),
  });
  const withMembers = definitions.queues.map((queue, index) => {
    const group = held[index]?.group;
    return {
      ...queue,
      live: {
        rabbitmq: oldest.value,
        members:
          group?.kind === 'classic' ? undefined : group?.members.filter(({ vote }) => vote !== 'non_voter').length,
      },
    };
  });
  return {
    rabbitmq: oldest,
    nodes: { value: membersIn(look).length, at },
    definitions: { ...definitions, queues: withMembers },
  };
}
