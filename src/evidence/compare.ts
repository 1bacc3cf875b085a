import { median } from 'simple-statistics';
import { type Result, type Results, ranAsWritten } from '../check/result.js';
import { type Check, type Verdict, worst } from '../check/verdict.js';
import { FAULTS } from '../faults/table.js';
import { counted, figure, timeSpan } from '../formatting.js';
import {
  collect,
  distinct,
  type Group,
  groupsOf,
  jobsOf,
  lossesOf,
  machineOf,
  type StallMeasure,
  sharingOf,
  stallKey,
  stallsOf,
  unlistedStall,
} from './measures.js';
import { chanceOfRise } from './samples.js';

/** `unknown` is what the baseline showed and the current runs cannot. */
export type Change = 'regression' | 'unknown' | 'improvement' | 'changed' | 'noise' | 'not compared';

export interface Difference {
  readonly scenario: string;
  readonly rabbitmq: string;
  readonly topic: 'run' | 'verdict' | 'loss' | 'stall';
  /** A check's id, a queue, or a queue and the step that stalled it. */
  readonly subject: string;
  readonly change: Change;
  readonly baseline: string;
  readonly current: string;
  readonly detail: string;
  /** For a stall: how far it could pass the other side's longest and still be noise. */
  readonly allowanceMs?: number;
}

export interface Comparison {
  /** Fails on a regression. Inconclusive if nothing could be compared, or the current runs show less than the baseline. */
  readonly verdict: Verdict;
  /** The scenarios and versions that both sides have. */
  readonly compared: number;
  readonly differences: readonly Difference[];
}

type Found = Omit<Difference, 'scenario' | 'rabbitmq'>;

/** The subject where no stall of a scenario is compared, because of the machine. */
export const EVERY_STALL = 'every stall';

const SIGNIFICANT = 0.005;
const POLL_SETTING = 'raft.adaptive_failure_detector.poll_interval';
const DEFAULT_POLL_MS = 5000;

function verdictChange(was: readonly Verdict[], is: readonly Verdict[]): Change | undefined {
  if (is.length === 0) return 'unknown';
  const [then, now] = [was.length > 0 ? worst(was) : 'pass', worst(is)];
  if (then !== now) return ({ fail: 'regression', inconclusive: 'unknown', pass: 'improvement' } as const)[now];
  // One bad run in the baseline must not excuse any number of them now.
  const failures = (some: readonly Verdict[]): number[] => some.map((verdict) => Number(verdict === 'fail'));
  if (now === 'fail' && chanceOfRise(failures(was), failures(is)) <= SIGNIFICANT) return 'regression';
  if (!was.includes('pass') || is.includes('pass')) return undefined;
  return now === 'fail' ? 'changed' : 'unknown';
}

function tallyOf(verdicts: readonly Verdict[]): string {
  if (verdicts.length === 0) return 'absent';
  const count = verdicts.filter((verdict) => verdict === worst(verdicts)).length;
  return count < verdicts.length ? `${worst(verdicts)} (${count} of ${verdicts.length})` : worst(verdicts);
}

function verdictDifferences(before: readonly Result[], now: readonly Result[]): Found[] {
  const ids = new Set([...before, ...now].flatMap(({ checks }) => checks.map(({ id }) => id)));
  const brokeOff = !now.some(ranAsWritten);
  return [...ids].flatMap((id): Found[] => {
    const checksIn = (runs: readonly Result[]): Check[] =>
      runs.flatMap(({ checks }) => checks.filter((check) => check.id === id));
    const fresh = checksIn(now);
    const [was, is] = [checksIn(before).map(({ verdict }) => verdict), fresh.map(({ verdict }) => verdict)];
    const change = verdictChange(was, is);
    if (change === undefined || (brokeOff && id !== 'run' && !is.includes('fail'))) return [];
    const detail = fresh.find(({ verdict }) => verdict === worst(is))?.detail ?? 'The check is no longer made.';
    return [{ topic: 'verdict', subject: id, change, baseline: tallyOf(was), current: tallyOf(is), detail }];
  });
}

