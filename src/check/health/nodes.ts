// What keeps clients from a node that runs.
import { listed } from '../../base/formatting.js';
import type { ClusterState } from '../../history/cluster-state.js';
import type { NotJudged } from '../result.js';
import { type Diagnosis, PATIENCE_MS } from './diagnosis.js';
import { restartVhost } from './repairs.js';

export function diagnoseVhosts({ nodes }: ClusterState): Diagnosis[] {
  return nodes.flatMap((node) =>
    (node.deadVhosts ?? []).map(
      (vhost): Diagnosis => ({
        ...{ id: 'vhost-down', node: node.name, queue: null, vhost, log: [] },
        what: `the vhost ${vhost} does not run on ${node.name}`,
        cost: 'That node refuses its clients, and runs none of its classic queues.',
        repair: restartVhost(node, vhost),
        // For some minutes after a boot, RabbitMQ starts such a vhost again every 30 s.
        patienceMs: PATIENCE_MS.long,
      }),
    ),
  );
}

export function restrictedNodes(clusters: readonly ClusterState[]): NotJudged[] {
  return clusters
    .flatMap(({ nodes }) => nodes)
    .flatMap(({ name, restrictions = [] }) =>
      restrictions.length === 0
        ? []
        : { what: `That ${name} is in ${listed(restrictions)}`, why: 'it may be meant to hold clients back' },
    );
}

/** The nodes that did not answer, and those that answered all but the question about their links. */
export function unexamined(clusters: readonly ClusterState[]): { what: string; reason: string | undefined }[] {
  return clusters.flatMap(({ nodes, links }) => [
    ...nodes.flatMap(({ name, state, reason }) => (state === 'unknown' ? { what: name, reason } : [])),
    ...[...new Set(links.flatMap(({ silentOn = [] }) => silentOn))].map((node) => ({
      what: `each shovel and link on ${node}`,
      reason: 'its plugin did not answer',
    })),
  ]);
}
