import { errorMessageOf } from 'rabbitmq-stream-js-client/dist/connection.js';
import { CreditRequest } from 'rabbitmq-stream-js-client/dist/requests/credit_request.js';
import { DeclarePublisherRequest } from 'rabbitmq-stream-js-client/dist/requests/declare_publisher_request.js';
import { MetadataRequest } from 'rabbitmq-stream-js-client/dist/requests/metadata_request.js';
import { PublishRequest, type PublishRequestMessage } from 'rabbitmq-stream-js-client/dist/requests/publish_request.js';
import { QueryOffsetRequest } from 'rabbitmq-stream-js-client/dist/requests/query_offset_request.js';
import type { Request } from 'rabbitmq-stream-js-client/dist/requests/request.js';
import { Offset, SubscribeRequest } from 'rabbitmq-stream-js-client/dist/requests/subscribe_request.js';
import type { MetadataResponse } from 'rabbitmq-stream-js-client/dist/responses/metadata_response.js';
import type { QueryOffsetResponse } from 'rabbitmq-stream-js-client/dist/responses/query_offset_response.js';
import type { Response } from 'rabbitmq-stream-js-client/dist/responses/response.js';
import { messageOf } from '../../base/errors.js';
import type { Endpoint } from '../../scenario/endpoint.js';
import { BaseSession } from '../base-session.js';
import {
  type ClientSession,
  connectionName,
  type Envelope,
  type PublishOutcome,
  type ReceivedMessage,
  type SessionOptions,
  type Subscription,
} from '../driver.js';
import { type Dialled, dial } from './connection.js';
import type { StreamMessage } from './frames.js';

/** A frame holds 1 MiB. */
const BATCH_BYTES = 500_000;
/** What a message's properties and framing take, at most. */
const OVERHEAD_BYTES = 100;
const CHUNKS_AHEAD = 10;
const STORE_EVERY = 100n;
const NO_OFFSET = 0x13;
/** A connection has one publisher or one subscription. */
const ID = 0;

type Answer = (outcome: PublishOutcome) => void;

/**
 * Asks the node that it is given where the stream is, and connects to the address that the broker advertises for its
 * writer, or for a consumer, for a replica.
 */
export class StreamSession extends BaseSession implements ClientSession {
  #dialled!: Dialled;
  #batch: PublishRequestMessage[] = [];
  #batchBytes = 0;
  #lastId = 0n;
  #onChunk: ((messages: readonly StreamMessage[]) => void) | undefined;
  /** A retry with the same id can be under way beside the first try. */
  readonly #answers = new Map<bigint, Answer[]>();

  static async open(endpoint: Endpoint, options: SessionOptions): Promise<StreamSession> {
    const session = new StreamSession(endpoint.name, options);
    const stream = options.source ?? options.target?.routingKey ?? '';
    await session.#connect(endpoint);
    const own = await session.answerTo('address of the stream', session.#locate(stream));
    if (own.port !== endpoint.port) {
      session.#dialled.cut();
      session.node = own.name;
      await session.#connect(own);
    }
    session.#dialled.connection.on('metadata_update', () =>
      session.refused('channel', 'the stream has moved, or is gone'),
    );
    if (options.target) await session.#declarePublisher(stream);
    return session;
  }

