// Checks what a test hands to the library, with the schemas and the words that a scenario file gets.
import { z } from 'zod';
import { UsageError } from '../base/errors.js';
import { clusterSchema } from '../scenario/cluster.js';
import { FAULT_ARGS, FAULT_NAMES, type Fault, type FaultArgs } from '../scenario/faults.js';
import { explain } from '../scenario/problems.js';
import { keyed, mapping } from '../scenario/values.js';
import type { WrittenArgs } from './fault-step.js';

function checked<T>(schema: z.ZodType<T>, given: unknown): T {
  const parsed = schema.safeParse(given, { reportInput: true });
  if (parsed.success) return parsed.data;
  const lines = explain(parsed.error.issues).map(({ path, message }) =>
    path.length > 0 ? `${path.join('.')}: ${message}` : message,
  );
  throw new UsageError(lines.join('\n'));
}

const optionsSchema = clusterSchema.safeExtend({
  prepareFor: z.array(z.enum(FAULT_NAMES)).default([]),
});

export function parseClusterOptions(given: unknown): z.output<typeof optionsSchema> {
  return checked(optionsSchema, given);
}

/** Holds the public type of each fault to its schema. */
const WRITTEN: { [F in Exclude<Fault, 'heal'> | keyof WrittenArgs]: z.ZodType<WrittenArgs[F]> } = FAULT_ARGS;

// A scenario's `heal` may name one fault. A test calls that fault's `undo` instead.
const ARGS = { ...WRITTEN, heal: z.null('write "heal" alone, or call the "undo" of one fault') };
const faultSchema = keyed(
  'fault',
  Object.fromEntries(Object.entries(ARGS).map(([fault, args]) => [fault, mapping({ [fault]: args })])),
);

export function parseFaultStep(step: unknown): { fault: Fault; args: FaultArgs<Fault> } {
  const written = checked(faultSchema, step === 'heal' ? { heal: null } : step);
  const [[fault, args]] = Object.entries(written) as [[Fault, FaultArgs<Fault>]];
  return { fault, args };
}
