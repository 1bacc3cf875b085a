// Whether the evidence of a run shows a symptom to be that of a known bug.
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { readBytes } from '../../base/text-file.js';
import type { Result } from '../../check/result.js';
import type { Symptom } from '../../check/symptoms.js';
import { type KnownBug, presenceOf } from '../../load/known-bugs.js';
import { parseLogLine } from '../../rabbitmq/log-line.js';
import type { KnownSymptom } from '../../scenario/symptoms.js';
import { episodesOf } from './episodes.js';

const MOST_LOG_MEGABYTES = 200;

interface Logged {
  readonly t: number;
  readonly text: string;
}

/** A log that is gone or too large is no evidence, so the symptom stays unknown. */
function linesIn(file: string): string[] {
  try {
    return readBytes(file, MOST_LOG_MEGABYTES).toString().split('\n');
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

/** Brokers stamp their lines by the wall clock, and the history's start gives that clock's zero. */
function logOf({ dir, date, environment }: Result): Logged[] {
  const zero = Date.parse(date ?? '');
  return (environment.nodes ?? [])
    .filter((node) => /^n\d+$/.test(node))
    .flatMap((node) => linesIn(join(dir, `${node}.log`)))
    .flatMap((line) => parseLogLine(line) ?? [])
    .map(({ time, text }) => ({ t: Date.parse(time) - zero, text }));
}

function holds(text: string, parts: readonly string[]): boolean {
  let at = 0;
  return parts.every((part) => {
    const found = text.indexOf(part, at);
    at = found + part.length;
    return found >= 0;
  });
}

function isAlike(known: KnownSymptom, { bug }: KnownBug, { kind, finding, cause, queueType }: Symptom): boolean {
  // A broker's exit is about no queue, though the bug may be about one type. A finding about no queue is about a store or a node.
  const type = known.queueType ?? (queueType || finding ? bug.queueType : undefined);
  return (
    known.check === kind &&
    known.finding === finding &&
    (known.cause ?? cause) === cause &&
    (type ?? queueType) === queueType
  );
}

/** Gives the bug of each symptom of one run. One that lasted over several episodes needs the evidence in each of them. */
export function bugFinder(result: Result, bugs: readonly KnownBug[]): (symptom: Symptom) => KnownBug | undefined {
  const { rabbitmq, metadataStore } = result.environment;
  const possible = bugs.filter(
    (each) => each.bug.symptoms && rabbitmq && presenceOf(each, rabbitmq, metadataStore) !== 'absent',
  );
  let log: Logged[] | undefined;
  const isShown = (known: KnownSymptom, symptom: Symptom): boolean => {
    const { queue } = symptom;
    if (queue === undefined && known.log.some((line) => line.includes('{queue}'))) return false;
    const lines = known.log.map((line) => line.split('*').map((part) => part.split('{queue}').join(queue)));
    return episodesOf(result, symptom).every(({ faults, from, to }) => {
      if (known.faults && !faults.some(({ fault }) => known.faults?.includes(fault))) return false;
      log ??= logOf(result);
      const own = log.filter(({ t }) => t >= from && t < to);
      return lines.every((parts) => own.some(({ text }) => holds(text, parts)));
    });
  };
  return (symptom) =>
    possible.find((each) => each.bug.symptoms?.some((it) => isAlike(it, each, symptom) && isShown(it, symptom)));
}
