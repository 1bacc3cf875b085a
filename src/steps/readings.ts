import { codeOf, EnvironmentError, messageOf } from '../base/errors.js';
import { DeadlineError, settleAll } from '../base/wait.js';
import type { PublishLog } from '../check/publish-log.js';
import { Session } from '../clients/amqp091/session.js';
import { connectionName } from '../clients/driver.js';
import { arrivals } from '../cluster/arrivals.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { filesHolding, probeHealth } from '../cluster/probes.js';
import type { QueueStatus } from '../cluster/queues.js';
import { anyRunning, resolve } from '../cluster/targets.js';
import type { Reading, ReadingOf, Replicas, View } from '../history/readings.js';
import { positionOf } from '../rabbitmq/raft.js';
import type { Named } from '../rabbitmq/resources.js';
import { declarationOf } from '../scenario/declaration.js';
import type { ExpectationOf } from '../scenario/expectations.js';
import { protocolsOf } from '../scenario/needs.js';
import type { Policy } from '../scenario/topology.js';
import type { AmqpTable } from '../scenario/values.js';
import { Bodies } from '../workload/bodies.js';
import type { StepContext } from './context.js';
import { exportReading } from './export.js';
import { liveDepths, poll } from './poll.js';
import { agreedTopology, management } from './topology.js';

export async function readTopology(context: StepContext): Promise<Reading> {
  return { kind: 'topology', ...(await agreedTopology(context)) };
}

type Rule = Pick<Policy, 'pattern' | 'priority' | 'definition'> & { 'apply-to': Policy['applyTo'] };

interface Exported {
  queues: (Named & { arguments: AmqpTable })[];
  bindings: Record<'vhost' | 'source' | 'destination' | 'destination_type' | 'routing_key', string>[];
  policies: (Named & Rule)[];
  parameters: (Named & { component: string; value: Rule })[];
}

export async function readDefinitions(context: StepContext): Promise<Reading> {
  const exported: Exported = JSON.parse(await (await management(context)).exportDefinitions());
  const policy = ({ vhost, name }: Named, { pattern, priority, definition, 'apply-to': applyTo }: Rule): Policy => ({
    ...{ vhost, name, pattern, applyTo, priority, definition },
  });
  return {
    kind: 'definitions',
    queues: exported.queues.map(({ vhost, name, arguments: args }) => ({ vhost, name, arguments: args })),
    bindings: exported.bindings.flatMap(({ vhost, source: exchange, destination: queue, ...rest }) =>
      rest.destination_type === 'queue' ? { vhost, exchange, queue, routingKey: rest.routing_key } : [],
    ),
    policies: [
      ...exported.policies.map((each) => policy(each, each)),
      ...exported.parameters.flatMap((each) =>
        each.component === 'operator_policy' ? { ...policy(each, each.value), operator: true } : [],
      ),
    ],
  };
}

export async function readExport(context: StepContext): Promise<Reading> {
  return exportReading(await (await management(context)).exportDefinitions());
}

export async function readDepths(context: StepContext): Promise<Reading> {
  return { kind: 'depths', depths: Object.fromEntries(await liveDepths(context)) };
}

async function statuses(context: StepContext): Promise<[string, QueueStatus][]> {
  const { queues, silent } = await poll(context);
  if (silent.length === context.cluster.running.length) throw new EnvironmentError('no node answers');
  return [...queues];
}

export async function readMembers(context: StepContext): Promise<Reading> {
  return {
    kind: 'members',
    members: Object.fromEntries((await statuses(context)).map(([label, { members }]) => [label, [...members]])),
  };
}

export async function readReplicas(context: StepContext): Promise<Reading> {
  const replicas = (await statuses(context)).flatMap(
    ([label, { leader, term, members, views }]): [string, Replicas][] => {
      const committed = views.get(leader ?? '')?.raft?.committed;
      const reached = (member: string): number | null => {
        const raft = views.get(member)?.raft;
        if (!raft) return null;
        return raft.term === term ? positionOf(raft) : raft.applied;
      };
      const applied = Object.fromEntries(members.map((member) => [member, reached(member)]));
      return committed === undefined ? [] : [[label, { committed, applied }]];
    },
  );
  return { kind: 'replicas', replicas: Object.fromEntries(replicas) };
}

