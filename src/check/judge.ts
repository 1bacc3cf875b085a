import { timeSpan } from '../base/formatting.js';
import type { Event, EventOf } from '../history/events.js';
import { describeStep } from '../scenario/describe.js';
import { type Scenario, scenarioSchema } from '../scenario/schema.js';
import { type Step, toleratesFailure } from '../scenario/steps.js';
import { type Entry, type OnMissing, settle } from './accounts.js';
import { alertsOf } from './alerts/coverage.js';
import { subjectsOf } from './expect/assess.js';
import type { Context } from './expect/context.js';
import { type ExternalClient, judgeExternalClient } from './external-client.js';
import { failureChecks, failureId } from './failures.js';
import { judgeConsumers, judgeMessages } from './general.js';
import { Losses } from './losses/losses.js';
import { outcomeChecks } from './outcomes.js';
import type { PublishLog } from './publish-log.js';
import { RunRecord } from './record.js';
import { type Footprint, lagWithin, type Result } from './result.js';
import { judgeService, unlessUnread } from './services/checks.js';
import { figuresOf, type Missing } from './services/figures.js';
import { bookRepeats } from './services/repeats.js';
import { tabulate } from './tabulate.js';
import { type Check, combine, type Finding, inconclusive, pass, worst } from './verdict.js';

interface StepInProgress {
  readonly step: Step;
  readonly begunAt: number;
  readonly via: readonly string[] | undefined;
  readonly goals: Map<string, number>;
  readonly firstClaims: Map<ExternalClient, number>;
  /** What the broker answered, for a step that expects a failure. */
  readonly answers: Event[];
  toolFailed?: true;
  reading?: EventOf<'reading'>;
}

/** Looks over the judge's shoulder, for a report that needs more than the result holds. */
export interface Observer {
  /** Called once the record has taken the event. */
  event(event: Event, record: RunRecord): void;
  missing(queue: string, publishLog: PublishLog, seq: number): void;
}

/** A check as it stands on a damaged history. */
function doubted(check: Check): Check {
  if (check.verdict !== 'fail') return check;
  return { ...check, detail: `${check.detail} The history is damaged, so this may not be the broker's doing.` };
}

/** The one judge: it takes a history event by event, from a live run or from a file, and gives the same result. */
export class Judge {
  #start: EventOf<'start'> | undefined;
  #record: RunRecord | undefined;
  #current: StepInProgress | undefined;
  /** Format 1 could end an `expect` step on old evidence. What came after it, before the next fault, may still decide it. */
  #endedEarly: StepInProgress[] = [];
  #end: EventOf<'end'> | undefined;
  #lastAt = 0;
  #stepsDone = 0;
  #footprint: { diskBytes: number; memoryBytes: number } | undefined;
  readonly #footprints: Footprint[] = [];
  readonly #mishaps: string[] = [];
  readonly #stepChecks = new Map<number, Check[]>();

  constructor(private readonly observer?: Observer) {}

  /** Undefined until the history has begun. */
  get record(): RunRecord | undefined {
    return this.#record;
  }

