import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { gather } from '../../../src/check/result.js';
import { comparisonMarkdown } from '../../../src/features/nightly/report/comparison.js';
import { plain } from '../../../src/report/markdown.js';
import { renderSummary } from '../../../src/report/summary.js';
import { History } from '../check/history.js';
import { scratch } from '../scratch.js';
import { compared, failover, judged, save, times } from '../stats/runs.js';
import { reportsOf } from './written.js';

describe("users' text", () => {
  const EVIL = ']]>]]><evil a="b">&amp;|[x](y)`';

  async function hostile() {
    const dir = scratch();
    const text = `${EVIL}\n# heading\u001b[2J\uffff`;
    const written = { name: EVIL, question: text, description: text, queues: { [EVIL]: {} } };
    const cluster = { zones: { '<evil>': ['n1', 'n2', 'n3'] } };
    for (const lose of [0, 1]) {
      const run = save(join(dir, `<evil>${lose}`), failover({ ...written, cluster, lose }), {
        command: `run ${EVIL}`,
        variant: { [EVIL]: EVIL },
        cpuModel: EVIL,
      });
      writeFileSync(join(run, 'n1.log'), `2026-01-01 00:00:00.100000+00:00 [error] <0.1.0> logged ${EVIL}\n`);
    }
    const skipped = [{ scenario: `old${EVIL}`, rabbitmq: EVIL, reason: text }];
    writeFileSync(join(dir, 'index.json'), JSON.stringify({ format: 1, planned: [], skipped }));
    return reportsOf(dir, text);
  }

  test('stays text in HTML, which needs no script and no network', async () => {
    const { html } = await hostile();
    expect(html).toContain('logged ]]>]]>&lt;evil a=&quot;b&quot;>&amp;amp;');
    expect(html).not.toMatch(/<evil|<script|<link|\ssrc=|url\(|href="[^#]/);
    expect(html).not.toContain('\u001b');
  });

  test('stays text in XML', async () => {
    const { xml } = await hostile();
    const markup = xml.replace(/<!\[CDATA\[.*?\]\]>/gs, '').replace(/="[^"<]*"/g, '');
    expect(new Set(markup.match(/<[^\s>/]+/g))).toEqual(
      new Set(
        '?xml testsuites testsuite properties property testcase failure error skipped system-out'
          .split(' ')
          .map((name) => `<${name}`),
      ),
    );
    expect(markup).not.toContain(']]>');
    for (const illegal of ['\u001b', '\uffff']) expect(xml).not.toContain(illegal);
  });

  test('stays text in Markdown', async () => {
    const { markdown } = await hostile();
    const runs = (lose) => judged(failover({ name: EVIL, queues: { [EVIL]: {} }, lose }));
    for (const text of [markdown, comparisonMarkdown(compared(runs(0), runs(1)))]) {
      expect(text).toContain('\\<evil');
      const unescaped = text.replace(/^```sh\n.*\n```$/gm, '').replace(/\\./g, '');
      expect(unescaped).not.toMatch(/[<[`&]|^# heading/m);
      for (const table of unescaped.match(/(^\|.*\n)+/gm))
        expect(new Set(table.match(/.+/g).map((row) => row.split('|').length)).size).toBe(1);
    }
  });

  test.each([
    ['- item', '\\- item'],
    ['1. item', '1\\. item'],
    ['    code', 'code'],
    ['_a_ snake_case *b*', '\\_a\\_ snake_case \\*b\\*'],
    ['https://a.example :smile:', 'https\\://a.example \\:smile:'],
  ])('%j is written as %j', (text, written) => {
    expect(plain(text)).toBe(written);
  });
});

describe('a suite', () => {
  async function suite() {
    const dir = scratch();
    save(join(dir, 'a'), failover({ name: 'sound' }));
    save(join(dir, 'b'), failover({ name: 'sound' }), { rabbitmq: '3.13.7', how: 'interrupted' });
    for (const [at, lose] of [0, 0, 2].entries()) save(join(dir, `c${at}`), failover({ name: 'flaky', lose }));
    const skipped = [{ scenario: 'flaky', rabbitmq: '3.13.7', reason: 'too old' }];
    writeFileSync(join(dir, 'index.json'), JSON.stringify({ format: 1, planned: ['absent'], skipped }));
    return reportsOf(dir);
  }

  test('has a grid in which the worst repeat speaks, and every link leads somewhere', async () => {
    const { markdown, html } = await suite();
    expect(markdown).toContain(
      '| Scenario | 4.2.5 | 3.13.7 |\n| --- | --- | --- |\n| flaky | ❌ fail (1 of 3) | ➖ skipped: too old |\n| sound | ✅ pass | ⚠️ inconclusive |',
    );
    for (const text of [markdown, html]) expect(text).toMatch(/Not everything ran.*absent/);
    const targets = [...html.matchAll(/href="#([^"]+)"/g)].map(([, id]) => id);
    expect(targets.length).toBeGreaterThan(4);
    for (const id of targets) expect(html).toContain(`id="${id}"`);
  });

  test('shows a CI nothing as green that did not pass, and no two cases of one name', async () => {
    const { xml } = await suite();
    expect(xml).toMatch(/name="lost:orders">\s*<failure/);
    expect(xml).toMatch(/classname="sound on 3.13.7" name="run">\s*<error/);
    expect(xml).toMatch(/name="everything ran">\s*<error/);
    const cases = xml.match(/<testcase [^>]*/g);
    expect(new Set(cases).size).toBe(cases.length);
  });

  test("has a summary that keeps its verdict within GitHub's limit", () => {
    const run = judged(failover({ lose: 1, question: 'é'.repeat(20_000) }));
    const summary = renderSummary(gather(Array(40).fill(run), []));
    expect(Buffer.byteLength(summary)).toBeLessThan(2 ** 20);
    expect(summary).toMatch(/^# ❌ quorum-lab: fail.*did not fit/s);
  });
});

test('a history that cannot be read gets a report that says so', async () => {
  const dir = scratch();
  writeFileSync(join(dir, 'history.jsonl'), 'nonsense\n');
  const { html, xml, markdown } = await reportsOf(dir);
  for (const text of [html, xml, markdown]) expect(text).toMatch(/inconclusive.*damaged|damaged.*inconclusive/s);
});

test('a report does not grow with the number of messages, lost ones included', async () => {
  const sizeFor = async (count) => {
    const history = new History();
    const publisher = history.publish({ rate: count / 10 });
    const send = () =>
      times(count / 2, () => {
        history.wait(10_000 / count);
        return publisher.confirmed()[0];
      });
    send();
    history.kill('n2').drain({ orders: send() });
    const { html, xml, markdown } = await reportsOf(save(scratch(), history));
    return html.length + xml.length + markdown.length;
  };
  // The slices' outlines differ a little. Even a quarter of a byte for each message would be more.
  expect((await sizeFor(20_000)) - (await sizeFor(400))).toBeLessThan(19_600 / 4);
});
