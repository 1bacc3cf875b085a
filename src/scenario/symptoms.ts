import { z } from 'zod';
import { queueType } from '../rabbitmq/queue-type.js';
import { FAULT_NAMES } from './faults.js';
import { findingId } from './health.js';
import { mapping } from './values.js';

const kindHint = 'expected a kind of check, such as lost, health or available';
const lineHint = 'expected a part of a line that the broker logs';
const FEWEST_CHARACTERS = 10;

const logText = z
  .string(lineHint)
  .max(300, 'this is too long: the limit is 300 characters')
  .refine(
    (text) => text.replace(/\*|\{queue\}|\s/g, '').length >= FEWEST_CHARACTERS,
    `this would match too much: give ${FEWEST_CHARACTERS} characters or more of the broker's own words`,
  );

/** The log is required, because a loss or a dead member alone would fit many bugs. */
const symptom = mapping({
  check: z.string(kindHint).regex(/^[a-z][A-Za-z]{0,30}$/, kindHint),
  finding: findingId.optional(),
  cause: z
    .string()
    .regex(/^[a-z-]{1,30}$/, 'expected the cause of a loss, such as unknown')
    .optional(),
  queueType: queueType.optional(),
  faults: z.array(z.enum(FAULT_NAMES)).min(1, 'give at least one fault').optional(),
  log: z.array(logText, lineHint).min(1, 'give at least one line').max(10, 'too many lines: the limit is 10'),
}).refine(({ check, finding }) => (check === 'health') === (finding !== undefined), {
  error: '"finding" goes with "check: health", which needs one',
});
export type KnownSymptom = z.output<typeof symptom>;

/** How a bug shows in a run that does not expect it. */
export const symptomsSchema = z.array(symptom).max(20, 'too many symptoms: the limit is 20');
