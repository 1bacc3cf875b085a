import { isDeepStrictEqual } from 'node:util';
import { Management } from '../broker/management.js';
import { Session } from '../broker/session.js';
import { type Topology, topology } from '../cluster/probes.js';
import { EnvironmentError, messageOf } from '../errors.js';
import type { Binding, Policy } from '../scenario/topology.js';
import { waitFor } from '../wait.js';
import { declareQueues } from './declare.js';
import type { Handlers, Lab } from './lab.js';
import { askAll, survey } from './survey.js';
import { anyRunning } from './targets.js';

export async function management(lab: Lab): Promise<Management> {
  return new Management(lab.cluster.access(await anyRunning(lab)), lab.signal);
}

async function overAmqp(
  lab: Lab,
  vhost: string,
  doing: string,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  const address = lab.cluster.access(await anyRunning(lab));
  await Session.with(address, { name: 'topology', vhost, signal: lab.signal }, work).catch((error: unknown) => {
    lab.signal.throwIfAborted();
    throw new EnvironmentError(`${address.node} would not ${doing}: ${messageOf(error)}`, { cause: error });
  });
}

/** The queues, exchanges and bindings, if every running node lists the same ones. */
export async function agreedTopology(lab: Lab): Promise<Topology> {
  const answers = [...(await askAll(lab, topology)).values()];
  const [first] = answers;
  if (!first || answers.length < lab.cluster.running.length)
    throw new EnvironmentError('not every running node answers');
  // Each Erlang VM orders a map's keys in its own way, so the answers cannot be compared as text.
  const disputed = (['queues', 'exchanges', 'bindings'] as const).find((kind) =>
    answers.some((each) => !isDeepStrictEqual(each[kind], first[kind])),
  );
  if (disputed) throw new EnvironmentError(`the nodes disagree on the ${disputed}`);
  return first;
}

/** Under Khepri a change may not have reached every node when its request returns, and a publish there would be dropped. */
async function propagate(lab: Lab): Promise<void> {
  if (lab.cluster.running.length === 1) return;
  await waitFor(() => agreedTopology(lab), { what: 'agreement on the topology', ms: 30_000, signal: lab.signal });
}

async function declareExchanges(lab: Lab, labels: readonly string[]): Promise<void> {
  for (const label of labels) {
    const { name, vhost, type, durable, arguments: args = {} } = lab.labels.exchange(label);
    await overAmqp(lab, vhost, `declare ${label}`, (session) =>
      session.declareExchange({ exchange: name, type, durable, arguments: args }),
    );
  }
  for (const { name, vhost, boundTo = [] } of labels.map((label) => lab.labels.exchange(label))) {
    for (const { exchange, routingKey, arguments: args = {} } of boundTo) {
      await (await management(lab)).bindExchange(vhost, lab.labels.exchange(exchange).name, name, routingKey, args);
    }
  }
}

async function bind(
  lab: Lab,
  isBound: boolean,
  { exchange, queue, routingKey, arguments: args = {} }: Binding,
): Promise<void> {
  const queues = lab.labels.select(queue);
  const { name, vhost } = lab.labels.exchange(exchange, queues[0]?.vhost);
  const bindAll = async (session: Session, some = queues): Promise<void> => {
    for (const each of some)
      await session.bind(isBound, { exchange: name, queue: each.name, routingKey, arguments: args });
  };
  if (!queues[0]?.exclusive) return overAmqp(lab, vhost, `${isBound ? 'bind' : 'unbind'} ${queue}`, bindAll);
  // Only its own connection may bind an exclusive queue.
  for (const each of queues) {
    const owner = lab.workload.owners.get(each.label);
    if (!owner) throw new EnvironmentError(`${each.label} has not been declared`);
    await bindAll(owner, [each]);
  }
}

async function setPolicy(lab: Lab, policy: Policy): Promise<void> {
  await (await management(lab)).setPolicy(policy);
}

/** Everything that a scenario defines before its first step. */
export async function declareAtStart(lab: Lab): Promise<void> {
  const { exchanges = {}, bindings = [], policies = [] } = lab.scenario;
  const vhosts = new Set([...lab.labels.queues, ...Object.values(exchanges), ...policies].map(({ vhost }) => vhost));
  for (const vhost of vhosts) if (vhost !== '/') await (await management(lab)).createVhost(vhost);
  for (const policy of policies) await setPolicy(lab, policy);
  await declareExchanges(
    lab,
    Object.keys(exchanges).filter((label) => exchanges[label]?.atStart !== false),
  );
  await declareQueues(
    lab,
    lab.labels.queues.filter(({ atStart }) => atStart !== false),
  );
  for (const binding of bindings) await bind(lab, true, binding);
  if (bindings.length + Object.keys(exchanges).length > 0) await propagate(lab);
}

export const topologySteps: Handlers<'declare' | 'delete' | 'bind' | 'unbind' | 'policy'> = {
  async declare(lab, { args }) {
    if ('queue' in args) await declareQueues(lab, lab.labels.select(...args.queue));
    else await declareExchanges(lab, args.exchange).then(() => propagate(lab));
    return undefined;
  },

  async delete(lab, { args }) {
    for (const { label, name, vhost } of lab.labels.select(...args)) {
      const owner = lab.workload.owners.get(label);
      await (owner?.isOpen
        ? owner.deleteQueue(name)
        : overAmqp(lab, vhost, `delete ${label}`, (session) => session.deleteQueue(name)));
    }
    await propagate(lab);
    return undefined;
  },

  async bind(lab, { args }) {
    await bind(lab, true, args);
    await propagate(lab);
    return undefined;
  },

  async unbind(lab, { args }) {
    await bind(lab, false, args);
    await propagate(lab);
    return undefined;
  },

  async policy(lab, { args }) {
    await setPolicy(lab, args);
    await survey(lab);
    return undefined;
  },
};
