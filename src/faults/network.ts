// Faults on the links between nodes, and between nodes and clients.

import { EnvironmentError } from '../base/errors.js';
import { counted, listed } from '../base/formatting.js';
import { helperScript } from '../base/package.js';
import { settleAll, waitFor } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { evaluate } from '../cluster/evaluate.js';
import type { Node } from '../cluster/node.js';
import { fromPorts, shareOf, toPorts } from '../runtime/nftables.js';
import { milliseconds } from '../scenario/duration.js';
import { CLIENT_PORTS } from '../scenario/endpoint.js';
import type { Fault } from '../scenario/faults.js';
import {
  addRules,
  blockClients,
  droppedIn,
  isCut,
  isOf,
  isSilenced,
  isTargetOf,
  PROOF_MS,
  removeRules,
  tablesOn,
  talliesOf,
} from './firewall.js';
import {
  type FaultHandler,
  type FaultHandlers,
  type Injection,
  onEach,
  othersOn,
  type Proof,
  type Use,
} from './handler.js';

const DISCARD_PORT = 9;

/** One direction of the link between two nodes. */
interface Path {
  readonly from: Node;
  readonly to: Node;
}

function pathsFrom(senders: readonly Node[], receivers: readonly Node[]): Path[] {
  const paths = senders.flatMap((from) => receivers.filter((to) => to !== from).map((to) => ({ from, to })));
  if (paths.length === 0) throw new EnvironmentError('there is no link between those nodes');
  return paths;
}

function bothWays(one: readonly Node[], other: readonly Node[]): Path[] {
  const paths = [...pathsFrom(one, other), ...pathsFrom(other, one)];
  return [...new Map(paths.map((path) => [`${path.from.name} ${path.to.name}`, path])).values()];
}

/** Every path that leaves a group. The nodes that are in none make one more. */
function pathsAcross({ nodes }: Cluster, groups: Injection['groups']): Path[] {
  const twice = groups.flat().find((node, index, all) => all.indexOf(node) !== index);
  if (twice) throw new EnvironmentError(`${twice.name} is in two groups`);
  const groupOf = (node: Node): number => groups.findIndex((group) => group.includes(node));
  const paths = pathsFrom(nodes, nodes).filter(({ from, to }) => groupOf(from) !== groupOf(to));
  if (paths.length === 0) throw new EnvironmentError('every node is on the same side');
  return paths;
}

/** Returns once each of the node's new rules has dropped a packet. */
function proveDropping(node: Node, senders: readonly Node[], injection: Injection): Promise<Proof> {
  // A new rule cannot count the packets that an older one drops first.
  const isCutAlready = async (from: Node): Promise<boolean> =>
    (await settleAll([isCut(from, node, injection), isSilenced(from), isSilenced(node)])).includes(true);
  const probe = async (): Promise<Proof> => {
    const tallies = await talliesOf(node, injection);
    const quiet = senders.filter((_, index) => !tallies[index]?.dropped);
    const excused = await settleAll(quiet.map(isCutAlready));
    const unproven = quiet.filter((_, index) => !excused[index]);
    if (unproven.length === 0) return `${node.name} ${droppedIn(tallies)}`;
    // A node whose broker is down sends nothing by itself.
    const script = `for _ in {1..200}; do echo >/dev/udp/$1/${DISCARD_PORT}; done 2>/dev/null; true`;
    const address = await node.machine.address();
    await settleAll(unproven.map(({ machine }) => machine.runOnHost('send a probe', script, address)));
    throw new Error(`nothing from ${unproven.map(({ name }) => name).join(', ')} was dropped`);
  };
  return waitFor(probe, { what: `packet dropped by ${node.name}'s new rules`, ms: PROOF_MS, every: 10 });
}

