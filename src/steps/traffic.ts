import { EnvironmentError } from '../base/errors.js';
import { DeadlineError, hold, waitFor } from '../base/wait.js';
import { loadDriver } from '../clients/connect.js';
import type { Node } from '../cluster/node.js';
import { isBalancer, resolve } from '../cluster/targets.js';
import { milliseconds } from '../scenario/duration.js';
import { EVERY_STATE } from '../scenario/faults.js';
import { protocolsOf } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { type Site, siteOf } from '../scenario/sites.js';
import type { Args } from '../scenario/steps.js';
import { Consuming } from '../workload/consuming.js';
import type { Destination } from '../workload/publisher.js';
import { Publishing } from '../workload/publishing.js';
import type { ClientRoute } from '../workload/reconnecting-client.js';
import type { StepContext, StepHandlers } from './context.js';
import { poll } from './poll.js';
import { recordRouting } from './routing.js';

/** A client in the background also waits at nodes that are down. One with a count goes only where it can be served. */
async function routesOf(
  context: StepContext,
  { via, count, protocol }: Args<'publish' | 'consume'>,
  site: Site,
): Promise<ClientRoute[]> {
  const { cluster } = context;
  if (isBalancer(cluster, via)) return [{ via: 'any', endpoints: [cluster.balancerEndpoint] }];
  const isInSite = ({ name }: Node): boolean => siteOf(cluster.plan.settings, name) === site;
  if (Array.isArray(via) && via[0] === 'any') {
    const runningFirst = [...new Set([...cluster.running, ...cluster.nodes])].filter(isInSite);
    return [{ via: 'any', endpoints: runningFirst.map((node) => cluster.endpoint(node, protocol)) }];
  }
  const named = await resolve(
    context,
    via ?? { site },
    via === undefined && count !== undefined ? ['running'] : EVERY_STATE,
  );
  const nodes = named.filter(isInSite);
  if (nodes.length === 0) throw new EnvironmentError(`"via" names no node of the ${site} site`);
  return nodes.map((node) => ({ via: node.name, endpoints: [cluster.endpoint(node, protocol)] }));
}

export async function loadDrivers(scenario: Scenario): Promise<void> {
  await Promise.all(protocolsOf(scenario).map(loadDriver));
}

function destinationsOf({ labels }: StepContext, { to, exchange, routingKey = '' }: Args<'publish'>): Destination[] {
  const queues = labels.select(...to);
  if (exchange === undefined)
    return queues.map(({ label, name, vhost }) => ({ vhost, exchange: '', routingKey: name, queues: [label] }));
  const { name, vhost } = labels.exchange(exchange, queues[0]?.vhost);
  return [{ vhost, exchange: name, routingKey, queues: queues.map(({ label }) => label) }];
}

/** Until a broker exits by itself, or the time is over. */
async function awaitCrash({ cluster, signal }: StepContext, ms: number): Promise<void> {
  const spared = cluster.running.filter(({ mayCrash }) => !mayCrash);
  const watched = cluster.running;
  for (const node of spared) node.mayCrash = true;
  try {
    const hasCrashed = (): boolean => watched.some(({ crash }) => crash !== undefined);
    await waitFor(hasCrashed, { what: 'crash', ms, every: 100, signal });
  } catch (error) {
    if (!(error instanceof DeadlineError)) throw error;
  } finally {
    for (const node of spared) node.mayCrash = false;
  }
}

export const traffic: StepHandlers<'publish' | 'consume' | 'end' | 'sleep'> = {
  async publish(context, step) {
    const routes = await routesOf(context, step.args, 'first');
    await context.workload.start(
      new Publishing(context.workload, step, destinationsOf(context, step.args), routes),
      step.as,
      context.signal,
    );
    return undefined;
  },

  async consume(context, step) {
    const queues = context.labels.select(...step.args.from);
    const { node: home = '', exclusive } = queues[0] ?? {};
    const args = exclusive ? { via: [home], ...step.args } : step.args;
    const routes = await routesOf(context, args, siteOf(context.scenario.cluster, home));
    const { length } = context.cluster.peersOf({ name: home });
    await context.workload.start(
      new Consuming(context.workload, step, queues, routes, length, context.scenario.bindings),
      step.as,
      context.signal,
    );
    if (exclusive) await poll(context).then(() => recordRouting(context));
    return undefined;
  },

  async end(context, step) {
    await (step.isChange
      ? context.background.end(context, step.args)
      : context.workload.end(step.args, context.signal));
    return undefined;
  },

  async sleep(context, step) {
    const ms = milliseconds(step.args);
    await (step.crashes === undefined ? hold(ms, context.signal) : awaitCrash(context, ms));
    return undefined;
  },
};
