// A service's exclusive and auto-delete queues. Their names may change with each connection, so they go by their exchanges.

import { isFrameworksExchange, ownerOf } from '../../definitions/model/frameworks.js';
import type { WireEventOf } from '../../history/wire.js';
import type { Connection } from './connections.js';
import { ENOUGH } from './tally.js';

/** A queue that has been read for less than this may serve a single call. One that has been quiet for longer is idle. */
const STANDING_MS = 1000;

export interface Key {
  readonly vhost: string;
  readonly exchange: string;
  readonly routingKey: string;
}

interface Bound extends Key {
  readonly connection: Connection;
}

function isSame(a: Key, b: Key): boolean {
  return a.vhost === b.vhost && a.exchange === b.exchange && a.routingKey === b.routingKey;
}

/** A caller knows of a lost reply, and a framework of its own lost commands. Spring's queues carry the team's events. */
function isForControl(name: string, exchange: string): boolean {
  const owner = ownerOf({ name, durable: false, autoDelete: true, arguments: {} });
  return isFrameworksExchange(exchange) || (owner !== undefined && owner !== 'Spring');
}

interface Queue {
  readonly name: string;
  isAutoDelete: boolean;
  /** By exchange and key. */
  readonly bindings: Map<string, Bound>;
  /** Each connection that has read it. */
  readonly readers: Map<Connection, { consumers: number; readonly since: number }>;
  /** Each connection that has declared it. */
  readonly declarers: Set<Connection>;
  /** The first exchange to which it was bound. */
  exchange?: string;
  acks: number;
  /** When the latest delivery came that it acked. */
  lastAt: number;
}

/** What a service hears from one exchange through temporary queues. */
export interface Subscription {
  /** One of those queues. */
  readonly queue: string;
  /** Their bindings. For the default exchange, the queues that have no other. */
  readonly count: number;
  readonly keys: readonly Key[];
  readonly isBusy: boolean;
  readonly lastAt: number;
}

export class TemporaryQueues {
  readonly #all = new Map<string, Queue>();
  readonly #read = new Set<Queue>();
  /** How often it has acked each id from any of them. */
  readonly acks = new Map<string, number>();
  /** The exchanges that it heard when any fault came, and those that it had heard for a while when the first did. */
  readonly #tested = new Set<string>();
  #usual: readonly string[] | undefined;
  /** Their bindings then, without those that it has itself removed since. */
  #usualKeys: readonly Key[] | undefined;

  /** The broker names a queue for replies "amq.". */
  has(vhost: string, name: string): boolean {
    return name.startsWith('amq.') || this.#all.has(`${vhost}\n${name}`);
  }

