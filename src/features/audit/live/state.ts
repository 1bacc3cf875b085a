// Makes what a run's probe would have made, as far as RabbitMQ's listings tell it. Nodes go by their Erlang names.
import { grouped } from '../../../base/grouped.js';
import type { ClusterState, Dispute, Group, Link, Member, NodeCondition } from '../../../history/cluster-state.js';
import { isRunning, membersIn } from './admit.js';
import { type Row, rowsOf } from './collected.js';
import type { NodeLog } from './logs.js';
import { raftMember, type View, vhostsIn } from './queues.js';

function restrictionsOf(name: string, { alarms, maintenance_status: modes }: Row<'cluster_status'>): string[] {
  return [
    ...alarms.flatMap(({ node, resource }) => (node === name ? `a ${resource} alarm` : [])),
    ...(/^(?!not ).*maintenance/.test(modes[name] ?? '') ? ['maintenance mode'] : []),
  ];
}

/** Nothing if no node names one, and this node does not say that all run. One that never heard of a vhost does not list it. */
function deadVhostsOf({ node, look }: View, views: readonly View[]): Pick<NodeCondition, 'deadVhosts'> {
  const own = rowsOf(look, 'list_vhosts');
  const others = views
    .flatMap((view) => rowsOf(view.look, 'list_vhosts') ?? [])
    .filter((row) => !own?.some(({ name }) => name === row.name));
  const deadVhosts = [
    ...new Set(
      [...(own ?? []), ...others].flatMap(({ name, cluster_state: on }) => (on[node] === 'stopped' ? name : [])),
    ),
  ];
  return deadVhosts.length > 0 || own?.every(({ cluster_state: on }) => on[node] === 'running') ? { deadVhosts } : {};
}

function nodesIn(views: readonly View[], logs: readonly NodeLog[]): NodeCondition[] {
  const statuses = views.flatMap(({ look }) => rowsOf(look, 'cluster_status') ?? []);
  const names = new Set([...views.map(({ node }) => node), ...views.flatMap(({ look }) => membersIn(look))]);
  return [...names].sort().map((name): NodeCondition => {
    const rabbitmq = statuses.map(({ versions }) => versions[name]?.rabbitmq_version).find(Boolean);
    const known = {
      name,
      erlangName: name,
      ...(rabbitmq && { rabbitmq }),
      log: logs.find(({ node }) => node === name)?.entries ?? [],
    };
    const view = views.find(({ node }) => node === name);
    const [own] = rowsOf(view?.look, 'cluster_status') ?? [];
    if (own)
      return {
        ...known,
        state: 'running',
        members: membersIn(view?.look),
        sees: own.running_nodes,
        partitionedFrom: own.partitions[name] ?? [],
        restrictions: restrictionsOf(name, own),
        ...deadVhostsOf({ node: name, look: view?.look }, views),
      };
    if (isRunning(view?.look)) return { ...known, state: 'running' };
    const isReached = rowsOf(view?.look, 'is_running') !== undefined;
    // Tools that lack the Erlang cookie answer as they do for a node that is down, so only its peers can say that it is.
    if (statuses.length > 0 && !statuses.some(({ running_nodes: running }) => running.includes(name)))
      return isReached
        ? { ...known, state: 'down', reason: 'does not run RabbitMQ', halt: 'stopped' }
        : { ...known, state: 'down', reason: view ? 'is down' : 'is down or cut off' };
    if (isReached)
      return {
        ...known,
        state: 'unknown',
        reason: 'RabbitMQ is stopped there, or still boots: run "rabbitmqctl start_app", and collect again',
      };
    const reason = view
      ? "RabbitMQ's tools do not reach it there: start it, or collect as a user who has its Erlang cookie"
      : 'it runs, and no file is of it: collect there too';
    return { ...known, state: 'unknown', reason };
  });
}

