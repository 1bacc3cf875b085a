/** How the id begins of a message that has no `message_id`. */
export const BY_CONTENT = 'content:';

/** A dead letter's past, from its `x-death` header, by the broker's own names. */
export interface NamedDeaths {
  readonly first: string;
  readonly each: readonly { readonly queue: string; readonly count: number }[];
}

/** A method of AMQP, the queue or exchange that it names, and its flags and the names of its arguments. */
export interface RefusedCall {
  readonly method: string;
  readonly subject?: string;
  readonly settings: readonly string[];
}

/** What the tap saw on one connection of a service. Queues and exchanges go by the broker's own names. */
export type WireEvent =
  /** `heartbeat` is the timeout that both sides agreed on, in seconds. */
  | { kind: 'opened'; node: string; vhost: string; heartbeat: number }
  /** `n` counts the connection's publishes. It holds the ids of these HTTP `requests`, and of these `fed` messages of the lab. */
  | {
      kind: 'published';
      n: number;
      id: string;
      sum: number;
      /** The `n` of a `shape` event. */
      shape?: number;
      exchange: string;
      routingKey: string;
      /** The further routing keys of its `CC` and `BCC` headers. */
      cc?: string[];
      /** It was recorded in a format that has no `cc`. */
      hidesKeys?: true;
      persistent: boolean;
      /** It is in confirm mode or in a transaction, so it will get an `answered`. */
      confirms: boolean;
      expirationMs?: number;
      requests?: number[];
      fed?: string[];
      /** Those of `requests` and `fed` that are only in its properties or its routing key. */
      outsideBody?: (number | string)[];
    }
  /** `never` if its channel ended first. */
  | { kind: 'answered'; n: number; answer: 'confirmed' | 'nacked' | 'returned' | 'rolledBack' | 'never' }
  /** A publish without confirms came back. */
  | { kind: 'returned'; id: string; exchange: string; routingKey: string; cc?: string[] }
  /** It declared this queue as exclusive or auto-delete. */
  | { kind: 'temporary'; queue: string; isAutoDelete?: true }
  | { kind: 'bound'; queue: string; exchange: string; routingKey: string }
  | { kind: 'unbound'; queue: string; exchange: string; routingKey: string }
  /** It declared an exchange that is not auto-delete. One that is lasts only as long as its bindings. */
  | { kind: 'exchange'; exchange: string }
  | { kind: 'exchangeBinding'; source: string; destination: string; routingKey: string; isBound: boolean }
  | { kind: 'deleted'; what: 'queue' | 'exchange'; name: string }
  /** A channel that polls with `basic.get` counts as subscribed. */
  | { kind: 'subscribed'; queue: string; autoAck: boolean; prefetch?: number; isPolled?: true }
  | { kind: 'unsubscribed'; queue: string }
  /** It is recorded with its reply, which came `heldMs` after it. */
  | {
      kind: 'delivered';
      queue: string;
      id: string;
      redelivered: boolean;
      reply: 'ack' | 'requeue' | 'reject' | 'never';
      heldMs: number;
      deaths?: NamedDeaths;
    }
  | { kind: 'blocked'; isBlocked: boolean }
  /** The broker closed a channel or the connection, with this error, or hung up on a frame size. */
  | { kind: 'refused'; reason: string; call?: RefusedCall }
  /** The connection's first call that uses this deprecated feature, by RabbitMQ's name for it. */
  | { kind: 'deprecated'; feature: string; call: RefusedCall }
  /** The client ended a connection on which the broker had been silent for longer than the heartbeat timeout. */
  | { kind: 'gaveUp' }
  | { kind: 'closed'; by: 'client' | 'broker' }
  /** From here on the connection's bytes pass unread. */
  | { kind: 'unreadable'; reason: string };

export type WireEventOf<Kind extends WireEvent['kind']> = Extract<WireEvent, { kind: Kind }>;