function lossDifferences(before: readonly Result[], now: readonly Result[]): Found[] {
  const earlier = before.flatMap(lossesOf);
  return collect(now.flatMap(lossesOf), ({ queue }) => queue).flatMap((fresh): Found[] => {
    const { queue, isBlind } = fresh[0];
    const old = earlier.filter((each) => each.queue === queue && each.lost !== null);
    const shares = (some: typeof old): number[] =>
      some.flatMap(({ lost, claimed }) => (lost === null ? [] : [lost / claimed]));
    const [was, is] = [shares(old), shares(fresh)];
    if (was.length === 0 || is.length === 0 || new Set([...was, ...is]).size === 1) return [];
    const tally = (some: typeof old): string =>
      `${figure(some.reduce((sum, { lost }) => sum + (lost ?? 0), 0))} of ${figure(some.reduce((sum, { claimed }) => sum + claimed, 0))}`;
    const found = (change: Change, detail: string): Found[] => [
      { topic: 'loss', subject: queue, change, baseline: tally(old), current: tally(fresh), detail },
    ];
    if (chanceOfRise(was, is) <= SIGNIFICANT) return found('regression', 'It loses a larger share, run after run.');
    if (isBlind) return found('noise', 'What is lost without confirms depends on the moment of the fault.');
    if (Math.max(...was) === 0) return found('regression', 'It lost nothing before.');
    if (Math.max(...is) === 0) return found('improvement', 'It no longer loses anything.');
    return found('noise', 'Both sides lose messages, and how many varies from run to run.');
  });
}

function longestOf(stalls: readonly StallMeasure[]): number {
  return Math.max(...stalls.map(({ ms }) => ms));
}

/** How much longer than the longest so far one more stall can be, with nothing changed. docs/nightly.md has the reasons. */
function allowanceFor(old: readonly StallMeasure[], pollMs: number): number {
  const longest = longestOf(old);
  // A tool can do anything to a node, and tell nobody.
  const isAnnounced = old.every(({ fault, verb }) =>
    fault === null ? verb !== 'ctl' : FAULTS[fault].peers === 'told',
  );
  return 1000 + Math.max(old.some(({ untilRepair }) => untilRepair) ? longest : longest / 2, isAnnounced ? 0 : pollMs);
}

/** `lower` is taken at its word, and `higher` is cleared of all that could be the lab's. */
function rises(lower: readonly StallMeasure[], higher: readonly StallMeasure[], pollMs: number): boolean {
  if (lower.some(({ ended }) => !ended)) return false;
  const was = lower.map(({ ms }) => ms);
  const is = higher.map(({ ms, doubtMs }) => ms - doubtMs);
  // A stream's stall has several modes, seconds apart, so it takes repeats to tell a change from chance.
  const isStream = lower.some((stall) => stall.isStream);
  if (!isStream && median(is) > longestOf(lower) + allowanceFor(lower, pollMs)) return true;
  return chanceOfRise(was, is) <= SIGNIFICANT && median(is) > 1.5 * median(was) + 100;
}

function told(some: readonly StallMeasure[]): string {
  return `${some.every(({ ended }) => ended) ? '' : 'over '}${timeSpan(median(some.map(({ ms }) => ms)))}${some.length > 1 ? ` (median of ${some.length})` : ''}`;
}

function subjectOf({ queue, step, verb }: StallMeasure): string {
  return `${queue} after step ${step} (${verb})`;
}

function pollOf([run]: readonly Result[]): number {
  return Number(run?.environment.settings?.[POLL_SETTING] ?? DEFAULT_POLL_MS);
}

/** That of the side with the shorter stalls if they improved, and otherwise the baseline's. An open stall has none. */
function allowanceUsed(lower: readonly StallMeasure[], runs: readonly Result[]): Pick<Found, 'allowanceMs'> {
  return isOpen(lower) ? {} : { allowanceMs: Math.round(allowanceFor(lower, pollOf(runs))) };
}

