import { isDeepStrictEqual } from 'node:util';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { settleAll, waitFor } from '../base/wait.js';
import { Session } from '../clients/amqp091/session.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { queueViews, routing, type Topology, topology } from '../cluster/probes.js';
import type { Site } from '../scenario/sites.js';
import type { Policy, ScenarioBinding } from '../scenario/topology.js';
import { agreeingNodes, awaitStore, CHANGE_MS, entryNode } from './agreeing.js';
import type { StepContext, StepHandlers } from './context.js';
import { declareQueues } from './declare.js';
import { poll } from './poll.js';

export async function management(context: StepContext, site?: Site): Promise<Management> {
  return new Management(
    context.cluster.endpoint(await entryNode(context, site), 'management'),
    context.signal,
    CHANGE_MS,
  );
}

async function overAmqp(
  context: StepContext,
  vhost: string,
  doing: string,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  const endpoint = context.cluster.endpoint(await entryNode(context));
  await Session.with(endpoint, { name: 'topology', vhost, signal: context.signal, requestMs: CHANGE_MS }, work).catch(
    (error: unknown) => {
      context.signal.throwIfAborted();
      throw new EnvironmentError(`${endpoint.name} would not ${doing}: ${messageOf(error)}`, { cause: error });
    },
  );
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

async function declareExchanges(context: StepContext, labels: readonly string[]): Promise<void> {
  for (const label of labels) {
    const { name, vhost, type, durable, autoDelete = false, arguments: args = {} } = context.labels.exchange(label);
    await overAmqp(context, vhost, `declare ${label}`, (session) =>
      session.declareExchange({ exchange: name, type, durable, autoDelete, arguments: args }),
    );
  }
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

async function bind(
  context: StepContext,
  isBound: boolean,
  { exchange, queue, routingKey, arguments: args = {} }: ScenarioBinding,
): Promise<void> {
  const queues = context.labels.select(queue);
  const { name, vhost } = context.labels.exchange(exchange, queues[0]?.vhost);
  const bindAll = async (session: Session, some = queues): Promise<void> => {
    for (const each of some)
      await session.bind(isBound, { exchange: name, queue: each.name, routingKey, arguments: args });
  };
  if (!queues[0]?.exclusive) return overAmqp(context, vhost, `${isBound ? 'bind' : 'unbind'} ${queue}`, bindAll);
  // Only its own connection may bind an exclusive queue.
  for (const each of queues) {
    const owner = context.workload.owners.get(each.label);
    if (!owner) throw new EnvironmentError(`${each.label} has not been declared`);
    await bindAll(owner, [each]);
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
  const { exchanges = {}, bindings = [], policies = [] } = context.scenario;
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
    context.labels.queues.filter(({ atStart }) => atStart !== false),
  );
  for (const binding of bindings) await bind(context, true, binding);
  if (bindings.length + Object.keys(exchanges).length > 0) await propagate(context);
}

export const topologySteps: StepHandlers<'declare' | 'delete' | 'bind' | 'unbind' | 'policy'> = {
  async declare(context, { args }) {
    if ('queue' in args) await declareQueues(context, context.labels.select(...args.queue));
    else await change(context, () => declareExchanges(context, args.exchange));
    return undefined;
  },

  delete: (context, { args }) =>
    change(context, async () => {
      for (const { label, name, vhost } of context.labels.select(...args)) {
        const owner = context.workload.owners.get(label);
        await (owner?.isOpen
          ? owner.deleteQueue(name)
          : overAmqp(context, vhost, `delete ${label}`, (session) => session.deleteQueue(name)));
      }
    }),

  bind: (context, { args }) => change(context, () => bind(context, true, args)),
  unbind: (context, { args }) => change(context, () => bind(context, false, args)),

  async policy(context, { args }) {
    for (const site of sitesOf(context)) await awaitStore(context, site);
    await setPolicy(context, args);
    for (const site of sitesOf(context)) await propagate(context, appliedPolicies, site);
    await poll(context);
    return undefined;
  },
};
