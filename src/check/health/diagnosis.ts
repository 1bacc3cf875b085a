// What the rules of the check `health` have in common.
import type { ClusterState, Group, NodeCondition } from '../../history/cluster-state.js';
import type { HealthId } from '../../rabbitmq/health.js';

const MOST_QUOTED = 8;

/** Something that is wrong in one look at a cluster. It may yet mend by itself. */
export interface Diagnosis {
  readonly id: HealthId;
  readonly node: string | null;
  /** The broker's names. */
  readonly queue: string | null;
  readonly vhost: string | null;
  /** Tells it from others with the same id, node and queue. */
  readonly subject?: string;
  /** What is wrong, as a clause. */
  readonly what: string;
  /** What it costs now or at the next fault, as a sentence. */
  readonly cost: string;
  readonly repair: readonly string[];
  readonly log: readonly string[];
  /** A cluster that is mending can show it unchanged for this long. */
  readonly patienceMs: number;
  /** Changes whenever the cluster gets on with mending it. */
  readonly progress?: string;
  /** It follows from nodes that were destroyed on purpose. */
  readonly isDeliberate?: boolean;
}

/** How long things take to mend, with room for a busy machine. */
export const PATIENCE_MS = {
  /** For what needs no timer of the broker's. Raft's followers start an election within seconds. */
  short: 10_000,
  /** The stream coordinator tries again every few seconds, and a quorum queue's leader mends its record every 5 s. */
  usual: 20_000,
  /** A follower waits 30 s for entries that it lacks, and a link may have to notice a dead connection first. */
  long: 45_000,
  /** A member that reads its log or takes a snapshot shows no progress meanwhile. */
  busy: 120_000,
} as const;

export function inVhost(name: string, vhost: string | undefined): string {
  return vhost === '/' || vhost === undefined ? name : `${name} (vhost ${vhost})`;
}

export function titleOf({ kind, vhost, name = '' }: Group): string {
  if (kind === 'store') return 'the metadata store';
  return kind === 'coordinator' ? 'the stream coordinator' : inVhost(name, vhost);
}

export function placeOf({ kind, vhost, name }: Group): Pick<Diagnosis, 'queue' | 'vhost' | 'subject'> {
  return { queue: name ?? null, vhost: vhost ?? null, subject: kind };
}

/** A group can name a node that the cluster has never had, or has forgotten. */
export function nodeIn({ nodes }: ClusterState, name: string): NodeCondition {
  const unheardOf = {
    name,
    erlangName: name.includes('@') ? name : `rabbit@${name}`,
    reason: 'is no part of the cluster',
  };
  return nodes.find((node) => node.name === name) ?? { ...unheardOf, state: 'down' };
}

/** The lines that these nodes have logged about any of these names since they booted. Crashes come first. */
export function linesAbout(nodes: readonly NodeCondition[], ...names: readonly (string | undefined)[]): string[] {
  const entries = nodes.flatMap(({ name: node, log = [] }) =>
    log
      .filter(({ about, isPast }) => !isPast && about.some((name) => names.includes(name)))
      .map((entry) => ({ node, ...entry })),
  );
  const firsts = (['crash', 'gave-up', 'warning'] as const).flatMap(
    (kind) => entries.find((each) => each.kind === kind) ?? [],
  );
  return firsts.flatMap(({ node, output }) => output.map((line) => `${node}: ${line}`)).slice(0, MOST_QUOTED);
}
