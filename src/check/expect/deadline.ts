import { timeSpan } from '../../base/formatting.js';
import type { Reading, ReadingOf } from '../../history/readings.js';
import { milliseconds } from '../../scenario/duration.js';
import { type Finding, inconclusive } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

/**
 * Judges the step's latest reading against a deadline. It fails only on a reading that was asked for after the
 * deadline, and passes only on one that came before it: anything between is the lab's slowness, not the broker's.
 */
export function byDeadline<Kind extends Reading['kind']>(
  kind: Kind,
  allowed: string,
  { reading: latest, begunAt, now, record }: Context,
  judge: (reading: ReadingOf<Kind>, elapsed: number) => Finding,
): Assessment {
  if (!latest) return pending(inconclusive('No node was asked.'));
  const due = begunAt + milliseconds(allowed);
  const finding =
    latest.reading.kind === kind
      ? judge(latest.reading as ReadingOf<Kind>, latest.t - begunAt)
      : unanswered(latest.reading);
  if (finding.verdict === 'pass') {
    if (latest.t <= due) return finding;
    return inconclusive(`${finding.detail} That was only seen after the ${allowed} allowed.`, finding.evidence);
  }
  // What is awaited may be the work of the lab's own clients, which stand still when it does.
  if (record.timeline.watchedBetween(begunAt, latest.asked) >= milliseconds(allowed)) return finding;
  return pending(
    inconclusive(`${finding.detail} It was watched for only ${timeSpan(now - begunAt)}.`, finding.evidence),
  );
}

export function unanswered(reading: Reading): Finding {
  return inconclusive(`The cluster did not say: ${reading.kind === 'unanswered' ? reading.reason : 'no reading'}.`);
}
