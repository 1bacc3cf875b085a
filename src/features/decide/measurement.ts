// What one run says about one requirement.

import { figure, timeSpan } from '../../base/formatting.js';
import { parseCheckId } from '../../check/id.js';
import { lagWithin, type Result, ranAsWritten, type Stall } from '../../check/result.js';
import { LONGEST_RETRY_MS } from '../../history/events.js';
import { milliseconds } from '../../scenario/duration.js';
import { collect, faultOf } from '../../stats/measures.js';
import { BACKLOG, QUEUE } from './load.js';
import type { Requirement } from './requirements-schema.js';
import type { TrialScenario } from './trials.js';

export type Compliance = 'met' | 'not met' | 'too thin';

export interface Measurement {
  readonly run: Result;
  readonly standing: Compliance;
  readonly confirmed: number;
  /** A message that cannot be read is as good as lost. Null if the run cannot say. */
  readonly lost: number | null;
  /** Deliveries that nobody published, or with another body. Any breaks the requirement. */
  readonly unexpected: number;
  /** The worst that a client of any queue saw on a node that was up. */
  readonly stall: { readonly ms: number; readonly ended: boolean } | null;
  /** The longest that a message waited for its consumer, if there were consumers. */
  readonly waitMs?: number;
  /** Why the upgrade could not be done, if it could not. */
  readonly blocked?: string;
  /** Why it does not count, if it does not. */
  readonly flaw?: string;
}

/** Why a run that kept within the limits does not show that they hold. */
function mildnessOf(run: Result, { victims, backlog }: TrialScenario): string | undefined {
  const hit = run.faults.find(({ nodes }) => nodes.some((node) => victims.includes(node)))?.begin ?? 0;
  const elected = run.elections.findLast(({ queue, at }) => queue === QUEUE && at < hit)?.to;
  const leader = elected ?? run.environment.queues[QUEUE]?.leader ?? '';
  if (!victims.includes(leader)) return `The leader had moved to ${leader}, so the fault was not the worst case.`;
  const held = run.traffic.find(({ name }) => name === BACKLOG)?.account.confirmed ?? 0;
  if (held < backlog) return `Only ${figure(held)} messages of a backlog of ${figure(backlog)} were confirmed.`;
  const [idle] = Object.entries(run.queues).find(([, { confirmed }]) => confirmed === 0) ?? [];
  return idle === undefined ? undefined : `Nothing was confirmed for ${idle}.`;
}

/** What is known to be lost, and whether that is all. */
function lossIn({ faults, queues }: Result, { scenario }: TrialScenario): { count: number; isWhole: boolean } {
  const isWipedOut = faults.some(({ fault, nodes }) => fault === 'destroy' && nodes.length === scenario.cluster.nodes);
  const each = Object.values(queues).map(
    ({ state, lost, claimed, processed, recovered }) =>
      lost ?? (state === 'unreadable' || isWipedOut ? claimed - (processed - recovered) : null),
  );
  return { count: each.reduce<number>((sum, lost) => sum + (lost ?? 0), 0), isWhole: !each.includes(null) };
}

/** The only commands of a trial are those that enable feature flags, and they are part of the upgrade. */
function isProvoked(run: Result, stall: Stall): boolean {
  return faultOf(run, stall) !== undefined || stall.verb === 'ctl';
}

/**
 * A client that is tied to a node cannot be served while that node is being upgraded, or before it tries again. What is
 * left of its gap counts. With one node there is nowhere else to go, so all of it does.
 */
function whileUp(stall: Stall, { faults }: Result, { scenario }: TrialScenario): Stall {
  const turns = faults.filter(({ fault, nodes }) => fault === 'upgrade' && nodes.includes(stall.via ?? ''));
  const turn = turns.findLast(({ begin }) => begin < stall.to);
  const back = (turn?.ready ?? stall.to) + LONGEST_RETRY_MS;
  if (!turn || scenario.cluster.nodes === 1 || back <= stall.from) return stall;
  const [before, after] = [turn.begin - stall.from, stall.to - back];
  if (stall.ended && before >= after)
    return { ...stall, to: Math.max(stall.from, turn.begin), ms: Math.max(0, Math.round(before)) };
  return { ...stall, from: stall.to - Math.max(0, after), ms: Math.max(0, Math.round(after)) };
}

/** For each queue, the time between the publishes through one node. A gap can hold that much at each end. */
function turnsOf({ traffic }: Result, stalls: readonly Stall[]): Map<string, number> {
  const resolutions = new Map(
    traffic.flatMap(({ queue, resolutionMs }) => (resolutionMs ? [[queue, resolutionMs]] : [])),
  );
  return new Map(
    collect(stalls, ({ queue }) => queue).map((own) => [
      own[0].queue,
      (resolutions.get(own[0].queue) ?? 0) * new Set(own.map(({ via }) => via)).size,
    ]),
  );
}

/**
 * A result keeps only the gap that was longest without the lab's lag. Another could have been longer than `allowed`,
 * if the lab stood still for enough of some such stretch.
 */
function mayHideLonger({ lag, faults }: Result, { from, to, ms }: Stall, allowed: number): boolean {
  const ending = faults.find(({ step }) => step === null)?.begin ?? Number.POSITIVE_INFINITY;
  const elsewhere = lag.spans.filter(
    (span) => span.to > (faults[0]?.begin ?? 0) && span.from < ending && (span.to <= from || span.from >= to),
  );
  const net = ms - lagWithin(lag.spans, from, to);
  return elsewhere.some((span) => net + lagWithin(elsewhere, span.from, span.from + allowed) > allowed);
}

