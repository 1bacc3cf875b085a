// What is wrong with a standing cluster now. Nothing is excused as deliberate or given time to mend, as it is in a run.
import type { ClusterState } from '../../history/cluster-state.js';
import type { HealthId } from '../../rabbitmq/health.js';
import type { NotJudged } from '../result.js';
import { doubtsAbout } from './doubts.js';
import { Examination } from './examination.js';
import { findingOf, type HealthFinding } from './findings.js';
import { unexamined } from './nodes.js';

/** The nodes are not asked at the same instant, so one look at a busy cluster can show these in a sound one. */
const OF_THE_MOMENT: readonly HealthId[] = ['member-behind', 'membership-differs', 'topology-differs'];

export interface PresentHealth {
  readonly clusters: readonly ClusterState[];
  readonly health: readonly HealthFinding[];
  readonly notJudged: readonly NotJudged[];
}

/** Looks once, and again if that cannot tell. A look of a moment ago, given as `before`, mostly spares the second. */
export async function presentHealth(
  look: () => Promise<readonly ClusterState[]>,
  before?: readonly ClusterState[],
): Promise<PresentHealth> {
  const examination = new Examination();
  if (before) examination.take(before, 0, 0);
  examination.take(await look(), 0, 0);
  const apart = examination.findings.flatMap(({ id, node }) => (id === 'split-cluster' ? node : []));
  if (examination.findings.some(({ id, node }) => OF_THE_MOMENT.includes(id) && !apart.includes(node)))
    examination.take(await look(), 0, 0);
  const { clusters, findings } = examination;
  return {
    clusters,
    health: findings.map(findingOf),
    notJudged: [
      ...unexamined(clusters).map(({ what, reason }) => ({ what, why: `it could not be examined (${reason})` })),
      ...doubtsAbout(clusters),
    ],
  };
}
