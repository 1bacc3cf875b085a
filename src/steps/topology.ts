import { isDeepStrictEqual } from 'node:util';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { grouped } from '../base/grouped.js';
import { settleAll, waitFor } from '../base/wait.js';
import { Session } from '../clients/amqp091/session.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { queueViews, routing, type Topology, topology } from '../cluster/probes.js';
import { resolve } from '../cluster/targets.js';
import { ownedQueues } from '../scenario/owners.js';
import type { Site } from '../scenario/sites.js';
import { subjectsOf } from '../scenario/steps.js';
import type { Policy } from '../scenario/topology.js';
import type { Target } from '../scenario/values.js';
import { agreeingNodes, awaitStore, CHANGE_MS, entryNode } from './agreeing.js';
import type { StepContext, StepHandlers } from './context.js';
import { declareQueues } from './declare.js';
import { poll } from './poll.js';
import { bindings, deletions, exchangeDeclarations, type Request, recorded } from './requests.js';

export async function management(context: StepContext, site?: Site): Promise<Management> {
  return new Management(
    context.cluster.endpoint(await entryNode(context, site), 'management'),
    context.signal,
    CHANGE_MS,
  );
}

/** Sends them in order, through `via` or else a node of the majority. With `step`, the history has each answer. */
async function send(
  context: StepContext,
  requests: readonly Request[],
  { via, step }: { via?: Node | undefined; step?: number } = {},
): Promise<void> {
  const { cluster, workload, signal } = context;
  const sendOn = (session: Session, { queue, send }: Request): Promise<unknown> =>
    step === undefined ? send(session) : recorded(context, { step, node: session.node, queue }, () => send(session));
  for (const [vhost, some] of grouped(requests, ({ vhost }) => vhost)) {
    const endpoint = cluster.endpoint(via ?? (await entryNode(context)));
    let doing = some[0]?.doing;
    const sendAll = async (session: Session): Promise<void> => {
      for (const request of some) {
        doing = request.doing;
        // Only its own connection may change an exclusive queue.
        const owner = workload.owners.get(request.queue ?? '');
        await sendOn(owner?.isOpen ? owner : session, request);
      }
    };
    await Session.with(endpoint, { name: 'topology', vhost, signal, requestMs: CHANGE_MS }, sendAll).catch(
      (error: unknown) => {
        signal.throwIfAborted();
        throw new EnvironmentError(`${endpoint.name} would not ${doing}: ${messageOf(error)}`, { cause: error });
      },
    );
  }
}

async function nodeOf(context: StepContext, via: Target | undefined): Promise<Node | undefined> {
  return via && (await resolve(context, via, ['running']))[0];
}

type Probe<T> = (node: Node, signal: AbortSignal) => Promise<T>;

/** What the nodes say, if each says the same. */
async function agreed<T extends object>({ signal }: StepContext, nodes: readonly Node[], probe: Probe<T>): Promise<T> {
  const answers = await settleAll(nodes.map((node) => probe(node, signal).catch(() => undefined)));
  signal.throwIfAborted();
  const [first] = answers;
  if (!first || answers.includes(undefined)) throw new EnvironmentError('not every running node answers');
  // Each Erlang VM orders a map's keys in its own way, so the answers cannot be compared as text.
  const disputed = (Object.keys(first) as (keyof T & string)[])
    .sort()
    .find((kind) => answers.some((each) => !isDeepStrictEqual(each?.[kind], first[kind])));
  if (disputed) throw new EnvironmentError(`the nodes disagree on the ${disputed}`);
  return first;
}

/** The queues, exchanges and bindings, if every running node of the first site lists the same ones. */
export function agreedTopology(context: StepContext): Promise<Topology> {
  return agreed(context, context.cluster.runningIn('first'), topology);
}

/** What policies have made of the queues and exchanges. */
const appliedPolicies: Probe<object> = async (node, signal) => {
  const [queues, { exchanges }] = await Promise.all([queueViews(node, signal), routing(node, signal)]);
  return {
    exchanges,
    policies: new Map(queues.map(({ vhost, name, policy }) => [JSON.stringify([vhost, name]), policy])),
  };
};

