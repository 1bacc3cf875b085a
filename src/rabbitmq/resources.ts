// What names a queue, an exchange or a binding.

import type { FieldTable } from '../base/field-table.js';
import type { Place } from '../base/place.js';

export interface Named {
  readonly vhost: string;
  readonly name: string;
}

export interface Written {
  /** Absent from what the lab made up itself. */
  readonly at?: Place | undefined;
}

export interface Binding extends Written {
  readonly vhost: string;
  readonly source: string;
  readonly destination: string;
  readonly to: 'queue' | 'exchange';
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** A key for maps. No name can make two things share one. */
export function idOf({ vhost, name }: Named): string {
  return `${vhost.length}:${vhost}${name}`;
}

/** A key for a map that holds several kinds of thing, whose names may be alike. */
export function idWithKind({ kind, vhost, name }: { kind: string; vhost?: string | null; name?: string }): string {
  return JSON.stringify([kind, vhost, name]);
}

export function destinationId({ vhost, destination }: Binding): string {
  return idOf({ vhost, name: destination });
}
