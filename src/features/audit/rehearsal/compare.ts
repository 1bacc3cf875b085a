// What the run saw, beside what the audit predicted. A prediction chooses which check to read, and never what it says.

import { timeSpan } from '../../../base/formatting.js';
import type { Account, Result, Results } from '../../../check/result.js';
import { type Check, type Verdict, worst } from '../../../check/verdict.js';
import type { MessagePrediction, PredictedFault, Prediction } from '../../../definitions/model/predictions.js';
import { queueKindOf } from '../../../definitions/model/queue.js';
import type { Named } from '../../../rabbitmq/resources.js';
import type { RehearsalPlan } from './plan.js';
import type { SampledQueue } from './sample.js';
import { MODES, type Mode, type Phase, type QueueExpectation } from './steps.js';

/** `unjudged` is by the queue's design, and known beforehand. `unknown` is for want of evidence. */
export type Agreement = 'agrees' | 'differs' | 'unjudged' | 'unknown';

export interface Messages {
  readonly confirmed: number;
  /** Read from the queue itself. */
  readonly kept: number;
  /** Found in its dead-letter queue. */
  readonly deadLettered: number;
  /** Lost to this fault. Null if the run cannot say. */
  readonly lost: number | null;
  /** Found nowhere, whatever the cause. Null if the queue could not be read. */
  readonly missing: number | null;
}

export interface Observed extends Record<Mode, Messages | null> {
  readonly queue: 'kept' | 'gone' | null;
  readonly service: 'continues' | 'stops' | null;
}

export interface FaultOutcome {
  readonly fault: PredictedFault;
  readonly predicted: Prediction;
  readonly observed: Observed;
  readonly agreement: Agreement;
  /** Why something was not observed. */
  readonly notes: readonly string[];
}

export interface Rejection {
  /** The queue that they should reach, or null for none. */
  readonly predicted: string | null;
  readonly observed: { readonly rejected: number; readonly arrived: readonly { name: string; count: number }[] } | null;
  readonly agreement: Agreement;
}

export interface RehearsedQueue extends Named {
  readonly label: string;
  readonly type: SampledQueue['queue']['type'];
  readonly durable: boolean;
  readonly kind: string;
  readonly standsFor: readonly Named[];
  readonly deadLetters: Rejection | null;
  readonly faults: readonly FaultOutcome[];
}

export interface RehearsalResult {
  readonly verdict: Verdict;
  readonly queues: readonly RehearsedQueue[];
  /** The verdict is of the cluster as it was after these. */
  readonly repairs: RehearsalPlan['repairs'];
}

const RANK: readonly Agreement[] = ['agrees', 'unjudged', 'unknown', 'differs'];
const VERDICTS = { agrees: 'pass', unjudged: 'pass', unknown: 'inconclusive', differs: 'fail' } as const;
/** More than the final drain takes after the last repair. */
const ENDING_MS = 120_000;

class Evidence {
  readonly #checks: ReadonlyMap<string, Check>;
  readonly #accounts: ReadonlyMap<string, Account>;
  /** No message was older than this when it was last looked for. */
  readonly lastedMs: number;

  constructor(readonly result: Result | undefined) {
    this.#checks = new Map(result?.checks.map((check) => [check.id, check]));
    this.#accounts = new Map(result?.traffic.map(({ name, queue, account }) => [`${name}\n${queue}`, account]));
    this.lastedMs = Math.max(0, ...(result?.faults ?? []).map(({ ready, begin }) => ready ?? begin)) + ENDING_MS;
  }

  check(step: number | undefined, id: string): Check | undefined {
    return this.#checks.get(`step-${step}:${id}`);
  }

  account(publisher: string | undefined, { label }: SampledQueue): Account | undefined {
    return this.#accounts.get(`${publisher}\n${label}`);
  }
}

