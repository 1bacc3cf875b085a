// An export of the broker's definitions, as the entries that `unchanged` compares. It keeps no user and no URI.
import type { FieldTable } from '../base/field-table.js';
import type { ExportEntry, Reading } from '../history/readings.js';

type Entry = Readonly<Record<'vhost' | 'name' | 'source' | 'destination', string>> & {
  readonly arguments?: FieldTable;
  readonly [key: string]: unknown;
};

export function exportReading(json: string): Reading {
  const exported: Partial<Record<string, Entry[]>> = JSON.parse(json);
  const { vhosts = [], queues = [], exchanges = [], bindings = [], policies = [], parameters = [] } = exported;
  const entry = (what: string, vhost: string, settings: object): ExportEntry => ({
    what: `${what} in the vhost ${vhost}`,
    settings,
  });
  const entries = [
    ...vhosts.map(({ name }) => ({ what: `the vhost ${name}`, settings: {} })),
    ...queues.map(({ vhost, name, type, durable, auto_delete, arguments: given = {} }) => {
      // A queue that is declared again can gain the argument that names the type which it had anyway.
      const { 'x-queue-type': stated, ...args } = given;
      const settings = { type: type ?? stated ?? 'classic', durable, auto_delete, args };
      return { ...entry(`the queue ${name}`, vhost, settings), queue: { vhost, name } };
    }),
    ...exchanges.map(({ vhost, name, ...settings }) => entry(`the exchange ${name}`, vhost, settings)),
    ...bindings.map(({ vhost, source, destination, ...settings }) => ({
      ...entry(`a binding ${source} -> ${destination}`, vhost, settings),
      ...(settings.destination_type === 'queue' && { queue: { vhost, name: destination } }),
    })),
    ...policies.map(({ vhost, name, ...settings }) => entry(`the policy ${name}`, vhost, settings)),
    ...parameters.map(({ vhost, name, component, value }) =>
      component === 'operator_policy'
        ? entry(`the operator policy ${name}`, vhost, { value })
        : entry(`the ${component} ${name}`, vhost, {}),
    ),
  ];
  return { kind: 'export', entries };
}
