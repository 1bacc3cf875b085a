import { messageOf } from '../../base/errors.js';
import { grouped } from '../../base/grouped.js';
import type { ClusterState, NodeCondition } from '../../history/cluster-state.js';
import { siteOf } from '../../scenario/sites.js';
import type { Cluster } from '../cluster.js';
import type { Node } from '../node.js';
import { merged } from './merge.js';
import { type NodeReport, reportOf } from './probe.js';

/** The broker knows nodes by host name, which a scenario can change. */
function withLabNames(cluster: Cluster, report: NodeReport): NodeReport {
  const named = (hostnames: readonly string[]): string[] => hostnames.map((each) => cluster.nameOf(each)).sort();
  return {
    ...report,
    members: named(report.members),
    sees: named(report.sees),
    partitionedFrom: named(report.partitionedFrom),
    groups: report.groups.map(({ listed, own, ...group }) => ({
      ...group,
      ...(listed && { listed: named(listed) }),
      own: own?.peers ? { ...own, peers: named(own.peers) } : own,
    })),
  };
}

function conditionOf(node: Node, report: NodeReport | null | undefined, error: unknown): NodeCondition {
  const known = { name: node.name, erlangName: `rabbit@${node.hostname}`, log: node.brokerLog.entries };
  if (report) {
    const { rabbitmq, members, sees, partitionedFrom, deadVhosts, restrictions } = report;
    return { ...known, state: 'running', rabbitmq, members, sees, partitionedFrom, deadVhosts, restrictions };
  }
  if (node.state === 'destroyed') return { ...known, state: 'gone', reason: 'is gone' };
  // A scenario that expects a boot to fail has its own check for that.
  if (node.state === 'down' && node.crash !== undefined && node.mayFailBoot)
    return { ...known, state: 'gone', reason: 'does not boot' };
  if (node.state === 'down' && node.crash !== undefined && node.isDamaged)
    return { ...known, state: 'down', reason: 'does not boot from its damaged files' };
  if (node.state === 'paused') return { ...known, state: 'down', reason: 'is paused', halt: 'paused' };
  if (node.state !== 'running') return { ...known, state: 'down', reason: `is ${node.state}` };
  if (report === null) return { ...known, state: 'down', reason: 'does not run RabbitMQ', halt: 'stopped' };
  return { ...known, state: 'unknown', reason: messageOf(error) };
}

/** Asks every running node about itself, and gives one state for each site. One that takes longer than `ms` is unknown. */
export async function examine(cluster: Cluster, signal: AbortSignal, ms?: number): Promise<ClusterState[]> {
  const { answers, silent } = await cluster.askAll(reportOf, signal, ms);
  const sites = grouped(cluster.nodes, ({ name }) => siteOf(cluster.plan.settings, name));
  return [...sites.values()].map((nodes) => {
    const reports = new Map(
      nodes.flatMap((node) => {
        const report = answers.get(node);
        return report ? [[node.name, withLabNames(cluster, report)] as const] : [];
      }),
    );
    return merged(
      nodes.map((node) => conditionOf(node, reports.get(node.name) ?? answers.get(node), silent.get(node))),
      reports,
    );
  });
}
