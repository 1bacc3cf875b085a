import { createRequire } from 'node:module';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { publishFrames } from '../../../src/clients/amqp091/wire.js';
import { packagePath } from '../../../src/package.js';

const require = createRequire(import.meta.url);
const amqplib = (file) => require(packagePath('node_modules', 'amqplib', 'lib', file));
const { BasicProperties, BasicPublish, encodeMethod, encodeProperties } = amqplib('defs.js');
const { makeBodyFrame } = amqplib('frame.js');

test('a publish has the bytes that another client, amqplib, gives it', () => {
  const text = fc.string({ unit: 'binary', maxLength: 60 });
  const envelope = fc.record({
    exchange: text,
    routingKey: text,
    messageId: text,
    durable: fc.boolean(),
    mandatory: fc.boolean(),
    priority: fc.option(fc.nat(255), { nil: undefined }),
    expiration: fc.option(fc.nat().map(String), { nil: undefined }),
  });
  const size = fc.oneof(fc.nat(13_000), fc.constantFrom(0, 4087, 4088, 4089, 8176));
  const property = fc.property(fc.integer({ min: 1, max: 65_535 }), envelope, size, (channel, fields, length) => {
    const body = Buffer.alloc(length, 'abcdefg');
    const properties = { ...fields, deliveryMode: fields.durable ? 2 : 1 };
    const pieces = Array.from({ length: Math.ceil(length / 4088) }, (_, n) => body.subarray(n * 4088, (n + 1) * 4088));
    const expected = Buffer.concat([
      encodeMethod(BasicPublish, channel, { ...fields, ticket: 0, immediate: false }),
      encodeProperties(BasicProperties, channel, length, properties),
      ...pieces.map((piece) => makeBodyFrame(channel, piece)),
    ]);
    expect(publishFrames(channel, fields, body, 4096).toString('hex')).toBe(expected.toString('hex'));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
