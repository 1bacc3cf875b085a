// One channel of a tapped connection: which publish a confirm answers, and which delivery an ack settles.
import { byteSize, figure } from '../../base/formatting.js';
import type { WireEvent, WireEventOf } from '../../history/wire.js';
import { comparable, type Identities } from '../identity.js';
import type { Side } from '../interpose.js';
import type { Shapes } from '../shapes.js';
import { deathsIn } from './deaths.js';
import { type ContentHeader, contentHeaderIn, Fields, Unreadable } from './frames.js';

const LARGEST_MESSAGE = 128 * 2 ** 20;
const MOST_OUTSTANDING = 1_000_000;
const DECLARED = { passive: 1, exclusive: 4, autoDelete: 8 };
const EXCHANGE = { passive: 1, autoDelete: 4, noWait: 16 };

/** What the channels of a connection share. */
export interface Listener {
  readonly identities: Identities;
  readonly shapes: Shapes;
  hear(event: WireEvent): void;
  nextPublish(): number;
  /** The HTTP requests whose ids are in these bytes. */
  requestsIn?: ((bytes: Buffer) => number[]) | undefined;
}

interface Message {
  readonly header: ContentHeader;
  readonly id: string;
  readonly body: Buffer;
  /** All its properties, still encoded. */
  readonly properties: Buffer;
}

/** A message whose frames are still coming. */
interface Incoming {
  readonly take: (message: Message) => void;
  readonly parts: Buffer[];
  header?: ContentHeader;
  properties?: Buffer;
  missing: number;
}

interface Subscription {
  readonly queue: string;
  readonly autoAck: boolean;
  readonly prefetch?: number;
}

type Reply = WireEventOf<'delivered'>['reply'];
type Unsettled = Omit<WireEventOf<'delivered'>, 'kind' | 'reply' | 'heldMs'> & { readonly at: number };

/** Removes the entry of this tag, or with `multiple` all up to it, of which 0 means all. Tags were added in order. */
function takeTags<T>(entries: Map<number, T>, tag: number, multiple: boolean): T[] {
  const taken: T[] = [];
  for (const each of multiple ? entries.keys() : [tag]) {
    if (each > tag && tag !== 0) break;
    if (entries.has(each)) taken.push(entries.get(each) as T);
    entries.delete(each);
  }
  return taken;
}

/** The broker also routes a message by each text in the lists `CC` and `BCC`. */
function furtherKeysIn(headers: Buffer | undefined): { cc?: string[] } {
  const { CC, BCC } = headers?.includes('CC') ? new Fields(headers).entries() : {};
  const cc = [CC, BCC].flatMap((keys) => (Array.isArray(keys) ? keys.filter((key) => typeof key === 'string') : []));
  return cc.length > 0 ? { cc } : {};
}

/** By their names in the specification. Of an id or an address, only its presence belongs to a shape. */
function propertiesIn(header: ContentHeader): Record<string, unknown> {
  const presence = (text: string | undefined): null | undefined => (text ? null : undefined);
  return {
    content_type: header.contentType,
    content_encoding: header.contentEncoding,
    delivery_mode: header.deliveryMode,
    priority: header.priority,
    correlation_id: presence(header.correlationId),
    reply_to: presence(header.replyTo),
    expiration: header.expiration,
    message_id: presence(header.messageId),
    timestamp: header.timestamp,
    type: header.type,
    user_id: header.userId,
    app_id: header.appId,
    headers: header.headers?.length ? new Fields(header.headers).entries() : undefined,
  };
}

export class TappedChannel {
  #mode: 'plain' | 'confirm' | 'transaction' = 'plain';
  #tags = 0;
  /** For each consumer, and for the whole channel. 0 is no limit. */
  readonly #prefetch = { own: 0, global: 0 };
  readonly #unanswered = new Map<number, { readonly n: number; readonly id: string; isReturned: boolean }>();
  readonly #unsettled = new Map<number, Unsettled>();
  /** The replies of the open transaction, and the last publish of each one that is being committed. */
  #uncommitted: [tag: number, multiple: boolean, reply: Reply][] = [];
  readonly #commits: { readonly tag: number; readonly replies: [number, boolean, Reply][] }[] = [];
  readonly #incoming: Partial<Record<Side, Incoming | undefined>> = {};
  /** By consumer tag. One that was cancelled stays until the broker says so, since deliveries may still come. */
  readonly #consumers = new Map<string, Subscription>();
  readonly #polled = new Set<string>();
  /** The `basic.consume` and `basic.get` calls that have no answer yet. */
  readonly #asked: Subscription[] = [];
  /** An empty name means the queue that the channel last declared. */
  #lastQueue = '';
  /** The flags of a declaration whose queue the broker has yet to name. */
  #unnamed = 0;
  /** The calls that bind, or declare an exchange, and have no answer yet. */
  readonly #binding: (WireEvent | undefined)[] = [];

