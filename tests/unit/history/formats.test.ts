// A saved run of each format, made on a real cluster. These folders never change: users have ones like them.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { FORMAT } from '../../../src/history/events.js';
import { loadScenario } from '../../../src/load/file.js';
import { renderResult } from '../../../src/report/terminal.js';
import { writeReports } from '../../../src/report/write.js';
import { judgeSaved } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';

/** A run in format 1 ended an `available` step before any fault at a confirm that was older than the step. */
const LACKING_EVIDENCE = { 1: ['step-6:available:orders'] };

describe.each(Array.from({ length: FORMAT }, (_, index) => index + 1))('a run saved in format %i', (format) => {
  const out = packagePath('tests', 'fixtures', `format-${format}`);
  const dir = join(out, readdirSync(out, { withFileTypes: true }).find((entry) => entry.isDirectory()).name);
  const saved = JSON.parse(readFileSync(join(dir, 'result.json'), 'utf8'));

  test('is judged as it was then, but for its prose, keys that came later and evidence that it lacks', async () => {
    const { dir: _, checks, ...figures } = saved;
    const { runs, error } = await judgeSaved(out);
    expect(error).toBeUndefined();
    const verdicts = checks.map(({ id, verdict }) => ({
      id,
      verdict: LACKING_EVIDENCE[format]?.includes(id) ? 'inconclusive' : verdict,
    }));
    expect(runs).toMatchObject([{ ...figures, checks: verdicts }]);
    // The saved result has no `notJudged`.
    expect(renderResult(saved, { width: 100, colour: false })).toContain('FAIL');
  });

  test('gets its reports, with the lost messages in them', async () => {
    const reports = scratch();
    await writeReports([out], reports);
    const read = (name) => readFileSync(join(reports, name), 'utf8');
    const [{ id }] = saved.checks.find((check) => check.id === 'lost:legacy').evidence.first;
    expect(read('report.html')).toContain('<svg');
    expect(read('report.html')).toContain(id);
    expect(read('summary.md')).toContain('lost');
    expect(read('junit.xml').match(/<failure /g)).toHaveLength(1);
  });

  test('has a scenario that loads as it ran', () => {
    const [start] = readFileSync(join(dir, 'history.jsonl'), 'utf8').split('\n');
    expect(loadScenario(join(dir, 'scenario.yaml'))).toMatchObject(JSON.parse(start).scenario);
  });
});
