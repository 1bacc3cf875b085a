// A cluster that no scenario runs on: one of `up`, or of the library.
import { randomInt } from 'node:crypto';
import { listed } from '../base/formatting.js';
import { AbortError } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { pollQueues, type QueueStatus } from '../cluster/queues.js';
import { Injector, type InjectorOptions } from '../faults/injector.js';
import type { QueueName } from '../rabbitmq/data-files.js';

/** With no `vhost`, the name must be in "/" or in only one other. */
export function queueNamed<Queue extends Pick<QueueStatus, 'vhost' | 'name'>>(
  queues: readonly Queue[],
  name: string,
  vhost: string | undefined,
): Queue {
  const alike = queues.filter((queue) => queue.name === name);
  const found =
    alike.find((queue) => queue.vhost === (vhost ?? '/')) ?? (vhost === undefined && alike.length === 1 && alike[0]);
  if (found) return found;
  const where = vhost === undefined ? '' : ` in the vhost ${JSON.stringify(vhost)}`;
  const vhosts = listed(alike.map((queue) => JSON.stringify(queue.vhost)));
  throw new AbortError(
    vhost === undefined && alike.length > 1
      ? `there is a queue ${JSON.stringify(name)} in each of the vhosts ${vhosts}: say which`
      : `no running node knows a queue ${JSON.stringify(name)}${where}`,
  );
}

/** Its targets name queues as the broker does. */
export function injectorFor(
  cluster: Cluster,
  signal: AbortSignal,
  { vhost, ...options }: Omit<InjectorOptions, 'isScenario'> & { vhost?: string | undefined } = {},
): Injector {
  const findQueues = async (name: string): Promise<(QueueStatus | undefined)[]> => {
    const { queues, silent } = await pollQueues(cluster, signal);
    const isUnanswered = silent.length > 0 && silent.length === cluster.running.length;
    return [isUnanswered ? undefined : queueNamed(queues, name, vhost)];
  };
  const nameOf = async (name: string): Promise<QueueName> => {
    const [found] = vhost === undefined && cluster.running.length > 0 ? await findQueues(name) : [];
    return { vhost: found?.vhost ?? vhost ?? '/', name };
  };
  const choose = (lowest: number, highest: number): number => randomInt(lowest, highest + 1);
  return new Injector(
    { cluster, signal, findQueues, nameOf, choose, zones: cluster.plan.settings.zones, namedNodes: new Map() },
    { ...options, isScenario: false },
  );
}
