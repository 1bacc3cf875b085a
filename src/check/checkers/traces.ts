import { isDeepStrictEqual } from 'node:util';
import { counted, figure, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import type { Event, EventOf } from '../../history/events.js';
import type { Sighting } from '../../history/tracers.js';
import { firstTraceOf, type StepOf } from '../../scenario/steps.js';
import { routeOfTracer, type Trace, type TraceRoute } from '../../scenario/trace.js';
import type { Checker, Judgement } from '../checker.js';
import { checkId } from '../id.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';
import { type Check, type Finding, fail, inconclusive, pass } from '../verdict.js';

/** What the broker writes into a message as it dead-letters or delivers it. Every other header is compared. */
const BROKERS_HEADERS = /^x-((first|last)-death-(queue|reason|exchange)|delivery-count|acquired-count)$/;
const MOST_TOLD = 3;
const MOST_KEPT = 50;

/** One tracer that did not fare as it had in the first trace. `how` completes "3 tracers through ...". */
interface Difference {
  readonly n: number;
  readonly how: string;
  readonly isMissing?: true;
}

function nameOf({ exchange, routingKey, headers, expiration }: TraceRoute): string {
  const way = exchange === '' ? `the name ${routingKey}` : `${exchange} with the key ${JSON.stringify(routingKey)}`;
  return `${way}${headers ? ` and the headers ${JSON.stringify(headers)}` : ''}${expiration ? ` to expire in ${expiration}` : ''}`;
}

function placeOf({ queue, from }: Sighting): string {
  return from === null ? queue : `${queue} as a dead letter of ${from}`;
}

function partsOf({ exchange, routingKey, sum, properties, headers }: Sighting): Map<string, unknown> {
  return new Map<string, unknown>([
    ['routing key', routingKey],
    ['exchange', exchange],
    ['checksum of the body', sum],
    ...Object.entries(properties).map(([name, value]) => [`property ${name}`, value] as const),
    ...Object.entries(headers).flatMap(([name, value]) =>
      BROKERS_HEADERS.test(name) ? [] : [[`header ${name}`, value] as const],
    ),
  ]);
}

function changesBetween(first: Sighting, later: Sighting): string[] {
  const [before, after] = [partsOf(first), partsOf(later)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((part) => {
    if (isDeepStrictEqual(before.get(part), after.get(part))) return [];
    if (!after.has(part)) return `without the ${part}`;
    const was = before.has(part) ? ` in place of ${JSON.stringify(before.get(part))}` : '';
    return `with the ${part} ${JSON.stringify(after.get(part))}${was}`;
  });
}

/** A tracer may come more than once, since the broker promises no more than at least once. */
function differencesBetween(
  first: readonly Sighting[],
  later: readonly Sighting[],
  isWhole: (each: Sighting) => boolean,
): Difference[] {
  const keyOf = ({ n, queue, from }: Sighting): string => JSON.stringify([n, queue, from]);
  const [before, after] = [grouped(first, keyOf), grouped(later, keyOf)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key): Difference | Difference[] => {
    const [was, is] = [before.get(key) ?? [], after.get(key) ?? []];
    const one = (was[0] ?? is[0]) as Sighting;
    const { n } = one;
    if (was.length === 0) return { n, how: `also reached ${placeOf(one)}` };
    const isAlike = (a: Sighting, b: Sighting): boolean => !isWhole(a) || changesBetween(a, b).length === 0;
    const lacking = was.find((each) => !is.some((other) => isAlike(each, other)));
    const changed = is.find((each) => !was.some((other) => isAlike(other, each)));
    if (changed) return { n, how: `reached ${placeOf(one)} ${listed(changesBetween(lacking ?? one, changed))}` };
    return lacking ? { n, how: `did not reach ${placeOf(one)}`, isMissing: true } : [];
  });
}

/** Compares each `trace` that is `like` another with that one, so the truth is what the broker did the first time. */
export class TraceChecker implements Checker {
  /** By the step of the trace. */
  readonly #sent = new Map<number, EventOf<'tracers'>>();
  readonly #sightings = new Map<number, EventOf<'traced'>[]>();
  /** By the name of the trace. */
  readonly #collected = new Map<string | undefined, { step: number; t: number }>();

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type === 'tracers') this.#sent.set(event.step, event);
    else if (event.type === 'traced') {
      if (!this.#sightings.get(event.step)?.push(event)) this.#sightings.set(event.step, [event]);
    } else if (event.type === 'stepDone') {
      const step = this.record.step(event.step);
      if (step.verb === 'collect') this.#collected.set(step.args, event);
    }
  }

  #isStream({ queue }: Sighting): boolean {
    return this.record.labels.queue(queue).type === 'stream';
  }

  /** A tracer that can expire need not be delivered before it does. A stream shows nothing of a message's past. */
  #compared(step: number, trace: Trace): EventOf<'traced'>[] {
    const queues = new Set(this.record.labels.select(...trace.compare).map(({ label }) => label));
    return (this.#sightings.get(step) ?? [])
      .filter(({ queue }) => queues.has(queue))
      .map((each) => (this.#isStream(each) ? { ...each, from: null } : each))
      .filter(({ n, from }) => from !== null || !routeOfTracer(trace, n)?.expiration);
  }

  /** For a live run: whether all that the first trace delivered has come again. Only the final drain reads a stream. */
  standingOf(step: StepOf<'trace'>): 'first' | 'complete' | 'short' {
    const { number, args } = firstTraceOf(this.record.steps, step);
    if (number === step.number) return 'first';
    const expected = this.#compared(number, args).filter((each) => !this.#isStream(each));
    const differences = differencesBetween(expected, this.#compared(step.number, args), () => false);
    return differences.some(({ isMissing }) => isMissing) ? 'short' : 'complete';
  }

  /** RabbitMQ promises the order of one channel's messages, unless they were dead-lettered, shovelled or requeued. */
  #overtaken(sightings: readonly Sighting[], trace: Trace): Difference[] {
    const direct = sightings.filter((each) => {
      const { exchange, routingKey } = routeOfTracer(trace, each.n) ?? {};
      const isOwnVhost = this.record.labels.queue(each.queue).vhost === trace.vhost;
      return (
        each.from === null &&
        each.exchange === exchange &&
        each.routingKey === routingKey &&
        isOwnVhost &&
        !this.#isStream(each)
      );
    });
    return [...grouped(direct, ({ queue }) => queue)].flatMap(([queue, all]) => {
      const seen = new Set<number>();
      const latest = new Map<number, number>();
      return all.flatMap(({ n, reader }) => {
        const isLate = !seen.has(n) && n < (latest.get(reader) ?? 0);
        seen.add(n);
        latest.set(reader, Math.max(n, latest.get(reader) ?? 0));
        return isLate ? { n, how: `reached ${queue} after one that was sent later` } : [];
      });
    });
  }

  #judge(step: StepOf<'trace'>): Finding {
    const { record } = this;
    const { number, args: trace } = firstTraceOf(record.steps, step);
    const [firstSent, sent] = [this.#sent.get(number), this.#sent.get(step.number)];
    if (!firstSent || !sent) return inconclusive(`The tracers of step ${step.number} were never sent.`);
    if (firstSent.reason !== undefined)
      return inconclusive(`The first tracers, of step ${number}, could not all be sent: ${firstSent.reason}.`);
    if (sent.reason !== undefined)
      return (sent.reason.includes('NOT_FOUND') ? fail : inconclusive)(
        `The tracers could not all be sent: ${sent.reason}.`,
      );

    const collected = this.#collected.get(step.as);
    const expected = this.#compared(number, trace);
    const inTime = this.#compared(step.number, trace).filter(
      (each) => this.#isStream(each) || each.t <= (collected?.t ?? Number.POSITIVE_INFINITY),
    );
    const isWhole = (each: Sighting): boolean => !this.#isStream(each);
    // What comes after `collect` is too late to count as delivered, and may still be where it should not.
    const all = [
      ...differencesBetween(expected, inTime, isWhole).filter(({ isMissing }) => isMissing),
      ...differencesBetween(expected, this.#compared(step.number, trace), isWhole).filter(
        ({ isMissing }) => !isMissing,
      ),
      ...this.#overtaken(inTime, trace),
    ];
    const isAllRead = record.labels
      .select(...trace.compare)
      .every(({ label, type }) => (collected && type !== 'stream') || record.queue(label).drained?.state === 'present');
    const wasRefused = (n: number): boolean => sent.unconfirmed.includes(n) && !firstSent.unconfirmed.includes(n);
    const isOpen = ({ n, isMissing }: Difference): boolean =>
      isMissing === true && (wasRefused(n) || !isAllRead || !(collected || record.ranAsWritten));
    const certain = all.filter((each) => !isOpen(each));
    const told = (some: readonly Difference[]): string[] =>
      [...grouped(some, ({ n, how }) => `${nameOf(routeOfTracer(trace, n) as TraceRoute)} ${how}`)].map(
        ([what, { length }]) => `${counted(length, 'tracer')} sent to ${what}`,
      );
    const confirmed = trace.routes.length * trace.count - sent.unconfirmed.length;
    const differences = told(certain.length > 0 ? certain : all);
    if (differences.length > 0) {
      const more = differences.length > MOST_TOLD ? `; and ${figure(differences.length - MOST_TOLD)} more` : '';
      const detail = `Unlike those of step ${number}, ${differences.slice(0, MOST_TOLD).join('; ')}${more}.`;
      const lost = new Set(certain.flatMap(({ n, isMissing }) => (isMissing ? n : []))).size;
      const evidence = { confirmed, lost, differences: differences.slice(0, MOST_KEPT) };
      return certain.length > 0
        ? fail(detail, evidence)
        : inconclusive(`${detail} But they were not confirmed, or their queues were not read to the end.`, evidence);
    }
    if (expected.length === 0) return inconclusive(`No tracer of step ${number} reached a queue that is compared.`);
    const queues = counted(new Set(expected.map(({ queue }) => queue)).size, 'queue');
    return pass(
      `The tracers of ${counted(trace.routes.length, 'route')} reached ${queues} as those of step ${number} had, with the same keys, properties, headers and order.`,
      { confirmed, lost: 0 },
    );
  }

  finish(): Judgement {
    const { steps } = this.record;
    const traces = steps.filter((step) => step.verb === 'trace');
    const checks = traces.flatMap((step): Check | [] => {
      const collect = steps.find(({ verb, args }) => verb === 'collect' && args === step.as);
      return 'like' in step.args
        ? { id: checkId({ step: (collect ?? step).number, kind: 'trace' }), ...this.#judge(step) }
        : [];
    });
    const unseen = traces.flatMap(({ number, args }) => {
      if ('like' in args || !this.#sent.has(number)) return [];
      const seen = new Set(this.#compared(number, args).map(({ n }) => routeOfTracer(args, n)));
      return args.routes.filter((route) => !seen.has(route)).map(nameOf);
    });
    return {
      checks,
      notJudged: notJudgedFor('The tracers sent to', unseen, 'the first time they reached no queue that is compared'),
    };
  }
}