/** A stall after a step that is no fault. A run that lacks it counts as having stalled for as long as can go unlisted. */
function faultlessDifference(like: StallMeasure, before: readonly Result[], now: readonly Result[]): Found[] {
  const sideOf = (runs: readonly Result[]): { all: StallMeasure[]; isSeen: boolean; text: string } => {
    const own = runs.map((run) => stallsOf(run).find((each) => stallKey(each) === stallKey(like)));
    const seen = own.filter((each) => each !== undefined);
    const share = seen.length < runs.length ? ` in ${seen.length} of ${runs.length} runs` : '';
    return {
      all: runs.flatMap((run, index) => own[index] ?? unlistedStall(run, like) ?? []),
      isSeen: seen.length > 0,
      text: seen.length > 0 ? told(seen) + share : 'none',
    };
  };
  const [was, is] = [sideOf(before), sideOf(now)];
  const found = (change: Change, detail: string): Found[] => [
    {
      topic: 'stall',
      subject: subjectOf(like),
      change,
      baseline: was.text,
      current: is.text,
      detail,
      ...(change === 'improvement'
        ? allowanceUsed(is.all, now)
        : change !== 'not compared' && allowanceUsed(was.all, before)),
    },
  ];
  if (was.all.length === 0 || is.all.length === 0) return found('not compared', 'Only one side publishes at a rate.');
  if (rises(was.all, is.all, pollOf(before))) return found('regression', 'That is longer than noise explains.');
  if (rises(is.all, was.all, pollOf(now))) return found('improvement', 'That is shorter than noise explains.');
  if (was.isSeen !== is.isSeen) return found('changed', 'Only one side stalled there.');
  if (isOpen(was.all) !== isOpen(is.all)) return found('changed', 'Only one side saw it end.');
  return found('noise', 'That is within noise.');
}

function isOpen(some: readonly StallMeasure[]): boolean {
  return some.some(({ ended }) => !ended);
}

function stallDifferences(before: readonly Result[], now: readonly Result[]): Found[] {
  const fresh = now.flatMap(stallsOf);
  const earlier = before.flatMap(stallsOf);
  const faultless = [...fresh, ...earlier].filter(({ fault }) => fault === null);
  if (fresh.length + faultless.length === 0 || before.length === 0 || now.length === 0) return [];
  const machines = [before, now].map((runs) => [...new Set(runs.map(machineOf))]);
  if (new Set(machines.flat()).size > 1) {
    const [baseline = '', current = ''] = machines.map((each) => each.join('; '));
    const detail =
      'Timings from different machines say nothing about the broker. Run both sides on one machine, or use "trend --history".';
    return [{ topic: 'stall', subject: EVERY_STALL, change: 'not compared', baseline, current, detail }];
  }
  // An earlier election can put the leader anywhere, and a follower's loss says nothing of a leader's.
  const kindOf = (stall: StallMeasure): string => `${stallKey(stall)} ${stall.isStream} ${stall.hitLeader}`;
  const ofFaults = collect(
    fresh.filter(({ fault }) => fault !== null),
    kindOf,
  ).flatMap((is): Found[] => {
    const alike = earlier.filter((each) => kindOf(each) === kindOf(is[0]));
    const was = alike.length > 0 ? alike : earlier.filter((each) => stallKey(each) === stallKey(is[0]));
    if (was.length === 0) return [];
    const found = (change: Change, detail: string): Found[] => [
      {
        topic: 'stall',
        subject: subjectOf(is[0]),
        change,
        baseline: told(was),
        current: told(is),
        detail,
        ...(change === 'improvement'
          ? allowanceUsed(is, now)
          : change !== 'not compared' && allowanceUsed(was, before)),
      },
    ];
    if (alike.length === 0) return found('not compared', 'The fault hit the leader on one side only.');
    if (rises(was, is, pollOf(before))) return found('regression', 'That is longer than noise explains.');
    if (rises(is, was, pollOf(now))) return found('improvement', 'That is shorter than noise explains.');
    if (isOpen(was) !== isOpen(is)) return found('changed', 'Only one side saw it end.');
    if (is[0].isStream && Math.abs(longestOf(is) - longestOf(was)) > allowanceFor(was, pollOf(before)))
      return found('changed', "A stream's stall varies widely: it takes five runs a side to call a regression.");
    return found('noise', 'That is within noise.');
  });
  return [...ofFaults, ...collect(faultless, stallKey).flatMap(([like]) => faultlessDifference(like, before, now))];
}

