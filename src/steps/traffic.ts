import { milliseconds } from '../scenario/duration.js';
import type { Args } from '../scenario/steps.js';
import type { Target } from '../scenario/values.js';
import { hold } from '../wait.js';
import { Consuming } from '../workload/consuming.js';
import type { Route } from '../workload/link.js';
import type { Destination } from '../workload/publisher.js';
import { Publishing } from '../workload/publishing.js';
import type { Handlers, Lab } from './lab.js';
import { EVERY_STATE, resolve } from './targets.js';

/** A client in the background also waits at nodes that are down. One with a count goes only where it can be served. */
async function routesOf(
  lab: Lab,
  { via, count }: { via?: Target | undefined; count?: number | undefined },
): Promise<Route[]> {
  const { cluster } = lab;
  if (Array.isArray(via) && via[0] === 'any') {
    const runningFirst = new Set([...cluster.running, ...cluster.nodes]);
    return [{ via: 'any', addresses: [...runningFirst].map((node) => cluster.access(node)) }];
  }
  const nodes = await resolve(
    lab,
    via ?? ['all'],
    via === undefined && count !== undefined ? ['running'] : EVERY_STATE,
  );
  return nodes.map((node) => ({ via: node.name, addresses: [cluster.access(node)] }));
}

function destinationsOf({ labels }: Lab, { to, exchange, routingKey = '' }: Args<'publish'>): Destination[] {
  const queues = labels.select(...to);
  if (exchange === undefined)
    return queues.map(({ label, name, vhost }) => ({ vhost, exchange: '', routingKey: name, queues: [label] }));
  const { name, vhost } = labels.exchange(exchange, queues[0]?.vhost);
  return [{ vhost, exchange: name, routingKey, queues: queues.map(({ label }) => label) }];
}

export const traffic: Handlers<'publish' | 'consume' | 'end' | 'sleep'> = {
  async publish(lab, step) {
    const routes = await routesOf(lab, step.args);
    await lab.workload.start(
      new Publishing(lab.workload, step, destinationsOf(lab, step.args), routes),
      step.as,
      lab.signal,
    );
    return undefined;
  },

  async consume(lab, step) {
    const routes = await routesOf(lab, step.args);
    await lab.workload.start(
      new Consuming(lab.workload, step, lab.labels.select(...step.args.from), routes),
      step.as,
      lab.signal,
    );
    return undefined;
  },

  async end(lab, step) {
    await lab.workload.end(step.args, lab.signal);
    return undefined;
  },

  async sleep(lab, step) {
    await hold(milliseconds(step.args), lab.signal);
    return undefined;
  },
};
