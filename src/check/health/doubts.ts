// What one look shows that may be meant, or may be broken. It is named wherever a cluster is examined.
import type { ClusterState } from '../../history/cluster-state.js';
import { notJudgedFor } from '../not-judged.js';
import type { NotJudged } from '../result.js';
import { titleOf } from './diagnosis.js';
import { restrictedNodes } from './nodes.js';

export function doubtsAbout(clusters: readonly ClusterState[]): NotJudged[] {
  const groups = clusters.flatMap(({ groups }) => groups);
  return [
    ...restrictedNodes(clusters),
    ...notJudgedFor(
      'The lack of a vote for the member of',
      groups.flatMap((group) =>
        group.members.flatMap(({ node, vote }) => (vote === 'non_voter' ? `${titleOf(group)} on ${node}` : [])),
      ),
      'it may be meant, but a non-voter never gets one and counts towards no majority',
    ),
    ...notJudgedFor(
      'Whether another queue takes the dead letters of',
      groups.filter(({ counts }) => (counts?.pendingDeadLetters ?? 0) > 0).map(titleOf),
      'they may be on their way, have no route, or wait for a queue that is full or down',
    ),
  ];
}