function conditionsOf(run: Result): string {
  return sharingOf(jobsOf(run)) + (run.environment.runtime ? ', on Kubernetes' : '');
}

/** Each number of jobs on its own, since runs that share a machine slow each other. So is each runtime. */
function likeStallDifferences(before: readonly Result[], now: readonly Result[]): Found[] {
  const kinds = collect(now, conditionsOf);
  return kinds.flatMap((runs): Found[] => {
    const [jobs, current] = [jobsOf(runs[0]), conditionsOf(runs[0])];
    const alike = before.filter((run) => conditionsOf(run) === current);
    const marks = [...(jobs > 1 ? [`${jobs} jobs`] : []), ...(runs[0].environment.runtime ? ['Kubernetes'] : [])];
    if (alike.length > 0 || before.length === 0) {
      return stallDifferences(alike, runs).map((each) =>
        kinds.length > 1 && each.subject !== EVERY_STALL
          ? { ...each, subject: [each.subject, ...marks].join(', ') }
          : each,
      );
    }
    if ([...before, ...runs].flatMap(stallsOf).length === 0) return [];
    const baseline = [...new Set(before.map(conditionsOf))].join('; ');
    const detail = 'Timings are compared only between runs with the same number of jobs, on the same runtime.';
    return [{ topic: 'stall', subject: EVERY_STALL, change: 'not compared', baseline, current, detail }];
  });
}

/** The same version if the baseline has it. Otherwise the one version of each side, as before and after an upgrade. */
function counterpart(group: Group, own: readonly Group[], others: readonly Group[]): Group | undefined {
  const namesakes = others.filter(({ title }) => title === group.title);
  const isOnly = namesakes.length === 1 && own.filter(({ title }) => title === group.title).length === 1;
  return namesakes.find(({ rabbitmq }) => rabbitmq === group.rabbitmq) ?? (isOnly ? namesakes[0] : undefined);
}

export function compareRuns(baseline: Results, current: Results): Comparison {
  const [earlier, later] = [groupsOf(distinct(baseline.runs)), groupsOf(distinct(current.runs))];
  const differences: Difference[] = [];
  const verdictIn = ({ runs }: Group): Verdict => worst(runs.map(({ verdict }) => verdict));
  let compared = 0;
  for (const group of later) {
    const old = counterpart(group, later, earlier);
    const place = {
      scenario: group.title,
      rabbitmq: old && old.rabbitmq !== group.rabbitmq ? `${old.rabbitmq} to ${group.rabbitmq}` : group.rabbitmq,
    };
    if (!old) {
      const detail = 'The baseline does not have it.';
      differences.push({
        ...place,
        topic: 'run',
        subject: 'run',
        change: 'not compared',
        baseline: 'absent',
        current: verdictIn(group),
        detail,
      });
      continue;
    }
    const [before, now] = [old.runs.filter(ranAsWritten), group.runs.filter(ranAsWritten)];
    if (before.length > 0 && now.length > 0) compared++;
    const found = [
      ...verdictDifferences(old.runs, group.runs),
      ...lossDifferences(before, now),
      ...likeStallDifferences(before, now),
    ];
    differences.push(...found.map((each) => ({ ...place, ...each })));
  }
  for (const group of earlier.filter((each) => !counterpart(each, earlier, later))) {
    const detail = `The baseline has ${counted(group.runs.length, 'run')} of it, and the current runs have none.`;
    differences.push({
      scenario: group.title,
      rabbitmq: group.rabbitmq,
      topic: 'run',
      subject: 'run',
      change: 'unknown',
      baseline: verdictIn(group),
      current: 'absent',
      detail,
    });
  }
  if (current.error !== undefined) {
    differences.push({
      scenario: 'all',
      rabbitmq: '',
      topic: 'run',
      subject: 'run',
      change: 'unknown',
      baseline: '',
      current: 'incomplete',
      detail: `${current.error}.`,
    });
  }
  const has = (change: Change): boolean => differences.some((each) => each.change === change);
  const verdict = has('regression')
    ? 'fail'
    : has('unknown') || has('not compared') || compared === 0
      ? 'inconclusive'
      : 'pass';
  return { verdict, compared, differences };
}
