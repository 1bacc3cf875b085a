// The calls of a client's set-up, kept so that the broker's error can be shown with the call that it refuses.
import type { RefusedCall } from '../../history/wire.js';
import { Fields } from './frames.js';

function flags(bits: number, names: readonly string[]): string[] {
  return names.filter((name, index) => name !== '' && bits & (1 << index));
}

/** The names alone, since a value may be a secret. */
function argumentsIn(fields: Fields): string[] {
  return Object.keys(new Fields(fields.longBytes()).entries()).slice(0, 20);
}

function subjectIn(fields: Fields): string {
  fields.skip(2);
  return fields.shortString();
}

const id = (classId: number, methodId: number): number => classId * 0x10000 + methodId;

/** By the first four bytes of their frames, which an error repeats. */
const READERS = new Map<number, (fields: Fields) => RefusedCall>([
  [
    id(40, 10),
    (fields) => {
      const [subject, type, bits] = [subjectIn(fields), fields.shortString(), fields.octet()];
      const settings = [type, ...flags(bits, ['passive', 'durable', 'auto-delete', 'internal'])];
      return { method: 'exchange.declare', subject, settings: [...settings, ...argumentsIn(fields)] };
    },
  ],
  [
    id(50, 10),
    (fields) => {
      const [subject, bits] = [subjectIn(fields), fields.octet()];
      const settings = flags(bits ^ 2, ['passive', 'not durable', 'exclusive', 'auto-delete']);
      return { method: 'queue.declare', subject, settings: [...settings, ...argumentsIn(fields)] };
    },
  ],
  [
    id(50, 20),
    (fields) => {
      const [subject, exchange, key] = [subjectIn(fields), fields.shortString(), fields.shortString()];
      return { method: 'queue.bind', subject, settings: [`exchange ${exchange}`, `key ${key}`] };
    },
  ],
  [
    id(60, 20),
    (fields) => {
      const [subject, , bits] = [subjectIn(fields), fields.shortString(), fields.octet()];
      const settings = flags(bits, ['', 'automatic acks', 'exclusive']);
      return { method: 'basic.consume', subject, settings: [...settings, ...argumentsIn(fields)] };
    },
  ],
]);
const [DECLARE, PUBLISH] = [id(50, 10), id(60, 40)];

/** A broker that denies one of these does not boot while such a queue exists. */
function featuresOf({ settings }: RefusedCall): string[] {
  if (settings.includes('passive')) return [];
  return [
    ...(settings.includes('not durable') && !settings.includes('exclusive') ? ['transient_nonexcl_queues'] : []),
    ...(settings.includes('x-queue-master-locator') ? ['queue_master_locator'] : []),
  ];
}

/** Of one connection. */
export class SetUpCalls {
  /** The latest of each method on each channel. Channel 0 has the latest on any, since its errors name no channel. */
  readonly #latest = new Map<string, Buffer>();
  readonly #features = new Set<string>();

  /** Returns the deprecated features that the connection now uses for the first time. */
  made(channel: number, method: number, payload: Buffer): { feature: string; call: RefusedCall }[] {
    if (!READERS.has(method)) return [];
    // A copy, or it would keep all the bytes that came with it.
    const copy = Buffer.from(payload.subarray(4));
    for (const each of [0, channel]) this.#latest.set(`${each} ${method}`, copy);
    const call = method === DECLARE && this.latest(channel, method);
    if (!call) return [];
    const features = featuresOf(call).filter((feature) => !this.#features.has(feature));
    for (const feature of features) this.#features.add(feature);
    return features.map((feature) => ({ feature, call }));
  }

  latest(channel: number, method: number): RefusedCall | undefined {
    if (method === PUBLISH) return { method: 'basic.publish', settings: [] };
    const payload = this.#latest.get(`${channel} ${method}`);
    return payload && READERS.get(method)?.(new Fields(payload));
  }
}