  #get({ vhost }: Connection, name: string): Queue {
    const key = `${vhost}\n${name}`;
    const idle = { isAutoDelete: false, acks: 0, lastAt: Number.NEGATIVE_INFINITY };
    const queue: Queue = this.#all.get(key) ?? {
      name,
      bindings: new Map(),
      readers: new Map(),
      declarers: new Set(),
      ...idle,
    };
    this.#all.set(key, queue);
    return queue;
  }

  declared({ queue, isAutoDelete }: WireEventOf<'temporary'>, connection: Connection): void {
    const known = this.#get(connection, queue);
    known.isAutoDelete = isAutoDelete ?? false;
    known.declarers.add(connection);
  }

  binding(event: WireEventOf<'bound' | 'unbound'>, connection: Connection): void {
    const { kind, queue, exchange, routingKey } = event;
    if (!this.has(connection.vhost, queue)) return;
    const known = this.#get(connection, queue);
    const { bindings } = known;
    known.exchange ??= exchange;
    const key = { vhost: connection.vhost, exchange, routingKey };
    if (kind === 'bound') bindings.set(`${exchange}\n${routingKey}`, { ...key, connection });
    else {
      bindings.delete(`${exchange}\n${routingKey}`);
      this.#usualKeys = this.#usualKeys?.filter((each) => !isSame(each, key));
    }
  }

  subscription(name: string, change: 1 | -1, connection: Connection, t: number): void {
    const queue = this.#get(connection, name);
    const reader = queue.readers.get(connection) ?? { consumers: 0, since: t };
    queue.readers.set(connection, reader);
    reader.consumers += change;
    if ([...queue.readers.values()].some(({ consumers }) => consumers > 0)) this.#read.add(queue);
    else if (this.#read.delete(queue) && queue.isAutoDelete && !connection.wasHit) queue.bindings.clear();
  }

  acked({ queue: name, id }: WireEventOf<'delivered'>, at: number, connection: Connection): void {
    if (!this.has(connection.vhost, name)) return;
    const queue = this.#get(connection, name);
    this.acks.set(id, (this.acks.get(id) ?? 0) + 1);
    [queue.acks, queue.lastAt] = [queue.acks + 1, Math.max(queue.lastAt, at)];
  }

  /**
   * Those that a fault took while they may have carried work. One whose name changes goes by its `exchange`, and counts
   * only if messages came by that. One that it uses again under the same name is a work queue, even if none came.
   */
  lost(): { queue: string; exchange?: string }[] {
    const all = [...this.#all.values()];
    const busy = new Set(all.flatMap(({ exchange, acks }) => (exchange !== undefined && acks > 0 ? exchange : [])));
    return all.flatMap(({ name, exchange = '', readers, declarers, isAutoDelete, acks }) => {
      const users = [...new Set([...readers.keys(), ...declarers])];
      if (!users.some(({ wasHit }) => wasHit) || isForControl(name, exchange)) return [];
      const isNamed = users.length > 1 && !name.startsWith('amq.');
      if (isNamed && (isAutoDelete || acks > 0)) return [{ queue: name }];
      return busy.delete(exchange) ? [{ queue: name, exchange }] : [];
    });
  }

  faultBegins(t: number): void {
    this.#usual ??= [...this.subscriptions(t).keys()];
    this.#usualKeys ??= [...this.subscriptions(t).values()].flatMap(({ keys }) => keys);
    for (const exchange of this.subscriptions().keys()) this.#tested.add(exchange);
  }

  /** The exchanges that it hears now and did at no fault, those that it no longer hears, and the keys that it has `dropped`, `kept` and `doubled`. Replies are left out. */
  changesAt(t: number): { joined: string[]; left: string[]; dropped: Key[]; kept: Key[]; doubled: Key[] } {
    if (!this.#usual) return { joined: [], left: [], dropped: [], kept: [], doubled: [] };
    const present = this.subscriptions();
    const kept = [...present.values()].flatMap(({ keys }) => keys);
    const standing = [...this.subscriptions(t).values()].flatMap(({ keys }) => keys);
    const countIn = (keys: readonly Key[], key: Key): number => keys.filter((each) => isSame(each, key)).length;
    return {
      kept,
      doubled: (this.#usualKeys ?? []).filter((key, _, usual) => countIn(standing, key) > countIn(usual, key)),
      dropped: (this.#usualKeys ?? []).filter((key) => !kept.some((each) => isSame(each, key))),
      joined: [...this.subscriptions(t).keys()].filter((exchange) => exchange !== '' && !this.#tested.has(exchange)),
      left: this.#usual.filter((exchange) => exchange !== '' && !present.has(exchange)),
    };
  }

  /** By exchange. With `standingAt`, only those that had lasted a while by then. */
  subscriptions(standingAt = Number.POSITIVE_INFINITY): Map<string, Subscription> {
    const found = new Map<string, Subscription>();
    for (const { name, bindings, readers, acks, lastAt } of this.#read) {
      const isRead = [...readers].some(
        ([{ wasHit }, { consumers, since }]) => !wasHit && consumers > 0 && standingAt - since > STANDING_MS,
      );
      if (!isRead) continue;
      // A binding goes with its queue, and the queue with the connection that read it.
      const live = [...bindings.values()].filter(
        ({ connection }) => !connection.wasHit && (connection.isOpen || !readers.has(connection)),
      );
      for (const key of live.length > 0 ? live : [undefined]) {
        const exchange = key?.exchange ?? '';
        const other = found.get(exchange);
        found.set(exchange, {
          queue: name,
          count: (other?.count ?? 0) + 1,
          keys: [...(other?.keys ?? []), ...(key ? [key] : [])],
          isBusy: other?.isBusy || (acks >= ENOUGH && standingAt - lastAt < STANDING_MS),
          lastAt: Math.max(lastAt, other?.lastAt ?? lastAt),
        });
      }
    }
    return found;
  }
}