  take(event: Event): void {
    this.#lastAt = event.t;
    if (event.type === 'start') {
      this.#record = new RunRecord(scenarioSchema.parse(event.scenario) as Scenario, event.format);
      this.#start = event;
      this.observer?.event(event, this.#record);
      return;
    }
    const record = this.#record;
    if (!record) throw new Error('the history does not begin with "start"');
    record.take(event);
    this.observer?.event(event, record);
    if (this.#endedEarly.length > 0) this.#reassess(event, record);
    switch (event.type) {
      case 'step': {
        const step = record.step(event.step);
        this.#current = {
          step,
          begunAt: event.t,
          via: event.nodes,
          goals: new Map(),
          firstClaims: new Map(),
          answers: [],
        };
        break;
      }
      case 'ctl':
        this.#current?.answers.push(event);
        if (this.#current && event.exitCode !== 0 && !toleratesFailure(this.#current.step))
          this.#current.toolFailed = true;
        break;
      case 'begin':
      case 'refusal':
      case 'booted':
        this.#current?.answers.push(event);
        break;
      case 'claim': {
        const program = record.programs.get(event.client);
        const firstClaims = this.#current?.firstClaims;
        if (program?.lastClaimAt === event.t && !firstClaims?.has(program)) firstClaims?.set(program, event.t);
        break;
      }
      case 'slept':
        this.#mishaps.push(
          `The machine slept for ${timeSpan(event.ms)}, or its clock was set, so no time after that can be trusted.`,
        );
        break;
      case 'reading':
        this.#read(event);
        break;
      case 'stepDone':
        if (this.#current?.step.number !== event.step) throw new Error(`step ${event.step} ends and never began`);
        if (record.timeline.faults.at(-1)?.effect === null || this.#current.toolFailed) {
          this.#mishaps.push(`Step ${event.step} (${describeStep(this.#current.step)}) did not take effect.`);
        }
        if (this.#mishaps.length === 0) {
          const { step, answers } = this.#current;
          this.#stepChecks.set(event.step, [...this.#assess(event.t).checks, ...failureChecks(step, answers)]);
        }
        if (record.format === 1 && this.#mishaps.length === 0 && this.isOpen(event.t))
          this.#endedEarly.push(this.#current);
        this.#stepsDone++;
        this.#current = undefined;
        break;
      case 'abandoned': {
        const step = record.steps[(event.step ?? 0) - 1];
        this.#mishaps.push(
          `${step ? `Step ${step.number} (${describeStep(step)})` : 'The lab'} could not go on: ${event.reason}.`,
        );
        break;
      }
      case 'crashed':
        this.#current?.answers.push(event);
        if (!event.foreseen) this.#mishaps.push(`The broker on ${event.node} exited by itself: ${event.reason}.`);
        break;
      case 'end':
        this.#end = event;
        break;
      default:
    }
  }

  #read(event: EventOf<'reading'>): void {
    const step = this.#current?.step;
    if (this.#current && step?.number === event.step) {
      const { goals } = this.#current;
      for (const [queue, { committed }] of Object.entries(
        event.reading.kind === 'replicas' ? event.reading.replicas : {},
      )) {
        if (!goals.has(queue)) goals.set(queue, committed);
      }
      this.#current.reading = event;
    }
    if (event.reading.kind !== 'footprint') return;
    const { diskBytes, memoryBytes } = event.reading;
    if (this.#footprint && step?.verb === 'measure') {
      this.#footprints.push({
        step: step.number,
        queue: step.args,
        diskBytes: diskBytes - this.#footprint.diskBytes,
        memoryBytes: memoryBytes - this.#footprint.memoryBytes,
      });
    }
    this.#footprint = { diskBytes, memoryBytes };
  }

  /** Whether more waiting could still change the verdict of the `expect` step in progress. */
  isOpen(now: number): boolean {
    return this.#assess(now).isOpen;
  }

  #reassess({ type, t }: Event, { timeline }: RunRecord): void {
    if (timeline.since.kind !== 'start') this.#endedEarly = [];
    if (type !== 'confirmed') return;
    this.#endedEarly = this.#endedEarly.filter((ended) => {
      const { checks } = this.#assess(t, ended);
      const hasPassed = checks.every(({ verdict }) => verdict === 'pass');
      if (hasPassed) this.#stepChecks.set(ended.step.number, checks);
      return !hasPassed;
    });
  }

  #assess(now: number, current = this.#current): { checks: Check[]; isOpen: boolean } {
    if (!this.#record || current?.step.verb !== 'expect') return { checks: [], isOpen: false };
    const { step, begunAt, via, goals, firstClaims, reading } = current;
    const context: Context = { record: this.#record, begunAt, now, via, goals, firstClaims, reading };
    const assessed = subjectsOf(step.args).map(({ id, assess }) => ({ id, each: assess(context) }));
    return {
      checks: assessed.map(({ id, each }) =>
        combine(
          `step-${step.number}:${id}`,
          each.map(({ isOpen, ...finding }) => finding),
        ),
      ),
      isOpen: assessed.some(({ each }) => each.some(({ isOpen }) => isOpen)),
    };
  }

  checksOf(step: number): readonly Check[] {
    return this.#stepChecks.get(step) ?? [];
  }

  /** Call once, after the last event. `damage` is what the reader found wrong with the file. */
  result(dir: string, damage?: string): Result {
    const record = this.#record;
    const entries = new Map<string, Entry[]>(record?.labels.queues.map(({ label }) => [label, []]));
    const services = record?.services.all ?? [];
    const missing: Missing[] = [];
    const losses = record && new Losses(record);
    const onMissing: OnMissing = (entry, copy, count) => {
      const { publishLog, queue } = entry;
      if (!copy.isRepeat) {
        if (services.length > 0) missing.push({ queue, publishLog, seq: copy.seq });
        this.observer?.missing(queue, publishLog, copy.seq);
      }
      return losses?.add(entry, copy, count) ?? false;
    };
    for (const copies of record?.publishLogs.map((publishLog) => record.copiesOf(publishLog)) ?? []) {
      for (const entry of settle(copies, onMissing)) entries.get(entry.queue)?.push(entry);
    }
    const all = [...entries.values()].flat();
    if (record) for (const entry of all) bookRepeats(entry, record, onMissing);
    const stalls = record?.stalls.finish(this.#lastAt) ?? [];
    const asWritten = this.#mishaps.length === 0 && this.#stepsDone === record?.steps.length;

    let checks: Check[] = [];
    if (record && losses) {
      checks.push(...record.steps.flatMap((step) => this.#finalChecksOf(step)));
      const ending = { record, entries, losses, asWritten };
      checks.push(...record.labels.keys.flatMap((key) => outcomeChecks(key, ending)));
      checks.push(
        ...[...record.programs.values()].flatMap((each) => judgeExternalClient(each, record.timeline, asWritten)),
      );
      checks.push(...judgeConsumers(record), ...record.ownErrors.checks(), ...judgeMessages(record, all));
      checks.push(...services.flatMap((service) => judgeService(service, record, asWritten)));
      checks = unlessUnread(checks, record);
    }
    if (damage !== undefined) checks = checks.map(doubted);
    checks.push({ id: 'run', ...this.#judgeRun(damage) });

    const start = this.#start;
    const spans = record?.timeline.lags ?? [];
    const { declared, ...tables } = tabulate(record, entries, losses);
    const alerts = record && alertsOf(record, { ...tables, stalls });
    return {
      format: 1,
      scenario: start?.scenario.name ?? 'unknown',
      variant: start?.variant ?? {},
      question: start?.scenario.question ?? null,
      seed: start?.seed ?? null,
      verdict: worst(checks.map(({ verdict }) => verdict)),
      dir,
      date: start?.date ?? null,
      environment: { ...start?.environment, queues: declared },
      steps: record?.steps.map(describeStep) ?? [],
      checks,
      ...tables,
      elections: record?.leaders.elections ?? [],
      stalls,
      faults: record?.timeline.faults ?? [],
      footprints: this.#footprints,
      lag: {
        spans,
        totalMs: Math.round(lagWithin(spans, 0, this.#lastAt)),
        missedTicks: record?.missedTicks ?? 0,
      },
      ...(record &&
        services.length > 0 && {
          services: Object.fromEntries(services.map((each) => [each.name, figuresOf(each, record, all, missing)])),
        }),
      ...(alerts && { alerts }),
    };
  }

  #finalChecksOf(step: Step): readonly Check[] {
    const ids = step.verb === 'expect' ? subjectsOf(step.args).map(({ id }) => id) : [failureId(step) ?? []].flat();
    if (ids.length === 0) return [];
    const unjudged = inconclusive(
      `Step ${step.number} (${describeStep(step)}) was not judged: the run broke off before.`,
    );
    return this.#stepChecks.get(step.number) ?? ids.map((id) => ({ id: `step-${step.number}:${id}`, ...unjudged }));
  }

  #judgeRun(damage: string | undefined): Finding {
    const end = this.#end;
    const steps = this.#record?.steps.length ?? 0;
    const flaws = [...this.#mishaps];
    if (damage !== undefined) flaws.push(`The history is damaged: ${damage}.`);
    else if (!end) flaws.push('The history has no end: the lab died, or the file was cut short.');
    else if (end.how === 'interrupted') flaws.push('The run was interrupted.');
    else if (end.how !== 'finished') flaws.push(`The run broke off: ${end.reason}.`);
    else if (flaws.length === 0 && this.#stepsDone !== steps)
      flaws.push(`Only ${this.#stepsDone} of ${steps} steps ran.`);
    return flaws.length > 0
      ? inconclusive(flaws.join(' '))
      : pass('Every step ran, every fault took effect, and the history is whole.');
  }
}
