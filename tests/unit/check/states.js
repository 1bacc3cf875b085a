// Looks at a cluster, as a run records them.
export const NODES = ['n1', 'n2', 'n3'];

export function node(name, changes = {}) {
  const running = { state: 'running', members: NODES, sees: NODES, partitionedFrom: [], log: [] };
  return { name, erlangName: `rabbit@${name}`, ...running, ...changes };
}

/** n1 leads it. `members` has the changes to each member, by node. */
export function group({ members = {}, ...changes } = {}) {
  const level = { term: 2, applied: 100, committed: 100 };
  return {
    ...{ kind: 'quorum', vhost: '/', name: 'orders', process: '%2F_orders', ...changes },
    members: NODES.map((name) => ({
      node: name,
      role: name === 'n1' ? 'leader' : 'follower',
      ...level,
      ...members[name],
    })),
  };
}

/** `nodes` has the changes to each node, by name. */
export function state({ nodes = {}, ...changes } = {}) {
  const empty = { groups: [], disputes: [], leftovers: [], links: [] };
  return { nodes: NODES.map((name) => node(name, nodes[name])), ...empty, ...changes };
}
