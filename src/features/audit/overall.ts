// One answer for files that describe several clusters.
import type { Audit } from '../../definitions/audit.js';

/** What `audit --json` prints: the audit of the worst cluster, and that of each if there are several. */
export interface Audits extends Audit {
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
