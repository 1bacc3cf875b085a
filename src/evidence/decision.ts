import { isDeepStrictEqual } from 'node:util';
import { lagWithin, type Result, ranAsWritten, type Stall } from '../check/result.js';
import { timeSpan } from '../formatting.js';
import { milliseconds } from '../scenario/duration.js';
import type { Scenario } from '../scenario/schema.js';
import { concealed } from '../secrets/conceal.js';
import { STAND_IN } from '../secrets/hide.js';
import { distinct, faultOf } from './measures.js';
import type { Requirement, Requirements } from './requirements.js';
import { faultTrial, placementOf, priceTrial, QUEUE, type Trial } from './trials.js';

/** A saved run, with the scenario that it really ran. */
export interface TrialRun {
  readonly scenario: Scenario;
  readonly result: Result;
}

export type Compliance = 'met' | 'not met' | 'too thin';

/** What one run says about one requirement. */
export interface Measurement {
  readonly run: Result;
  readonly standing: Compliance;
  readonly confirmed: number;
  /** A message that cannot be read is as good as lost. Null if the run cannot say. */
  readonly lost: number | null;
  /** Deliveries that nobody published, or with another body. Any breaks the requirement. */
  readonly unexpected: number;
  /** The worst that a client on a surviving node saw. */
  readonly stall: { readonly ms: number; readonly ended: boolean } | null;
  /** Why it does not count, if it does not. */
  readonly flaw?: string;
}

export interface RequirementResult {
  readonly requirement: Requirement;
  readonly trial: Trial;
  readonly standing: Compliance;
  readonly measurements: readonly Measurement[];
}

export interface Candidate {
  readonly name: string;
  readonly standing: Compliance;
  readonly nodes: number;
  readonly copies: number;
  readonly cells: readonly RequirementResult[];
  readonly price: { readonly trial: Trial; readonly run: Result | undefined };
}

export interface Decision {
  readonly candidates: readonly Candidate[];
  /** Of those that meet every requirement, the one with the fewest nodes, then the fewest copies. */
  readonly chosen: string | null;
  /** `open` if an option that has too little evidence could still be the only one to qualify, or a cheaper one. */
  readonly outcome: 'decided' | 'none qualifies' | 'open';
}

function runsOf({ scenario }: Trial, evidence: readonly TrialRun[]): Result[] {
  // A history holds no secret, so runs that differ only in one are runs of the same trial.
  const essence = ({ name: _, question: _question, description: _description, ...rest }: Scenario): unknown =>
    JSON.parse(JSON.stringify(concealed(rest)).replace(new RegExp(STAND_IN, 'g'), ''));
  const wanted = essence(scenario);
  return distinct(
    evidence.filter((each) => isDeepStrictEqual(essence(each.scenario), wanted)).map(({ result }) => result),
  );
}

/** Why a run that kept within the limits does not show that they hold. */
function mildnessOf(run: Result, { scenario, victims }: Trial): string | undefined {
  const begin = run.faults[0]?.begin ?? 0;
  const leader = run.elections.findLast(({ at }) => at < begin)?.to ?? scenario.queues[QUEUE]?.node ?? '';
  if (!victims.includes(leader)) return `The leader had moved to ${leader}, so the fault was not the worst case.`;
  return run.queues[QUEUE]?.confirmed ? undefined : 'Nothing was confirmed.';
}

