// A user's own clients: what they reported, and whether they kept working.

import { counted } from '../base/formatting.js';
import type { EventOf } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { StepOf } from '../scenario/steps.js';
import type { Consumer } from './delivery-log.js';
import type { PublishLog } from './publish-log.js';
import type { Timeline } from './timeline.js';
import { type Check, fail, inconclusive, pass } from './verdict.js';

/** One `client` step, over all its program's lives. */
export class Program<Role extends PublishLog | Consumer = PublishLog | Consumer> {
  reports = 0;
  lastReportAt = Number.NEGATIVE_INFINITY;
  /** When it first reported a message in the step that is in progress. */
  firstReportInStep: number | undefined;
  isRunning = true;
  /** The first exit that nobody asked for and that it had not announced. */
  crash: EventOf<'exited'> | undefined;
  /** The first wait in which it reported nothing. What it says later, as when it is ended, does not undo that. */
  stall: (EventOf<'awaited'> & { readonly hadReported: boolean }) | undefined;
  /** A step ended it, so the ending could not see whether it was still at work. */
  wasEndedEarly = false;
  readonly #receipts = new Set<string>();

  constructor(
    readonly step: StepOf<'client'>,
    readonly role: Role,
    /** The ids that it reported more often than they turned up. */
    readonly overreported: () => string[] = () => [],
  ) {}

  get name(): string {
    return this.step.as ?? `step-${this.step.number}`;
  }

  /** Returns false if it has said this before, with the same receipt. Saying it again is then no sign of life either. */
  report({ id, receipt, t }: EventOf<'claim'>): boolean {
    if (receipt !== undefined && this.#receipts.has(`${id} ${receipt}`)) return false;
    if (receipt !== undefined) this.#receipts.add(`${id} ${receipt}`);
    this.reports++;
    this.lastReportAt = t;
    this.firstReportInStep ??= t;
    return true;
  }

  awaited(event: EventOf<'awaited'>): void {
    if (this.lastReportAt <= event.since) this.stall ??= { ...event, hadReported: this.reports > 0 };
  }

  exited(event: EventOf<'exited'>, isEnding: boolean): void {
    this.isRunning = false;
    this.wasEndedEarly = event.isAsked && !isEnding;
    if (!event.isAsked && !event.isDone) this.crash ??= event;
  }

  restarted(): void {
    this.isRunning = true;
    this.wasEndedEarly = false;
  }
}

export function crashOf({ name, crash }: Program): string {
  const unfinished = crash?.how === 'code 0' ? ', without saying "done"' : '';
  return `${name} exited by itself with ${crash?.how}${unfinished}${crash?.lastWords ? `: ${crash.lastWords}` : ''}`;
}

function conductOf(
  program: Program,
  timeline: Timeline,
): { did: 'work' | 'crash' | 'stall' | undefined; told: string } {
  const { name, reports, crash, stall, wasEndedEarly, step } = program;
  const verb = step.args.to ? 'sent' : 'processed';
  if (crash) return { did: 'crash', told: crashOf(program) };
  if (stall) {
    const watched = timeline.watchedBetween(stall.since, stall.t);
    if (watched < milliseconds(step.args.patience) / 2)
      return { did: undefined, told: `The lab did not watch ${name} for long enough` };
    let cause = 'it hangs, or never reconnected';
    if (stall.connections === 0)
      cause = `it has no connection, so it never ${stall.hadReported ? 'reconnected' : 'connected'}`;
    return {
      did: 'stall',
      told: `${name} printed no "${verb}" line for ${step.args.patience} on a whole cluster: ${cause}`,
    };
  }
  if (reports === 0) return { did: undefined, told: `${name} never printed a "${verb}" line, so it proves nothing` };
  const conduct = wasEndedEarly ? 'did not crash before a step ended it' : 'neither crashed nor stalled';
  return { did: 'work', told: `${name} said that it ${verb} ${counted(reports, 'message')}, and ${conduct}` };
}

/** Messages that share an id cannot be told apart, so the one that arrived would hide the loss of the others. */
function judgeIds(program: Program): Check[] {
  const ids = program.overreported();
  if (ids.length === 0) return [];
  const detail =
    `${program.name} said "sent" more often than a message came, for ${counted(ids.length, 'id')} such as ` +
    `${JSON.stringify(ids[0])}. That could hide a loss: give each message an id of its own, over restarts too.`;
  return [
    { id: `client:${program.name}:ids`, ...inconclusive(detail, { first: ids.slice(0, 10).map((id) => ({ id })) }) },
  ];
}

export function judgeProgram(program: Program, timeline: Timeline, asWritten: boolean): Check[] {
  return [...judgeConduct(program, timeline, asWritten), ...judgeIds(program)];
}

function judgeConduct(program: Program, timeline: Timeline, asWritten: boolean): Check[] {
  const { should } = program.step.args;
  if (should === 'any') return [];
  const id = `client:${program.name}`;
  const { did, told } = conductOf(program, timeline);
  if (did === undefined) return [{ id, ...inconclusive(`${told}.`) }];
  if (!asWritten) return [{ id, ...inconclusive(`${told}, but the scenario did not run as written.`) }];
  if (did === should) return [{ id, ...pass(`${told}${should === 'work' ? '' : ', as expected'}.`) }];
  return [{ id, ...fail(`${told}${should === 'work' ? '' : `; it should ${should}`}.`) }];
}
