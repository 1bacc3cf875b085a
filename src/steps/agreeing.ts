// Which nodes a change of topology can reach while faults are in force, and so which are asked for it and waited for.

import { DeadlineError, settleAll, waitFor } from '../base/wait.js';
import { evaluate } from '../cluster/evaluate.js';
import type { Node } from '../cluster/node.js';
import { resolve } from '../cluster/targets.js';
import { ANSWER_MS } from '../cluster/within.js';
import { reachOf } from '../faults/reach.js';
import { FAULTS, type FaultSpec } from '../scenario/faults.js';
import type { Site } from '../scenario/sites.js';
import type { StepContext } from './context.js';

const ELECTION_MS = 30_000;
/**
 * How long the broker may take over a change. It calls the nodes of a queue's members, and waits for a silent one until
 * Erlang gives that node up, which by default takes up to 75 s.
 */
export const CHANGE_MS = 150_000;

/** Khepri sends every change from its leader. Mnesia writes to the hosts that it takes to run, and a split outlasts the cut. */
type StoreView =
  { readonly leads: boolean; readonly writesTo?: never } | { readonly leads?: never; readonly writesTo: string[] };

function storeView(node: Node, signal: AbortSignal): Promise<StoreView> {
  const expression = `true = rabbit:is_running(),
    case rabbit_khepri:is_enabled() of
      true -> #{leads => maps:get(state, ra:key_metrics({rabbitmq_metadata, node()})) =:= leader};
      _ -> #{writesTo => [lists:last(binary:split(atom_to_binary(Each), <<"@">>)) || Each <- mnesia:system_info(running_db_nodes)]}
    end`;
  return evaluate(node, expression, signal);
}

function blocked({ injector }: StepContext, what: FaultSpec['blocks']): string[] {
  return injector.lasting.flatMap(({ fault, nodes }) => (FAULTS[fault].blocks === what ? nodes : []));
}

interface Side {
  readonly nodes: readonly Node[];
  /** They are a majority under Khepri, and have no leader yet. */
  readonly isElecting: boolean;
}

async function sideOf(context: StepContext, site: Site, via?: Node): Promise<Side> {
  const { cluster, signal, judge, stoppedByTool } = context;
  const able = cluster.runningIn(site).filter((node) => !stoppedByTool.has(node));
  if (able.length < 2 || !judge.record?.timeline.faults.length) return { nodes: able, isElecting: false };
  const { answers } = await cluster.askAll(storeView, signal, ANSWER_MS);
  const isSplit = blocked(context, 'peers').length > 0;
  const sides = await settleAll(
    able.map(async (hub) => {
      const view = answers.get(hub);
      const nodes = (isSplit ? await reachOf(cluster, hub) : able).filter(
        (node) => able.includes(node) && (view?.writesTo?.includes(node.hostname) ?? true),
      );
      return { hub, view, nodes, isMajority: nodes.length > cluster.peersOf(hub).length / 2 };
    }),
  );
  // A leader that is cut off goes on calling itself so.
  const led = sides.find(({ view, isMajority }) => view?.leads && isMajority);
  const [largest] = sides.toSorted((a, b) => Number(!a.view) - Number(!b.view) || b.nodes.length - a.nodes.length);
  const side = led ?? sides.find(({ hub }) => hub === via) ?? (largest as (typeof sides)[number]);
  return { nodes: side.nodes, isElecting: side.isMajority && side.view?.leads === false };
}

/**
 * The nodes that learn of a change: those that the leader of the metadata store reaches. With no such leader they are the
 * side of `via`, or the largest side. A node whose disk takes no writes is left out, unless no other is left.
 */
export async function agreeingNodes(context: StepContext, site: Site = 'first', via?: Node): Promise<readonly Node[]> {
  return preferred((await sideOf(context, site, via)).nodes, blocked(context, 'exit'));
}

function preferred(nodes: readonly Node[], unfit: readonly string[]): readonly Node[] {
  const fit = nodes.filter(({ name }) => !unfit.includes(name));
  return fit.length > 0 ? fit : nodes;
}

/**
 * Lets the metadata store replace a leader that it has lost, since a request that goes to the old one is never answered.
 * If none is elected, the request is made all the same, and the broker's answer says what is wrong.
 */
export async function awaitStore(context: StepContext, site: Site = 'first', via?: Node): Promise<void> {
  const isSettled = async (): Promise<boolean> => !(await sideOf(context, site, via)).isElecting;
  await waitFor(isSettled, {
    what: 'leader of the metadata store',
    ms: ELECTION_MS,
    every: 250,
    signal: context.signal,
  }).catch((error: unknown) => {
    if (!(error instanceof DeadlineError)) throw error;
  });
}

/** The node to ask for a change, or for the topology: one that agrees, and that clients can reach. */
export async function entryNode(context: StepContext, site: Site = 'first'): Promise<Node> {
  const agreeing = await agreeingNodes(context, site);
  const nodes = preferred(
    agreeing.length > 0 ? agreeing : await resolve(context, { site }, ['running']),
    blocked(context, 'clients'),
  );
  return nodes.find(({ isReady }) => isReady) ?? (nodes[0] as Node);
}