  constructor(private readonly listener: Listener) {}

  /** `method` is the class and the method's number, as in the specification. */
  method(from: Side, method: string, fields: Fields): void {
    if (this.#incoming[from]) throw new Unreadable('a method comes in the middle of a message');
    if (from === 'client') this.#fromClient(method, fields);
    else this.#fromBroker(method, fields);
  }

  #fromClient(method: string, fields: Fields): void {
    switch (method) {
      case 'basic.publish': {
        fields.skip(2);
        const [exchange, routingKey] = [fields.shortString(), fields.shortString()];
        this.#expect('client', (message) => this.#published(exchange, routingKey, message));
        break;
      }
      case 'basic.ack':
        this.#reply(fields.longLong(), (fields.octet() & 1) !== 0, 'ack');
        break;
      case 'basic.reject':
        this.#reply(fields.longLong(), false, fields.octet() & 1 ? 'requeue' : 'reject');
        break;
      case 'basic.nack': {
        const [tag, bits] = [fields.longLong(), fields.octet()];
        this.#reply(tag, (bits & 1) !== 0, bits & 2 ? 'requeue' : 'reject');
        break;
      }
      case 'basic.recover':
        this.#settle(0, true, 'requeue');
        break;
      case 'basic.consume': {
        const [queue, tag, bits] = [this.#queueIn(fields), fields.shortString(), fields.octet()];
        const prefetch = this.#prefetch.own || this.#prefetch.global;
        const subscription = { queue, autoAck: (bits & 2) !== 0, ...(prefetch > 0 && { prefetch }) };
        if (bits & 8) this.#subscribed(tag, subscription);
        else this.#asked.push(subscription);
        break;
      }
      case 'basic.get':
        this.#asked.push({ queue: this.#queueIn(fields), autoAck: (fields.octet() & 1) !== 0 });
        break;
      case 'queue.declare': {
        fields.skip(2);
        const [queue, bits] = [fields.shortString(), fields.octet()];
        this.#lastQueue = queue || this.#lastQueue;
        if (queue) this.#declared(queue, bits);
        else this.#unnamed = bits;
        break;
      }
      case 'queue.bind':
      case 'queue.unbind': {
        const binding = {
          queue: this.#queueIn(fields),
          exchange: fields.shortString(),
          routingKey: fields.shortString(),
        };
        if (method === 'queue.unbind') this.listener.hear({ kind: 'unbound', ...binding });
        else this.#call({ kind: 'bound', ...binding }, fields.octet() & 1);
        break;
      }
      case 'exchange.declare': {
        fields.skip(2);
        const [exchange, , bits] = [fields.shortString(), fields.shortString(), fields.octet()];
        const isLasting = !(bits & (EXCHANGE.passive | EXCHANGE.autoDelete));
        this.#call(isLasting ? { kind: 'exchange', exchange } : undefined, bits & EXCHANGE.noWait);
        break;
      }
      case 'exchange.bind':
      case 'exchange.unbind': {
        fields.skip(2);
        const [destination, source, routingKey] = [fields.shortString(), fields.shortString(), fields.shortString()];
        const isBound = method === 'exchange.bind';
        const event = { kind: 'exchangeBinding', source, destination, routingKey, isBound } as const;
        if (isBound) this.#call(event, fields.octet() & 1);
        else this.listener.hear(event);
        break;
      }
      case 'exchange.delete':
        fields.skip(2);
        this.listener.hear({ kind: 'deleted', what: 'exchange', name: fields.shortString() });
        break;
      case 'queue.delete':
        this.listener.hear({ kind: 'deleted', what: 'queue', name: this.#queueIn(fields) });
        break;
      case 'basic.qos': {
        fields.skip(4);
        const count = fields.short();
        this.#prefetch[fields.octet() & 1 ? 'global' : 'own'] = count;
        break;
      }
      case 'confirm.select':
        this.#mode = 'confirm';
        break;
      case 'tx.select':
        this.#mode = 'transaction';
        break;
      case 'tx.commit':
        this.#commits.push({ tag: this.#tags, replies: this.#uncommitted.splice(0) });
        break;
      case 'tx.rollback':
        this.#uncommitted = [];
        for (const [tag] of this.#unanswered)
          if (tag > (this.#commits.at(-1)?.tag ?? 0)) this.#answer(tag, false, 'rolledBack');
        break;
      default:
    }
  }

  #fromBroker(method: string, fields: Fields): void {
    switch (method) {
      case 'basic.ack':
      case 'basic.nack':
        this.#answer(fields.longLong(), (fields.octet() & 1) !== 0, method === 'basic.ack' ? 'confirmed' : 'nacked');
        break;
      case 'basic.deliver': {
        const subscription = this.#consumers.get(fields.shortString());
        if (!subscription) throw new Unreadable('a message is delivered to a consumer that never subscribed');
        this.#expectDelivery(subscription, fields);
        break;
      }
      case 'basic.return': {
        fields.skip(2);
        const [, exchange, routingKey] = [fields.shortString(), fields.shortString(), fields.shortString()];
        this.#expect('broker', (message) => this.#returned(message, exchange, routingKey));
        break;
      }
      case 'basic.consume-ok':
        this.#subscribed(fields.shortString(), this.#answeredCall());
        break;
      case 'basic.get-ok':
      case 'basic.get-empty': {
        const subscription = this.#answeredCall();
        if (!this.#polled.has(subscription.queue))
          this.listener.hear({ kind: 'subscribed', ...subscription, isPolled: true });
        this.#polled.add(subscription.queue);
        if (method === 'basic.get-ok') this.#expectDelivery(subscription, fields);
        break;
      }
      case 'basic.cancel':
      case 'basic.cancel-ok':
        this.#unsubscribed(fields.shortString());
        break;
      case 'queue.declare-ok':
        this.#lastQueue = fields.shortString();
        this.#declared(this.#lastQueue, this.#unnamed);
        this.#unnamed = 0;
        break;
      case 'queue.bind-ok':
      case 'exchange.bind-ok':
      case 'exchange.declare-ok':
        for (const event of this.#binding.splice(0, 1)) if (event) this.listener.hear(event);
        break;
      case 'tx.commit-ok': {
        const { tag = 0, replies = [] } = this.#commits.shift() ?? {};
        if (tag > 0) this.#answer(tag, true, 'confirmed');
        for (const reply of replies) this.#settle(...reply);
        break;
      }
      default:
    }
  }

  /** A call counts once the broker has answered it, or at once if it waits for no answer. */
  #call(event: WireEvent | undefined, noWait: number): void {
    if (!noWait) this.#binding.push(event);
    else if (event) this.listener.hear(event);
  }

  /** A passive declaration makes no queue, and the broker ignores its other flags. The Java client sets them. */
  #declared(queue: string, bits: number): void {
    if (bits & DECLARED.passive || !(bits & (DECLARED.exclusive | DECLARED.autoDelete))) return;
    this.listener.hear({ kind: 'temporary', queue, ...((bits & DECLARED.autoDelete) !== 0 && { isAutoDelete: true }) });
  }

  #queueIn(fields: Fields): string {
    fields.skip(2);
    return fields.shortString() || this.#lastQueue;
  }

  #answeredCall(): Subscription {
    const asked = this.#asked.shift();
    if (!asked) throw new Unreadable('the broker answers a call that was never made');
    return asked;
  }

  #subscribed(tag: string, subscription: Subscription): void {
    this.#consumers.set(tag, subscription);
    this.listener.hear({ kind: 'subscribed', ...subscription });
  }

  #unsubscribed(tag: string): void {
    const { queue } = this.#consumers.get(tag) ?? {};
    this.#consumers.delete(tag);
    if (queue !== undefined) this.listener.hear({ kind: 'unsubscribed', queue });
  }

  #expect(from: Side, take: Incoming['take']): void {
    this.#incoming[from] = { take, parts: [], missing: 0 };
  }

