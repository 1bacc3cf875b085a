// A resolved scenario as somebody would write it.
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { clusterSchema } from './cluster.js';
import type { Scenario } from './schema.js';
import { stepSchema } from './steps.js';
import { queueSchema } from './topology.js';

/** Leaves out each key that has its default, and writes a list of one as that one, wherever it means the same. */
function terse<T extends object>(schema: z.ZodType, value: T): T {
  const meaning = schema.parse(value);
  const written = structuredClone(value);
  const isSame = (): boolean => isDeepStrictEqual(schema.safeParse(written).data, meaning);
  const shorten = (fields: Record<string, unknown>, depth: number): void => {
    for (const [key, given] of Object.entries(fields)) {
      delete fields[key];
      if (isSame()) continue;
      fields[key] = Array.isArray(given) && given.length === 1 ? given[0] : given;
      if (fields[key] !== given && !isSame()) fields[key] = given;
      if (depth === 0 && typeof given === 'object' && given !== null && !Array.isArray(given))
        shorten(given as Record<string, unknown>, depth + 1);
    }
  };
  shorten(written as Record<string, unknown>, 0);
  return written;
}

export function tersely({ cluster, queues, steps, outcome, health, ...rest }: Scenario): object {
  const { name, question, description, bug, when, ...topology } = rest;
  const shortened = Object.entries(queues).map(([key, queue]) => [
    key,
    { type: queue.type, ...terse<object>(queueSchema, queue) },
  ]);
  return {
    ...{ name, question, description, bug, when },
    cluster: terse(clusterSchema, cluster),
    queues: Object.fromEntries(shortened),
    ...topology,
    steps: steps.map((step) => (isDeepStrictEqual(step, { heal: null }) ? 'heal' : terse(stepSchema, step))),
    outcome,
    health,
  };
}
