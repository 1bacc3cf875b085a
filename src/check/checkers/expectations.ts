import type { Event, EventOf } from '../../history/events.js';
import type { ExportEntry } from '../../history/readings.js';
import { describeStep } from '../../scenario/describe.js';
import type { Step } from '../../scenario/steps.js';
import type { Checker, FindChecker, Judgement } from '../checker.js';
import { subjectsOf } from '../expect/assess.js';
import type { Context } from '../expect/context.js';
import { failureChecks, failureId } from '../failures.js';
import { checkId } from '../id.js';
import type { RunRecord } from '../record.js';
import { type Check, combine, inconclusive, unlessUnseen } from '../verdict.js';

interface StepInProgress extends Pick<Context, 'begunAt' | 'via'> {
  readonly step: Step;
  readonly goals: Map<string, number>;
  /** What the broker answered, for a step that expects a failure. */
  readonly answers: Event[];
  reading: EventOf<'reading'> | undefined;
}

/** The checks of `expect` steps, and of steps that expect to fail. Each is judged as its step ends. */
export class ExpectationChecker implements Checker {
  #current: StepInProgress | undefined;
  readonly #checks = new Map<number, Check[]>();
  readonly #exports = new Map<string, readonly ExportEntry[]>();

  constructor(
    private readonly record: RunRecord,
    private readonly find: FindChecker,
  ) {}

  take(event: Event): void {
    if (event.type === 'step') {
      const step = this.record.step(event.step);
      this.#current = { step, begunAt: event.t, via: event.nodes, goals: new Map(), answers: [], reading: undefined };
    }
    const current = this.#current;
    if (!current) return;
    switch (event.type) {
      case 'ctl':
      case 'begin':
      case 'refusal':
      case 'booted':
      case 'crashed':
        current.answers.push(event);
        break;
      case 'reading':
        if (event.step !== current.step.number) break;
        current.reading = event;
        if (event.reading.kind === 'export' && current.step.verb === 'backup')
          this.#exports.set(current.step.as ?? '', event.reading.entries);
        if (event.reading.kind !== 'replicas') break;
        for (const [queue, { committed }] of Object.entries(event.reading.replicas))
          if (!current.goals.has(queue)) current.goals.set(queue, committed);
        break;
      case 'stepDone':
        if (this.record.execution.deviations.length === 0) {
          const { checks } = this.#assess(event.t);
          this.#checks.set(event.step, [...checks, ...failureChecks(current.step, current.answers)]);
        }
        this.#current = undefined;
        break;
      default:
    }
  }

  isOpen(now: number): boolean {
    return this.#assess(now).isOpen;
  }

  checksOf(step: number): readonly Check[] {
    return this.#checks.get(step) ?? [];
  }

  #assess(now: number): { checks: Check[]; isOpen: boolean } {
    if (this.#current?.step.verb !== 'expect') return { checks: [], isOpen: false };
    const { step, begunAt, via, goals, reading } = this.#current;
    const context: Context = {
      record: this.record,
      find: this.find,
      begunAt,
      now,
      via,
      goals,
      reading,
      exports: this.#exports,
    };
    const assessed = subjectsOf(step.args).map(({ id, assess }) => ({ id, each: assess(context) }));
    return {
      checks: assessed.map(({ id, each }) =>
        combine(
          checkId({ step: step.number, kind: id }),
          each.map(({ isOpen, ...finding }) => finding),
        ),
      ),
      isOpen: assessed.some(({ each }) => each.some(({ isOpen }) => isOpen)),
    };
  }

  finish(): Judgement {
    const { steps, blindSpot } = this.record;
    const checks = steps.flatMap((step) => {
      const own = this.#checks.get(step.number) ?? unreached(step);
      const needsTraffic = step.verb === 'expect' && 'working' in step.args;
      return needsTraffic ? unlessUnseen(own, blindSpot) : own;
    });
    return { checks };
  }
}

function unreached(step: Step): Check[] {
  const kinds = step.verb === 'expect' ? subjectsOf(step.args).map(({ id }) => id) : [failureId(step) ?? []].flat();
  return kinds.map((kind) => ({
    id: checkId({ step: step.number, kind }),
    ...inconclusive(`Step ${step.number} (${describeStep(step)}) was not judged: the run broke off before.`),
  }));
}