export async function readArrivals(context: StepContext, keys: readonly string[]): Promise<Reading> {
  const protocols = protocolsOf(context.scenario);
  const ask = async (node: Node, signal: AbortSignal): ReturnType<typeof arrivals> =>
    (await settleAll(protocols.map((protocol) => arrivals(node, protocol, signal)))).flat();
  const { answers } = await context.cluster.askAll(ask, context.signal);
  const perQueue = context.labels.select(...keys).map(({ label }) => {
    const names =
      context.judge.record?.queue(label).publishLogs.map(({ client }) => connectionName(`client ${client}`)) ?? [];
    const nodes = [...answers].flatMap(([{ name }, all]) => {
      const own = all.filter(({ connection }) => names.includes(connection));
      const count = own.reduce((sum, each) => sum + each.count, 0);
      return own.length > 0 ? [{ name, count, isHeldBack: own.some(({ isHeldBack }) => isHeldBack) }] : [];
    });
    const heldBack = nodes.filter(({ isHeldBack }) => isHeldBack).map(({ name }) => name);
    return { label, counts: Object.fromEntries(nodes.map(({ name, count }) => [name, count])), heldBack };
  });
  const held = perQueue.filter(({ heldBack }) => heldBack.length > 0);
  return {
    kind: 'arrivals',
    arrivals: Object.fromEntries(perQueue.map(({ label, counts }) => [label, counts])),
    ...(held.length > 0 && { heldBack: Object.fromEntries(held.map(({ label, heldBack }) => [label, heldBack])) }),
  };
}

export async function readViews(context: StepContext): Promise<ReadingOf<'views'>> {
  const { cluster } = context;
  const named = (hostnames: readonly string[]): string[] =>
    hostnames.map((hostname) => cluster.nameOf(hostname)).sort();
  const { answers, silent: unheard } = await cluster.askAll(probeHealth, context.signal);
  // The error's cause is the deadline when it is the runtime that did not answer.
  const silent = [...unheard].flatMap(([{ name }, error]) =>
    ((error as Error).cause ?? error) instanceof DeadlineError ? [name] : [],
  );
  const views = [...answers].map(
    ([node, { rabbitmq, metadataStore, sees, partitionedFrom, suspects }]): [string, View] => {
      cluster.metadataStore = metadataStore;
      const peers = {
        sees: named(sees),
        partitionedFrom: named(partitionedFrom),
        suspects: suspects && named(suspects),
      };
      return [node.name, { rabbitmq, metadataStore, ...peers }];
    },
  );
  return { kind: 'views', views: Object.fromEntries(views), silent: silent.sort() };
}

export async function readHealth(context: StepContext, it: ExpectationOf<'health'>): Promise<Reading> {
  const nodes = await resolve(context, it.via ?? ['all'], ['running']);
  const asking = nodes.flatMap((node) =>
    it.health.map(async (check) => {
      const isOk = await new Management(context.cluster.endpoint(node, 'management'), context.signal).isHealthy(check);
      return { node: node.name, check, isOk };
    }),
  );
  return { kind: 'health', answers: await settleAll(asking) };
}

/** Looks for the first message that the queue's publishers count as safe, or else one that is known to have come to it. */
export async function readFiles(context: StepContext, queue: string): Promise<Reading> {
  const { record } = context.judge;
  const hasCome = (each: PublishLog): boolean =>
    [...(record?.copiesOf(each).byOrigin.values() ?? [])].some((copy) => copy.byQueue.get(queue)?.arrivals(0));
  const candidates = [...(record?.queue(queue).publishLogs ?? []), ...(record?.publishLogs.filter(hasCome) ?? [])];
  const publishLog = candidates.find((each) => each.isClaimed(0));
  if (!publishLog) throw new EnvironmentError(`there is no confirmed first message of ${queue} to look for`);
  const id = publishLog.idOf(0);
  const { running } = context.cluster;
  if (running.length === 0) throw new EnvironmentError('no node runs');
  const found = await settleAll(
    running.map(async (node) =>
      (await filesHolding(node, Bodies.headOf(id), context.signal)).map((path) => ({ node: node.name, path })),
    ),
  );
  return { kind: 'files', id, files: found.flat() };
}

/** The broker's refusals of a declaration. Any other error is the connection's, and answers nothing. */
const REFUSALS = ['PRECONDITION_FAILED', 'RESOURCE_LOCKED', 'ACCESS_REFUSED', 'NOT_FOUND'];

export async function readRedeclaration(context: StepContext, it: ExpectationOf<'redeclare'>): Promise<Reading> {
  const { cluster, labels, signal } = context;
  const queue = labels.queue(it.redeclare);
  const { type = queue.type, durable = queue.durable } = it.with;
  const changed = { ...queue, type, durable, arguments: { ...queue.arguments, ...it.with.arguments } };
  const options = { name: 'redeclare', vhost: queue.vhost, signal };
  return Session.with(cluster.endpoint(await anyRunning(context)), options, async (session) => {
    try {
      // A declaration would make a missing queue anew, and hide that it was gone.
      await session.requireQueue(queue.name);
      await session.declareQueue(declarationOf(changed, labels, cluster.nodes.length));
      return { kind: 'declare', answer: 'ok', text: '', channelOpen: session.isOpen };
    } catch (error) {
      const answer = codeOf(error) ?? '';
      if (!REFUSALS.includes(answer)) throw error;
      return { kind: 'declare', answer, text: messageOf(error), channelOpen: session.isOpen };
    }
  });
}
