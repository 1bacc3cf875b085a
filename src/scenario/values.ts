import { z } from 'zod';
import { unknownName } from '../base/formatting.js';
import { resolveVersion } from '../rabbitmq/versions.js';
import { DURATION, milliseconds } from './duration.js';

export const MAX_NODES = 7;
export const VERSION = /^(latest|\d{1,3}\.\d{1,3}(\.\d{1,4}(-[a-z]+\.\d+)?)?)$/;

/** A mapping that refuses a key it does not know, and suggests the one that was meant. */
export function mapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? unknownName('key', issue.keys[0] ?? '', Object.keys(shape)) : undefined,
  });
}

/** Describes its options in the JSON Schema, and tries none. A plain union would try some fifty on each step of a scenario. */
const Described = z.core.$constructor<z.ZodUnion>('Described', (union, definition) => {
  z.ZodUnion.init(union, definition);
  union._zod.parse = (payload) => payload;
});

/** One of several mappings, told apart by which key is there. Errors speak of that one alone. */
export function keyed<Variants extends Record<string, z.ZodObject>>(
  noun: string,
  variants: Variants,
): z.ZodType<z.output<Variants[keyof Variants]>> {
  const names = Object.keys(variants);
  const parse = (value: unknown, context: z.core.$RefinementCtx): unknown => {
    const refuse = (message: string, key?: string): void =>
      context.addIssue({ code: 'custom', message, path: key === undefined ? [] : [key], params: { atKey: true } });
    const keys = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.keys(value) : [];
    const [name, second] = keys.filter((key) => names.includes(key));
    if (name === undefined) {
      const shared = Object.values(variants).flatMap((variant) => Object.keys(variant.shape));
      const unknownKey = keys.find((key) => !shared.includes(key));
      if (typeof value === 'string' && names.includes(value)) refuse(`"${value}" needs a value: write "${value}: ..."`);
      else if (typeof value === 'string') refuse(unknownName(noun, value, names));
      else if (unknownKey !== undefined) refuse(unknownName(noun, unknownKey, names), unknownKey);
      else refuse(`this ${noun} needs one of ${names.join(', ')}`);
    } else if (second !== undefined) {
      refuse(`"${name}" and "${second}" are in one ${noun}: give each its own`, second);
    } else {
      const { data, error } = (variants[name] as z.ZodObject).safeParse(value, { reportInput: true });
      if (!error) return data;
      for (const issue of error.issues) context.addIssue({ ...issue });
    }
    return value;
  };
  return z.preprocess(
    parse,
    new Described({ type: 'union', options: Object.values(variants) }),
  ) as unknown as z.ZodType<z.output<Variants[keyof Variants]>>;
}

export function oneOrMore<Item extends z.ZodType<string>>(item: Item): z.ZodType<z.output<Item>[]> {
  return z
    .union([item, z.array(item).min(1, 'this list is empty: name at least one')], 'expected a name or a list of names')
    .transform((value, context) => {
      const list = (Array.isArray(value) ? value : [value]) as z.output<Item>[];
      const again = list.findIndex((each, index) => list.indexOf(each) !== index);
      if (again >= 0)
        context.addIssue({ code: 'custom', path: [again], message: `"${list[again]}" is listed twice: remove one` });
      return list;
    });
}

export function wholeNumber(lowest: number, highest: number): z.ZodNumber {
  const error = `expected a whole number from ${lowest} to ${highest}`;
  return z.number(error).int(error).min(lowest, error).max(highest, error);
}

/** One line of text that fits an AMQP short string. */
export const line = z
  .string()
  .regex(/^\P{Cc}*$/u, 'this must be one line, with no control characters')
  .refine((text) => Buffer.byteLength(text) <= 240, 'this is too long: the limit is 240 bytes');

export const name = line.min(1, 'a name cannot be empty');

export const names = oneOrMore(name);

export const word = z
  .union([z.string(), z.number(), z.boolean()], 'expected one word of the command')
  .transform(String);

export const MAX_TEXT_KILOBYTES = 100;
/** Of any number of lines. */
export const text = z
  .string('expected text: put JSON in single quotes')
  .refine(
    (given) => Buffer.byteLength(given) <= MAX_TEXT_KILOBYTES * 1000,
    `this is too long: the limit is ${MAX_TEXT_KILOBYTES} kB`,
  );

const durationHint = 'expected a duration with its unit, such as 500ms, 5s or 1m30s';
export const duration = z
  .string(durationHint)
  .regex(DURATION, { error: durationHint, abort: true })
  .refine((text) => milliseconds(text) > 0, 'this must be at least 1ms')
  .refine((text) => milliseconds(text) <= 86_400_000, 'this is too long: the limit is 24h');

const versionHint = 'expected a RabbitMQ version, such as 4.2.5, 4.3 or latest';
/** An editor reads a bare `4.3` as a number. The lab keeps it as it was written. */
export const version = z
  .string(versionHint)
  .regex(VERSION, versionHint)
  .overwrite(resolveVersion)
  .meta({ type: ['string', 'number'] });

const targetHint =
  'expected a node such as n1, a list of nodes, all, down, { leader: QUEUE }, { follower: QUEUE }, { zone: ZONE }, { nodeOf: SERVICE } or { except: TARGET }';
const roles = {
  leader: mapping({ leader: name }),
  follower: mapping({ follower: name }),
  zone: mapping({ zone: names }),
  site: mapping({ site: z.enum(['first', 'second']) }),
  nodeOf: mapping({ nodeOf: name }),
};
const plainTarget = z.union([names, keyed('target', roles)], targetHint);

/** Node names, `all`, `down` and names from `as`; a role in a queue; a zone; a service's node; or every node but those. */
export const target = z.union(
  [names, keyed('target', { ...roles, except: mapping({ except: plainTarget }) })],
  targetHint,
);
export type Target = z.output<typeof target>;

export const amqpTable = z.record(name, z.json());
export type AmqpTable = z.output<typeof amqpTable>;