  header(from: Side, payload: Buffer): void {
    const incoming = this.#incoming[from];
    if (!incoming || incoming.header) throw new Unreadable('a content header comes out of turn');
    const header = contentHeaderIn(payload);
    if (header.size > LARGEST_MESSAGE)
      throw new Unreadable(`a message is larger than the limit of ${byteSize(LARGEST_MESSAGE)}`);
    incoming.header = header;
    incoming.properties = payload;
    incoming.missing = header.size;
    if (header.size === 0) this.body(from, Buffer.alloc(0));
  }

  body(from: Side, payload: Buffer): void {
    const incoming = this.#incoming[from];
    if (!incoming?.header || payload.length > incoming.missing) throw new Unreadable('a body comes out of turn');
    incoming.parts.push(payload);
    incoming.missing -= payload.length;
    if (incoming.missing > 0) return;
    this.#incoming[from] = undefined;
    const { header, parts, properties = payload } = incoming;
    const body = parts.length === 1 ? payload : Buffer.concat(parts);
    const id = this.listener.identities.of(header.messageId, header.correlationId, () =>
      comparable({ ...header, body }),
    );
    incoming.take({ header, id, body, properties });
  }

  #published(exchange: string, routingKey: string, message: Message): void {
    const { id, body, properties, header } = message;
    const { headers, deliveryMode, expiration } = header;
    const { identities, shapes } = this.listener;
    const n = this.listener.nextPublish();
    const confirms = this.#mode !== 'plain';
    if (confirms) this.#keep(this.#unanswered, ++this.#tags, { n, id, isReturned: false });
    const [sum, ids] = [identities.sumOf(body), this.#idsIn([body, properties, Buffer.from(routingKey)])];
    this.listener.hear({
      kind: 'published',
      n,
      id,
      sum,
      shape: shapes.of(propertiesIn(header), 'body', body, sum),
      exchange,
      routingKey,
      ...furtherKeysIn(headers),
      persistent: deliveryMode === 2,
      confirms,
      ...(expiration && /^\d{1,15}$/.test(expiration) && { expirationMs: Number(expiration) }),
      ...ids,
    });
  }