/** The status lists only the members that run. One node's answer is taken, so that its rows are of one moment. */
function storeIn(views: readonly View[], nodes: readonly NodeCondition[]): Group[] {
  const answers = views.flatMap(({ node, look }) => {
    const rows = rowsOf(look, 'metadata_store_status');
    const members = membersIn(look).toSorted();
    // Up to 3.13.6 the status is Khepri's also under Mnesia, where each node leads an unused store of its own.
    const isMnesia =
      rows?.some((row) => row['Metadata Store'] === 'mnesia') ||
      rowsOf(look, 'cluster_status')?.[0]?.feature_flags.some(
        ({ name, state }) => name === 'khepri_db' && state === 'disabled',
      );
    return rows && members.length > 0 ? { node, rows: isMnesia ? [] : rows, members, isMnesia } : [];
  });
  const [fullest] = answers.toSorted((a, b) => b.rows.length - a.rows.length);
  if (!fullest) return [];
  const members = nodes.map(({ name: node, state }): Member => {
    const row = fullest.rows.find((each) => each['Node Name'] === node);
    if (row) return raftMember(row);
    return { node, role: state === 'down' ? 'down' : fullest.isMnesia ? 'mnesia' : 'unknown' };
  });
  const lists = [...grouped(answers, (each) => String(each.members)).values()].map((alike) => ({
    by: alike.map(({ node }) => node),
    members: alike[0]?.members ?? [],
  }));
  return [{ kind: 'store', process: 'rabbitmq_metadata', members, ...(lists.length > 1 && { lists }) }];
}

function coordinatorIn(views: readonly View[]): Group[] {
  const rows = views.map(({ look }) => rowsOf(look, 'coordinator_status')).find((each) => each?.length);
  return rows ? [{ kind: 'coordinator', process: 'rabbit_stream_coordinator', members: rows.map(raftMember) }] : [];
}

/** A node lists the bindings from its own copy of the metadata, and among them the default binding of each queue. */
function disputesIn(views: readonly View[]): Dispute[] {
  return [...new Set(views.flatMap(({ look }) => vhostsIn(look)))].flatMap((vhost) => {
    const witnesses = views.filter(
      ({ look }) =>
        rowsOf(look, 'list_bindings', vhost) || (rowsOf(look, 'list_vhosts') && !vhostsIn(look).includes(vhost)),
    );
    const rows = witnesses.flatMap(({ node, look }) =>
      (rowsOf(look, 'list_bindings', vhost) ?? []).map((row) => ({ node, row })),
    );
    return [...grouped(rows, ({ row }) => JSON.stringify(row)).values()].flatMap((alike) => {
      const listedBy = [...new Set(alike.map(({ node }) => node))];
      const missingOn = witnesses.map(({ node }) => node).filter((node) => !listedBy.includes(node));
      const row = alike[0]?.row;
      if (!row || missingOn.length === 0) return [];
      const { source_name: from, destination_name: to, routing_key: key } = row;
      const what =
        from === '' ? `the queue ${to}` : `the binding from ${from} to ${to} with the key ${JSON.stringify(key)}`;
      return { what, vhost, ...(row.destination_kind === 'queue' && { queue: to }), listedBy, missingOn };
    });
  });
}

export function stateOf(
  views: readonly View[],
  queues: readonly Group[],
  links: readonly Link[],
  logs: readonly NodeLog[],
): ClusterState {
  const nodes = nodesIn(views, logs);
  // No listing says where a queue lives that no node serves, but the log of its node does.
  const housed = queues.map((group) => {
    if (group.members.length > 0) return group;
    const [home, other] = nodes.filter(
      ({ log = [] }) => nodes.length === 1 || log.some(({ about }) => about.includes(group.name ?? '')),
    );
    return home && !other ? { ...group, members: [{ node: home.name, role: 'down' }] } : group;
  });
  return {
    nodes,
    groups: [...storeIn(views, nodes), ...coordinatorIn(views), ...housed],
    disputes: disputesIn(views),
    leftovers: [],
    links,
  };
}