export function compareWithPredictions(plan: RehearsalPlan, results: Results): RehearsalResult {
  const evidence = new Evidence(results.runs[0]);
  const queues = plan.sampledQueues.map(
    (sampled): RehearsedQueue => ({
      vhost: sampled.queue.vhost,
      name: sampled.queue.name,
      label: sampled.label,
      type: sampled.queue.type,
      durable: sampled.queue.durable,
      kind: queueKindOf(sampled.queue),
      standsFor: sampled.standsFor.map(({ vhost, name }) => ({ vhost, name })),
      deadLetters: sampled.rejects ? rejectionOf(sampled, plan, evidence) : null,
      faults: plan.phases.map((phase) => outcomeOf(sampled, phase, plan, evidence)),
    }),
  );
  const outcomes = queues.flatMap(({ faults }) => faults);
  const agreements = [...outcomes, ...queues.flatMap(({ deadLetters }) => deadLetters ?? [])].map(
    (each) => each.agreement,
  );
  // If limits hid every message's fate, nothing was shown.
  const hasSubstance = outcomes.some(({ observed }) => typeof observed.persistent?.lost === 'number');
  const verdicts = [results.verdict, ...agreements.map((each) => VERDICTS[each])];
  return { verdict: worst(hasSubstance ? verdicts : [...verdicts, 'inconclusive']), queues, repairs: plan.repairs };
}

function outcomeOf(sampled: SampledQueue, phase: Phase, plan: RehearsalPlan, evidence: Evidence): FaultOutcome {
  const expectation = phase.expectations.get(sampled) as QueueExpectation;
  const { prediction: predicted } = expectation;
  const { fault } = phase;
  if (evidence.check(phase.wholeStep, 'cluster')?.verdict !== 'pass') {
    const observed = { queue: null, service: null, persistent: null, transient: null };
    return { fault, predicted, observed, agreement: 'unknown', notes: ['the run did not get through this fault'] };
  }
  const notes = new Set<string>();
  const agreements: Agreement[] = [];
  const weigh = (agreement: Agreement, note?: string): void => {
    agreements.push(agreement);
    if (note !== undefined) notes.add(note);
  };

  const queue = presenceOf(sampled, expectation, evidence);
  if (queue !== null) weigh(queue === predicted.queue ? 'agrees' : 'differs');
  else if (expectation.presenceStep !== undefined) weigh('unknown', 'the cluster did not say whether it exists');
  const service = serviceOf(sampled, expectation, evidence);
  if (service !== null) weigh(service === predicted.service ? 'agrees' : 'differs');
  else if (expectation.serviceStep !== undefined) weigh('unknown', 'the run could not tell whether it served');
  else if (predicted.service !== null && !sampled.isProbed)
    notes.add('its length limit leaves no room to try whether it serves');

  const [persistent = null, transient = null] = MODES.map((mode): Messages | null => {
    const account = evidence.account(expectation.batches[mode], sampled);
    if (!account || account.claimed === 0) {
      weigh(sampled.exemption === undefined ? 'unknown' : 'unjudged', 'it confirmed no message');
      return null;
    }
    const { confirmed, processed: kept, discarded: deadLettered, lost: missing } = account;
    const doubt = doubtOf(account, sampled, phase, plan, evidence);
    if (doubt) weigh(...doubt);
    else if (bearsOut(predicted[mode], account)) weigh('agrees');
    else if (sampled.exemption === undefined || !sampled.target) weigh('differs');
    else
      weigh(
        'unjudged',
        `${sampled.exemption} could have sent messages round through its dead-letter queue, past the fault`,
      );
    return { confirmed, kept, deadLettered, missing, lost: doubt && missing !== 0 ? null : missing };
  });
  const agreement = RANK.findLast((each) => agreements.includes(each)) ?? 'unknown';
  return { fault, predicted, observed: { queue, service, persistent, transient }, agreement, notes: [...notes] };
}

function bearsOut(prediction: MessagePrediction, { lost, claimed }: Account): boolean {
  return prediction === 'at-risk' || lost === (prediction === 'kept' ? 0 : claimed);
}

