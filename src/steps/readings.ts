import { Management } from '../broker/management.js';
import { connectionName, Session } from '../broker/session.js';
import type { Node } from '../cluster/node.js';
import { filesHolding, type Health, health, unconfirmed } from '../cluster/probes.js';
import { codeOf, EnvironmentError, messageOf } from '../errors.js';
import { messageId } from '../history/events.js';
import type { Reading, Replicas, View } from '../history/readings.js';
import { declarationOf } from '../scenario/declaration.js';
import type { ExpectationOf } from '../scenario/expectations.js';
import { DeadlineError, together } from '../wait.js';
import { Bodies } from '../workload/bodies.js';
import type { Lab } from './lab.js';
import { askAll, liveDepths, type Sighting, survey } from './survey.js';
import { anyRunning, resolve } from './targets.js';
import { agreedTopology } from './topology.js';

export async function readTopology(lab: Lab): Promise<Reading> {
  return { kind: 'topology', ...(await agreedTopology(lab)) };
}

export async function readDepths(lab: Lab): Promise<Reading> {
  return { kind: 'depths', depths: Object.fromEntries(await liveDepths(lab)) };
}

async function sightings(lab: Lab): Promise<[string, Sighting][]> {
  const { queues, silent } = await survey(lab);
  if (silent.length === lab.cluster.running.length) throw new EnvironmentError('no node answers');
  return [...queues];
}

export async function readMembers(lab: Lab): Promise<Reading> {
  return {
    kind: 'members',
    members: Object.fromEntries((await sightings(lab)).map(([label, { members }]) => [label, [...members]])),
  };
}

export async function readReplicas(lab: Lab): Promise<Reading> {
  const replicas = (await sightings(lab)).flatMap(([label, { leader, members, views }]): [string, Replicas][] => {
    const committed = views.get(leader ?? '')?.raft?.committed;
    const applied = Object.fromEntries(members.map((member) => [member, views.get(member)?.raft?.applied ?? null]));
    return committed === undefined ? [] : [[label, { committed, applied }]];
  });
  return { kind: 'replicas', replicas: Object.fromEntries(replicas) };
}

export async function readArrivals(lab: Lab, keys: readonly string[]): Promise<Reading> {
  const answers = await askAll(lab, unconfirmed);
  const perQueue = lab.labels.select(...keys).map(({ label }) => {
    const own = lab.judge.record?.queue(label).outboxes.map(({ client }) => connectionName(`client ${client}`)) ?? [];
    const perNode = [...answers].flatMap(([node, channels]) => {
      const counts = channels.filter(({ connection }) => own.includes(connection)).map(({ count }) => count);
      return counts.length > 0 ? [[node.name, counts.reduce((sum, count) => sum + count)]] : [];
    });
    return [label, Object.fromEntries(perNode)];
  });
  return { kind: 'arrivals', arrivals: Object.fromEntries(perQueue) };
}

export async function readViews(lab: Lab): Promise<Reading> {
  const { cluster } = lab;
  const named = (hostnames: readonly string[]): string[] =>
    hostnames.map((hostname) => cluster.nameOf(hostname)).sort();
  const silent: string[] = [];
  const ask = (node: Node, signal: AbortSignal): Promise<Health> =>
    health(node, signal).catch((error: Error) => {
      // The cause, when it is the engine that did not answer.
      if ((error.cause ?? error) instanceof DeadlineError) silent.push(node.name);
      throw error;
    });
  const answers = [...(await askAll(lab, ask))];
  const views = answers.map(([node, { rabbitmq, metadataStore, sees, partitionedFrom, suspects }]): [string, View] => {
    cluster.metadataStore = metadataStore;
    const peers = { sees: named(sees), partitionedFrom: named(partitionedFrom), suspects: suspects && named(suspects) };
    return [node.name, { rabbitmq, metadataStore, ...peers }];
  });
  return { kind: 'views', views: Object.fromEntries(views), silent: silent.sort() };
}

export async function readHealth(lab: Lab, it: ExpectationOf<'health'>): Promise<Reading> {
  const nodes = await resolve(lab, it.via ?? ['all'], ['running']);
  const asking = nodes.flatMap((node) =>
    it.health.map(async (check) => {
      const isOk = await new Management(lab.cluster.access(node), lab.signal).isHealthy(check);
      return { node: node.name, check, isOk };
    }),
  );
  return { kind: 'health', answers: await together(asking) };
}

/** Looks for the first message that the queue's publishers count as safe. */
export async function readFiles(lab: Lab, queue: string): Promise<Reading> {
  const outbox = lab.judge.record?.queue(queue).outboxes.find((each) => each.isClaimed(0));
  if (!outbox) throw new EnvironmentError(`there is no confirmed first message of ${queue} to look for`);
  const id = messageId(outbox.client, 0);
  const { running } = lab.cluster;
  if (running.length === 0) throw new EnvironmentError('no node runs');
  const found = await together(
    running.map(async (node) =>
      (await filesHolding(node, Bodies.headOf(id), lab.signal)).map((path) => ({ node: node.name, path })),
    ),
  );
  return { kind: 'files', id, files: found.flat() };
}

/** The broker's refusals of a declaration. Any other error is the connection's, and answers nothing. */
const REFUSALS = ['PRECONDITION_FAILED', 'RESOURCE_LOCKED', 'ACCESS_REFUSED', 'NOT_FOUND'];

export async function readRedeclaration(lab: Lab, it: ExpectationOf<'redeclare'>): Promise<Reading> {
  const { cluster, labels, signal } = lab;
  const queue = labels.queue(it.redeclare);
  const { type = queue.type, durable = queue.durable } = it.with;
  const changed = { ...queue, type, durable, arguments: { ...queue.arguments, ...it.with.arguments } };
  const options = { name: 'redeclare', vhost: queue.vhost, signal };
  return Session.with(cluster.access(await anyRunning(lab)), options, async (session) => {
    try {
      await session.declareQueue(declarationOf(changed, labels, cluster.nodes.length));
      return { kind: 'declare', answer: 'ok', text: '', channelOpen: session.isOpen };
    } catch (error) {
      const answer = codeOf(error) ?? '';
      if (!REFUSALS.includes(answer)) throw error;
      return { kind: 'declare', answer, text: messageOf(error), channelOpen: session.isOpen };
    }
  });
}
