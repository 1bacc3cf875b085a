import { counted } from '../base/formatting.js';

export type Verdict = 'pass' | 'inconclusive' | 'fail';

export interface Finding {
  readonly verdict: Verdict;
  readonly detail: string;
  /** Ids, times and terms. Times are on the history's clock. */
  readonly evidence?: Readonly<Record<string, unknown>>;
}

export interface Check extends Finding {
  /** The same in every run of a scenario. */
  readonly id: string;
}

const RANK: readonly Verdict[] = ['pass', 'inconclusive', 'fail'];

/** Nothing at all is not a pass. */
export function worst(verdicts: readonly Verdict[]): Verdict {
  return RANK.findLast((verdict) => verdicts.includes(verdict)) ?? 'inconclusive';
}

function finding(verdict: Verdict): (detail: string, evidence?: Finding['evidence']) => Finding {
  return (detail, evidence) => (evidence ? { verdict, detail, evidence } : { verdict, detail });
}

export const pass = finding('pass');
export const fail = finding('fail');
export const inconclusive = finding('inconclusive');

/** One check for all the copies of a queue: the worst finding speaks for them. */
export function combine(id: string, findings: readonly Finding[]): Check {
  const verdict = worst(findings.map((each) => each.verdict));
  const alike = findings.filter((each) => each.verdict === verdict);
  const first = alike[0] ?? inconclusive('There was nothing to judge.');
  if (findings.length <= 1) return { id, ...first };
  const share = alike.length === findings.length ? 'All' : `${alike.length} of`;
  return { id, ...first, detail: `${first.detail} ${share} ${counted(findings.length, 'queue')} got this verdict.` };
}

/** Checks that rest on the run's traffic have no verdict if some of it went unseen. `blindSpot` completes "But ...". */
export function unlessUnseen(checks: readonly Check[], blindSpot: string | undefined): Check[] {
  return checks.map((check) =>
    blindSpot === undefined || check.verdict === 'inconclusive'
      ? check
      : { id: check.id, ...inconclusive(`${check.detail} But ${blindSpot}.`) },
  );
}
