import { z } from 'zod';
import { scenarioSchema } from './schema.js';

/** For editors. It knows a scenario's shape, and not which names it defines: `validate` has the last word. */
export function jsonSchema(): object {
  const schema = z.toJSONSchema(scenarioSchema, { io: 'input', target: 'draft-7', reused: 'ref' });
  const steps = schema.properties?.steps as z.core.JSONSchema.ArraySchema;
  steps.items = { anyOf: [{ const: 'heal' }, steps.items as z.core.JSONSchema.JSONSchema] };
  return { title: 'quorum-lab scenario', ...schema };
}