/**
 * Under Khepri a change may not have reached every node when its request returns, and a publish there would be dropped.
 * The nodes that a fault keeps from hearing of it are not waited for.
 */
async function propagate(context: StepContext, probe: Probe<object> = topology, site: Site = 'first'): Promise<void> {
  const isAgreed = async (): Promise<unknown> => {
    const nodes = await agreeingNodes(context, site);
    return nodes.length < 2 || agreed(context, nodes, probe);
  };
  await waitFor(isAgreed, { what: 'agreement on the topology', ms: 30_000, signal: context.signal });
}

/** Does a change once the metadata store can take it, and returns when every node that can know of it does. */
export async function change(context: StepContext, work: () => Promise<void>): Promise<undefined> {
  await awaitStore(context);
  await work();
  await propagate(context);
}

async function declareExchanges(context: StepContext, labels: readonly string[], via?: Node): Promise<void> {
  await send(context, exchangeDeclarations(context, labels), { via });
  for (const { name, vhost, boundTo = [] } of labels.map((label) => context.labels.exchange(label))) {
    for (const { exchange, routingKey, arguments: args = {} } of boundTo) {
      await (await management(context)).bindExchange(
        vhost,
        context.labels.exchange(exchange).name,
        name,
        routingKey,
        args,
      );
    }
  }
}

function sitesOf({ scenario }: StepContext): Site[] {
  return scenario.cluster.secondSite ? ['first', 'second'] : ['first'];
}

async function setPolicy(context: StepContext, policy: Policy): Promise<void> {
  for (const site of sitesOf(context)) await (await management(context, site)).setPolicy(policy);
}

/** Everything that a scenario defines before its first step. */
export async function declareAtStart(context: StepContext): Promise<void> {
  const { exchanges = {}, bindings: written = [], policies = [] } = context.scenario;
  const owned = ownedQueues(context.scenario);
  const vhosts = new Set(
    [...context.labels.queues, ...Object.values(exchanges), ...policies].map(({ vhost }) => vhost),
  );
  vhosts.delete('/');
  for (const site of sitesOf(context))
    for (const vhost of vhosts) await (await management(context, site)).createVhost(vhost);
  for (const policy of policies) await setPolicy(context, policy);
  await declareExchanges(
    context,
    Object.keys(exchanges).filter((label) => exchanges[label]?.atStart !== false),
  );
  await declareQueues(
    context,
    context.labels.queues.filter(({ atStart, key }) => atStart !== false && !owned.has(key)),
  );
  await send(
    context,
    written.flatMap((binding) => (owned.has(binding.queue) ? [] : bindings(context, true, binding))),
  );
  if (written.length + Object.keys(exchanges).length > 0) await propagate(context);
}

export const topologySteps: StepHandlers<'declare' | 'delete' | 'bind' | 'unbind' | 'policy'> = {
  async declare(context, step) {
    const { queues, exchanges, via: target } = subjectsOf(step);
    const via = await nodeOf(context, target);
    const placed = context.labels.select(...queues).map((queue) => ({ ...queue, node: via?.name ?? queue.node }));
    await declareQueues(context, placed);
    return exchanges.length > 0 ? change(context, () => declareExchanges(context, exchanges, via)) : undefined;
  },

  async delete(context, step) {
    const via = await nodeOf(context, subjectsOf(step).via);
    return change(context, () => send(context, deletions(context, step), { via, step: step.number }));
  },

  bind: (context, { args }) => change(context, () => send(context, bindings(context, true, args))),
  unbind: (context, { args }) => change(context, () => send(context, bindings(context, false, args))),

  async policy(context, { args }) {
    for (const site of sitesOf(context)) await awaitStore(context, site);
    await setPolicy(context, args);
    for (const site of sitesOf(context)) await propagate(context, appliedPolicies, site);
    await poll(context);
    return undefined;
  },
};
