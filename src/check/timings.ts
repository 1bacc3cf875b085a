import { timeSpan } from '../base/formatting.js';
import { milliseconds } from '../scenario/duration.js';
import type { Outcome } from '../scenario/schema.js';
import type { RunRecord } from './record.js';
import type { Stall } from './result.js';
import { type Cause, nameOf } from './timeline.js';
import { type Finding, fail, inconclusive, pass, worst } from './verdict.js';

export function judgeStalls(queue: string, maxStall: string, record: RunRecord): Finding {
  const pooled = record.stalls.pooled(queue).sort((a, b) => b.ms - a.ms);
  const [longest] = pooled;
  const tests = record.timeline.causes.filter(({ kind }) => kind !== 'repair');
  const harms = tests.filter(({ kind }) => kind === 'harm');
  const during = tests.length === 0 ? '' : ` during a ${harms.length > 0 ? 'fault' : 'change'}`;
  const idle = inconclusive(`No publisher was waiting for confirms of ${queue}${during}.`);
  if (!longest) return idle;
  const allowed = milliseconds(maxStall);
  const said = ({ ms, ended, step, from, to }: Stall): string => {
    const begin = record.timeline.causes.find((cause) => cause.step === step)?.begin ?? from;
    const when = begin - from > Math.max(1000, to - begin) ? ', until after' : ' after';
    return `${queue} stalled for ${ended ? '' : 'at least '}${timeSpan(ms)}${when} ${nameOf(record.step(step))}; ${maxStall} was allowed`;
  };
  // Publishers take turns, so a gap can be as long as the time between one publisher's messages with nothing wrong.
  const slack = (from: number, to: number): number => {
    const present = record.queue(queue).publishLogs.filter((o) => o.startedAt < to && (o.stoppedAt ?? to) > from);
    const throughout = present.filter((o) => o.startedAt <= from && (o.stoppedAt ?? to) >= to);
    const intervals = (some: typeof present): number[] => some.map(({ everyMs }) => everyMs ?? 0);
    return throughout.length > 0 ? Math.min(...intervals(throughout)) : Math.max(0, ...intervals(present));
  };
  const guilty = pooled.find(({ from, to }) => record.timeline.watchedBetween(from, to) - slack(from, to) > allowed);
  if (guilty) return fail(`${said(guilty)}.`, { ...guilty });
  if (longest.to - longest.from > allowed) {
    return inconclusive(`${said(longest)}. The publish rate, or a lag in the lab, could explain that.`, { ...longest });
  }
  const endless = pooled.find(({ ended }) => !ended);
  if (endless)
    return inconclusive(`${said(endless)}, and the stall had not ended when publishing did.`, { ...endless });
  if (record.queue(queue).wasBypassed) {
    return inconclusive(
      `${said(longest)}, but publishes went on while it was gone or not bound for certain, and can be confirmed without it.`,
    );
  }
  // Short gaps from before the first fault say nothing of the faults.
  const firstTest = (harms[0] ?? tests[0])?.step ?? 0;
  if (!pooled.some(({ step }) => step >= firstTest)) return idle;
  // Nor do those of a publisher that began when they were over.
  if (harms.length > 0 && !tests.some((test) => (test.step ?? 0) >= firstTest && wasMet(test, queue, record)))
    return idle;
  const unseen = harms.find((harm) => longestUnseenStall(harm, queue, record) > allowed);
  if (unseen)
    return inconclusive(
      `${said(longest)}, but publishing began only after ${unseen.what}, so that stall was not seen whole.`,
    );
  if (!record.ranAsWritten) return inconclusive(`${said(longest)}, but the scenario did not run as written.`);
  return pass(`${said(longest)}.`, { ...longest });
}

/** If publishing began in the middle of the fault, then the queue may have stalled from its beginning until the first confirm. */
function longestUnseenStall(harm: Cause, queue: string, { stalls, timeline }: RunRecord): number {
  const watch = stalls.watches(queue).find(({ to }) => to >= harm.begin);
  if (!watch || watch.from <= harm.begin || watch.from >= timeline.servedAfter(harm)) return 0;
  return (watch.firstConfirmAt ?? watch.to) - harm.begin;
}

/** The steps whose faults came and went with no publisher of the queue waiting for confirms. */
export function unwatchedFaults(queue: string, record: RunRecord): number[] {
  const harms = record.timeline.causes.filter(({ kind }) => kind === 'harm');
  return harms.flatMap((harm) => (wasMet(harm, queue, record) ? [] : (harm.step ?? [])));
}

function wasMet(cause: Cause, queue: string, record: RunRecord): boolean {
  const askers = record.queue(queue).publishLogs.filter(({ step, isExternal }) => step.args.confirms || isExternal);
  return askers.some((o) => o.startedAt < record.timeline.endOf(cause) && (o.stoppedAt ?? cause.begin) >= cause.begin);
}

/** It passes on just the evidence that would fail a `maxStall` of the same length, and fails where that would pass. */
export function judgeOutage(queue: string, minStall: string, record: RunRecord): Finding {
  const found = judgeStalls(queue, minStall, record);
  const detail = found.detail.replace(`; ${minStall} was allowed`, `; over ${minStall} was expected`);
  if (found.verdict === 'fail' && !record.ranAsWritten)
    return inconclusive(`${detail} But the scenario did not run as written.`);
  return {
    ...found,
    detail,
    verdict: ({ pass: 'fail', fail: 'pass', inconclusive: 'inconclusive' } as const)[found.verdict],
  };
}

/** Judges each `publish` step to the queue by itself, or only the one that `sender` names. */
export function judgeLatency(
  queue: string,
  sender: string | undefined,
  { over, under }: NonNullable<Outcome['medianLatency']>,
  record: RunRecord,
): Finding {
  const bounds = [over && `over ${over}`, under && `under ${under}`].filter(Boolean).join(' and ');
  const throughputs = [...record.queue(queue).throughputs].filter(
    ([step]) => sender === undefined || record.steps[step - 1]?.as === sender,
  );
  const findings = throughputs.map(([step, throughput]): Finding => {
    const subject = `${queue} (from ${sender ?? `the publisher of step ${step}`})`;
    const median = throughput.figures().latencyMs?.p50;
    if (median === undefined) return inconclusive(`No message to ${subject} was confirmed, so it has no latency.`);
    const said = `${subject}: the median confirm took ${median.toFixed(1)} ms; ${bounds} was expected`;
    if (!record.ranAsWritten) return inconclusive(`${said}, but the scenario did not run as written.`);
    if (over !== undefined && median <= milliseconds(over)) return fail(`${said}.`, { median });
    const isUnder = under === undefined || median < milliseconds(under);
    const [from, to] = throughput.span;
    // A standstill delays only the confirms that are under way, so it takes a good share of the time to move the median.
    const mayBeLabsDoing = record.timeline.lagBetween(from, to) > (to - from) / 4;
    if (mayBeLabsDoing && (over !== undefined || !isUnder))
      return inconclusive(`${said}. A lag in the lab could explain that.`, { median });
    return (isUnder ? pass : fail)(`${said}.`, { median });
  });
  const verdict = worst(findings.map((each) => each.verdict));
  return findings.find((each) => each.verdict === verdict) ?? inconclusive(`Nothing was published to ${queue}.`);
}
