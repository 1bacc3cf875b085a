// written.json, the record of what a plan's files said when it was written.
import { z } from 'zod';
import { UsageError } from '../../../base/errors.js';
import { type Edit, editsBetween } from './edits.js';
import { entriesOf } from './entries.js';
import { FILES, type Folder } from './runbook.js';

const RECORD = z.object({
  format: z.literal(1),
  /** The settings that the runbook asks its user to put back. */
  withheld: z.array(z.string()),
  files: z
    .record(z.string().regex(/^\w[\w.-]*$/), z.array(z.tuple([z.string(), z.string(), z.number()])))
    .refine((files) => FILES.runbook in files),
});

export function recordOf(files: Readonly<Record<string, string>>, withheld: readonly string[]): string {
  const entries = Object.entries(files).map(([name, text]) => [name, entriesOf(name, text)]);
  return `${JSON.stringify({ format: 1, withheld, files: Object.fromEntries(entries) })}\n`;
}

function recordIn(folder: Folder): z.infer<typeof RECORD> {
  const text = folder.read(FILES.written);
  try {
    return RECORD.parse(JSON.parse(text));
  } catch {
    throw new UsageError(
      `${folder.pathOf(FILES.written)}: this is no record of a plan that this version can read: put the file back as it was, or write the plan again`,
    );
  }
}

export function editsIn(folder: Folder): Edit[] {
  const missing = (file: string, what: string): Edit[] => [{ file, line: null, change: 'missing', what }];
  if (!folder.has(FILES.written))
    return missing(FILES.written, 'the record of the plan as it was written, so any file may have been edited');
  const { files, withheld } = recordIn(folder);
  return Object.entries(files).flatMap(([name, before]) => {
    if (!folder.has(name)) return missing(name, 'the whole file');
    const now = entriesOf(name, folder.read(name));
    return editsBetween(name, before, name === FILES.conf ? now.filter(([key]) => !withheld.includes(key)) : now);
  });
}