/** Drops every packet on these paths, or a share of them. */
async function drop(injection: Injection, paths: readonly Path[], percent?: number): Promise<Proof> {
  const receivers = [...new Set(paths.map(({ to }) => to))];
  const sendersTo = (node: Node): Node[] => paths.filter(({ to }) => to === node).map(({ from }) => from);
  const matchOf = async ({ machine }: Node): Promise<string> => {
    const match = `ip saddr ${await machine.address()}`;
    return percent === undefined ? match : shareOf(match, percent);
  };
  // A target that only sends gets a table too, with no rule in it, to show that the fault is its own.
  const holders = [...new Set([...receivers, ...injection.nodes])];
  const rules = await settleAll(holders.map((node) => settleAll(sendersTo(node).map(matchOf))));
  await settleAll(holders.map((node, index) => addRules(node, injection, rules[index] ?? [])));
  return (await settleAll(receivers.map((node) => proveDropping(node, sendersTo(node), injection)))).join(', ');
}

function byRules<F extends Fault>(fault: F, inject: FaultHandler<F>['inject']): FaultHandler<F> {
  return {
    inject,
    isActive: (node, _, only) => isTargetOf(fault, node, only),
    undo: (node, _, only) => removeRules(node, (table) => isOf(table, fault, only)),
  };
}

async function roundTrip({ from, to }: Path, delayMs: number): Promise<string> {
  // With a deadline, ping goes on until it has its five answers: the first packets may meet a detour still opening.
  const output = await from.machine.runOnHost(
    `ping ${to.name}`,
    'ping -c 5 -i 0.1 -w 20 "$1"',
    await to.machine.address(),
  );
  const times = [...output.matchAll(/time=([\d.]+)/g)].map(([, time]) => Number(time)).sort((a, b) => a - b);
  const median = times[Math.floor(times.length / 2)] ?? 0;
  // wirefilter counts in whole milliseconds, and may round each direction down.
  if (median < Math.max(delayMs, 2 * delayMs - 2)) {
    throw new EnvironmentError(`the round trip from ${from.name} to ${to.name} is ${median} ms, not ${2 * delayMs}`);
  }
  return `${from.name}-${to.name} ${median} ms`;
}

function delayedPeers(node: Node, { groups: [from = [], to = []] }: Use<'delay'>): Promise<string[]> {
  const paths = bothWays(from, to).filter((path) => path.from === node);
  return settleAll(paths.map((path) => path.to.machine.address()));
}

async function delayTo(node: Node, peers: readonly string[], { args }: Use<'delay'>): Promise<void> {
  const ms = String(milliseconds(args.by));
  await node.machine.runOnHost(`delay ${node.name}'s packets`, helperScript('delay.sh'), ms, ...peers);
}

/** Each of its links goes back to the latest other delay that is in force on it, or to none. */
async function undoDelay(node: Node, only: Injection<'delay'>): Promise<Proof> {
  let peers = await delayedPeers(node, only);
  const kept: string[] = [];
  for (const other of othersOn(node, only).toReversed()) {
    const shared = (await delayedPeers(node, other)).filter((peer) => peers.includes(peer));
    if (shared.length === 0) continue;
    await delayTo(node, shared, other);
    kept.push(other.args.by);
    peers = peers.filter((peer) => !shared.includes(peer));
  }
  if (peers.length > 0) await removeDetours(node, peers);
  return kept.length > 0 ? `another delay of ${listed(kept)} is in force` : 'delay removed';
}

/** The rules that cluster/helper/delay.sh adds. */
const DETOURS = 'ip rule show priority 100';
const REMOVE_DETOURS = `[ $# -gt 0 ] || set -- $(${DETOURS} | sed 's/.* to \\([^ ]*\\).*/\\1/')
  for peer; do ip rule del iif lo to "$peer" priority 100; [ -z "$(${DETOURS} to "$peer")" ] || exit; done`;

/** With no peers, it removes all. */
async function removeDetours(node: Node, peers: readonly string[]): Promise<void> {
  await node.machine.runOnHost(`remove ${node.name}'s delay`, REMOVE_DETOURS, ...peers);
}

