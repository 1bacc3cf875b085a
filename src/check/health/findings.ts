// What an examination leaves in a result.
import { counted } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import type { ClusterState } from '../../history/cluster-state.js';
import type { HealthId } from '../../rabbitmq/health.js';
import type { Diagnosis } from './diagnosis.js';

const MOST_TOLD = 3;

/** Something that stayed broken. docs/reference/health.md defines the keys. */
export interface HealthFinding {
  readonly id: HealthId;
  readonly node: string | null;
  readonly queue: string | null;
  readonly vhost: string | null;
  readonly detail: string;
  readonly log: readonly string[];
  readonly repair: readonly string[];
  /** The `examine` step that found it, if the ending did not. */
  readonly step?: number;
  /** The scenario says that it may be there. */
  readonly isExpected?: true;
}

/** Something that went wrong and left nothing broken. It fails no check. */
export interface Incident {
  readonly kind: 'crash' | 'cancelled' | 'disconnected';
  readonly count: number;
  readonly detail: string;
}

function sentence(clause: string): string {
  return `${clause.replace(/^the /, 'The ')}.`;
}

export function findingOf({ id, node, queue, vhost, what, cost, log, repair }: Diagnosis): HealthFinding {
  return { id, node, queue, vhost, detail: `${sentence(what)} ${cost}`, log, repair };
}

/** The first few, as sentences. */
export function summaryOf(findings: readonly Diagnosis[]): string {
  const more = findings.length - MOST_TOLD;
  const rest = more > 0 ? [`There ${more === 1 ? 'is' : 'are'} ${counted(more, 'more finding')}.`] : [];
  return [...findings.slice(0, MOST_TOLD).map(({ what }) => sentence(what)), ...rest].join(' ');
}

/** The crash reports of all nodes, folded by their signature, the commonest first. */
export function crashesIn(clusters: readonly ClusterState[]): Incident[] {
  const entries = clusters
    .flatMap(({ nodes }) => nodes)
    .flatMap(({ name: node, log = [] }) => log.map((entry) => ({ node, ...entry })))
    .filter(({ kind }) => kind !== 'warning');
  return [
    ...grouped(entries, ({ kind, signature }) =>
      kind === 'gave-up' ? `the supervisor ${signature} gave up` : signature,
    ),
  ]
    .map(([signature, alike]): Incident => {
      const count = alike.reduce((sum, each) => sum + each.count, 0);
      const nodes = [...new Set(alike.map(({ node }) => node))].join(', ');
      return {
        kind: 'crash',
        count,
        detail: `${counted(count, 'crash report')} on ${nodes}: ${signature}`,
      };
    })
    .sort((a, b) => b.count - a.count);
}
