// What the run of a runbook showed, stage by stage.

import { counted } from '../../../base/formatting.js';
import type { HealthFinding } from '../../../check/health/findings.js';
import { parseCheckId } from '../../../check/id.js';
import type { Result, Results, Stall } from '../../../check/result.js';
import { type Verdict, worst } from '../../../check/verdict.js';
import type { Event } from '../../../history/events.js';
import { NEVER_PRINTED } from '../../../scenario/ctl.js';
import { type Estimate, estimateOf } from './estimate.js';
import { doubtsAmong } from './open.js';
import { FILES } from './runbook.js';
import type { RunbookSteps, StageSteps } from './steps.js';
import { Sightings, type Span, type Timeline } from './timeline.js';

export interface StageOutcome {
  readonly title: string;
  /** Null for a stage that was never reached. */
  readonly verdict: Verdict | null;
  readonly ms: number | null;
  readonly confirmed: number;
  readonly refused: number;
  /** Null if the run cannot say. */
  readonly lost: number | null;
  /** The longest that any one queue confirmed nothing while it had a publisher. */
  readonly stall: Pick<Stall, 'queue' | 'ms' | 'ended'> | null;
  /** How long the runbook had applications stopped. */
  readonly stoppedMs: number | null;
  /** The name of the way back that it tries, if it is no step forward. */
  readonly wayBack: string | null;
  /** Null unless it passed. */
  readonly estimate: Estimate | null;
}

export interface PlanOutcome {
  readonly verdict: Verdict;
  readonly stages: readonly StageOutcome[];
  readonly confirmed: number;
  readonly lost: number | null;
  /** What is wrong with the plan, or what kept the run from showing it. */
  readonly problems: readonly string[];
  /** What the run saw, and its judge could not judge. */
  readonly unjudged: readonly string[];
  /** What the runbook left broken. */
  readonly health: readonly HealthFinding[];
  /** Null if no step ran. */
  readonly timeline: Timeline | null;
}

/** The few events of a history that say when each step ran, and what ended the steps. */
export class Course {
  readonly begins = new Map<number, number>();
  readonly ends = new Map<number, number>();
  /** `isPlans` if the broker refused what the runbook asked. Anything else may be the lab's own failure. */
  breakdown: { step: number; t: number; reason: string; isPlans: boolean; each: number } | undefined;
  readonly sightings = new Sightings();
  /** The time of the last event before the lab began to repair and to drain. */
  end = 0;
  #isEnding = false;
  #failed: number | undefined;
  #isRefused = false;

