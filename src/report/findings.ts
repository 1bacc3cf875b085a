import type { Result, Results } from '../check/result.js';
import type { Check, Verdict } from '../check/verdict.js';
import { counted, figure, timeSpan } from '../formatting.js';

export type Sentence = Pick<Check, 'verdict' | 'detail'> & { readonly id?: string };

/** Checks that every run has, and that say nothing new when they pass. */
const ROUTINE = /^(run$|queue:|order:)/;
/** Less than this in all is the ordinary jitter of a busy machine. */
const NOTABLE_LAG_MS = 500;

/** The checks that are worth a reader's time, in the order of the steps. */
export function findingsOf({ checks }: Result): Sentence[] {
  const run = checks.find(({ id }) => id === 'run');
  const brokeOff = run !== undefined && run.verdict !== 'pass';
  // After a run broke off, its cause comes first, and the many checks that it left open are only counted.
  const unjudged = checks.filter((check) => brokeOff && check !== run && check.verdict === 'inconclusive');
  const findings: Sentence[] = checks.filter(
    (check) => check !== run && !unjudged.includes(check) && (check.verdict !== 'pass' || !ROUTINE.test(check.id)),
  );
  const ordered = checks.filter(({ id }) => id.startsWith('order:'));
  if (brokeOff) findings.unshift(run);
  if (ordered.length > 0 && ordered.every(({ verdict }) => verdict === 'pass'))
    findings.push({
      verdict: 'pass',
      detail: "Each publisher's messages came in order, wherever RabbitMQ promises that.",
    });
  if (unjudged.length > 0)
    findings.push({
      verdict: 'inconclusive',
      detail: `That left ${counted(unjudged.length, 'check')} without a verdict.`,
    });
  return findings;
}

/** What the run stood on, in one line. */
export function groundOf({ environment: { rabbitmq, erlang, metadataStore, nodes, images, reused } }: Result): string {
  return [
    rabbitmq && `RabbitMQ ${rabbitmq}${images?.broker.origin === 'conda-forge' ? " (conda-forge's build)" : ''}`,
    erlang && `Erlang ${erlang}`,
    metadataStore && { khepri: 'Khepri', mnesia: 'Mnesia' }[metadataStore],
    reused && 'a reused cluster',
    nodes && counted(nodes.length, 'node'),
  ]
    .filter(Boolean)
    .join(', ');
}

/** Says so if the lab itself fell behind. */
export function lagNoteOf({ lag: { spans, totalMs, missedTicks } }: Result): string | undefined {
  const longest = spans.reduce((most, { from, to }) => Math.max(most, to - from), 0);
  const ways = [
    totalMs >= NOTABLE_LAG_MS && `stood still for ${timeSpan(totalMs)} in all (${timeSpan(longest)} at most)`,
    missedTicks > 0 && `missed ${figure(missedTicks)} of its publishes`,
  ].filter(Boolean);
  if (ways.length === 0) return undefined;
  return `The lab itself fell behind: it ${ways.join(' and ')}. No check blames the broker for that, but stalls and latencies include it.`;
}

export function totalsOf({ runs, skipped }: Results): string {
  const count = (wanted: Verdict): number => runs.filter((run) => run.verdict === wanted).length;
  return `${count('pass')} passed, ${count('fail')} failed, ${count('inconclusive')} inconclusive, ${skipped.length} skipped`;
}
