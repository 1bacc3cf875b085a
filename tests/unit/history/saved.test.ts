import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { UsageError } from '../../../src/base/errors.js';
import { Judge } from '../../../src/check/judge.js';
import { FORMAT } from '../../../src/history/events.js';
import { readHistory } from '../../../src/history/reader.js';
import { HistoryWriter } from '../../../src/history/writer.js';
import { judgeSaved } from '../../../src/store/saved.js';
import { check, History } from '../check/history.js';
import { scratch } from '../scratch.js';

/** Records a small run through the real writer, with a live judge listening. */
function record({ dir = scratch(), how = 'finished', count = 2, lose = 0, description = 'Grüße' } = {}) {
  const h = new History({ description });
  const ids = h.publish().confirmed(count);
  h.kill('n2').drain({ orders: ids.slice(lose) });
  mkdirSync(dir, { recursive: true });
  const file = join(dir, 'history.jsonl');
  const judge = new Judge();
  const writer = new HistoryWriter(file, {
    event: (event) => judge.take(event),
    failure: (error) => expect.unreachable(error.message),
  });
  for (const { t: _, ...data } of h.events) writer.record(data);
  writer.close({ how });
  const rejudge = async (content) => {
    writeFileSync(file, content);
    return (await judgeSaved(dir)).runs[0];
  };
  return { dir, file, writer, live: judge.result(dir), text: readFileSync(file, 'utf8'), rejudge };
}

describe('a saved history', () => {
  test.each([
    ['pass', {}],
    ['fail', { lose: 1 }],
    ['inconclusive', { how: 'interrupted' }],
    ['pass', { count: 3000, description: '€😀\r\u2028'.repeat(40_000) }],
  ])('gives the same result as the live run: %s (%#)', async (verdict, options) => {
    const { dir, file, live } = record(options);
    for (const path of [dir, file]) expect(await judgeSaved(path)).toEqual({ verdict, runs: [live], skipped: [] });
  });

  test('has one event a line, on a clock that never goes back, between a start and an end', () => {
    const events = record()
      .text.trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events[0]).toMatchObject({ type: 'start', format: FORMAT, scenario: { name: 'tiny' }, environment: {} });
    expect(events.at(-1).type).toBe('end');
    expect(events.filter(({ type }) => type === 'delivered')).toHaveLength(2);
    expect(events).toEqual(events.toSorted((a, b) => a.t - b.t));
  });

  test('is never overwritten, nor added to after its end', () => {
    const { file, writer, text } = record();
    writer.record({ type: 'lag', ms: 'x'.repeat(100_000) });
    expect(() => new HistoryWriter(file, {})).toThrow(/EEXIST/);
    expect(readFileSync(file, 'utf8')).toBe(text);
  });

  test.each([
    ['CRLF line ends', (text) => text.replaceAll('\n', '\r\n')],
    ['a byte-order mark', (text) => `\ufeff${text}`],
    ['no last line end', (text) => text.trimEnd()],
    ['blank lines at the end', (text) => `${text}\n\n`],
  ])('is unharmed by %s', async (_, change) => {
    const { live, text, rejudge } = record();
    expect(await rejudge(change(text))).toEqual(live);
  });

  test('is inconclusive when cut short at any byte', { timeout: 120_000 }, async () => {
    const { text, rejudge } = record({ count: 1 });
    const bytes = Buffer.from(text.trimEnd());
    for (let length = 0; length < bytes.length; length++) {
      expect((await rejudge(bytes.subarray(0, length))).verdict, `${length} bytes`).toBe('inconclusive');
    }
  });

  test.each([
    ['removed', () => []],
    ['repeated', (line) => [line, line]],
    ['moved in time', (line) => [line.replace('"t":', '"t":1e-9,"was":')]],
    ['garbled', (line) => [line.slice(1)]],
    ['replaced by null', () => ['null']],
    ['given other fields', (line) => [line.replace(/("type":"\w+").*/, '$1,"other":1}')]],
  ])('never passes with any line before the end %s', async (_, change) => {
    const { text, rejudge } = record();
    const lines = text.trimEnd().split('\n');
    for (const [index, line] of lines.slice(0, -1).entries()) {
      const result = await rejudge(lines.toSpliced(index, 1, ...change(line)).join('\n'));
      expect(check(result, 'run').verdict, line).toBe('inconclusive');
      expect(result.verdict, line).not.toBe('pass');
    }
  });

  test('never passes with its end line changed', async () => {
    const { text, rejudge } = record({ how: 'failed' });
    expect((await rejudge(text.replace('"how":"failed"', '"how":"finished"'))).verdict).not.toBe('pass');
  });

  test('never passes with anything after its end', async () => {
    const { text, rejudge } = record();
    expect((await rejudge(text + text)).verdict).toBe('inconclusive');
  });

  test('shows a loss when a delivery is taken out', async () => {
    const { text, rejudge } = record();
    expect(await rejudge(text.replace(/.*"delivered".*\n/, ''))).toMatchObject({
      verdict: 'fail',
      queues: { orders: { lost: 1 } },
      checks: expect.arrayContaining([
        expect.objectContaining({ id: 'lost:orders', detail: expect.stringContaining('damaged') }),
      ]),
    });
  });

  test('is blamed by the number of its first bad line', async () => {
    const { file, text } = record();
    writeFileSync(file, text.split('\n').with(2, '{oops').join('\n'));
    expect(await readHistory(file, () => {})).toMatch(/^line 3 /);
  });

  test('in a newer format is refused by name', async () => {
    const { text, rejudge } = record();
    const refusal = rejudge(text.replace(`"format":${FORMAT}`, `"format":${FORMAT + 1}`));
    await expect(refusal).rejects.toThrow(UsageError);
    await expect(refusal).rejects.toThrow(new RegExp(`history\\.jsonl.*format ${FORMAT + 1}.*upgrade`));
  });

  test('is judged afresh, whatever result.json says, and is missed if it is gone', async () => {
    const { dir, file } = record({ lose: 1 });
    writeFileSync(join(dir, 'result.json'), '{"verdict":"pass"}');
    expect((await judgeSaved(dir)).verdict).toBe('fail');
    rmSync(file);
    expect((await judgeSaved(dir)).verdict).toBe('inconclusive');
  });
});

describe('a folder of runs', () => {
  const skipped = [{ scenario: 'old', rabbitmq: '4.2.5', reason: 'it is for 3.13' }];

  test.each([
    ['all that was planned', { a: 0 }, ['a'], 'pass'],
    ['a run that is missing', { a: 0 }, ['a', 'b'], 'inconclusive'],
    ['a failed run that was not planned', { a: 0, b: 1 }, ['a'], 'fail'],
    ['only skips', {}, [], 'inconclusive'],
  ])('with %s', async (_, losses, planned, verdict) => {
    const out = scratch();
    for (const [name, lose] of Object.entries(losses)) record({ dir: join(out, name), lose });
    writeFileSync(join(out, 'index.json'), JSON.stringify({ format: 1, planned, skipped }));
    expect(await judgeSaved(out)).toMatchObject({ verdict, skipped, runs: { length: Object.keys(losses).length } });
  });

  test('that is empty, missing, a file, or badly indexed is bad input', async () => {
    const out = scratch();
    await expect(judgeSaved(out)).rejects.toThrow(/holds no run/);
    writeFileSync(join(out, 'index.json'), '{');
    for (const path of [out, join(out, 'nowhere'), join(out, 'index.json')])
      await expect(judgeSaved(path)).rejects.toThrow(UsageError);
  });
});
