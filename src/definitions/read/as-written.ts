import { type FieldTable, isTable } from '../../base/field-table.js';
import { redactor } from '../../base/secrets/hide.js';
import { parseDefinitions } from './definitions.js';

/** The lists of a definitions file for a broker to judge: as they were written, less the credentials of any URI. */
export function listsAsWritten(text: string, file: string): Partial<Record<string, FieldTable[] | null>> {
  // This refuses what is no definitions file. Its message gives the line and never the text.
  parseDefinitions(text, file);
  const redact = redactor();
  return JSON.parse(text, (_, value: unknown) => {
    if (typeof value === 'string') return redact(value);
    return isTable(value) ? Object.fromEntries(Object.entries(value).map(([key, each]) => [redact(key), each])) : value;
  });
}
