import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeReports } from '../../../src/report/write.js';

/** Writes the reports of the runs under `dir`, and reads them back. */
export async function reportsOf(dir, trouble = undefined) {
  await writeReports([dir], dir, trouble);
  const [html, xml, markdown] = ['report.html', 'junit.xml', 'summary.md'].map((name) =>
    readFileSync(join(dir, name), 'utf8'),
  );
  return { html, xml, markdown };
}
