// What a trend needs of a night. It is small enough to keep when the histories are gone.
import { z } from 'zod';
import { labelsByKey, type Result, ranAsWritten, titleOf } from '../../check/result.js';
import type { Scenario } from '../../scenario/schema.js';
import { jobsOf, lossesOf, type StallMeasure, stallsOf, unlistedMs, versionOf } from '../../stats/measures.js';
import { environmentFacts } from './environment.js';

const verdict = z.enum(['pass', 'inconclusive', 'fail']);
const amount = z.number().min(0);

const stallSchema = z.object({
  /** The same from night to night, even if other steps are put in before its fault. */
  key: z.string(),
  subject: z.string(),
  queue: z.string(),
  ms: amount,
  doubtMs: z.number(),
  ended: z.boolean(),
  isStream: z.boolean(),
  hitLeader: z.boolean(),
  isFaultless: z.boolean(),
});

const runSchema = z.object({
  date: z.iso.datetime({ offset: true }).nullable(),
  seed: z.number().nullable(),
  scenario: z.string(),
  rabbitmq: z.string(),
  jobs: z.int().min(1),
  verdict,
  /** It went as written. If not, it has no stalls and no losses. */
  isWhole: z.boolean(),
  passed: z.array(z.string()),
  troubles: z.array(z.object({ id: z.string(), verdict, detail: z.string() })),
  stalls: z.array(stallSchema),
  /** For each queue, the longest that a stall of no fault can be without being listed. */
  unlisted: z.array(z.object({ queue: z.string(), ms: amount })),
  losses: z.array(
    z.object({ queue: z.string(), claimed: z.number().positive(), lost: amount.nullable(), isBlind: z.boolean() }),
  ),
  facts: z.record(z.string(), z.string()),
});

export const nightSchema = z.object({
  runs: z.array(runSchema),
  skipped: z.array(z.object({ scenario: z.string(), rabbitmq: z.string(), reason: z.string() })).readonly(),
  /** What should be there and is not. */
  error: z.string().optional(),
});

export type NightRun = z.output<typeof runSchema>;
export type NightStall = z.output<typeof stallSchema>;

export interface Night extends z.output<typeof nightSchema> {
  /** Its folder or file. */
  readonly source: string;
  /** When its first run began. Null if nothing in it says. */
  readonly date: string | null;
  /** Only its figures were read, as they were judged when it was kept. */
  readonly isKept: boolean;
}

function stallOf(run: Result, stall: StallMeasure): NightStall {
  const { step, fault, verb, queue, ms, doubtMs, ended, isStream, hitLeader } = stall;
  const alike = [...new Set(run.faults.filter((each) => each.fault === fault).map((each) => each.step))];
  return {
    key: JSON.stringify([queue, verb, fault === null ? step : alike.indexOf(step)]),
    subject: `${queue} after step ${step} (${verb})`,
    queue,
    ms,
    doubtMs: Math.round(doubtMs),
    ended,
    isStream,
    hitLeader,
    isFaultless: fault === null,
  };
}

/** `scenario` is undefined if the history has no beginning. */
export function nightRunOf(run: Result, scenario: Scenario | undefined): NightRun {
  const isWhole = ranAsWritten(run);
  const began = Date.parse(run.date ?? '');
  return {
    date: Number.isNaN(began) ? null : new Date(began).toISOString(),
    seed: run.seed,
    scenario: titleOf(run),
    rabbitmq: versionOf(run),
    jobs: jobsOf(run),
    verdict: run.verdict,
    isWhole,
    passed: run.checks.filter((check) => check.verdict === 'pass').map(({ id }) => id),
    troubles: run.checks
      .filter((check) => check.verdict !== 'pass')
      .map(({ id, verdict, detail }) => ({ id, verdict, detail })),
    stalls: isWhole ? stallsOf(run).map((stall) => stallOf(run, stall)) : [],
    unlisted: [...labelsByKey(run).keys()].flatMap((queue) => {
      const ms = unlistedMs(run, queue);
      return isWhole && ms !== undefined ? [{ queue, ms }] : [];
    }),
    losses: isWhole ? lossesOf(run) : [],
    facts: environmentFacts(run, scenario),
  };
}

/** The same for a run and its copies. Undefined if the run does not say when it began. */
export function identityOfRun({ date, seed, scenario, rabbitmq }: NightRun): string | undefined {
  return date === null ? undefined : JSON.stringify([date, seed, scenario, rabbitmq]);
}

export function dateOf(runs: readonly NightRun[]): string | null {
  return runs.flatMap(({ date }) => date ?? []).sort()[0] ?? null;
}

/** A run is in only one night, so two that share one are copies, whole or in part. */
export function areOneNight(one: Night, other: Night): boolean {
  const dates = new Set(one.runs.map(({ date }) => date));
  const candidates = other.runs.filter(({ date }) => date !== null && dates.has(date));
  const own = new Set(candidates.length > 0 ? one.runs.map(identityOfRun) : []);
  return one.source === other.source && one.date === other.date
    ? true
    : candidates.some((run) => own.has(identityOfRun(run)));
}
