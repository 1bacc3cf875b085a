import { gzipSync } from 'node:zlib';
import rhea from 'rhea';
import { expect, test } from 'vitest';
import { FrameSplitter, messagesIn } from '../../../src/clients/stream/frames.js';

function number(value, bytes) {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, Math.max(0, bytes - 6), Math.min(6, bytes));
  return buffer;
}
const sized = (...parts) => Buffer.concat([number(Buffer.concat(parts).length, 4), ...parts]);

const deaths = { 'x-opt-deaths': rhea.types.wrap_array(['work'], 0xa1) };
const entry = (id) =>
  sized(
    rhea.message.encode({
      message_id: id,
      message_annotations: deaths,
      application_properties: { empty: '', n: 1.5 },
      body: rhea.message.data_sections([Buffer.from('of '), Buffer.from(id)]),
    }),
  );

function batch(compression, ids) {
  const data = Buffer.concat(ids.map(entry));
  const head = [number(0x80 | (compression << 4), 1), number(ids.length, 2), number(data.length, 4)];
  return Buffer.concat([...head, sized(compression === 1 ? gzipSync(data) : data)]);
}

/** A chunk that begins at offset 40. */
function delivery(entries, version = 1) {
  const head = [number(8, 2), number(version, 2), Buffer.alloc(version === 1 ? 1 : 9)];
  const chunk = [number(0x5000, 2), number(entries.length, 2), Buffer.alloc(20), number(40, 8), Buffer.alloc(16)];
  return sized(...head, ...chunk, ...entries);
}

test.each([1, 2])('a delivery of version %d gives each message with its offset, batched or not', (version) => {
  const messages = messagesIn(delivery([entry('a'), batch(0, ['b', 'c']), batch(1, ['d']), entry('e')], version));
  expect(messages.map(({ id, body, offset }) => [id, String(body), offset])).toEqual(
    [...'abcde'].map((id, index) => [id, `of ${id}`, BigInt(40 + index)]),
  );
});

test('what cannot be decoded is an error', () => {
  expect(() => messagesIn(delivery([batch(3, ['a'])]))).toThrow('compressed with LZ4');
  expect(() => messagesIn(delivery([entry('a').subarray(0, -1)]))).toThrow('in the middle of a message');
});

test.each([1, 3, 7, 1000])('frames that come in pieces of %d bytes are put together', (size) => {
  const frames = [delivery([entry('a')]), sized(number(0x17, 2), number(1, 2)), delivery([entry('b')])];
  const [all, splitter, found] = [Buffer.concat(frames), new FrameSplitter(), []];
  for (let at = 0; at < all.length; at += size) found.push(...splitter.take(all.subarray(at, at + size)));
  expect(found).toEqual(frames);
});