/** Why the fate of these messages cannot be put down to this fault. */
function doubtOf(
  account: Account,
  sampled: SampledQueue,
  phase: Phase,
  { phases }: RehearsalPlan,
  evidence: Evidence,
): [Agreement, string] | undefined {
  const { lost, discarded } = account;
  if (lost === null) return ['unknown', 'it could not be read to its end'];
  if (lost + discarded === 0) return undefined;
  if (sampled.exemption !== undefined)
    return ['unjudged', `messages left it, which ${sampled.exemption} could explain`];
  if (discarded > 0) return ['unknown', 'messages were dead-lettered, for a reason that the audit did not foresee'];
  if (sampled.ttlMs <= evidence.lastedMs)
    return ['unknown', `messages left it, which its time to live of ${timeSpan(sampled.ttlMs)} could explain`];

  const later = phases.slice(phases.indexOf(phase) + 1);
  const lostNothing = (each: Phase): boolean =>
    MODES.every((mode) => evidence.account(each.expectations.get(sampled)?.batches[mode], sampled)?.lost === 0);
  const isIsolated =
    sampled.queue.type === 'stream'
      ? later.every(lostNothing)
      : later.length === 0 || evidence.check(phase.readStep, `depth:${sampled.label}`)?.verdict === 'pass';
  return isIsolated ? undefined : ['unknown', 'messages are missing, which a later fault could also have taken'];
}

function presenceOf(
  { label }: SampledQueue,
  { prediction, presenceStep }: QueueExpectation,
  evidence: Evidence,
): Observed['queue'] {
  const asked = prediction.queue === 'gone' ? 'absent' : 'exists';
  const check = evidence.check(presenceStep, asked);
  const wrong = check?.verdict === 'pass' ? [] : check?.evidence?.wrong;
  if (check?.verdict === 'inconclusive' || !Array.isArray(wrong)) return null;
  const isAsAsked = !wrong.includes(`queue ${label}`);
  return isAsAsked === (asked === 'exists') ? 'kept' : 'gone';
}

function serviceOf(
  { label }: SampledQueue,
  { prediction, serviceStep }: QueueExpectation,
  evidence: Evidence,
): Observed['service'] {
  const asked = prediction.service === 'stops' ? 'unavailable' : 'available';
  const verdict = evidence.check(serviceStep, `${asked}:${label}`)?.verdict ?? 'inconclusive';
  if (verdict === 'inconclusive') return null;
  return (verdict === 'pass') === (asked === 'available') ? 'continues' : 'stops';
}

function rejectionOf(
  sampled: SampledQueue,
  { sampledQueues, rejections, phases }: RehearsalPlan,
  evidence: Evidence,
): Rejection {
  const publisher = rejections.get(sampled);
  const predicted = sampled.target?.name ?? null;
  const own = evidence.account(publisher, sampled);
  const isRead = sampledQueues.every((each) => evidence.account(publisher, each)?.lost !== null);
  const hasRun = evidence.check(phases[0]?.wholeStep, 'cluster')?.verdict === 'pass';
  if (!own || own.claimed === 0 || !isRead || !hasRun) return { predicted, observed: null, agreement: 'unknown' };

  const arrived = sampledQueues.flatMap((each) => {
    const { processed = 0, discarded = 0 } = evidence.account(publisher, each) ?? {};
    const count = each === sampled ? processed : processed + discarded;
    return count > 0 ? [{ name: each.queue.name, count }] : [];
  });
  const observed = { rejected: own.claimed, arrived };
  const target = sampledQueues.find(({ queue }) => queue === sampled.target);
  if (!target) return { predicted, observed, agreement: arrived.length === 0 ? 'agrees' : 'differs' };
  if (arrived.some(({ name, count }) => name === predicted && count >= own.claimed))
    return { predicted, observed, agreement: 'agrees' };
  const isExposed = target.queue.type === 'stream' && phases.some(({ fault }) => fault === 'powerCut');
  return { predicted, observed, agreement: target.exemption !== undefined || isExposed ? 'unjudged' : 'differs' };
}
