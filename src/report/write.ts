import { join, resolve } from 'node:path';
import { hidden } from '../base/secrets/hide.js';
import type { Results } from '../check/result.js';
import { REPORTS, writeOutputs } from '../store/outputs.js';
import { findSaved, type Saved } from '../store/saved.js';
import { renderHtml } from './html/page.js';
import { renderJunit } from './junit.js';
import { storiesOf } from './story/story.js';
import { renderSummary } from './summary.js';

export interface Reported {
  readonly results: Results;
  readonly html: string;
}

/** For runs that have just been made, which may be one shard. `trouble` is what went wrong beside them. */
export async function writeReports(paths: readonly string[], out: string, trouble?: string): Promise<Reported> {
  const saved = findSaved(paths, { mayBeOneShard: true });
  return reportOn(
    { ...saved, error: [trouble && hidden(trouble), saved.error].filter(Boolean).join('; ') || undefined },
    out,
  );
}

/** Judges the saved runs, and writes their reports into `out`. */
export async function reportOn(saved: Saved, out: string): Promise<Reported> {
  const { results, stories } = await storiesOf(saved);
  writeOutputs({
    [join(out, REPORTS.html)]: renderHtml(results, stories),
    [join(out, REPORTS.junit)]: renderJunit(results),
    [join(out, REPORTS.summary)]: renderSummary(results),
  });
  return { results, html: resolve(out, REPORTS.html) };
}
