// The one failure that shrinking must keep.

import { UsageError } from '../../base/errors.js';
import { unknownName } from '../../base/formatting.js';
import { type CheckIdParts, checkId, parseCheckId, queueKeyOf } from '../../check/id.js';
import { type Loss, type LossCause, labelsByKey, type Result, ranAsWritten } from '../../check/result.js';
import { symptomsOf } from '../../check/symptoms.js';
import type { Check } from '../../check/verdict.js';
import type { Scenario } from '../../scenario/schema.js';
import { isFaultStep, stepsOf } from '../../scenario/steps.js';
import { type Draft, isHarm } from './draft.js';

function lossesIn(result: Result, key: string | undefined): Loss[] {
  return (labelsByKey(result).get(key ?? '') ?? []).flatMap((label) => result.queues[label]?.losses ?? []);
}

/** The checks that failed, and the check `run` if a broker exited by itself. */
export function shrinkableIn(result: Result): Check[] {
  const exit = symptomsOf(result).find(({ kind }) => kind === 'exit');
  return result.checks.filter((check) => check.verdict === 'fail' || check === exit?.check);
}

function chosenIn(result: Result, id: string | undefined): Check {
  const failed = shrinkableIn(result);
  if (failed.length === 0) throw new UsageError(`no check failed in ${result.dir}, so there is nothing to shrink`);
  const found = failed.find((check) => (id === undefined ? parseCheckId(check.id).kind === 'lost' : check.id === id));
  if (id === undefined || found) return found ?? (failed[0] as Check);
  throw new UsageError(
    unknownName(
      'failed check',
      id,
      failed.map((check) => check.id),
    ),
  );
}

export class Failure {
  readonly check: Check;
  /** The key of the queue that the check is about. */
  readonly queue: string | undefined;
  /** Most scenarios can be made to lose messages in some other way, so a loss must keep its cause. */
  readonly cause: LossCause | undefined;
  /** The steps without which the check would not be made, or would fail only because nothing had happened. */
  readonly pinned: ReadonlySet<number>;
  /** The steps that the evidence points at. */
  readonly suspects: readonly number[];
  /** Likewise, a cluster that is not whole must keep its most telling finding, and a broker that exits its last words. */
  readonly #symptom: string | undefined;
  readonly #id: CheckIdParts;
  readonly #ranAsWritten: boolean;

  /** With no `id`, it is the first loss, or else the first check that failed. */
  constructor(scenario: Scenario, result: Result, id?: string) {
    this.check = chosenIn(result, id);
    this.#id = parseCheckId(this.check.id);
    const { step, kind, subject } = this.#id;
    this.#ranAsWritten = ranAsWritten(result);
    this.queue = queueKeyOf(this.check.id, Object.keys(scenario.queues));
    const losses = kind === 'lost' ? lossesIn(result, this.queue) : [];
    const loss = losses.find(({ cause }) => cause === 'unknown') ?? losses[0];
    this.cause = loss?.cause;
    const symptom = ['health', 'run'].includes(kind)
      ? symptomsOf(result).find(({ check }) => check === this.check)
      : undefined;
    this.#symptom = symptom?.what;

    const steps = stepsOf(scenario);
    const before = steps[(step ?? 0) - 1]?.verb === 'expect' ? steps.slice(0, step) : [];
    const since = before.findLast((each) => isFaultStep(each) || each.isChange);
    const threat = before.findLast((each) => isHarm(each) || each.isChange);
    const named = steps.find(({ as }) => as !== undefined && `:${subject}`.endsWith(`:${as}`));
    this.pinned = new Set([step, since?.number, threat?.number, named?.number].flatMap((each) => each ?? []));
    const blamed = symptom?.when && 'step' in symptom.when ? symptom.when.step : this.check.evidence?.step;
    this.suspects = [...(loss?.steps ?? []), ...(typeof blamed === 'number' ? [blamed] : []), ...this.pinned];
  }

  /** The same check in a run of the draft, if it failed there in the same way. */
  in({ origins }: Draft, result: Result): Check | undefined {
    const { step, kind } = this.#id;
    const id = checkId({ ...this.#id, step: step && origins.indexOf(step) + 1 });
    const check = result.checks.find((each) => each.id === id && each.verdict === this.check.verdict);
    if (this.#ranAsWritten && !ranAsWritten(result)) return undefined;
    if (this.#symptom !== undefined && !symptomsOf(result).some(({ what }) => what === this.#symptom)) return undefined;
    if (kind !== 'lost') return check;
    const causes = lossesIn(result, this.queue).map(({ cause }) => cause);
    return (this.cause === undefined ? causes.length === 0 : causes.includes(this.cause)) ? check : undefined;
  }
}
