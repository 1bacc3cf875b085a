// Every shovel and federation link runs, on one node.
import { listed } from '../../base/formatting.js';
import type { ClusterState, Link } from '../../history/cluster-state.js';
import { type Diagnosis, inVhost, linesAbout, nodeIn, PATIENCE_MS } from './diagnosis.js';
import { restartLink, restartNode } from './repairs.js';

function titleOf({ kind, vhost, name, upstream }: Link): string {
  if (kind === 'shovel') return `the shovel ${inVhost(name, vhost)}`;
  return `the federation link of the ${kind} ${inVhost(name, vhost)}${upstream === undefined ? '' : ` from ${upstream}`}`;
}

export function diagnoseLink(state: ClusterState, link: Link): Diagnosis[] {
  const running = link.on.filter((each) => each.state === 'running').map(({ node }) => node);
  const mayRunUnseen = link.silentOn !== undefined || state.nodes.some((node) => node.state === 'unknown');
  if (running.length === 1 || (running.length === 0 && mayRunUnseen)) return [];
  const common = {
    queue: link.kind === 'queue' ? link.name : null,
    vhost: link.vhost,
    subject: titleOf(link),
    log: linesAbout(state.nodes, link.name),
    patienceMs: PATIENCE_MS.long,
  };
  if (running.length > 1) {
    return [
      {
        ...{ id: 'link-duplicated', node: null, ...common },
        what: `${titleOf(link)} runs on ${listed(running)} at once`,
        cost: 'Its messages can overtake each other, and deleting it may leave one copy running.',
        repair: running.slice(1).flatMap((node) => restartNode(nodeIn(state, node))),
      },
    ];
  }
  const states = link.on.map((each) => `${each.state} on ${each.node}`);
  return [
    {
      ...{ id: 'link-down', node: link.on[0]?.node ?? null, ...common },
      what: `${titleOf(link)} does not run: ${states.length > 0 ? `it is ${listed(states)}` : 'no node has started it'}`,
      cost: 'Its messages pile up at the source, and are lost with it.',
      repair: restartLink(state, link),
    },
  ];
}
