// One answer for files that describe several clusters.
import { ALL_FILES, type Audit } from '../../definitions/audit.js';
import type { Health } from './live/health.js';

/** What `audit --json` prints: the audit of the worst cluster, and that of each if there are several. */
export interface Audits extends Audit, Partial<Pick<Health, 'health' | 'incidents'>> {
  readonly clusters?: readonly Audit[];
}

const WORST_FIRST = ['fail', 'inconclusive', 'pass'];

export function overall(audits: readonly Audit[]): Audits {
  const rank = ({ verdict }: Audit): number => WORST_FIRST.indexOf(verdict);
  const worst = audits.reduce((most, each) => (rank(each) < rank(most) ? each : most));
  if (audits.length === 1) return worst;
  // A waiver that one cluster uses must stay in the file.
  const unusedWaivers = worst.unusedWaivers.filter((each) =>
    audits.every((audit) => audit.unusedWaivers.includes(each)),
  );
  const notJudged = new Map(
    audits.flatMap((audit) => audit.notJudged).map((each) => [`${each.what} ${each.why}`, each]),
  );
  const clusters = audits.map((audit) => ({ ...audit, unusedWaivers }));
  return { ...worst, unusedWaivers, notJudged: [...notJudged.values()], clusters };
}

/** A finding about the running cluster is as severe as an error. */
export function withHealth(audit: Audit, { health, incidents, doubts, limits, notes, files }: Health): Audits {
  const fails = audit.verdict === 'fail' || (health.length > 0 && audit.failOn !== 'never');
  return {
    ...audit,
    verdict: fails ? 'fail' : doubts.length > 0 ? 'inconclusive' : audit.verdict,
    files: [...new Set([...audit.files, ...files])],
    // With only logs, the doubts say better than this what is missing.
    notJudged: [
      ...doubts,
      ...audit.notJudged.filter(({ what }) => what !== ALL_FILES || doubts.length === 0),
      ...limits,
    ],
    notes: [...audit.notes, ...notes],
    health,
    incidents,
  };
}
