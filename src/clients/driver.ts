// What the workload asks of a protocol. A driver neither reconnects nor retries: that is the workload's job, which
// records every attempt.

import type { Metadata } from '../history/tracers.js';
import type { NamedDeaths } from '../history/wire.js';
import type { Declaration } from '../scenario/declaration.js';
import type { Endpoint } from '../scenario/endpoint.js';
import type { Resume } from '../scenario/protocols.js';

export interface Address {
  readonly exchange: string;
  readonly routingKey: string;
}

export interface SessionOptions {
  /** Shown in the broker's log and management UI. */
  readonly name: string;
  readonly vhost: string;
  readonly confirms?: boolean;
  readonly heartbeatSeconds?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** How long a request of AMQP 0-9-1 may take, if not the usual time. */
  readonly requestMs?: number;
  /** Where it will publish, or the queue that it will read. All but AMQP 0-9-1 need to know that as they connect. */
  readonly target?: Address | undefined;
  readonly source?: string | undefined;
  /** The nodes to which a stream's broker may send it on. */
  readonly peers?: readonly Endpoint[] | undefined;
  readonly mqttVersion?: '5' | '3.1.1' | undefined;
  /** The queue of `source` lasts only as long as this session. */
  readonly ownsSource?: boolean | undefined;
  /** A stream drops what a named publisher has sent before. */
  readonly isNamed?: boolean | undefined;
}

export interface Envelope extends Address {
  readonly messageId: string;
  /** Counts the publisher's messages from 0. A retry has that of the first try. */
  readonly seq?: number;
  readonly durable: boolean;
  readonly mandatory: boolean;
  readonly priority?: number;
  /** In milliseconds. */
  readonly expiration?: string;
  readonly contentType?: string;
  readonly replyTo?: string;
  readonly correlationId?: string | undefined;
  readonly headers?: Record<string, unknown>;
}

/** `written` is all that a publish without confirms gets. One whose session ends first gets no answer at all. */
export type PublishOutcome = 'confirmed' | 'written' | 'nacked' | 'returned';

export interface ReceivedMessage {
  readonly id: string;
  readonly correlationId?: string | undefined;
  readonly body: Buffer;
  readonly redelivered: boolean;
  readonly tag: number;
  /** The broker wants no reply to it, although the consumer gives them. */
  readonly isSettled?: boolean;
  readonly deaths?: NamedDeaths;
  /** Only a tracer has it. */
  readonly metadata?: Metadata;
}

export interface Subscription {
  readonly queue: string;
  readonly prefetch: number;
  readonly autoAck: boolean;
  readonly isStream: boolean;
  readonly arguments?: object | undefined;
  /** Those of a queue that the session owns, and must therefore bind. */
  readonly bindings?: readonly (Address & { readonly arguments: object })[];
  /** With this, the session outlives the broker's cancel. Only AMQP 0-9-1 has one. */
  readonly onCancel?: (() => void) | undefined;
  /** Where a client of the stream protocol begins. It outlives the session, which notes each offset in it. */
  readonly position?: { readonly resume: Resume; offset?: bigint };
}

/** One connection, which is thrown away after any failure. */
export interface ClientSession {
  /** The node that it reached. */
  readonly node: string;
  readonly isOpen: boolean;
  /** Resolves with the reason, once the session is of no more use. */
  readonly ended: Promise<string>;
  /** What the broker closed, if it ended the session with an error. */
  readonly closed: 'channel' | 'connection' | undefined;
  /** The lab's client ended the session by an error of its own, as when it could not decode what came. */
  readonly isOwnError: boolean;
  onBlocked: (reason: string | undefined) => void;
  /** Only without confirms: with them, a return is the publish's answer. */
  onReturned: (id: string) => void;
  /** Call only while `isOpen`. */
  publish(envelope: Envelope, body: Buffer, answer: (outcome: PublishOutcome) => void): void;
  /** Only AMQP 0-9-1 has it. */
  declareQueue?(declaration: Declaration): Promise<void>;
  subscribe(subscription: Subscription, deliver: (delivery: ReceivedMessage) => void): Promise<void>;
  /** Ends the subscription, and keeps its unacked messages. Only AMQP 0-9-1 has it. */
  cancel?(): Promise<void>;
  /** Returns false if the session ended before the reply could be sent. */
  settle(tag: number, reply: 'ack' | 'requeue' | 'reject'): boolean;
  /** Says goodbye if the broker still listens, so that the replies already given reach it. */
  close(): Promise<void>;
  destroy(reason: string): void;
}

export interface ClientDriver {
  open(endpoint: Endpoint, options: SessionOptions): Promise<ClientSession>;
  /**
   * For a protocol that has no channels: Erlang that asks a node for the publishes that it has not answered. `all` lists
   * the protocol's processes. `each` gives `{ConnectionName, Count, IsHeldBack}` for one of them, `Pid`.
   */
  readonly arrivals?: { readonly all: string; readonly each: string };
}

export function connectionName(name: string): string {
  return `quorum-lab ${name}`;
}
