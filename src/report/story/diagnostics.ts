import { join } from 'node:path';
import { parseCheckId, queueKeyOf } from '../../check/id.js';
import type { Loss, Result } from '../../check/result.js';
import type { Check } from '../../check/verdict.js';
import { type Event, type EventOf, messageId } from '../../history/events.js';
import { readHistory } from '../../history/reader.js';
import { FAULTS } from '../../scenario/faults.js';
import type { Labels, Queue } from '../../scenario/labels.js';
import { type Scenario, scenarioSchema } from '../../scenario/schema.js';
import { type Step, stepsOf } from '../../scenario/steps.js';
import { HISTORY_FILE } from '../../store/file-names.js';
import { excerptsOf, type LogLine } from './excerpt.js';

const MOST_CHECKS = 8;
const MOST_MESSAGES = 3;
const MOST_MOMENTS = 12;
const LOG_BEFORE_MS = 1000;
const LOG_AFTER_MS = 5000;

export interface Moment {
  readonly t: number;
  readonly text: string;
}

/** Where to begin with one check that did not pass. */
export interface Diagnostic {
  readonly check: string;
  readonly messages: readonly { readonly id: string; readonly life: readonly Moment[] }[];
  /** For a check of what was lost. */
  readonly losses: readonly Loss[];
  /** The faults and other steps that bear on it. */
  readonly steps: readonly number[];
  /** The time that the log lines cover. */
  readonly from: number;
  readonly to: number;
  readonly log: readonly LogLine[];
}

function offendersOf({ evidence = {} }: Check): string[] {
  const cases = [evidence.first, evidence.served].flat() as ({ id?: unknown } | undefined)[];
  return [...new Set(cases.flatMap((each) => (typeof each?.id === 'string' ? [each.id] : [])))].slice(0, MOST_MESSAGES);
}

const REFUSALS = {
  nacked: 'nacked by the broker',
  returned: 'returned as unroutable',
  unsent: 'not sent: no connection',
};
const REPLIES = {
  ack: 'processed',
  duplicate: 'acked as a duplicate',
  requeue: 'requeued',
  reject: 'rejected',
  never: 'not answered',
};

function tappedOf(event: EventOf<'wire'>): string | undefined {
  if (event.kind === 'published') return `published by the service, with ${event.confirms ? 'a' : 'no'} confirm asked`;
  if (event.kind === 'returned') return REFUSALS.returned;
  if (event.kind !== 'delivered') return undefined;
  return `delivered ${event.redelivered ? 'again ' : ''}to the service from ${event.queue}, and ${REPLIES[event.reply]}`;
}

function claimBy(step: Step | undefined): string {
  const name = step?.as ?? `the program of step ${step?.number}`;
  const from = step?.verb === 'client' ? step.args.from : undefined;
  return from === undefined ? `reported as sent by ${name}` : `reported as processed by ${name}, from ${from}`;
}

/** Reads the history once more, for everything that happened to these messages. */
async function livesOf(dir: string, ids: readonly string[]): Promise<Map<string, Moment[]>> {
  const lives = new Map(ids.map((id): [string, Moment[]] => [id, []]));
  const readers = new Map<number, string>();
  const prefixes = new Map<number, string | undefined>();
  const claims = new Map<number, string>();
  let steps: readonly Step[] = [];
  const tell = (event: Event): string | undefined => {
    switch (event.type) {
      case 'sent':
        return `sent through ${event.node}`;
      case 'confirmed':
        return 'confirmed';
      case 'written':
        return 'written to the socket, with no confirm asked';
      case 'refused':
        return REFUSALS[event.why];
      case 'delivered':
        return `delivered ${event.redelivered ? 'again ' : ''}to ${readers.get(event.client)}, and ${REPLIES[event.reply]}`;
      case 'acked':
        return `processed by ${readers.get(event.client)}`;
      case 'claim':
        return `${claims.get(event.client)}${event.receipt === undefined ? '' : `, with the receipt ${event.receipt}`}`;
      case 'wire':
        return tappedOf(event);
      default:
        return undefined;
    }
  };
  if (ids.length === 0) return lives;
  await readHistory(join(dir, HISTORY_FILE), (event) => {
    if (event.type === 'start') steps = stepsOf(scenarioSchema.parse(event.scenario) as Scenario);
    else if (event.type === 'program') claims.set(event.client, claimBy(steps[event.step - 1]));
    else if (event.type === 'publisher') prefixes.set(event.client, event.idPrefix);
    else if (event.type === 'consumer')
      readers.set(event.client, `${event.step === null ? 'the final drain' : 'a consumer'} of ${event.queue}`);
    const life =
      'seq' in event
        ? lives.get(messageId(event.client, event.seq, prefixes.get(event.client)))
        : 'id' in event
          ? lives.get(event.id)
          : undefined;
    const text = life && life.length < MOST_MOMENTS ? tell(event) : undefined;
    if (text !== undefined) life?.push({ t: event.t, text });
  });
  return lives;
}

