// The one failure that shrinking must keep.

import { UsageError } from '../../base/errors.js';
import { unknownName } from '../../base/formatting.js';
import type { HealthFinding } from '../../check/health/findings.js';
import { type CheckIdParts, checkId, parseCheckId, queueKeyOf } from '../../check/id.js';
import { type Loss, type LossCause, labelsByKey, type Result, ranAsWritten } from '../../check/result.js';
import type { Check } from '../../check/verdict.js';
import type { Scenario } from '../../scenario/schema.js';
import { isFaultStep, stepsOf } from '../../scenario/steps.js';
import { type Draft, isHarm } from './draft.js';

function lossesIn(result: Result, key: string | undefined): Loss[] {
  return (labelsByKey(result).get(key ?? '') ?? []).flatMap((label) => result.queues[label]?.losses ?? []);
}

function chosenIn({ checks, dir }: Result, id: string | undefined): Check {
  const failed = checks.filter(({ verdict }) => verdict === 'fail');
  if (failed.length === 0) throw new UsageError(`no check failed in ${dir}, so there is nothing to shrink`);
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
  /** Likewise, a cluster that is not whole must keep its first finding. */
  readonly #finding: HealthFinding | undefined;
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
    this.#finding = this.check.id === 'health' ? result.health?.find(({ isExpected }) => !isExpected) : undefined;

    const steps = stepsOf(scenario);
    const before = steps[(step ?? 0) - 1]?.verb === 'expect' ? steps.slice(0, step) : [];
    const since = before.findLast((each) => isFaultStep(each) || each.isChange);
    const threat = before.findLast((each) => isHarm(each) || each.isChange);
    const named = steps.find(({ as }) => as !== undefined && `:${subject}`.endsWith(`:${as}`));
    this.pinned = new Set([step, since?.number, threat?.number, named?.number].flatMap((each) => each ?? []));
    const blamed = this.check.evidence?.step;
    this.suspects = [...(loss?.steps ?? []), ...(typeof blamed === 'number' ? [blamed] : []), ...this.pinned];
  }

  /** The same check in a run of the draft, if it failed there in the same way. */
  in({ origins }: Draft, result: Result): Check | undefined {
    const { step, kind } = this.#id;
    const id = checkId({ ...this.#id, step: step && origins.indexOf(step) + 1 });
    const check = result.checks.find((each) => each.id === id && each.verdict === 'fail');
    if (this.#ranAsWritten && !ranAsWritten(result)) return undefined;
    if (this.#finding && !result.health?.some((each) => each.id === this.#finding?.id && !each.isExpected))
      return undefined;
    if (kind !== 'lost') return check;
    const causes = lossesIn(result, this.queue).map(({ cause }) => cause);
    return (this.cause === undefined ? causes.length === 0 : causes.includes(this.cause)) ? check : undefined;
  }
}
