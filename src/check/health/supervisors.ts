// A supervisor that has given up restarts nothing, and says so only once, in the log.
import type { ClusterState } from '../../history/cluster-state.js';
import { type Diagnosis, PATIENCE_MS, titleOf } from './diagnosis.js';
import { restartNode } from './repairs.js';

/** These are made to give up at the first crash, which ends one client's connection or channel. */
const OF_A_CLIENT = /connection|channel|session|client/;
/** Each of these has one queue's member, so what it left undone shows in that member. */
const OF_A_MEMBER = ['ra_server_sup', 'rabbit_amqqueue_sup'];

/** `members` are the findings about members in the same state. */
export function diagnoseSupervisors(state: ClusterState, members: readonly Diagnosis[]): Diagnosis[] {
  return state.nodes.flatMap((node) =>
    (node.state === 'running' ? (node.log ?? []) : [])
      .filter((entry) => entry.kind === 'gave-up' && !entry.isPast && !OF_A_CLIENT.test(entry.signature))
      .flatMap(({ signature, about, output }): Diagnosis[] => {
        const common = {
          id: 'supervisor-gave-up',
          node: node.name,
          log: output.map((line) => `${node.name}: ${line}`),
        } as const;
        if (!OF_A_MEMBER.includes(signature)) {
          const what = `the supervisor ${signature} on ${node.name} gave up restarting a process that kept crashing`;
          const cost = 'What it had started may stay away until the node is restarted.';
          return [
            {
              ...common,
              queue: null,
              vhost: null,
              subject: signature,
              what,
              cost,
              repair: restartNode(node),
              patienceMs: 0,
            },
          ];
        }
        const groups = state.groups.filter(({ name, process }) => about.includes(process ?? name ?? ''));
        return groups.flatMap((group) => {
          const down = members.find(
            (each) =>
              each.id === 'member-down' &&
              each.node === node.name &&
              each.subject === group.kind &&
              each.queue === (group.name ?? null) &&
              each.vhost === (group.vhost ?? null),
          );
          if (!down) return [];
          const what = `the supervisor of ${titleOf(group)} on ${node.name} gave up restarting it, because it kept crashing`;
          return { ...down, ...common, what, cost: 'Nothing will start it again.', patienceMs: PATIENCE_MS.usual };
        });
      }),
  );
}
