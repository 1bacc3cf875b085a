// Sets up the shovels and federation links between the two sites.

import { settleAll, waitFor } from '../base/wait.js';
import { Session } from '../clients/amqp091/session.js';
import { evaluate } from '../cluster/evaluate.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { probeHealth, routing } from '../cluster/probes.js';
import { isFrom } from '../rabbitmq/versions.js';
import { milliseconds } from '../scenario/duration.js';
import type { Queue } from '../scenario/labels.js';
import { type FederationLink, nodesOf, type ShovelLink, type Site } from '../scenario/sites.js';
import type { Crossing } from '../workload/drain.js';
import type { StepContext } from './context.js';

const START_MS = 60_000;
/** In seconds. RabbitMQ's defaults differ by link and by version. */
const RECONNECT_DELAY = 1;

/** One for each node, so that the link outlives any of them. */
function urisOf({ cluster, scenario }: StepContext, site: Site, { vhost }: Queue, heartbeat: string): string[] {
  return nodesOf(scenario.cluster, site).map((name) => {
    const { username, password } = cluster.endpoint(cluster.node(name));
    const query = `heartbeat=${milliseconds(heartbeat) / 1000}&connection_timeout=5000`;
    return `amqp://${username}:${password}@${name}/${encodeURIComponent(vhost)}?${query}`;
  });
}

function managementOf({ cluster, signal }: StepContext, node: Node): Management {
  return new Management(cluster.endpoint(node, 'management'), signal);
}

/** A shovel starts on the node that is told of it. */
async function startShovel(context: StepContext, name: string, link: ShovelLink): Promise<void> {
  const { labels, cluster, signal } = context;
  const [from, to] = [labels.queue(link.from), labels.queue(link.to)];
  const home = link.runsAt === 'source' ? from : to;
  const node = cluster.node(home.node);
  // A URI with no host is a connection inside the broker.
  const local = `amqp:///${encodeURIComponent(home.vhost)}`;
  const { rabbitmq } = await probeHealth(node, signal);
  await managementOf(context, node).setParameter('shovel', home.vhost, name, {
    'src-uri': home === from ? local : urisOf(context, 'first', from, link.heartbeat),
    'src-queue': from.name,
    'dest-uri': home === to ? local : urisOf(context, 'second', to, link.heartbeat),
    'dest-queue': to.name,
    // Otherwise it would declare a lost queue again, as an empty classic one.
    ...(isFrom(rabbitmq, '4.0') && { 'src-predeclared': true, 'dest-predeclared': true }),
    'ack-mode': link.ackMode,
    'reconnect-delay': RECONNECT_DELAY,
  });
  const isRunning = `[] =/= [Each || Each <- rabbit_shovel_status:status(), {_, <<"${name}">>} <- [element(1, Each)], {running, _} <- [element(3, Each)]]`;
  await waitFor(() => evaluate<boolean>(node, isRunning, signal), {
    what: `running shovel ${name} on ${node.name}`,
    ms: START_MS,
    every: 250,
    signal,
  });
}

/** The second site gets an exchange of the link's own, which federates the first's, and the queue is bound to that. */
async function startFederation(context: StepContext, name: string, link: FederationLink): Promise<void> {
  const { labels, cluster, signal } = context;
  const to = labels.queue(link.to);
  const { vhost } = to;
  const upstream = labels.exchange(link.from, vhost);
  const node = cluster.node(to.node);
  const exchange = `federated-${name}`;
  await Session.with(cluster.endpoint(node), { name: 'topology', vhost, signal }, async (session) => {
    await session.declareExchange({ exchange, type: upstream.type, durable: true, autoDelete: false, arguments: {} });
    await session.bind(true, { exchange, queue: to.name, routingKey: link.routingKey, arguments: {} });
  });
  const management = managementOf(context, node);
  await management.setParameter('federation-upstream', vhost, name, {
    uri: urisOf(context, 'first', to, link.heartbeat),
    exchange: upstream.name,
    'ack-mode': link.ackMode,
    'queue-type': link.queueType,
    'reconnect-delay': RECONNECT_DELAY,
  });
  const definition = { 'federation-upstream': name };
  await management.setPolicy({
    vhost,
    name: exchange,
    pattern: `^${exchange}$`,
    applyTo: 'exchanges',
    priority: 1_000_001,
    definition,
  });

  // Until the link has bound itself upstream, on every node there, a message would not be copied for it.
  const isBoundOn = async (each: string): Promise<boolean> => {
    const bindings = (await routing(cluster.node(each), signal)).bindings.filter((binding) => binding.vhost === vhost);
    const own = bindings.filter(
      ({ source, destination }) => source === upstream.name && destination.includes(`:${exchange} `),
    );
    return own.some(({ destination }) => bindings.some(({ source }) => source === destination));
  };
  const isBound = async (): Promise<boolean> =>
    !(await settleAll(nodesOf(context.scenario.cluster, 'first').map(isBoundOn))).includes(false);
  await waitFor(isBound, { what: `binding of the federation link ${name}`, ms: START_MS, every: 250, signal });
}

/** Returns once every link carries messages. */
export async function startLinks(context: StepContext): Promise<void> {
  const { shovels = {}, federation = {} } = context.scenario;
  for (const [name, link] of Object.entries(shovels)) await startShovel(context, name, link);
  for (const [name, link] of Object.entries(federation)) await startFederation(context, name, link);
}

/** The links that may still have messages to deliver, since both their ends are there. */
export function crossingsOf(
  { scenario, labels, cluster }: StepContext,
  isThere: (queue: string) => boolean,
): Crossing[] {
  const entry = cluster.runningIn('first')[0];
  if (!entry) return [];
  const endpoint = cluster.endpoint(entry);
  const shovels = Object.values(scenario.shovels ?? {}).flatMap(({ from, to }) => {
    const { vhost, name } = labels.queue(from);
    return isThere(from) ? [{ from, to, endpoint, vhost, exchange: '', routingKey: name }] : [];
  });
  const federated = Object.values(scenario.federation ?? {}).map(({ from, to, routingKey }) => {
    const { vhost } = labels.queue(to);
    return { to, endpoint, vhost, exchange: labels.exchange(from, vhost).name, routingKey };
  });
  return [...shovels, ...federated].filter(({ to }) => isThere(to));
}