function detoursOn(node: Node): Promise<string> {
  return node.machine.runOnHost(`read ${node.name}'s routes`, `${DETOURS} 2>/dev/null; true`);
}

async function hasDetours(node: Node): Promise<boolean> {
  return (await detoursOn(node)) !== '';
}

export const networkFaults: FaultHandlers<
  'isolate' | 'partition' | 'cut' | 'packetLoss' | 'flap' | 'blip' | 'cutClients' | 'dropConnections' | 'delay'
> = {
  isolate: byRules('isolate', (it, { cluster }) => drop(it, pathsAcross(cluster, it.groups))),
  partition: byRules('partition', (it, { cluster }) => drop(it, pathsAcross(cluster, it.groups))),

  cut: byRules('cut', (it) => {
    const [from = [], to = []] = it.groups;
    return drop(it, it.args.oneWay ? pathsFrom(from, to) : bothWays(from, to));
  }),

  packetLoss: byRules('packetLoss', (it, { cluster }) => {
    const eachAlone = it.nodes.map((node) => [node]);
    return drop(it, pathsAcross(cluster, eachAlone), it.args.percent);
  }),

  cutClients: byRules(
    'cutClients',
    onEach((node, _, it) => blockClients(node, it, [toPorts(CLIENT_PORTS)], [fromPorts(CLIENT_PORTS)])),
  ),

  dropConnections: {
    inject: async ({ nodes }, { cluster }) =>
      `the balancer closed ${counted(await cluster.balancer.drop(nodes.map(({ name }) => name)), 'connection')}`,
  },

  flap: {
    async conduct({ args: { down, up, times }, ...it }, { apply, heal, hold }) {
      const round: Injection = { ...it, fault: 'isolate', args: it.nodes.map(({ name }) => name) };
      for (let count = 1; count <= times; count++) {
        await apply(round);
        const goesOn = await hold(milliseconds(down));
        await heal(round);
        if (!goesOn || count === times || !(await hold(milliseconds(up)))) break;
      }
      return it.nodes;
    },
  },

  // Closing Erlang's connections is what a reset does to them, and needs nothing of the kernel. They reopen by themselves.
  blip: {
    async inject({ nodes }, { cluster, signal }) {
      const paths = pathsFrom(nodes, cluster.nodes);
      const counts = await settleAll(
        nodes.map((node) => {
          const peers = paths.filter(({ from }) => from === node).map(({ to }) => `'rabbit@${to.hostname}'`);
          return evaluate<number>(node, `length(lists:filter(fun erlang:disconnect_node/1, [${peers}]))`, signal);
        }),
      );
      const closed = counts.reduce((sum, count) => sum + count, 0);
      if (closed === 0) throw new EnvironmentError('there was no open link to reset');
      return `${counted(closed, 'link')} reset`;
    },
  },

  delay: {
    async inject(it) {
      const [from = [], to = []] = it.groups;
      const ms = milliseconds(it.args.by);
      const pairs = pathsFrom(from, to);
      await settleAll(it.nodes.map(async (node) => delayTo(node, await delayedPeers(node, it), it)));
      return `round trips: ${(await settleAll(pairs.map((pair) => roundTrip(pair, ms)))).join(', ')}`;
    },
    async isActive(node, _, only) {
      const rules = await detoursOn(node);
      return only ? (await delayedPeers(node, only)).some((peer) => rules.split(/\s/).includes(peer)) : rules !== '';
    },
    async undo(node, _, only) {
      if (only) return undoDelay(node, only);
      await removeDetours(node, []);
      return 'delay removed';
    },
  },
};

/** Whether some node has rules or delayed links, which a node at a new address would get around. */
export async function hasNetworkFault({ nodes }: Cluster): Promise<boolean> {
  const found = await settleAll(nodes.map(async (node) => (await tablesOn(node)).length > 0 || hasDetours(node)));
  return found.includes(true);
}
