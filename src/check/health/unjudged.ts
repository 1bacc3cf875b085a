// What the examination of a run's cluster saw, and gives no verdict on.
import { listed } from '../../base/formatting.js';
import type { ClusterState } from '../../history/cluster-state.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';
import type { NotJudged } from '../result.js';
import type { Diagnosis } from './diagnosis.js';
import { doubtsAbout } from './doubts.js';

const HIDES_ERRORS = /^log\.((console|default)\.level=(none|critical)$|console\.formatter(?!=plaintext$))/;

function subjectOf({ queue, subject = '' }: Diagnosis): string {
  return (
    queue ??
    (subject === 'store' ? 'the metadata store' : subject === 'coordinator' ? 'the stream coordinator' : subject)
  );
}

function uncoordinated({ nodes, groups }: ClusterState): string[] {
  const coordinator = groups.find(({ kind }) => kind === 'coordinator');
  const isLeftOut = (name: string): boolean => coordinator?.members.every(({ node }) => node !== name) ?? false;
  return nodes.flatMap(({ name, state }) => (state === 'running' && isLeftOut(name) ? name : []));
}

/** `deliberate` follow from destroyed nodes, or from what consumers were told to hold. `cutOff` are the consumers whose connection may be dead, and `waiting` the publishers that lack an answer. */
export function unjudgedHealth(
  { scenario, lossEvidence }: RunRecord,
  clusters: readonly ClusterState[],
  deliberate: readonly Diagnosis[],
  { cutOff, waiting }: Readonly<Record<'cutOff' | 'waiting', readonly string[]>>,
): NotJudged[] {
  const gone = clusters.flatMap(({ nodes }) => nodes.flatMap(({ name, state }) => (state === 'gone' ? name : [])));
  const destroyed = `the scenario took ${listed(gone)} away for good`;
  const lost = deliberate.filter(({ id }) => id !== 'member-down' && id !== 'unacked-without-consumer').map(subjectOf);
  const held = deliberate.filter(({ id }) => id === 'unacked-without-consumer').map(subjectOf);
  const emptied = gone.filter((name) => deliberate.some(({ node }) => node === name));
  const settings = Object.entries(scenario.cluster.config ?? {}).filter(([key, value]) =>
    HIDES_ERRORS.test(`${key}=${value}`),
  );
  return [
    ...notJudgedFor('The health of', lost, destroyed),
    ...notJudgedFor('The members on', emptied, destroyed),
    ...notJudgedFor('The unacked messages of', held, 'a consumer of the scenario holds them after its cancel'),
    ...doubtsAbout(clusters),
    ...notJudgedFor(
      'Whether the broker still answers the publisher to',
      waiting,
      'some of its publishes never got an answer, and nothing shows that a new one would get none',
    ),
    ...notJudgedFor(
      'The health of the mirrors of',
      [...lossEvidence.mirrored],
      'only the leader of a classic queue is examined',
    ),
    ...notJudgedFor(
      'Whether the stream coordinator gets a member on',
      clusters.flatMap(uncoordinated),
      'it takes in only one node every 30 s',
    ),
    ...notJudgedFor(
      'Whether messages still reach the consumer of',
      cutOff,
      'a fault may have ended its connection in silence',
    ),
    ...notJudgedFor(
      'Whether a supervisor gave up, under',
      settings.map(([key]) => key),
      'the lab cannot read errors from such a log',
    ),
  ];
}
