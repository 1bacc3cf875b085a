// The stream library knows only some of AMQP 1.0's types, and not the arrays in a dead letter's annotations. So the lab
// takes the deliveries out of what comes, and has rhea decode them. The layout of a chunk is that of osiris_log.erl.
import { gunzipSync } from 'node:zlib';
import { type Identified, identifyEncoded } from '../amqp10/message.js';

const SIZE_BYTES = 4;
const DELIVER = 0x0008;
/** The size, key, version and subscription. Version 2 adds the id of the last committed chunk. */
const CHUNK_AT = { 1: 9, 2: 17 } as Readonly<Record<number, number>>;
const CHUNK = { type: 1, entries: 2, firstOffset: 24, data: 48 } as const;
const USER_CHUNK = 0;
const IS_BATCH = 0x80;
const BATCH = { records: 1, size: 7, data: 11 } as const;
const COMPRESSIONS = ['none', 'gzip', 'Snappy', 'LZ4', 'Zstandard'];

export type StreamMessage = Identified & { readonly offset: bigint };

/** Cuts what comes from a socket into frames, each of which begins with its size. */
export class FrameSplitter {
  #pieces: Buffer[] = [];
  #bytes = 0;
  #needed = SIZE_BYTES;

  *take(data: Buffer): Generator<Buffer> {
    this.#pieces.push(data);
    this.#bytes += data.length;
    if (this.#bytes < this.#needed) return;
    let rest = Buffer.concat(this.#pieces);
    const next = (): number => SIZE_BYTES + (rest.length < SIZE_BYTES ? 0 : rest.readUInt32BE());
    for (let size = next(); size <= rest.length; size = next()) {
      yield rest.subarray(0, size);
      rest = rest.subarray(size);
    }
    [this.#pieces, this.#bytes, this.#needed] = [[rest], rest.length, next()];
  }
}

export function isDelivery(frame: Buffer): boolean {
  return frame.readUInt16BE(SIZE_BYTES) === DELIVER;
}

function slice(data: Buffer, from: number, size: number): Buffer {
  if (from + size > data.length) throw new Error('a chunk ends in the middle of a message');
  return data.subarray(from, from + size);
}

/** An entry is one message, or a batch of them that its publisher may have compressed. */
function* recordsIn(data: Buffer, entries: number): Generator<Buffer> {
  for (let entry = 0, at = 0; entry < entries; entry++) {
    const kind = data.readUInt8(at);
    if (!(kind & IS_BATCH)) {
      const record = slice(data, at + SIZE_BYTES, data.readUInt32BE(at));
      at += SIZE_BYTES + record.length;
      yield record;
      continue;
    }
    const batch = slice(data, at + BATCH.data, data.readUInt32BE(at + BATCH.size));
    const compression = COMPRESSIONS[(kind >> 4) & 7] ?? 'an unknown method';
    if (compression !== 'none' && compression !== 'gzip') throw new Error(`a batch is compressed with ${compression}`);
    yield* recordsIn(compression === 'gzip' ? gunzipSync(batch) : batch, data.readUInt16BE(at + BATCH.records));
    at += BATCH.data + batch.length;
  }
}

/** The messages of a delivery, which is one chunk. */
export function messagesIn(frame: Buffer): StreamMessage[] {
  const version = frame.readUInt16BE(SIZE_BYTES + 2);
  const at = CHUNK_AT[version];
  if (at === undefined) throw new Error(`a delivery has the version ${version}`);
  const chunk = frame.subarray(at);
  if (chunk.readUInt8(CHUNK.type) !== USER_CHUNK) return [];
  const first = chunk.readBigUInt64BE(CHUNK.firstOffset);
  return [...recordsIn(chunk.subarray(CHUNK.data), chunk.readUInt16BE(CHUNK.entries))].map((record, index) => ({
    ...identifyEncoded(record),
    offset: first + BigInt(index),
  }));
}