  /** The ids of requests and of fed messages. The first place is the body. */
  #idsIn(places: readonly Buffer[]): Pick<WireEventOf<'published'>, 'requests' | 'fed' | 'outsideBody'> | undefined {
    const { identities, requestsIn } = this.listener;
    const found = places.map((bytes) => [...(requestsIn?.(bytes) ?? []), ...identities.foundIn(bytes)]);
    if (found.every(({ length }) => length === 0)) return undefined;
    const all = [...new Set(found.flat())];
    const outsideBody = all.slice(new Set(found[0]).size);
    const [requests, fed] = [all.filter((id) => typeof id === 'number'), all.filter((id) => typeof id === 'string')];
    return {
      ...(requests.length > 0 && { requests }),
      ...(fed.length > 0 && { fed }),
      ...(outsideBody.length > 0 && { outsideBody }),
    };
  }

  #keep<T>(entries: Map<number, T>, tag: number, entry: T): void {
    if (entries.set(tag, entry).size > MOST_OUTSTANDING)
      throw new Unreadable(`a channel has more than the limit of ${figure(MOST_OUTSTANDING)} messages outstanding`);
  }

  /** The broker returns a message before it confirms it, and names no tag. */
  #returned({ id, header: { headers } }: Message, exchange: string, routingKey: string): void {
    for (const publish of this.#unanswered.values()) {
      if (publish.id !== id || publish.isReturned) continue;
      publish.isReturned = true;
      return;
    }
    this.listener.hear({ kind: 'returned', id, exchange, routingKey, ...furtherKeysIn(headers) });
  }

  #answer(tag: number, multiple: boolean, answer: WireEventOf<'answered'>['answer']): void {
    for (const { n, isReturned } of takeTags(this.#unanswered, tag, multiple))
      this.listener.hear({ kind: 'answered', n, answer: isReturned ? 'returned' : answer });
  }

  #expectDelivery({ queue, autoAck }: Subscription, fields: Fields): void {
    const [tag, redelivered] = [fields.longLong(), (fields.octet() & 1) !== 0];
    this.#expect('broker', ({ id, header: { headers } }) => {
      const deaths = headers?.includes('x-death') ? deathsIn(new Fields(headers).entries()) : undefined;
      this.#keep(this.#unsettled, tag, { queue, id, redelivered, at: performance.now(), ...(deaths && { deaths }) });
      if (autoAck) this.#settle(tag, false, 'ack');
    });
  }

  #reply(tag: number, multiple: boolean, reply: Reply): void {
    if (this.#mode === 'transaction') this.#uncommitted.push([tag, multiple, reply]);
    else this.#settle(tag, multiple, reply);
  }

  #settle(tag: number, multiple: boolean, reply: Reply): void {
    for (const { at, ...delivery } of takeTags(this.#unsettled, tag, multiple))
      this.listener.hear({ kind: 'delivered', ...delivery, reply, heldMs: Math.round(performance.now() - at) });
  }

  /** Nothing that is outstanding can be answered any more. */
  end(): void {
    this.#answer(0, true, 'never');
    this.#settle(0, true, 'never');
    for (const tag of this.#consumers.keys()) this.#unsubscribed(tag);
    for (const queue of this.#polled) this.listener.hear({ kind: 'unsubscribed', queue });
  }
}
