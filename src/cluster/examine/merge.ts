// Makes one picture of what the nodes of a cluster said about themselves.

import { grouped } from '../../base/grouped.js';
import type {
  ClusterState,
  Dispute,
  Group,
  Leftover,
  Link,
  Member,
  NodeCondition,
} from '../../history/cluster-state.js';
import { idWithKind } from '../../rabbitmq/resources.js';
import type { GroupReport, NodeReport } from './probe.js';

/** By the name of the node. Those in a report are already the lab's. */
type Reports = ReadonlyMap<string, NodeReport>;
type By<T> = T & { readonly node: string };

function allOf<T>(reports: Reports, list: (report: NodeReport) => readonly T[]): By<T>[] {
  return [...reports].flatMap(([node, report]) => list(report).map((each) => ({ ...each, node })));
}

function groupOf(views: readonly By<GroupReport>[], nodes: readonly NodeCondition[]): Group {
  const { node: _, own: __, listed: ___, ...identity } = views[0] as By<GroupReport>;
  const kept = views.flatMap(({ node, listed, own }) =>
    [listed, own?.peers].flatMap((members) => (members ? { node, members: members.toSorted() } : [])),
  );
  const lists = [...grouped(kept, ({ members }) => String(members)).values()].map((alike) => ({
    by: [...new Set(alike.map(({ node }) => node))],
    members: alike[0]?.members ?? [],
  }));
  // The store and the coordinator are reported only by their members.
  const reporters = views.flatMap(({ node, listed }) => (listed ? [] : node));
  const names = [...new Set([...lists.flatMap(({ members }) => members), ...reporters])].sort();
  const members = names.map((node): Member => {
    const { peers: _, counts: __, ...own } = views.find((view) => view.node === node)?.own ?? { role: 'down' };
    return {
      node,
      ...own,
      ...(nodes.some((each) => each.name === node && each.state === 'unknown') && { role: 'unknown' }),
    };
  });
  const [leader] = views
    .filter(({ own }) => own?.role === 'leader')
    .sort((a, b) => (b.own?.term ?? 0) - (a.own?.term ?? 0));
  return {
    ...identity,
    members,
    ...(lists.length > 1 && { lists }),
    ...(leader?.own?.counts && { counts: leader.own.counts }),
  };
}

function disputesIn(reports: Reports): Dispute[] {
  const things = allOf(reports, ({ groups, exchanges, bindings }) => [
    ...groups.flatMap(({ vhost, name, kind }) =>
      vhost === undefined || name === undefined ? [] : { what: `the queue ${name}`, vhost, queue: name, more: kind },
    ),
    ...exchanges.map(([vhost, name]) => ({ what: `the exchange ${name}`, vhost, more: '' })),
    ...bindings.map(([vhost, from, kind, to, key, args]) => ({
      what: `the binding from ${from} to ${to} with the key ${JSON.stringify(key)}`,
      vhost,
      ...(kind === 'queue' && { queue: to }),
      more: `${kind} ${args}`,
    })),
  ]);
  return [...grouped(things, ({ what, vhost, more }) => `${more}\n${vhost}\n${what}`).values()].flatMap((alike) => {
    const listedBy = alike.map(({ node }) => node);
    const missingOn = [...reports.keys()].filter((node) => !listedBy.includes(node));
    const { node: _, more: __, ...thing } = alike[0] as (typeof alike)[number];
    return missingOn.length === 0 ? [] : { ...thing, listedBy, missingOn };
  });
}

function leftoversIn(reports: Reports, groups: readonly Group[]): Leftover[] {
  const byProcess = new Map(groups.map((group) => [group.process, group]));
  const kept = allOf(reports, ({ kept }) =>
    (['quorum', 'stream'] as const).flatMap((kind) => kept[kind].map((process) => ({ kind, process }))),
  );
  return kept.flatMap((member) => {
    const { members = [], vhost, name } = byProcess.get(member.process) ?? {};
    if (members.some(({ node }) => node === member.node)) return [];
    return { ...member, ...(vhost !== undefined && name !== undefined && { queue: { vhost, name } }) };
  });
}

function linksIn(reports: Reports): Link[] {
  const running = grouped(
    allOf(reports, ({ links }) => links ?? []),
    idWithKind,
  );
  const defined = new Map(allOf(reports, ({ definedLinks }) => definedLinks).map((each) => [idWithKind(each), each]));
  const silentOn = [...reports].flatMap(([node, { links }]) => (links ? [] : node));
  const links = [...defined].flatMap(([key, { kind, vhost, name, upstreams }]) => {
    const known = [...grouped(running.get(key) ?? [], ({ upstream = '' }) => upstream)].map(
      ([upstream, on]): Link => ({
        ...{ kind, vhost, name, ...(upstream !== '' && { upstream }) },
        on: on.map(({ node, state }) => ({ node, state })),
      }),
    );
    return known.length < upstreams ? [...known, { kind, vhost, name, on: [] }] : known;
  });
  return silentOn.length === 0 ? links : links.map((link) => ({ ...link, silentOn }));
}

export function merged(nodes: readonly NodeCondition[], reports: Reports): ClusterState {
  const views = grouped(
    allOf(reports, ({ groups }) => groups),
    idWithKind,
  );
  const unheard = nodes.map(({ name: node }): By<GroupReport> => ({ node, kind: 'store', own: null }));
  const groups = (reports.size > 0 ? [...views.values()] : [unheard]).map((each) => groupOf(each, nodes));
  return {
    nodes,
    groups,
    disputes: disputesIn(reports),
    leftovers: leftoversIn(reports, groups),
    links: linksIn(reports),
  };
}
