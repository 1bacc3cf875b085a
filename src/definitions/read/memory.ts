// The memory that a broker's container may use, on each platform.
import { parseQuantity } from '../../base/quantity.js';
import { Field } from '../../base/read/yaml.js';
import type { ComposeService } from './compose-service.js';
import { type Memory, type Stated, unreadable } from './parts.js';

const GIB = 2 ** 30;
const OPERATORS_LIMIT = 2 * GIB;
const DOCKERS_LEAST = 6 * 2 ** 20;

function limitIn(resources: Field): Stated<number> | undefined {
  const quantity = resources.get('limits', 'memory');
  const value = parseQuantity(quantity.text() ?? '');
  return value > 0 ? { value, at: quantity.at } : undefined;
}

export function memoryOfContainer(container: Field): Memory | undefined {
  const limit = limitIn(container.get('resources'));
  return limit && { limit };
}

/** The operator tells the broker its own limit less a headroom, whatever limit an override gives the container. */
export function memoryOfCluster(resource: Field, overrides: readonly Field[]): Memory | undefined {
  const resources = resource.get('spec', 'resources');
  const own = resources.isSet ? limitIn(resources) : { value: OPERATORS_LIMIT, at: resource.at };
  const limit = (overrides.length > 0 && limitIn(Field.layered(overrides).get('resources'))) || own;
  return limit && { limit, total: own && own.value - Math.min(own.value / 5, 2 * GIB) };
}

/** To Docker each unit is binary, and 0 is no limit. */
export function memoryOfService(service: ComposeService): Memory | undefined {
  const field = service.last('deploy', 'resources', 'limits', 'memory') ?? service.last('mem_limit');
  const text = field && service.known(field);
  if (!field || text === undefined) return undefined;
  const [, count, unit = ''] = /^([\d.]+) ?([kmgt]?)i?b?$/.exec(text.toLowerCase()) ?? [];
  const value = Number(count) * 1024 ** ' kmgt'.indexOf(unit || ' ');
  if (value >= DOCKERS_LEAST) return { limit: { value, at: field.at } };
  if (value !== 0)
    service.open.push(unreadable(field.at, 'Docker takes as a limit only a size from 6 MiB on: write one such as 2g'));
  return undefined;
}