interface Timing {
  readonly isTooLong: boolean;
  /** Why the run cannot show that the limit was kept. */
  readonly doubt: string | undefined;
}

function timeStalls(run: Result, trial: TrialScenario, allowed: number): Timing & Pick<Measurement, 'stall'> {
  const stalls = run.stalls
    .filter((each) => each.via !== null && each.via !== trial.cutOff && isProvoked(run, each))
    .map((each) => whileUp(each, run, trial));
  const turns = turnsOf(run, stalls);
  const turn = ({ queue }: Stall): number => turns.get(queue) ?? 0;
  const [longest] = stalls.toSorted((a, b) => b.ms - turn(b) - (a.ms - turn(a)));
  const isKnown =
    Object.keys(run.queues).every((queue) => turns.has(queue)) &&
    stalls.every((each) => each.ended && each.ms <= allowed && !mayHideLonger(run, each, allowed));
  const coarse = stalls.find((each) => each.ended && each.ms > allowed && each.ms - 2 * turn(each) <= allowed);
  // It is not the fault's, so it breaks no requirement. But such a run cannot show that the limit is kept.
  const unprovoked = run.stalls.find((each) => !isProvoked(run, each) && each.ms > allowed);
  return {
    stall: longest ? { ms: longest.ms, ended: longest.ended } : null,
    isTooLong: stalls.some((each) => each.ms - 2 * turn(each) - lagWithin(run.lag.spans, each.from, each.to) > allowed),
    doubt: [
      unprovoked && `The queue stalled for ${timeSpan(unprovoked.ms)} before the fault.`,
      coarse &&
        `A gap of ${timeSpan(coarse.ms)} is too close to the limit for a queue that gets a message every ${timeSpan(turn(coarse))}.`,
      Number.isFinite(allowed) && !isKnown && "The stall's end was not seen, or the lab's own lag could decide it.",
    ].find((each) => typeof each === 'string'),
  };
}

function timeConsumers(
  run: Result,
  { scenario }: TrialScenario,
  allowed: number,
): Timing & Pick<Measurement, 'waitMs'> {
  if (!scenario.steps.some((step) => 'consume' in step)) return { isTooLong: false, doubt: undefined };
  const waits = Object.entries(run.recovery).map(([queue, each]) =>
    queue === QUEUE ? 0 : (each.oldestMessageMs ?? 0),
  );
  const waitMs = Math.max(...waits);
  const idle = run.checks.find(({ id }) => parseCheckId(id).kind === 'consume');
  const late = waitMs > allowed ? "The lab's own lag could decide whether a message waited too long." : undefined;
  return { waitMs, isTooLong: !idle && waitMs - run.lag.totalMs > allowed, doubt: idle?.detail ?? late };
}

export function measure(run: Result, trial: TrialScenario, { maxLost, maxStall }: Requirement): Measurement {
  const accounts = Object.values(run.queues);
  const confirmed = accounts.reduce((sum, each) => sum + each.confirmed, 0);
  const unexpected = accounts.reduce((sum, each) => sum + each.unexpected, 0);
  const unmeasured = { run, confirmed, unexpected, lost: null, stall: null };
  if (!ranAsWritten(run) || !run.queues[QUEUE]) {
    const flaw = run.checks.find(({ id }) => id === 'run')?.detail ?? 'It broke off.';
    return { ...unmeasured, standing: 'too thin', flaw };
  }
  if (trial.obstacle) {
    const { verdict, detail = 'No node was upgraded.' } =
      run.checks.find(({ id }) => parseCheckId(id).kind === 'bootFails') ?? {};
    return verdict === 'pass'
      ? { ...unmeasured, standing: 'not met', blocked: trial.obstacle.words }
      : { ...unmeasured, standing: 'too thin', flaw: detail };
  }

  const allowed = maxStall === undefined ? Number.POSITIVE_INFINITY : milliseconds(maxStall);
  const { count, isWhole } = lossIn(run, trial);
  const [confirms, deliveries] = [timeStalls(run, trial, allowed), timeConsumers(run, trial, allowed)];
  const found = {
    ...unmeasured,
    lost: isWhole || count > maxLost ? count : null,
    stall: confirms.stall,
    ...(deliveries.waitMs !== undefined && { waitMs: deliveries.waitMs }),
  };
  // The next node went down all the same, and the ending may have cured it, but no operator could have gone on.
  const stuck =
    trial.upgrade &&
    run.checks.find(
      ({ id, verdict }) => ['available', 'caughtUp'].includes(parseCheckId(id).kind) && verdict === 'fail',
    );
  if (stuck) return { ...found, standing: 'not met', blocked: stuck.detail.replace(/\.$/, '') };
  const health = run.checks.find(({ id }) => id === 'health');
  if (health?.verdict === 'fail') return { ...found, standing: 'not met', blocked: health.detail.replace(/\.$/, '') };
  // What a milder fault breaks is broken too.
  if (count > maxLost || confirms.isTooLong || deliveries.isTooLong || unexpected > 0)
    return { ...found, standing: 'not met' };
  const unread = isWhole ? undefined : 'A queue could not be read to its end.';
  const unexamined = health?.verdict === 'inconclusive' ? health.detail : undefined;
  const flaw = mildnessOf(run, trial) ?? unread ?? unexamined ?? confirms.doubt ?? deliveries.doubt;
  return flaw === undefined ? { ...found, standing: 'met' } : { ...found, standing: 'too thin', flaw };
}
