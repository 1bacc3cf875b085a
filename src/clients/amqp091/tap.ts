// Reads a connection's AMQP 0-9-1 as it passes. It keeps no body, and never looks into the frames that hold credentials.
import { messageOf } from '../../base/errors.js';
import { concealed } from '../../base/secrets/conceal.js';
import { hidden } from '../../base/secrets/hide.js';
import type { RefusedCall } from '../../history/wire.js';
import { LEAST_FRAME } from '../../rabbitmq/versions.js';
import type { Side, Watcher } from '../interpose.js';
import { Fields, FRAME, FrameReader, Unreadable } from './frames.js';
import { nodeIn } from './greeting.js';
import { SetUpCalls } from './set-up-calls.js';
import { type Listener, TappedChannel } from './tapped-channel.js';

const CLASSES = {
  connection: [10, { start: 10, 'tune-ok': 31, open: 40, 'open-ok': 41, close: 50, blocked: 60, unblocked: 61 }],
  channel: [20, { close: 40, 'close-ok': 41 }],
  exchange: [40, { declare: 10, 'declare-ok': 11, delete: 20, bind: 30, 'bind-ok': 31, unbind: 40 }],
  queue: [50, { declare: 10, 'declare-ok': 11, bind: 20, 'bind-ok': 21, delete: 40, unbind: 50 }],
  basic: [
    60,
    {
      ...{ consume: 20, 'consume-ok': 21, cancel: 30, 'cancel-ok': 31, publish: 40, return: 50, deliver: 60 },
      ...{ get: 70, 'get-ok': 71, 'get-empty': 72, qos: 10, ack: 80, reject: 90, recover: 110, nack: 120 },
    },
  ],
  confirm: [85, { select: 10 }],
  tx: [90, { select: 10, commit: 20, 'commit-ok': 21, rollback: 30 }],
} as const;

/** The methods that bear on a message's fate, by the first four bytes of their frames. */
const METHODS = new Map(
  Object.entries(CLASSES).flatMap(([name, [id, methods]]) =>
    Object.entries(methods).map(([method, number]) => [id * 0x10000 + number, `${name}.${method}`] as const),
  ),
);

/** One connection. Whatever it cannot read, it says so once, and lets the rest pass. */
export class Tap implements Watcher {
  readonly #frames: Record<Side, FrameReader>;
  readonly #channels = new Map<number, TappedChannel>();
  readonly #listener: Listener;
  #node: string;
  #vhost = '/';
  #heartbeat = 0;
  /** What the client asked for, until the broker has answered it. */
  #frameMax = 0;
  readonly #calls = new SetUpCalls();
  #publishes = 0;
  #brokerHeardAt = 0;
  #isUnreadable = false;
  /** The side that said goodbye first, which need not be the first to close its socket. */
  #closer: Side | undefined;

  /** `node` stands if the broker's greeting names none. */
  constructor(node: string, listener: Omit<Listener, 'nextPublish'>) {
    this.#node = node;
    this.#listener = { ...listener, nextPublish: () => this.#publishes++ };
    const reader = (from: Side): FrameReader =>
      new FrameReader(from === 'client', (type, channel, payload) => this.#frame(from, type, channel, payload));
    this.#frames = { client: reader('client'), broker: reader('broker') };
  }

  data(from: Side, bytes: Buffer): void {
    if (from === 'broker') this.#brokerHeardAt = performance.now();
    if (this.#isUnreadable) return;
    try {
      this.#frames[from].push(bytes);
    } catch (error) {
      this.#isUnreadable = true;
      this.#channels.clear();
      const reason = error instanceof Unreadable ? error.message : `the tap failed: ${hidden(messageOf(error))}`;
      this.#listener.hear({ kind: 'unreadable', reason });
    }
  }

  ended(by: Side): void {
    const isSilent = this.#heartbeat > 0 && performance.now() - this.#brokerHeardAt > this.#heartbeat * 1000;
    if (by === 'client' && isSilent) this.#listener.hear({ kind: 'gaveUp' });
  }

  #refused(reason: string, call: RefusedCall | undefined): void {
    this.#listener.hear({ kind: 'refused', reason: hidden(reason), ...(call && { call: concealed(call) }) });
  }

  closed(by: Side): void {
    if (by === 'broker' && !this.#isUnreadable && this.#frameMax > 0 && this.#frameMax < LEAST_FRAME.bytes) {
      const call = { method: 'connection.tune-ok', settings: [`frame_max ${this.#frameMax}`] };
      this.#refused('it closed the connection without an answer', call);
    }
    for (const channel of this.#channels.values()) channel.end();
    this.#listener.hear({ kind: 'closed', by: this.#closer ?? by });
  }

  #channel(number: number): TappedChannel {
    let channel = this.#channels.get(number);
    if (!channel) {
      channel = new TappedChannel(this.#listener);
      this.#channels.set(number, channel);
    }
    return channel;
  }

  #frame(from: Side, type: number, channel: number, payload: Buffer): void {
    if (type === FRAME.header) this.#channel(channel).header(from, payload);
    else if (type === FRAME.body) this.#channel(channel).body(from, payload);
    else if (type === FRAME.method) {
      const fields = new Fields(payload);
      const id = fields.long();
      for (const use of from === 'client' ? this.#calls.made(channel, id, payload) : [])
        this.#listener.hear({ kind: 'deprecated', ...concealed(use) });
      const method = METHODS.get(id);
      if (method !== undefined) this.#method(from, channel, method, fields);
    }
  }

  #method(from: Side, channel: number, method: string, fields: Fields): void {
    const { hear } = this.#listener;
    switch (method) {
      case 'connection.start':
        this.#node = nodeIn(fields) ?? this.#node;
        break;
      case 'connection.tune-ok':
        fields.skip(2);
        this.#frameMax = fields.long();
        this.#heartbeat = fields.short();
        break;
      case 'connection.open':
        this.#vhost = fields.shortString();
        break;
      case 'connection.open-ok':
        this.#frameMax = 0;
        hear({ kind: 'opened', node: this.#node, vhost: this.#vhost, heartbeat: this.#heartbeat });
        break;
      case 'connection.blocked':
      case 'connection.unblocked':
        hear({ kind: 'blocked', isBlocked: method === 'connection.blocked' });
        break;
      case 'connection.close':
      case 'channel.close':
        if (channel === 0) this.#closer ??= from;
        fields.skip(2);
        if (from === 'broker') this.#refused(fields.shortString(), this.#calls.latest(channel, fields.long()));
        break;
      case 'channel.close-ok':
        this.#channels.get(channel)?.end();
        this.#channels.delete(channel);
        break;
      default:
        this.#channel(channel).method(from, method, fields);
    }
  }
}