/** What a run's history adds to its result for a diagnosis. */
export interface DiagnosisContext {
  readonly labels: Labels | undefined;
  /** When each step began. */
  readonly steps: ReadonlyMap<number, number>;
  /** When the last thing went wrong or happened. */
  readonly end: number;
}

interface Bearing extends Pick<Diagnostic, 'from' | 'to' | 'steps'> {
  readonly isQueuesOwn?: boolean;
}

function queuesOf({ id }: Check, { labels }: DiagnosisContext): readonly Queue[] {
  const key = queueKeyOf(id, labels?.keys ?? []);
  return key === undefined ? [] : (labels?.select(key) ?? []);
}

/** The steps that the causes name, and the time from the first of those to the last. */
function bearingOfLosses(
  losses: readonly Loss[],
  { faults }: Result,
  { steps: begins, end }: DiagnosisContext,
): Bearing {
  const steps = [...new Set(losses.flatMap((loss) => loss.steps))];
  const times = steps.flatMap((step) => faults.find((fault) => fault.step === step)?.begin ?? begins.get(step) ?? []);
  const sent = losses.flatMap(({ from, to, cause }) => (cause === 'unknown' || times.length === 0 ? [from, to] : []));
  const isQueuesOwn = steps.length === 0 && losses.every(({ cause }) => cause !== 'unknown');
  const [from, to] = [Math.min(...times, ...sent), Math.max(...times, ...sent)];
  return { from, to: isQueuesOwn ? end : to + LOG_AFTER_MS, steps, isQueuesOwn };
}

/** A stall from its beginning to its end, and an expectation from the fault before it until its verdict. */
function bearingOf(
  { id, evidence = {} }: Check,
  life: readonly Moment[],
  { faults }: Result,
  setting: DiagnosisContext,
): Bearing {
  const { step = 0 } = parseCheckId(id);
  const begun = setting.steps.get(step);
  const harms = faults.filter(({ fault }) => id !== 'run' && FAULTS[fault].harms);
  const harm = harms.findLast(({ begin }) => begin <= (begun ?? Number.POSITIVE_INFINITY))?.begin;
  const isTime = (t: unknown): t is number => typeof t === 'number';
  const from = [evidence.from, life.at(-1)?.t, harm, begun].find(isTime) ?? setting.end;
  const judged = begun === undefined ? undefined : (setting.steps.get(step + 1) ?? setting.end);
  const to = [evidence.to, judged].find(isTime) ?? from + LOG_AFTER_MS;
  const within = faults.filter(({ begin, effect }) => (effect ?? begin) >= from - LOG_BEFORE_MS && begin <= to);
  return { from, to: Math.max(from, to), steps: within.flatMap((fault) => fault.step ?? []) };
}

export async function diagnosticsOf(result: Result, setting: DiagnosisContext): Promise<Diagnostic[]> {
  const lossesOf = (check: Check): Loss[] =>
    parseCheckId(check.id).kind === 'lost'
      ? queuesOf(check, setting).flatMap(({ label }) => result.queues[label]?.losses ?? [])
      : [];
  const checks = result.checks
    .filter((check) => check.verdict !== 'pass')
    .filter((check) => check.verdict === 'fail' || check.id === 'run' || lossesOf(check).length > 0)
    .slice(0, MOST_CHECKS);
  if (checks.length === 0) return [];
  const idsOf = (check: Check): string[] =>
    [...new Set([...lossesOf(check).map(({ first }) => first), ...offendersOf(check)])].slice(0, MOST_MESSAGES);
  const lives = await livesOf(result.dir, checks.flatMap(idsOf));
  const diagnostics = checks.map((check) => {
    const losses = lossesOf(check);
    const messages = idsOf(check).map((id) => ({ id, life: lives.get(id) ?? [] }));
    const { isQueuesOwn = false, ...bearing } =
      losses.length > 0
        ? bearingOfLosses(losses, result, setting)
        : bearingOf(check, messages[0]?.life ?? [], result, setting);
    const queues = queuesOf(check, setting).map(({ name }) => name);
    const topic = { from: bearing.from - LOG_BEFORE_MS, to: bearing.to, queues, isQueuesOwn };
    return { diagnostic: { check: check.id, losses, messages, ...bearing }, topic };
  });
  const logs = await excerptsOf(
    result,
    diagnostics.map(({ topic }) => topic),
  );
  return diagnostics.map(({ diagnostic }, index) => ({ ...diagnostic, log: logs[index] ?? [] }));
}
