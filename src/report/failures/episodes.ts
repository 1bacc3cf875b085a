import { grouped } from '../../base/grouped.js';
import type { FaultRecord, Result } from '../../check/result.js';
import type { Symptom } from '../../check/symptoms.js';
import { FAULTS } from '../../scenario/faults.js';

/** The faults between two `examine` steps, and the time from the first of them until the next episode. */
export interface Episode {
  readonly faults: readonly FaultRecord[];
  readonly from: number;
  readonly to: number;
}

export function harmsOf({ faults }: Result): FaultRecord[] {
  return faults.filter(({ fault, step }) => step !== null && FAULTS[fault].harms);
}

/** The cluster was whole at each earlier `examine` step, so a symptom's cause lies in these. There is at least one. */
export function episodesOf(result: Result, { when }: Symptom): Episode[] {
  const harms = harmsOf(result);
  if (!when || harms.length === 0) return [{ faults: harms, from: -Infinity, to: Infinity }];
  const looks = result.steps.flatMap((text, index) => (text.startsWith('examine ') ? index + 1 : []));
  const runs = [...grouped(harms, ({ step }) => looks.findLast((look) => look < (step ?? 0))).values()];
  const all = runs.map((faults, index) => ({
    faults,
    from: index === 0 ? -Infinity : (faults[0] as FaultRecord).begin,
    to: runs[index + 1]?.[0]?.begin ?? Infinity,
  }));
  if ('from' in when) return all.filter(({ from, to }) => from <= when.to && to > when.from);
  return [all.findLast(({ faults }) => (faults[0]?.step ?? 0) <= when.step) ?? (all[0] as Episode)];
}
