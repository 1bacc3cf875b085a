import { z } from 'zod';
import { HEALTH_IDS } from '../rabbitmq/health.js';
import { mapping, name } from './values.js';

export const findingId = z.enum(HEALTH_IDS);

const expectedFinding = mapping({
  id: findingId,
  queue: name.optional(),
  node: name.optional(),
  /** The run also passes without it. */
  optional: z.boolean().optional(),
});
export type ExpectedFinding = z.output<typeof expectedFinding>;

/** What is to be broken when the run ends. An id alone stands for that finding on any queue and node. */
export const healthSchema = z
  .array(z.union([findingId.transform((id): ExpectedFinding => ({ id })), expectedFinding]))
  .max(1000, 'too many findings: the limit is 1000');
