import { counted, figure, listed, timeSpan } from '../base/formatting.js';
import { parseCheckId } from '../check/id.js';
import type { Result, Results } from '../check/result.js';
import type { Check, Verdict } from '../check/verdict.js';
import { sharingOf } from '../stats/measures.js';
import { foldPasses } from './fold.js';

export type Sentence = Pick<Check, 'verdict' | 'detail'> & { readonly id?: string };

/** Checks that every run has, and that say nothing new when they pass. */
const ROUTINE = ['run', 'queue', 'order'];
/** Less than this in all is the ordinary jitter of a busy machine. */
const NOTABLE_LAG_MS = 500;

/** The failures, and then what could not be judged. If the run broke off, its cause stands for all that it left open. */
export function troublesOf({ checks }: Result): Check[] {
  const open = checks.filter(({ verdict }) => verdict === 'inconclusive');
  const cause = open.filter(({ id }) => id === 'run');
  return [...checks.filter(({ verdict }) => verdict === 'fail'), ...(cause.length > 0 ? cause : open)];
}

/** The checks that are worth a reader's time: what went wrong, and then what passed, in the order of the steps. */
export function findingSentences(result: Result): Sentence[] {
  const { checks } = result;
  const findings: Sentence[] = troublesOf(result);
  const passes = checks.filter(({ verdict }) => verdict === 'pass');
  const unjudged = checks.length - passes.length - findings.length;
  if (unjudged > 0)
    findings.push({ verdict: 'inconclusive', detail: `That left ${counted(unjudged, 'check')} without a verdict.` });
  findings.push(...foldPasses(passes.filter(({ id }) => !ROUTINE.includes(parseCheckId(id).kind))));
  const ordered = checks.filter(({ id }) => parseCheckId(id).kind === 'order');
  if (ordered.length > 0 && ordered.every(({ verdict }) => verdict === 'pass'))
    findings.push({
      verdict: 'pass',
      detail: "Each publisher's messages came in order, wherever RabbitMQ promises that.",
    });
  return findings;
}

/** What no check speaks for, a sentence each. A result that an earlier release saved has no such list. */
export function notJudgedLines({ notJudged = [] }: Partial<Pick<Result, 'notJudged'>>): string[] {
  return notJudged.map(
    ({ what, why }) => `Not judged: ${what.charAt(0).toLowerCase()}${what.slice(1)}, because ${why}.`,
  );
}

const BUILDS: Readonly<Record<string, string>> = {
  'conda-forge': " (conda-forge's build)",
  debian: " (Debian's build)",
};

/** What the run stood on, in one line. */
export function groundOf({ environment }: Result): string {
  const { rabbitmq, erlang, metadataStore, nodes, images, reused, jobs } = environment;
  return [
    rabbitmq && `RabbitMQ ${rabbitmq}${BUILDS[images?.broker.origin ?? ''] ?? ''}`,
    erlang && `Erlang ${erlang}`,
    metadataStore && { khepri: 'Khepri', mnesia: 'Mnesia' }[metadataStore],
    reused && 'a reused cluster',
    jobs && sharingOf(jobs),
    nodes && counted(nodes.length, 'node'),
    environment.runtime && `on Kubernetes ${environment.engine?.version}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** Says so if the lab itself fell behind. */
export function lagNoteOf({ lag: { spans, totalMs, missedTicks } }: Result): string | undefined {
  const longest = spans.reduce((most, { from, to }) => Math.max(most, to - from), 0);
  const ways = [
    totalMs >= NOTABLE_LAG_MS && `was blocked for ${timeSpan(totalMs)} in all (${timeSpan(longest)} at most at a time)`,
    missedTicks > 0 && `missed ${figure(missedTicks)} of its publishes`,
  ].filter(Boolean);
  if (ways.length === 0) return undefined;
  return `The lab itself fell behind: its process ${ways.join(' and ')}. No check blames the broker for that, but stalls and latencies include it.`;
}

export function totalsOf({ runs, skipped }: Results): string {
  const count = (wanted: Verdict): number => runs.filter((run) => run.verdict === wanted).length;
  return `${count('pass')} passed, ${count('fail')} failed, ${count('inconclusive')} inconclusive, ${skipped.length} skipped`;
}

/** Where the brokers of a run on Kubernetes were, and what the way to them cost. */
export function placementNoteOf({ environment: { kubernetes } }: Result): string | undefined {
  if (!kubernetes) return undefined;
  const places = Object.entries(kubernetes.brokers).map(
    ([node, { machine, zone }]) => `${node} on ${machine}${zone === null ? '' : ` (zone ${zone})`}`,
  );
  const times = Object.values(kubernetes.roundTripMs);
  const span = [...new Set([Math.min(...times), Math.max(...times)].map((ms) => ms.toFixed(1)))].join(' to ');
  const sharing = kubernetes.separateMachines ? '' : ' Some or all of those are one machine.';
  return `The brokers began with ${listed(places)}.${sharing} The way through the API server adds ${span} ms to each confirm.`;
}
