// What the scenario's JSON Schema says of each key, in the manual's words.
import type { z } from 'zod';
import { jsonSchema } from '../../../src/scenario/json-schema.js';

export type Schema = z.core.JSONSchema.JSONSchema;

const ROOT = jsonSchema() as Schema;
const DEFINITIONS = ROOT.definitions as Record<string, Schema>;

function resolved({ $ref, allOf = [], ...own }: Schema): Schema {
  const referred = $ref === undefined ? [] : [DEFINITIONS[$ref.replace('#/definitions/', '')]];
  return Object.assign({}, ...[...referred, ...allOf].map(resolved), own);
}

/** The mappings that a value can be, also as an item of a list or under a name of the user's. */
function mappings(given: unknown): Schema[] {
  if (typeof given !== 'object' || given === null) return [];
  const schema = resolved(given as Schema);
  if (schema.properties) return [schema];
  return [...(schema.anyOf ?? []), schema.items, schema.additionalProperties].flatMap(mappings);
}

/** Those at a path of keys, such as `steps.publish`. */
export function mappingsAt(path: readonly string[]): Schema[] {
  return path.reduce((found, key) => found.flatMap((each) => mappings(each.properties?.[key])), [ROOT]);
}

/** Each key with its choices or its range, and its default in bold. */
export function keysOf({ properties = {}, required = [] }: Schema, isMarked = true): [key: string, text: string][] {
  return Object.entries(properties).map(([key, given]) => {
    const { enum: choices = [], minimum, maximum, default: usual } = resolved(given as Schema);
    const shown = typeof usual === 'object' || usual === '' || usual === undefined ? [] : [usual];
    const values = [...new Set([...choices, ...shown].map(String))].map((value) =>
      value === String(usual) ? `**${value}**` : value,
    );
    const range = maximum === undefined ? [] : [[minimum, maximum].map((end) => end?.toLocaleString('en')).join('–')];
    const facts = [...(isMarked && required.includes(key) ? ['required'] : []), ...range, ...values];
    return [key, `\`${key}\`${facts.length > 0 ? ` (${facts.join(', ')})` : ''}`];
  });
}
