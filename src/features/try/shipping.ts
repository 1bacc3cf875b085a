// What `try` makes of the options that say how a team ships its service, and how its traffic comes in.
import { relative } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { statOf } from '../../base/text-file.js';
import { line, mapping, name, text } from '../../scenario/values.js';
import type { TryFault } from './faults.js';
import type { ShippingOptions } from './options.js';
import type { Trial } from './scenario.js';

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

/** The keys of the `service` step that say what runs, and how it connects. */
export function shippedAs(
  command: readonly string[],
  { compose, restart, tls, hosts }: ShippingOptions,
  cwd = '.',
): Partial<Trial['service']> {
  const [program = '', verb] = command;
  if (/(^|\/)docker-compose$/.test(program) || (/(^|\/)docker$/.test(program) && verb === 'compose'))
    throw new UsageError(
      'that command would run your own project, with its own broker and data: give its file with --compose instead',
    );
  if (!compose && command.length === 0)
    throw new UsageError('give the command that starts the service after "--", or its file with --compose');
  const files = compose?.map((each) => relative(cwd, each));
  return {
    ...(files
      ? { compose: files, ...(command.length > 0 && { services: [...command] }) }
      : { run: command as string[] }),
    ...(restart && { restart }),
    ...(tls && { tls }),
    ...(hosts && { via: 'all' }),
  };
}

/** With a list of hosts there is no balancer in its way, and a fault of that would test nothing. */
export function faultsFor(
  usual: readonly TryFault[],
  { hosts, faults }: ShippingOptions & { readonly faults?: readonly TryFault[] | undefined },
): readonly TryFault[] {
  if (hosts && faults?.includes('dropConnections'))
    throw new UsageError('dropConnections is a fault of the balancer, which a service with --hosts does not use');
  return faults ?? usual.filter((fault) => !hosts || fault !== 'dropConnections');
}
