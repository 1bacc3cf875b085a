import type { Event, EventOf } from '../history/events.js';
import { describeStep } from '../scenario/describe.js';
import { type Scenario, scenarioSchema } from '../scenario/schema.js';
import { Accounts } from './accounts.js';
import { checksByChance } from './chance.js';
import type { Checker, FindChecker } from './checker.js';
import { ExpectationChecker } from './checkers/expectations.js';
import { judgeExecution } from './checkers/run.js';
import { CHECKERS } from './checkers.js';
import { Execution } from './execution.js';
import type { PublishLog } from './publish-log.js';
import { RunRecord } from './record.js';
import type { Result } from './result.js';
import { type Check, worst } from './verdict.js';

/** For a report that needs more than the result holds. */
export interface Observer {
  /** Called once the judge has taken the event. */
  event(event: Event, record: RunRecord): void;
  missing(queue: string, publishLog: PublishLog, seq: number): void;
}

/** The one judge: it takes a history event by event, from a live run or from a file, and gives the same result. */
export class Judge {
  readonly #execution = new Execution();
  #start: EventOf<'start'> | undefined;
  /** Only a publish with `replyTo` is of interest to a checker, and a run can have millions of others. */
  #hasRequests = false;
  #record: RunRecord | undefined;
  #checkers: readonly Checker[] = [];

  constructor(private readonly observer?: Observer) {}

  /** Undefined until the history has begun. */
  get record(): RunRecord | undefined {
    return this.#record;
  }

  /** For a live run, which asks a checker what it has seen so far. */
  readonly checker: FindChecker = (kind) => {
    const found = this.#checkers.find((checker) => checker instanceof kind);
    if (!(found instanceof kind)) throw new Error(`there is no ${kind.name} yet`);
    return found;
  };

  take(event: Event): void {
    const record = this.#record ?? this.#begin(event);
    record.take(event);
    const { type } = event;
    if (type !== 'delivered' && (this.#hasRequests || (type !== 'sent' && type !== 'confirmed')))
      for (const checker of this.#checkers) checker.take?.(event);
    this.observer?.event(event, record);
  }

  #begin(event: Event): RunRecord {
    if (event.type !== 'start') throw new Error('the history does not begin with "start"');
    const record = new RunRecord(scenarioSchema.parse(event.scenario) as Scenario, this.#execution);
    this.#checkers = CHECKERS.map((Kind) => new Kind(record, this.checker));
    this.#hasRequests = record.steps.some((step) => step.verb === 'publish' && step.args.replyTo);
    [this.#start, this.#record] = [event, record];
    return record;
  }

  /** Whether more waiting could still change the verdict of the `expect` step in progress. */
  isOpen(now: number): boolean {
    return this.checker(ExpectationChecker).isOpen(now);
  }

  checksOf(step: number): readonly Check[] {
    return this.checker(ExpectationChecker).checksOf(step);
  }

  /** Call once, after the last event. `damage` is what the reader found wrong with the file. */
  result(dir: string, damage?: string): Result {
    this.#execution.damage = damage;
    const record = this.#record;
    let result = this.#emptyResult(dir);
    if (!record) return { ...result, checks: [judgeExecution(this.#execution, 0)] };

    record.stalls.finish(this.#execution.lastAt);
    const accounts = new Accounts(record);
    for (const { queue, publishLog, missing } of accounts.all)
      for (const seq of missing) this.observer?.missing(queue, publishLog, seq);
    for (const checker of this.#checkers) {
      const { checks, figures, notJudged = [] } = checker.finish({ accounts, figures: result });
      result = {
        ...result,
        ...figures,
        checks: [...result.checks, ...(damage === undefined ? checks : checks.map(onDamagedHistory))],
        notJudged: [...result.notJudged, ...notJudged],
      };
    }
    const checks = [...checksByChance(record.scenario, result)];
    return { ...result, checks, verdict: worst(checks.map(({ verdict }) => verdict)) };
  }

  #emptyResult(dir: string): Result {
    const start = this.#start;
    return {
      format: 1,
      scenario: start?.scenario.name ?? 'unknown',
      variant: start?.variant ?? {},
      question: start?.scenario.question ?? null,
      seed: start?.seed ?? null,
      verdict: 'inconclusive',
      dir,
      date: start?.date ?? null,
      environment: { ...start?.environment, queues: {} },
      steps: this.#record?.steps.map(describeStep) ?? [],
      checks: [],
      notJudged: [],
      queues: {},
      recovery: {},
      traffic: [],
      elections: [],
      stalls: [],
      faults: [],
      footprints: [],
      lag: { spans: [], totalMs: 0, missedTicks: 0 },
    };
  }
}

function onDamagedHistory(check: Check): Check {
  if (check.verdict !== 'fail') return check;
  return { ...check, detail: `${check.detail} The history is damaged, so this may not be the broker's doing.` };
}
