// A fault as it is written on the command line. Its words and flags come from the schemas in the table of faults.
import { Option } from '@commander-js/extra-typings';
import { z } from 'zod';
import { UsageError } from '../../../base/errors.js';
import { counted, unknownName } from '../../../base/formatting.js';
import { FAULT_NAMES, FAULTS, type Fault, type FaultArgs, isFault } from '../../../scenario/faults.js';
import { explain } from '../../../scenario/problems.js';
import { target } from '../../../scenario/values.js';

function keysOf(fault: Fault): [key: string, schema: z.ZodType][] {
  const { args } = FAULTS[fault];
  return args instanceof z.ZodObject ? Object.entries(args.shape) : [];
}

/** `node` is always the word after the verb. */
function flagsOf(fault: Fault): [key: string, schema: z.ZodType][] {
  return keysOf(fault).filter(([key]) => key !== 'node');
}

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function isSwitch(schema: z.ZodType): boolean {
  return schema.safeParse(true).success;
}

/** Where the targets go: under these keys, or they are the whole of the step. */
function placesOf(fault: Fault): string[] | 'one' | 'groups' | 'none' {
  const { args } = FAULTS[fault];
  if (args instanceof z.ZodObject) return keysOf(fault).flatMap(([key, schema]) => (schema === target ? key : []));
  if (args.safeParse('all').success && !args.safeParse(null).success) return 'one';
  return args.safeParse(null).success ? 'none' : 'groups';
}

export function usageOf(fault: Fault): string {
  const places = placesOf(fault);
  const one = FAULTS[fault].args.safeParse('n1').success ? 'TARGET' : 'all';
  const targets = Array.isArray(places)
    ? places.map((key) => (key === 'node' ? 'TARGET' : key.toUpperCase()))
    : { one: [one], groups: ['TARGET...'], none: [] }[places];
  const flags = flagsOf(fault)
    .filter(([, schema]) => schema !== target)
    .map(([key, schema]) => {
      const inner = schema instanceof z.ZodDefault ? schema.unwrap() : schema;
      const value = inner instanceof z.ZodEnum ? inner.options.join('|') : key.toUpperCase();
      const flag = isSwitch(schema) ? flagOf(key) : `${flagOf(key)} ${value}`;
      return schema.safeParse(undefined).success ? `[${flag}]` : flag;
    });
  return [fault, ...targets, ...flags].join(' ');
}

const FLAGS = new Map(FAULT_NAMES.flatMap(flagsOf));

/** Those of all faults. The help shows them beside each fault. */
export function faultOptions(): Option[] {
  return [...FLAGS].map(([key, schema]) =>
    new Option(isSwitch(schema) ? flagOf(key) : `${flagOf(key)} <value>`).hideHelp(),
  ) as Option[];
}

function targetIn(word: string): unknown {
  const [, role, name] = /^(leader|follower|zone):(.*)$/s.exec(word) ?? [];
  if (role === undefined && word.includes(':'))
    throw new UsageError(`"${word}" is no target: give n1, n1,n2, all, leader:QUEUE, follower:QUEUE or zone:ZONE`);
  return role === undefined ? word.split(',') : { [role]: name };
}

function writtenArgs(fault: Fault, words: readonly string[], flags: Readonly<Record<string, unknown>>): unknown {
  const refuse = (cause: string): never => {
    throw new UsageError(`${cause}. Write: fault ${usageOf(fault)}`);
  };
  const schemas = new Map(flagsOf(fault));
  const given = [...FLAGS.keys()].filter((key) => flags[key] !== undefined);
  const fields = given.map((key): [string, unknown] => {
    const [schema, value] = [schemas.get(key) ?? refuse(`${fault} takes no ${flagOf(key)}`), flags[key]];
    if (schema === target) return [key, targetIn(String(value))];
    return [key, /^\d+$/.test(String(value)) && !schema.safeParse(value).success ? Number(value) : value];
  });
  const places = placesOf(fault);
  const open = Array.isArray(places) ? places.filter((key) => !given.includes(key)) : [];
  const wanted = Array.isArray(places) ? open.length : { one: 1, none: 0, groups: words.length || 1 }[places];
  if (words.length !== wanted) refuse(`${fault} takes ${counted(wanted, 'target')} here, not ${words.length}`);
  const targets = words.map(targetIn);
  if (!Array.isArray(places)) return { one: targets[0], none: null, groups: targets }[places];
  const missing = [...schemas].find(
    ([key, schema]) => ![...given, ...open].includes(key) && !schema.safeParse(undefined).success,
  );
  if (missing) refuse(`${fault} needs ${flagOf(missing[0])}`);
  return Object.fromEntries([...open.map((key, index) => [key, targets[index]]), ...fields]);
}

export function parseFault(
  verb: string,
  words: readonly string[],
  flags: Readonly<Record<string, unknown>>,
): { fault: Fault; args: FaultArgs<Fault> } {
  if (!isFault(verb)) throw new UsageError(unknownName('fault', verb, FAULT_NAMES));
  const parsed = FAULTS[verb].args.safeParse(writtenArgs(verb, words, flags), { reportInput: true });
  if (!parsed.success) {
    const problems = explain(parsed.error.issues).map(({ path: [key], message }) =>
      typeof key === 'string' && FLAGS.has(key) ? `${flagOf(key)}: ${message}` : `the target: ${message}`,
    );
    throw new UsageError(problems.join('\n'));
  }
  if (flags.for !== undefined && FAULTS[verb].undoneBy === undefined) {
    const lasting = FAULT_NAMES.filter((fault) => FAULTS[fault].undoneBy !== undefined);
    throw new UsageError(
      `--for is for a fault that lasts and can be undone, and ${verb} is not: choose from ${lasting.join(', ')}`,
    );
  }
  return { fault: verb, args: parsed.data as FaultArgs<Fault> };
}
