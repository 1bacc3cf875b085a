// Reads the frames and fields of AMQP 0-9-1, with RabbitMQ's errata for the types in a table.
import { byteSize } from '../../base/formatting.js';

const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
const FRAME_HEAD = 7;
const FRAME_END = 0xce;
const LARGEST_FRAME = 16 * 2 ** 20;
const DEEPEST_TABLE = 32;

export const FRAME = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;
const FRAME_TYPES: readonly number[] = Object.values(FRAME);

/** The bytes are not AMQP 0-9-1, or are beyond a limit. Its message never quotes them. */
export class Unreadable extends Error {}

/** Cuts one direction of a connection into frames, however the bytes come. It holds no more than one frame. */
export class FrameReader {
  #held: Buffer[] = [];
  #heldBytes = 0;
  /** Nothing can be read before this many bytes are held. */
  #needed = 0;

  constructor(
    /** A client begins with the protocol's header. */
    private awaitsHeader: boolean,
    private readonly onFrame: (type: number, channel: number, payload: Buffer) => void,
  ) {}

  push(chunk: Buffer): void {
    this.#held.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#needed) return;
    const bytes = this.#held.length === 1 ? chunk : Buffer.concat(this.#held);
    let at = 0;
    for (;;) {
      this.#needed = this.#sizeAt(bytes, at);
      if (bytes.length - at < this.#needed) break;
      this.#take(bytes, at, at + this.#needed);
      at += this.#needed;
    }
    this.#held = at < bytes.length ? [bytes.subarray(at)] : [];
    this.#heldBytes = bytes.length - at;
  }

  #sizeAt(bytes: Buffer, at: number): number {
    if (this.awaitsHeader) return PROTOCOL_HEADER.length;
    if (bytes.length - at < FRAME_HEAD) return FRAME_HEAD;
    if (!FRAME_TYPES.includes(bytes.readUInt8(at))) throw new Unreadable('a frame is of no known type');
    const size = bytes.readUInt32BE(at + 3);
    if (size > LARGEST_FRAME) throw new Unreadable(`a frame is larger than the limit of ${byteSize(LARGEST_FRAME)}`);
    return FRAME_HEAD + size + 1;
  }

  #take(bytes: Buffer, from: number, to: number): void {
    if (this.awaitsHeader) {
      if (!PROTOCOL_HEADER.equals(bytes.subarray(from, to)))
        throw new Unreadable('it does not begin as AMQP 0-9-1 does, and may be TLS or AMQP 1.0');
      this.awaitsHeader = false;
    } else if (bytes[to - 1] !== FRAME_END) throw new Unreadable('a frame does not end where it says');
    else this.onFrame(bytes.readUInt8(from), bytes.readUInt16BE(from + 1), bytes.subarray(from + FRAME_HEAD, to - 1));
  }
}

/** The sizes of the numbers that are only ever compared, so that their signs and scales do not matter. */
const COMPARED = new Map(Object.entries({ b: 1, B: 1, s: 2, u: 2, i: 4, f: 4, D: 5 }));

/** Reads a frame's fields in order. */
export class Fields {
  #at = 0;

  constructor(private readonly payload: Buffer) {}

  /** Returns where the bytes begin. */
  skip(count: number): number {
    if (this.#at + count > this.payload.length) throw new Unreadable('a frame ends in the middle of a field');
    this.#at += count;
    return this.#at - count;
  }

  octet(): number {
    return this.payload.readUInt8(this.skip(1));
  }

  short(): number {
    return this.payload.readUInt16BE(this.skip(2));
  }

  long(): number {
    return this.payload.readUInt32BE(this.skip(4));
  }

  longLong(): number {
    return this.long() * 2 ** 32 + this.long();
  }

  shortString(): string {
    return this.payload.toString('utf8', this.skip(this.octet()), this.#at);
  }

  /** A long string, or a table that is still encoded. */
  longBytes(): Buffer {
    return this.payload.subarray(this.skip(this.long()), this.#at);
  }

  /** Reads the rest as the entries of a table. */
  entries(depth = 0): Record<string, unknown> {
    const entries: [string, unknown][] = [];
    while (this.#at < this.payload.length) entries.push([this.shortString(), this.#value(depth)]);
    return Object.fromEntries(entries);
  }

  #value(depth: number): unknown {
    if (depth > DEEPEST_TABLE) throw new Unreadable(`a table is nested more than ${DEEPEST_TABLE} deep`);
    const type = String.fromCharCode(this.octet());
    if (type === 'S' || type === 'x') return this.longBytes().toString();
    if (type === 'I') return this.long();
    if (type === 'l' || type === 'L' || type === 'T') return this.longLong();
    if (type === 'd') return this.payload.readDoubleBE(this.skip(8));
    if (type === 't') return this.octet() !== 0;
    if (type === 'V') return null;
    if (type === 'F') return new Fields(this.longBytes()).entries(depth + 1);
    if (type === 'A') {
      const [list, values] = [new Fields(this.longBytes()), [] as unknown[]];
      while (list.#at < list.payload.length) values.push(list.#value(depth + 1));
      return values;
    }
    const size = COMPARED.get(type);
    if (size === undefined) throw new Unreadable('a table holds a value of no known type');
    return this.payload.readUIntBE(this.skip(size), size);
  }
}

/** What a content header says, as far as the lab needs it. */
export interface ContentHeader {
  readonly size: number;
  readonly contentType: string | undefined;
  readonly contentEncoding: string | undefined;
  /** The table of headers, still encoded. */
  readonly headers: Buffer | undefined;
  readonly deliveryMode: number | undefined;
  readonly priority: number | undefined;
  readonly replyTo: string | undefined;
  readonly correlationId: string | undefined;
  readonly expiration: string | undefined;
  readonly messageId: string | undefined;
  readonly timestamp: number | undefined;
  readonly type: string | undefined;
  readonly userId: string | undefined;
  readonly appId: string | undefined;
}

export function contentHeaderIn(payload: Buffer): ContentHeader {
  const fields = new Fields(payload);
  fields.skip(4);
  const size = fields.longLong();
  const flags = fields.short();
  const has = (property: number): boolean => (flags & (0x8000 >> property)) !== 0;
  const text = (property: number): string | undefined => (has(property) ? fields.shortString() : undefined);
  return {
    size,
    contentType: text(0),
    contentEncoding: text(1),
    headers: has(2) ? fields.longBytes() : undefined,
    deliveryMode: has(3) ? fields.octet() : undefined,
    priority: has(4) ? fields.octet() : undefined,
    correlationId: text(5),
    replyTo: text(6),
    expiration: text(7),
    messageId: text(8),
    timestamp: has(9) ? fields.longLong() : undefined,
    type: text(10),
    userId: text(11),
    appId: text(12),
  };
}
