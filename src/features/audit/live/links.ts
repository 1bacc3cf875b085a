// The shovels and federation links that are defined, and what the nodes say of each.

import { isTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Link } from '../../../history/cluster-state.js';
import { idWithKind } from '../../../rabbitmq/resources.js';
import { isRunning } from './admit.js';
import { type Look, type Row, rowsOf } from './collected.js';
import { policyDefinition } from './definitions.js';
import { typeOf, type View, vhostsIn } from './queues.js';

/** `shovel_status` names no node. */
export const SOME_NODE = 'some node';

type Defined = Pick<Link, 'kind' | 'vhost' | 'name'> & { readonly upstreams: number };

function definedIn(look: Look | undefined, vhost: string): Defined[] {
  const parameters = rowsOf(look, 'list_parameters', vhost) ?? [];
  const named = (wanted: string): string[] =>
    parameters.flatMap(({ component, name }) => (component === wanted ? name : []));
  const [upstreams, sets] = [named('federation-upstream'), named('federation-upstream-set')];
  const counts = new Map(
    (rowsOf(look, 'list_policies', vhost) ?? []).map((policy) => {
      const definition = policyDefinition(policy);
      const { 'federation-upstream': one, 'federation-upstream-set': set } = isTable(definition) ? definition : {};
      // What a set holds is not collected, so it counts as one.
      return [
        policy.name,
        set === 'all' ? upstreams.length : Number(sets.includes(String(set)) || upstreams.includes(String(one))),
      ];
    }),
  );
  // Federation leaves its own queues and exchanges alone.
  const isOwn = ({ arguments: table }: { arguments: readonly (readonly unknown[])[] }): boolean =>
    table.some(([key]) => key === 'x-internal-purpose');
  const exchanges = (rowsOf(look, 'list_exchanges', vhost) ?? []).filter((each) => each.name !== '' && !each.internal);
  const queues = (rowsOf(look, 'list_queues', vhost) ?? []).filter(
    (each) => typeOf(each) !== 'stream' && !each.exclusive && !isOwn(each),
  );
  return [
    ...named('shovel').map((name) => ({ kind: 'shovel' as const, vhost, name, upstreams: 1 })),
    ...exchanges.map(({ name, policy }) => ({
      kind: 'exchange' as const,
      vhost,
      name,
      upstreams: counts.get(policy) ?? 0,
    })),
    ...queues.map(({ name, policy }) => ({ kind: 'queue' as const, vhost, name, upstreams: counts.get(policy) ?? 0 })),
  ].filter((each) => each.upstreams > 0);
}

/** Each node runs its own copy of a shovel of advanced.config, which has no vhost. The worst one stands for them all. */
function shovelsIn(rows: readonly Row<'shovel_status'>[]): Row<'shovel_status'>[] {
  const all = rows.map((row) => (['blocked', 'flow'].includes(row.state) ? { ...row, state: 'running' } : row));
  return [...grouped(all, ({ vhost, name }) => JSON.stringify([vhost, name])).values()].flatMap((copies) =>
    copies[0]?.vhost === '' ? (copies.find(({ state }) => state !== 'running') ?? copies[0]) : copies,
  );
}

/** The definitions are listed only in the `last` look. `unread` are the links whose status some node did not give. */
export function linksIn(views: readonly View[], last: readonly View[]): { links: Link[]; unread: Link[] } {
  const running = views.filter(({ look }) => isRunning(look));
  // Each node lists the shovels of the whole cluster.
  const shovels = running.map(({ look }) => rowsOf(look, 'shovel_status')).find(Boolean);
  const statuses = [
    ...shovelsIn(shovels ?? []).map(({ vhost, name, state }) => ({
      kind: 'shovel' as const,
      vhost: vhost || '/',
      name,
      upstream: '',
      node: SOME_NODE,
      state,
    })),
    ...running.flatMap(({ node, look }) =>
      (rowsOf(look, 'federation_status') ?? []).map((row) => ({
        kind: row.type,
        vhost: row.vhost,
        name: row[row.type],
        upstream: row.upstream,
        node,
        state: row.status,
      })),
    ),
  ];
  const known = grouped(statuses, idWithKind);
  const defined = last.flatMap(({ look }) => vhostsIn(look).flatMap((vhost) => definedIn(look, vhost)));
  // A shovel of advanced.config is no parameter.
  const fixed = (shovels ?? []).flatMap(({ vhost, name }) =>
    vhost === '' ? { kind: 'shovel' as const, vhost: '/', name, upstreams: 1 } : [],
  );
  const all = [...new Map([...defined, ...fixed].map((each) => [idWithKind(each), each]))].flatMap(
    ([key, { upstreams, ...link }]) => {
      const links = [...grouped(known.get(key) ?? [], ({ upstream }) => upstream)].map(
        ([upstream, on]): Link => ({
          ...link,
          ...(upstream !== '' && { upstream }),
          on: on.map(({ node, state }) => ({ node, state })),
        }),
      );
      return links.length < upstreams ? [...links, { ...link, on: [] }] : links;
    },
  );
  const lacksFederation = running.some(({ look }) => !rowsOf(look, 'federation_status'));
  const isUnread = ({ kind, on }: Link): boolean => {
    const runs = on.filter(({ state }) => state === 'running').length;
    return kind === 'shovel' ? !shovels || runs > 1 : lacksFederation && runs === 0;
  };
  return { links: all.filter((each) => !isUnread(each)), unread: all.filter(isUnread) };
}
