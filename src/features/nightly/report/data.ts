// A trend for programs and spreadsheets.

import { printable } from '../../../base/formatting.js';
import { worst } from '../../../check/verdict.js';
import type { Night } from '../night.js';
import type { Trend } from '../trend.js';
import { changeText, locatedFindings, sentenceOf, unjudgedText } from './text.js';

export function trendJson(trend: Trend): object {
  const { verdict, compared, nights, from, pinned, tracks, unjudged, notes } = trend;
  return {
    verdict,
    compared,
    nights: nights.map(({ date, source, isKept, runs, error }, index) => ({
      date,
      source,
      kept: isKept,
      role: index < from ? 'drawn' : index < from + pinned ? 'baseline' : 'judged',
      runs: runs.length,
      verdict: worst([...runs.map((run) => run.verdict), ...(error === undefined ? [] : ['inconclusive' as const])]),
      error,
    })),
    findings: locatedFindings(trend).map((located) => {
      const { track, series, finding } = located;
      return {
        scenario: track.scenario,
        rabbitmq: track.rabbitmq,
        topic: series.topic,
        subject: series.subject,
        kind: finding.kind,
        night: finding.night,
        date: nights[finding.night]?.date,
        before: finding.level,
        latest: series.points.at(-1)?.value,
        ...finding.basis,
        changes: finding.changes,
        detail: sentenceOf(located),
      };
    }),
    unjudged: unjudged.map(unjudgedText),
    notes,
    series: tracks.flatMap(({ scenario, rabbitmq, series }) =>
      series.map(({ topic, subject, points }) => ({
        scenario,
        rabbitmq,
        topic,
        subject,
        points: points.map(({ most: _most, least: _least, repeats: _repeats, ...point }) => point),
      })),
    ),
  };
}

const COLUMNS = [
  'date',
  'night',
  'scenario',
  'rabbitmq',
  'topic',
  'subject',
  'runs',
  'verdict',
  'stall_ms',
  'shortest_ms',
  'longest_ms',
  'bound',
  'lost',
  'claimed',
  'failed',
  'finding',
  'changed',
] as const;
type Row = Partial<Record<(typeof COLUMNS)[number], string | number | undefined>>;

/** What a spreadsheet would take for a formula, a number, a date or a truth value gets the apostrophe that marks text. */
function asText(text: string): string {
  const shown = printable(text).replace(/[\n\t]/g, ' ');
  return /^\s*[=+\-@＝＋－＠]|^[\d\s.,:/%$()-]+(e[+-]?\d+)?$|^(true|false)$/i.test(shown) ? `'${shown}` : shown;
}

function cellOf(row: Row, column: keyof Row): string {
  const value = row[column];
  if (typeof value !== 'string' || value === '' || column === 'date') return String(value ?? '');
  const text = column === 'rabbitmq' && /^\d+\.\d+\.\d+$/.test(value) ? value : asText(value);
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** One row for each figure of each night, in the order of the nights. */
export function trendCsv({ nights, tracks }: Trend): string {
  const rows = nights.map((): Row[] => []);
  for (const { scenario, batches, series } of tracks) {
    const versions = new Map(batches.map(({ night, rabbitmq }) => [night, rabbitmq]));
    const add = (night: number, row: Row): void => {
      const { date, source } = nights[night] as Night;
      rows[night]?.push({ date: date ?? '', night: source, scenario, rabbitmq: versions.get(night), ...row });
    };
    for (const { night, runs, verdict, changes } of batches)
      add(night, { topic: 'run', runs: runs.length, verdict, changed: changes.map(changeText).join('; ') });
    for (const { topic, subject, points, findings } of series) {
      for (const { night, runs, value, low, high, bound, count, of } of points) {
        const figures = {
          stall: { stall_ms: value, shortest_ms: low, longest_ms: high, bound },
          loss: { lost: count, claimed: of },
          verdict: { failed: count },
        }[topic];
        add(night, {
          topic,
          subject,
          runs,
          ...figures,
          finding: findings.findLast((each) => each.night <= night)?.kind,
        });
      }
    }
  }
  const lines = [COLUMNS, ...rows.flat().map((row) => COLUMNS.map((column) => cellOf(row, column)))];
  const text = lines.map((cells) => `${cells.join(',')}\r\n`).join('');
  // Excel reads UTF-8 only after a byte-order mark, and some programs trip over one.
  return /\P{ASCII}/u.test(text) ? `\ufeff${text}` : text;
}
