// Turns the `evidence` of a check into labelled facts and tables. A key that has no label here is shown under its own name.

import { figure, listed, timeSpan } from '../base/formatting.js';
import type { Check } from '../check/verdict.js';
import { type Table, withoutEmptyColumns } from './table.js';

const MOST_ROWS = 10;
const LONGEST_TEXT = 300;

/** Moments on the history's clock. */
const MOMENTS: Readonly<Record<string, string>> = {
  effect: 'counted from',
  seen: 'election seen at',
  asked: 'last asked at',
  holdEnds: 'watched until',
  sentAt: 'sent at',
  t: 'seen at',
  at: 'at',
  from: 'from',
  to: 'until',
};
const DURATIONS: Readonly<Record<string, string>> = {
  ms: 'stall',
  restartMs: 'time to serve again',
  catchUpMs: 'time to catch up, at most',
};
const LABELS: Readonly<Record<string, string>> = {
  ...MOMENTS,
  ...DURATIONS,
  id: 'message',
  via: 'sent through',
  of: 'out of',
  first: 'The first cases',
  confirms: 'The first confirm through each node',
  attempts: 'What was tried at each node',
  views: 'What each node reported',
  files: 'The files that hold it',
  served: 'The message that was served',
  before: 'leader before',
  after: 'leader after',
  consumers: 'consumers waited at',
  refusals: 'refused',
  arrived: 'seen to arrive',
  goal: 'log entries committed',
  applied: 'log entries applied',
  median: 'median confirm latency',
  text: "the broker's words",
  error: "the broker's words",
  wrong: 'not as expected',
  rabbitmq: 'RabbitMQ',
};

export interface Evidence {
  readonly facts: readonly (readonly [label: string, text: string])[];
  readonly tables: readonly Table[];
}

type Fields = Readonly<Record<string, unknown>>;

export function seconds(t: number): string {
  return `${(t / 1000).toFixed(3)} s`;
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function labelOf(key: string): string {
  return LABELS[key] ?? key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

/** `-` stands for nothing. */
function textOf(key: string, value: unknown): string {
  if (typeof value === 'number') {
    if (key in MOMENTS) return seconds(value);
    if (key === 'median') return `${value.toFixed(1)} ms`;
    return key in DURATIONS ? timeSpan(value) : figure(value);
  }
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (Array.isArray(value)) return listed(value.map((each) => textOf(key, each))) || '-';
  if (isFields(value)) {
    if ('node' in value && 'term' in value) return `${value.node}, in term ${value.term}`;
    const parts = Object.entries(value).map(([name, each]) => `${labelOf(name)}: ${textOf(name, each)}`);
    return parts.join('; ') || '-';
  }
  const text = String(value ?? '') || '-';
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
}

/** The rows in a list of records, in a record for each node, or in one message's record. */
function rowsOf(value: unknown): Fields[] {
  if (Array.isArray(value)) return value.every(isFields) ? value : [];
  if (!isFields(value)) return [];
  if ('id' in value) return [value];
  const entries = Object.entries(value);
  return entries.every(([, each]) => isFields(each))
    ? entries.map(([node, each]) => ({ node, ...(each as Fields) }))
    : [];
}

function tableOf(key: string, all: readonly Fields[]): Table {
  const keys = [...new Set(all.flatMap(Object.keys))];
  const body = all.slice(0, MOST_ROWS).map((row) => keys.map((each) => textOf(each, row[each])));
  return withoutEmptyColumns({
    title: labelOf(key),
    rows: [keys.map(labelOf), ...body],
    textColumns: keys.length,
    notes: all.length > MOST_ROWS ? [`These are the first ${MOST_ROWS} of ${figure(all.length)}.`] : [],
  });
}

export function evidenceOf({ evidence = {} }: Pick<Check, 'evidence'>): Evidence {
  const parts = Object.entries(evidence).map(([key, value]) => ({ key, value, rows: rowsOf(value) }));
  return {
    facts: parts
      .filter(({ rows }) => rows.length === 0)
      .map(({ key, value }) => [labelOf(key), textOf(key, value)] as const)
      .filter(([, text]) => text !== '-'),
    tables: parts.filter(({ rows }) => rows.length > 0).map(({ key, rows }) => tableOf(key, rows)),
  };
}