  take(event: Event): void {
    this.#isEnding ||= event.type === 'ending';
    if (!this.#isEnding) this.end = event.t;
    this.sightings.take(event);
    if (event.type === 'step') {
      this.begins.set(event.step, event.t);
      [this.#failed, this.#isRefused] = [undefined, false];
    } else if (event.type === 'stepDone') this.ends.set(event.step, event.t);
    else if (event.type === 'ctl') {
      if (event.exitCode !== 0) this.#failed = Math.min(this.#failed ?? Infinity, event.each ?? 0);
      // From 126 on, the tool could not be started, or was killed.
      this.#isRefused ||= event.exitCode > 0 && event.exitCode < 126;
    } else if (event.type === 'crashed') {
      this.#isRefused ||= !/^(it ran out of memory|it was killed from outside|its container is gone)/.test(
        event.reason,
      );
    } else if (event.type === 'abandoned') {
      const { step, reason, t } = event;
      const isPlans = step !== null && (this.#isRefused || reason.includes(NEVER_PRINTED));
      this.breakdown = { step: step ?? 0, t, reason, isPlans, each: this.#failed ?? 0 };
    }
  }
}

function sum(counts: readonly (number | null)[]): number | null {
  return counts.includes(null) ? null : (counts as number[]).reduce((all, count) => all + count, 0);
}

function stepOf(checkId: string): number {
  return parseCheckId(checkId).step ?? Number.NaN;
}

/** Tracers are in no queue's account. One is lost if it did not get everywhere that it would have. */
function tracersIn(checks: Result['checks']): { confirmed: number; lost: number }[] {
  return checks.flatMap(({ id, evidence }) =>
    parseCheckId(id).kind === 'trace' && evidence
      ? { confirmed: Number(evidence.confirmed), lost: Number(evidence.lost) }
      : [],
  );
}

function stagesOf(
  { stages, lines, emptied }: RunbookSteps,
  run: Result,
  { begins, ends, breakdown }: Course,
): StageOutcome[] {
  const lastReached = stages.findLast(({ first }) => begins.has(first));
  const stageAt = (step: number): StageSteps | undefined =>
    stages.find(({ first, last }) => first <= step && step <= last);
  const shortfalls = run.checks.filter(({ id, verdict }) => parseCheckId(id).kind === 'depth' && verdict !== 'pass');
  // A batch from between the stages was lost in the first one after which its queue's count was wrong, or that read it.
  const blamed = ({ step, queue }: Result['traffic'][number]): StageSteps | undefined => {
    const counts = shortfalls.flatMap(({ id }) => (parseCheckId(id).subject === queue ? stepOf(id) : []));
    const showing = [...counts, ...(emptied.get(queue) ?? [])].filter((each) => each > step && begins.has(each));
    return stageAt(step) ?? stageAt(Math.min(...showing)) ?? (breakdown && lastReached);
  };
  const losses = run.traffic.filter(({ account }) => account.lost !== 0).map((each) => ({ each, stage: blamed(each) }));
  const durations = new Map([...lines.keys()].map((step) => [step, (ends.get(step) ?? 0) - (begins.get(step) ?? 0)]));
  return stages.map((stage) => {
    const { title, first, last, pauses } = stage;
    const isIn = (step: number): boolean => first <= step && step <= last;
    const [begin, end = breakdown?.t] = [begins.get(first), ends.get(last)];
    const accounts = run.traffic.filter(({ step }) => isIn(step)).map(({ account }) => account);
    const tracers = tracersIn(run.checks.filter(({ id }) => isIn(stepOf(id))));
    // A loss that only the final drain found may be that of any stage.
    const own = losses.map((loss) => (loss.stage === stage ? loss.each.account.lost : loss.stage ? 0 : null));
    const lost = sum([...own, ...tracers.map((each) => each.lost)]);
    const [stall] = run.stalls.filter(({ step, via }) => isIn(step) && via === null).sort((a, b) => b.ms - a.ms);
    const stopped = pauses.map(([from, to]) => (begins.get(to) ?? Number.NaN) - (begins.get(from) ?? Number.NaN));
    const stoppedMs = Math.round(Math.max(...stopped));
    const verdicts: Verdict[] = [
      ...run.checks.filter(({ id }) => isIn(stepOf(id))).map(({ verdict }) => verdict),
      ends.has(last) || last < first ? 'pass' : breakdown?.isPlans ? 'fail' : 'inconclusive',
      accounts.some(({ returned }) => returned > 0) ? 'fail' : 'pass',
      lost === 0 ? 'pass' : lost !== null && run.verdict === 'fail' ? 'fail' : 'inconclusive',
    ];
    const verdict = begin === undefined ? null : worst(verdicts);
    return {
      title,
      verdict,
      ms: begin === undefined || end === undefined ? null : Math.round(end - begin),
      confirmed: sum([...accounts, ...tracers].map(({ confirmed }) => confirmed)) ?? 0,
      refused: sum(accounts.map(({ refused }) => refused)) ?? 0,
      lost: begin === undefined ? null : lost,
      stall: stall ? { queue: stall.queue, ms: stall.ms, ended: stall.ended } : null,
      stoppedMs: Number.isFinite(stoppedMs) ? stoppedMs : null,
      wayBack: stage.wayBack ?? null,
      estimate: verdict === 'pass' ? estimateOf(stage, durations) : null,
    };
  });
}

function timelineOf(
  { stages, traffic }: RunbookSteps,
  outcomes: readonly StageOutcome[],
  { begins, ends, end, sightings }: Course,
): Timeline | null {
  const origin = begins.get(1);
  if (origin === undefined || end <= origin) return null;
  const at = (t: number): number => Math.round(Math.min(Math.max(t, origin), end) - origin);
  const spanOf = (from: number, to: number | undefined): Span => ({ from: at(from), to: at(to ?? end) });
  return {
    ms: at(end),
    stages: stages.flatMap(({ title, first, last, wayBack }, index) => {
      const [begin, verdict] = [begins.get(first), outcomes[index]?.verdict];
      if (begin === undefined || !verdict) return [];
      return { title, verdict, isWayBack: wayBack !== undefined, ...spanOf(begin, ends.get(last)) };
    }),
    stopped: stages
      .flatMap(({ pauses }) => pauses)
      .flatMap(([from, to]) => (begins.has(from) ? spanOf(begins.get(from) as number, begins.get(to)) : [])),
    nodes: sightings.nodes(spanOf),
    queues: sightings.queues(traffic, spanOf),
  };
}

function problemsOf({ lines, meanings }: RunbookSteps, run: Result, { breakdown }: Course): string[] {
  // A run that broke off leaves many checks open, all for that one cause.
  const unpassed = run.checks
    .filter(({ verdict }) => verdict !== 'pass')
    .sort(
      (a, b) =>
        Number(b.id === 'health') - Number(a.id === 'health') ||
        Number(b.verdict === 'fail') - Number(a.verdict === 'fail'),
    );
  const cause = unpassed.find(({ id }) => id === 'run');
  const open = breakdown || cause ? unpassed.filter(({ verdict }) => verdict === 'fail') : unpassed;
  // The checks after each stage find a shortfall again and again.
  const details = [...new Set([...(cause && !breakdown ? [cause] : []), ...open].map(({ detail }) => detail))];
  if (!breakdown) return details;
  const { step, each, reason, isPlans } = breakdown;
  const line = lines.get(step)?.[each];
  const labs = (isPlans && meanings.get(step)) || `The lab's own step ${step}`;
  const place = line === undefined ? labs : `${FILES.runbook}:${line}`;
  return [step === 0 ? reason : `${place}: ${run.steps[step - 1]}: ${reason}`, ...details];
}

export function outcomeOf(
  runbook: RunbookSteps,
  results: Results,
  course: Course,
  open: readonly string[] = [],
): PlanOutcome {
  const [run] = results.runs;
  if (!run) {
    const problems = [...runbook.flaws, ...results.skipped.map(({ reason }) => `Skipped: ${reason}.`)];
    return {
      verdict: runbook.flaws.length > 0 ? 'fail' : 'inconclusive',
      stages: [],
      confirmed: 0,
      lost: null,
      problems,
      unjudged: [],
      health: [],
      timeline: null,
    };
  }
  const accounts = [...Object.values(run.queues), ...tracersIn(run.checks)];
  const confirmed = sum(accounts.map((each) => each.confirmed)) ?? 0;
  const isEmpty = confirmed === 0 && !course.breakdown;
  const returns = Object.entries(run.queues).flatMap(([queue, { returned }]) =>
    returned > 0
      ? `The broker returned ${counted(returned, 'message')} for ${queue} as unroutable, while the applications ran. A publisher that does not set "mandatory" would have had them confirmed, and lost them.`
      : [],
  );
  const isFaulty = course.breakdown?.isPlans || returns.length > 0;
  const doubts = doubtsAmong(open);
  const stages = stagesOf(runbook, run, course);
  return {
    verdict: worst([results.verdict, isFaulty ? 'fail' : isEmpty || doubts.length > 0 ? 'inconclusive' : 'pass']),
    stages,
    timeline: timelineOf(runbook, stages, course),
    unjudged: (run.notJudged ?? []).map(({ what, why }) => `${what}, because ${why}.`),
    health: run.health ?? [],
    confirmed,
    lost: sum(accounts.map(({ lost }) => lost)),
    problems: [
      ...problemsOf(runbook, run, course),
      ...returns,
      ...doubts,
      ...(isEmpty ? ['No queue could be given a message.'] : []),
    ],
  };
}