function lostIn(
  { faults }: Result,
  { state, lost, claimed, processed, recovered }: Result['queues'][string],
  trial: Trial,
): number | null {
  const isWipedOut = faults.some(
    ({ fault, nodes }) => fault === 'destroy' && nodes.length === trial.scenario.cluster.nodes,
  );
  return lost ?? (state === 'unreadable' || isWipedOut ? claimed - (processed - recovered) : null);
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

function measure(run: Result, trial: Trial, { maxLost, maxStall }: Requirement): Measurement {
  const account = run.queues[QUEUE];
  const { confirmed = 0, unexpected = 0 } = account ?? {};
  if (!ranAsWritten(run) || !account) {
    const flaw = run.checks.find(({ id }) => id === 'run')?.detail ?? 'It broke off.';
    return { run, standing: 'too thin', confirmed, unexpected, lost: null, stall: null, flaw };
  }

  const lost = lostIn(run, account, trial);
  const stalls = run.stalls.filter((each) => each.via !== null && faultOf(run, each));
  const longest = stalls.toSorted((a, b) => b.ms - a.ms)[0];
  const stall = longest ? { ms: longest.ms, ended: longest.ended } : null;
  const allowed = maxStall === undefined ? Number.POSITIVE_INFINITY : milliseconds(maxStall);
  const turn = (run.traffic[0]?.resolutionMs ?? 0) * new Set(stalls.map(({ via }) => via)).size;
  const isTooLong = stalls.some(({ from, to, ms }) => ms - turn - lagWithin(run.lag.spans, from, to) > allowed);
  const found = { run, confirmed, unexpected, lost, stall };
  // What a milder fault breaks is broken too.
  if ((lost ?? 0) > maxLost || isTooLong || unexpected > 0) return { ...found, standing: 'not met' };

  const isStallKnown =
    stalls.length > 0 && stalls.every((each) => each.ended && each.ms <= allowed && !mayHideLonger(run, each, allowed));
  // It is not the fault's, so it breaks no requirement. But such a run cannot show that the limit is kept.
  const unprovoked = run.stalls.find((each) => !faultOf(run, each) && each.ms > allowed);
  const flaw = [
    mildnessOf(run, trial),
    unprovoked && `The queue stalled for ${timeSpan(unprovoked.ms)} before the fault.`,
    lost === null && 'The queue could not be read to its end.',
    maxStall !== undefined && !isStallKnown && "The stall's end was not seen, or the lab's own lag could decide it.",
  ].find((each) => typeof each === 'string');
  return flaw === undefined ? { ...found, standing: 'met' } : { ...found, standing: 'too thin', flaw };
}

function assess(
  file: Requirements,
  name: string,
  requirement: Requirement,
  evidence: readonly TrialRun[],
): RequirementResult {
  const trial = faultTrial(file, name, requirement);
  const measurements = runsOf(trial, evidence).map((run) => measure(run, trial, requirement));
  const count = (wanted: Compliance): number => measurements.filter(({ standing }) => standing === wanted).length;
  // One run that breaks a requirement shows that it can be broken. No number of runs shows the opposite.
  const standing = count('not met') > 0 ? 'not met' : count('met') >= file.runs ? 'met' : 'too thin';
  return { requirement, trial, standing, measurements };
}

export function weighOptions(file: Requirements, evidence: readonly TrialRun[]): Decision {
  const candidates = Object.entries(file.options).map(([name, option]): Candidate => {
    const cells = file.requirements.map((requirement) => assess(file, name, requirement, evidence));
    const standing =
      (['not met', 'too thin'] as const).find((each) => cells.some((cell) => cell.standing === each)) ?? 'met';
    const trial = priceTrial(file, name);
    const run = runsOf(trial, evidence).findLast(ranAsWritten);
    return {
      name,
      standing,
      nodes: option.nodes,
      copies: placementOf(option).members.length,
      cells,
      price: { trial, run },
    };
  });
  const [cheapest] = candidates
    .filter(({ standing }) => standing !== 'not met')
    .sort(
      (a, b) => a.nodes - b.nodes || a.copies - b.copies || Number(b.standing === 'met') - Number(a.standing === 'met'),
    );
  if (!cheapest) return { candidates, chosen: null, outcome: 'none qualifies' };
  return cheapest.standing === 'met'
    ? { candidates, chosen: cheapest.name, outcome: 'decided' }
    : { candidates, chosen: null, outcome: 'open' };
}

/** The trials of which one more run could change the record, each once. */
export function wantedTrials({ candidates }: Decision): Trial[] {
  const wanted = candidates.flatMap(({ cells, price }) => [
    ...cells.filter(({ standing }) => standing === 'too thin').map(({ trial }) => trial),
    ...(price.run ? [] : [price.trial]),
  ]);
  return [...new Map(wanted.map((trial) => [trial.text, trial])).values()];
}
