import { EnvironmentError } from '../base/errors.js';
import { unknownName } from '../base/formatting.js';
import type { Cluster } from './cluster.js';
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';

/** A broker boots without a plugin that it does not have, and only logs a warning. */
export async function verifyPlugins({ nodes, plan }: Cluster, signal: AbortSignal): Promise<void> {
  const { plugins = [] } = plan.settings;
  if (plugins.length === 0) return;
  const expression = '[element(2, Plugin) || Plugin <- rabbit_plugins:list(rabbit_plugins:plugins_dir())]';
  const known = await evaluate<string[]>(nodes[0] as Node, expression, signal, 60);
  const missing = plugins.find((plugin) => !known.includes(plugin));
  if (missing) throw new EnvironmentError(`RabbitMQ ${plan.rabbitmq}: ${unknownName('plugin', missing, known)}`);
}
