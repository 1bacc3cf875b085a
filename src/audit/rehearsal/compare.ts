// What the run saw, beside what the audit predicted. A prediction chooses which check to read, and never what it says.
import type { Account, Result, Results } from '../../check/result.js';
import { type Check, type Verdict, worst } from '../../check/verdict.js';
import { timeSpan } from '../../formatting.js';
import type { Fate, Fault, MessageFate } from '../model/fates.js';
import { kindOf } from '../model/queue.js';
import type { Named } from '../read/definitions.js';
import type { Plan } from './plan.js';
import type { SampledQueue } from './sample.js';
import { type Act, type Cue, MODES, type Mode } from './script.js';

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

export interface Trial {
  readonly fault: Fault;
  readonly predicted: Fate;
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
  readonly faults: readonly Trial[];
}

export interface Comparison {
  readonly verdict: Verdict;
  readonly queues: readonly RehearsedQueue[];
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

export function compare(plan: Plan, results: Results): Comparison {
  const evidence = new Evidence(results.runs[0]);
  const queues = plan.parts.map(
    (part): RehearsedQueue => ({
      vhost: part.queue.vhost,
      name: part.queue.name,
      label: part.label,
      type: part.queue.type,
      durable: part.queue.durable,
      kind: kindOf(part.queue),
      standsFor: part.standsFor.map(({ vhost, name }) => ({ vhost, name })),
      deadLetters: part.rejects ? rejectionOf(part, plan, evidence) : null,
      faults: plan.acts.map((act) => trialOf(part, act, plan, evidence)),
    }),
  );
  const trials = queues.flatMap(({ faults }) => faults);
  const agreements = [...trials, ...queues.flatMap(({ deadLetters }) => deadLetters ?? [])].map(
    (each) => each.agreement,
  );
  // If limits hid every message's fate, nothing was shown.
  const hasSubstance = trials.some(({ observed }) => typeof observed.persistent?.lost === 'number');
  const verdicts = [results.verdict, ...agreements.map((each) => VERDICTS[each])];
  return { verdict: worst(hasSubstance ? verdicts : [...verdicts, 'inconclusive']), queues };
}

function trialOf(part: SampledQueue, act: Act, plan: Plan, evidence: Evidence): Trial {
  const cue = act.cues.get(part) as Cue;
  const { fate: predicted } = cue;
  const { fault } = act;
  if (evidence.check(act.wholeStep, 'cluster')?.verdict !== 'pass') {
    const observed = { queue: null, service: null, persistent: null, transient: null };
    return { fault, predicted, observed, agreement: 'unknown', notes: ['the run did not get through this fault'] };
  }
  const notes = new Set<string>();
  const agreements: Agreement[] = [];
  const weigh = (agreement: Agreement, note?: string): void => {
    agreements.push(agreement);
    if (note !== undefined) notes.add(note);
  };

  const queue = presenceOf(part, cue, evidence);
  if (queue !== null) weigh(queue === predicted.queue ? 'agrees' : 'differs');
  else if (cue.presenceStep !== undefined) weigh('unknown', 'the cluster did not say whether it exists');
  const service = serviceOf(part, cue, evidence);
  if (service !== null) weigh(service === predicted.service ? 'agrees' : 'differs');
  else if (cue.serviceStep !== undefined) weigh('unknown', 'the run could not tell whether it served');
  else if (predicted.service !== null && !part.isProbed)
    notes.add('its length limit leaves no room to try whether it serves');

  const [persistent = null, transient = null] = MODES.map((mode): Messages | null => {
    const account = evidence.account(cue.batches[mode], part);
    if (!account || account.claimed === 0) {
      weigh(part.exemption === undefined ? 'unknown' : 'unjudged', 'it confirmed no message');
      return null;
    }
    const { confirmed, processed: kept, discarded: deadLettered, lost: missing } = account;
    const doubt = doubtOf(account, part, act, plan, evidence);
    if (doubt) weigh(...doubt);
    else if (bearsOut(predicted[mode], account)) weigh('agrees');
    else if (part.exemption === undefined || !part.target) weigh('differs');
    else
      weigh(
        'unjudged',
        `${part.exemption} could have sent messages round through its dead-letter queue, past the fault`,
      );
    return { confirmed, kept, deadLettered, missing, lost: doubt && missing !== 0 ? null : missing };
  });
  const agreement = RANK.findLast((each) => agreements.includes(each)) ?? 'unknown';
  return { fault, predicted, observed: { queue, service, persistent, transient }, agreement, notes: [...notes] };
}

function bearsOut(fate: MessageFate, { lost, claimed }: Account): boolean {
  return fate === 'at-risk' || lost === (fate === 'kept' ? 0 : claimed);
}

/** Why the fate of these messages cannot be put down to this fault. */
function doubtOf(
  account: Account,
  part: SampledQueue,
  act: Act,
  { acts }: Plan,
  evidence: Evidence,
): [Agreement, string] | undefined {
  const { lost, discarded } = account;
  if (lost === null) return ['unknown', 'it could not be read to its end'];
  if (lost + discarded === 0) return undefined;
  if (part.exemption !== undefined) return ['unjudged', `messages left it, which ${part.exemption} could explain`];
  if (discarded > 0) return ['unknown', 'messages were dead-lettered, for a reason that the audit did not foresee'];
  if (part.ttlMs <= evidence.lastedMs)
    return ['unknown', `messages left it, which its time to live of ${timeSpan(part.ttlMs)} could explain`];

  const later = acts.slice(acts.indexOf(act) + 1);
  const lostNothing = (each: Act): boolean =>
    MODES.every((mode) => evidence.account(each.cues.get(part)?.batches[mode], part)?.lost === 0);
  const isIsolated =
    part.queue.type === 'stream'
      ? later.every(lostNothing)
      : later.length === 0 || evidence.check(act.readStep, `depth:${part.label}`)?.verdict === 'pass';
  return isIsolated ? undefined : ['unknown', 'messages are missing, which a later fault could also have taken'];
}

function presenceOf({ label }: SampledQueue, { fate, presenceStep }: Cue, evidence: Evidence): Observed['queue'] {
  const asked = fate.queue === 'gone' ? 'absent' : 'exists';
  const check = evidence.check(presenceStep, asked);
  const wrong = check?.verdict === 'pass' ? [] : check?.evidence?.wrong;
  if (check?.verdict === 'inconclusive' || !Array.isArray(wrong)) return null;
  const isAsAsked = !wrong.includes(`queue ${label}`);
  return isAsAsked === (asked === 'exists') ? 'kept' : 'gone';
}

function serviceOf({ label }: SampledQueue, { fate, serviceStep }: Cue, evidence: Evidence): Observed['service'] {
  const asked = fate.service === 'stops' ? 'unavailable' : 'available';
  const verdict = evidence.check(serviceStep, `${asked}:${label}`)?.verdict ?? 'inconclusive';
  if (verdict === 'inconclusive') return null;
  return (verdict === 'pass') === (asked === 'available') ? 'continues' : 'stops';
}

function rejectionOf(part: SampledQueue, { parts, rejections, acts }: Plan, evidence: Evidence): Rejection {
  const publisher = rejections.get(part);
  const predicted = part.target?.name ?? null;
  const own = evidence.account(publisher, part);
  const isRead = parts.every((each) => evidence.account(publisher, each)?.lost !== null);
  const hasRun = evidence.check(acts[0]?.wholeStep, 'cluster')?.verdict === 'pass';
  if (!own || own.claimed === 0 || !isRead || !hasRun) return { predicted, observed: null, agreement: 'unknown' };

  const arrived = parts.flatMap((each) => {
    const { processed = 0, discarded = 0 } = evidence.account(publisher, each) ?? {};
    const count = each === part ? processed : processed + discarded;
    return count > 0 ? [{ name: each.queue.name, count }] : [];
  });
  const observed = { rejected: own.claimed, arrived };
  const target = parts.find(({ queue }) => queue === part.target);
  if (!target) return { predicted, observed, agreement: arrived.length === 0 ? 'agrees' : 'differs' };
  if (arrived.some(({ name, count }) => name === predicted && count >= own.claimed))
    return { predicted, observed, agreement: 'agrees' };
  const isExposed = target.queue.type === 'stream' && acts.some(({ fault }) => fault === 'powerCut');
  return { predicted, observed, agreement: target.exemption !== undefined || isExposed ? 'unjudged' : 'differs' };
}
