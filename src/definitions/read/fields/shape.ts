// Reading is closed. A shape lists each field that the lab reads, or knows to bear on none of the audit's facts and
// findings. Any other field keeps an audit from passing, so a misspelt, misplaced or new one is never ignored.
import { isTable } from '../../../base/field-table.js';
import type { Place } from '../../../base/place.js';
import type { Field } from '../../../base/read/yaml.js';
import { type Part, unreadable } from '../parts.js';

/** Any value is known, or those that match, or a table of these fields. A list has the shape of its items. */
export type Shape = 'any' | RegExp | Fields;

/** A key that ends in `*` stands for each that begins so. */
export type Fields = ReadonlyMap<string, Shape>;

type Path = readonly (string | number)[];

/** `free` has the keys that may hold anything, with spaces between them. */
export function fields(free: string, shaped: Readonly<Record<string, Shape>> = {}): Fields {
  const keys = free.split(/\s+/).filter(Boolean);
  return new Map([...keys.map((key): [string, Shape] => [key, 'any']), ...Object.entries(shaped)]);
}

export function extended(base: Fields, free: string, shaped: Readonly<Record<string, Shape>> = {}): Fields {
  return new Map([...base, ...fields(free, shaped)]);
}

/** Charts and Terraform write out the fields that nobody has set. */
function isEmpty(value: unknown): boolean {
  return (
    value === undefined ||
    value === null ||
    value === '' ||
    (typeof value === 'object' && Object.keys(value).length === 0)
  );
}

function shapeOf(key: string, known: Fields): Shape | undefined {
  return known.get(key) ?? [...known].find(([each]) => each.endsWith('*') && key.startsWith(each.slice(0, -1)))?.[1];
}

/** A text in the place of a table is a short form, which is its reader's to understand. */
function unknownPaths(value: unknown, shape: Shape | undefined, path: Path = []): Path[] {
  if (shape === 'any' || isEmpty(value)) return [];
  if (shape === undefined) return [path];
  if (Array.isArray(value)) return value.flatMap((item, index) => unknownPaths(item, shape, [...path, index]));
  if (shape instanceof RegExp) return typeof value !== 'object' && shape.test(String(value)) ? [] : [path];
  if (!isTable(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => unknownPaths(inner, shapeOf(key, shape), [...path, key]));
}

/** A stray line of a secret can read as a key, so only what is spelt like one is quoted. */
function doubtAt(at: Place, path: Path): Part {
  const keys = path.filter((each) => typeof each === 'string').slice(-2);
  const isPlain = keys.every((key) => /^[a-z]{1,20}([A-Z]{1,4}[a-z]{0,20}|[._/-][a-zA-Z]{1,24}){0,7}$/.test(key));
  const name = isPlain ? `, ${keys.join('.')},` : '';
  return unreadable(
    at,
    `the lab does not know what this key${name} does to the broker: correct it, or waive this if it changes no node and no queue`,
  );
}

/** Each field that the shape lacks, at its own line. */
export function unknownFields(field: Field, shape: Shape): Part[] {
  const step = (outer: Field, key: string | number): Field =>
    typeof key === 'string' ? outer.get(key) : (outer.items()[key] ?? outer);
  return unknownPaths(field.value, shape).map((path) => doubtAt(path.reduce(step, field).at, path));
}

/** For a value whose fields have no lines of their own. */
export function unknownFieldsAt(at: Place, value: unknown, shape: Shape): Part[] {
  return unknownPaths(value, shape).map((path) => doubtAt(at, path));
}