  async #connect(endpoint: Endpoint): Promise<void> {
    this.#dialled = dial(endpoint, this.options, {
      onChunk: (messages) => this.#onChunk?.(messages),
      onEnd: (reason, isOwnError) => (isOwnError ? this.broke(reason) : this.destroy(reason)),
    });
    await this.answerTo('stream connection', this.#dialled.opened);
  }

  /** It follows only an address that is one of the lab's own nodes. */
  async #locate(stream: string): Promise<Endpoint> {
    const { streamInfos } = await this.#dialled.connection.sendAndWait<MetadataResponse>(
      new MetadataRequest({ streams: [stream] }),
    );
    const { leader, replicas = [], responseCode = 0 } = streamInfos[0] ?? {};
    const members = (this.options.target ? [leader] : [...replicas, leader]).flatMap((each) => each ?? []);
    if (members.length === 0)
      throw new Error(responseCode === 1 ? 'the stream has no writer' : errorMessageOf(responseCode));
    const own = members.flatMap(
      ({ host, port }) => this.options.peers?.find((each) => each.host === host && each.port === port) ?? [],
    );
    const chosen = own.find(({ name }) => name === this.node) ?? own[0];
    if (chosen) return chosen;
    throw new Error(`the broker advertises ${members[0]?.host}:${members[0]?.port}, which is no node of the lab`);
  }

  #ask<T extends Response>(what: string, request: Request, tolerated?: number): Promise<T> {
    const asked = this.#dialled.connection.sendAndWait<T>(request).then((response) => {
      if (!response.ok && response.code !== tolerated)
        throw new Error(`${what} was refused: ${errorMessageOf(response.code)}`);
      return response;
    });
    return this.answerTo(`answer to ${what}`, asked);
  }

  #tell(request: Request): Promise<void> {
    return this.#dialled.connection.send(request).catch((error: unknown) => this.destroy(messageOf(error)));
  }

  async #declarePublisher(stream: string): Promise<void> {
    const { connection } = this.#dialled;
    connection.on('publish_confirm', ({ publishingIds }) => {
      for (const id of publishingIds) {
        const answers = this.#answers.get(id) ?? [];
        if (answers.length < 2) this.#answers.delete(id);
        answers.shift()?.('confirmed');
      }
    });
    // The library reads only the first id of such an answer, so all that is in flight stays unanswered.
    connection.on('publish_error', () => this.refused('channel', 'the broker refused a publish'));
    const name = this.options.isNamed ? { publisherRef: connectionName(this.options.name) } : {};
    await this.#ask('declaring the publisher', new DeclarePublisherRequest({ stream, publisherId: ID, ...name }));
  }

  publish({ messageId, seq = 0, contentType, headers }: Envelope, content: Buffer, answer: Answer): void {
    // The broker takes a named publisher's message only if its id is above all that it has had.
    const publishingId = this.options.isNamed ? BigInt(seq + 1) : ++this.#lastId;
    const bytes = content.length + OVERHEAD_BYTES + (headers ? Buffer.byteLength(JSON.stringify(headers)) : 0);
    if (this.#batchBytes + bytes > BATCH_BYTES) this.#flush();
    const messageProperties = { messageId, ...(contentType !== undefined && { contentType }) };
    const message = {
      content,
      messageProperties,
      ...(headers && { applicationProperties: headers as Record<string, string> }),
    };
    if (this.#batch.push({ publishingId, message }) === 1) setImmediate(() => this.#flush());
    this.#batchBytes += bytes;
    if (this.options.confirms) this.#answers.set(publishingId, [...(this.#answers.get(publishingId) ?? []), answer]);
    else setImmediate(answer, 'written');
  }

  #flush(): void {
    const messages = this.#batch;
    [this.#batch, this.#batchBytes] = [[], 0];
    if (messages.length > 0) void this.#tell(new PublishRequest({ publisherId: ID, messages }));
  }

  /** The offset of the last message that was read, if the consumer is to go on after that. */
  async #lastRead({ queue: stream, position }: Subscription): Promise<bigint | undefined> {
    if (position?.resume !== 'stored') return position?.resume === 'remembered' ? position.offset : undefined;
    const request = new QueryOffsetRequest({ stream, reference: connectionName(this.options.name) });
    const stored = await this.#ask<QueryOffsetResponse>('the query for the offset', request, NO_OFFSET);
    return stored.ok ? stored.offsetValue : undefined;
  }

  async subscribe(subscription: Subscription, deliver: (delivery: ReceivedMessage) => void): Promise<void> {
    const { queue: stream, position = { resume: 'first' } } = subscription;
    const { connection } = this.#dialled;
    const last = await this.#lastRead(subscription);
    this.#onChunk = (messages): void => {
      // A chunk comes whole, with what lies before the offset that was asked for.
      for (const { offset, ...message } of messages) {
        if (offset <= (last ?? -1n) || !this.isOpen) continue;
        deliver({ ...message, redelivered: false, tag: 0 });
        position.offset = offset;
        if (position.resume !== 'stored' || offset % STORE_EVERY !== STORE_EVERY - 1n) continue;
        const stored = { stream, reference: connectionName(this.options.name), offsetValue: offset };
        connection.storeOffset(stored).catch((error: unknown) => this.destroy(messageOf(error)));
      }
      void this.#tell(new CreditRequest({ subscriptionId: ID, credit: 1 }));
    };
    const start = position.resume === 'next' ? Offset.next() : Offset.first();
    const offset = last === undefined ? start : Offset.offset(last + 1n);
    await this.#ask('subscribing', new SubscribeRequest({ subscriptionId: ID, stream, credit: CHUNKS_AHEAD, offset }));
  }

  /** Reading a stream removes nothing, so there is nothing to answer. */
  settle(): boolean {
    return true;
  }

  protected sayGoodbye(): Promise<unknown> {
    this.#flush();
    return this.#dialled.connection.close();
  }

  protected cut(): void {
    this.#dialled.cut();
  }
}
