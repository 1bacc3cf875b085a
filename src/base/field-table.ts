export type FieldTable = Readonly<Record<string, unknown>>;

export function isTable(value: unknown): value is FieldTable {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
