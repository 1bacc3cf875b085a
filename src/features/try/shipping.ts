// What `try` makes of the options that say how a team ships its service, and how its traffic comes in.
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { statOf } from '../../base/text-file.js';
import { line, mapping, name, text } from '../../scenario/values.js';
import type { ShippingOptions } from '../../service/options.js';
import type { TryFault } from './faults.js';

const file = z.string().refine((path) => statOf(path)?.isFile(), { error: ({ input }) => `${input} is no file` });

const feed = mapping({
  exchange: line,
  key: line,
  headers: z.record(name, z.union([text, z.number(), z.boolean()])),
  sample: z.string().min(1, 'give a path'),
  reply: z.boolean(),
}).partial();

export const SHIPPING_OPTIONS = {
  compose: z.array(file).min(1, 'name a file'),
  restart: z.enum(['always', 'on-failure', 'never']),
  tls: z.boolean(),
  hosts: z.boolean(),
  feed: z.record(name, z.union([z.literal('off'), feed])),
};

/** With a list of hosts there is no balancer in its way, and a fault of that would test nothing. */
export function faultsFor(
  usual: readonly TryFault[],
  { hosts, faults }: ShippingOptions & { readonly faults?: readonly TryFault[] | undefined },
): readonly TryFault[] {
  if (hosts && faults?.includes('dropConnections'))
    throw new UsageError('dropConnections is a fault of the balancer, which a service with --hosts does not use');
  return faults ?? usual.filter((fault) => !hosts || fault !== 'dropConnections');
}
