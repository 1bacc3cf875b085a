import { EnvironmentError, messageOf } from '../base/errors.js';
import { figure } from '../base/formatting.js';
import { grouped } from '../base/grouped.js';
import { settleAll, waitFor } from '../base/wait.js';
import { Session } from '../clients/amqp091/session.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import type { QueueStatus } from '../cluster/queues.js';
import { reachOf } from '../faults/reach.js';
import { declarationOf } from '../scenario/declaration.js';
import type { Queue } from '../scenario/labels.js';
import { type Site, siteOf } from '../scenario/sites.js';
import { agreeingNodes, awaitStore, CHANGE_MS } from './agreeing.js';
import type { StepContext } from './context.js';
import { runTool } from './ctl.js';
import { poll } from './poll.js';

const SETTLE_MS = 60_000;
/** A declaration mostly waits for disks and peers, so a node takes several at once, as it does in an import. */
const MOST_SESSIONS = 8;
/** Up to this many are declared one after another, which keeps a `balanced` choice of leaders exact. */
const QUEUES_A_SESSION = 25;

/** Declares the queues, waits until they are as the scenario says, and records their members. */
export async function declareQueues(context: StepContext, queues: readonly Queue[]): Promise<void> {
  if (queues.length === 0) return;
  const { cluster } = context;
  const away = queues.find(({ node }) => cluster.node(node).state !== 'running');
  if (away) {
    const { state } = cluster.node(away.node);
    throw new EnvironmentError(
      `${away.label} is to be declared on ${away.node}, which is ${state}: give it another "node"`,
    );
  }
  const homes = [...new Set(queues.map(({ node }) => cluster.node(node)))];
  const siteOfNode = ({ name }: Node): Site => siteOf(cluster.plan.settings, name);
  await settleAll(homes.map((home) => awaitStore(context, siteOfNode(home), home)));
  let declared = 0;
  const onDeclared = (): void => context.showCount(`${figure(++declared)} of ${figure(queues.length)} queues declared`);
  const declare = (batch: readonly Queue[]): Promise<void> =>
    declareOnOneSession(context, batch, onDeclared).catch(async (error: unknown) => {
      context.signal.throwIfAborted();
      throw await explained(cluster, batch[0] as Queue, error);
    });
  await settleAll(batchesOf(queues).map(declare)).finally(() => context.showCount(undefined));
  for (const queue of queues) await addMembers(context, queue);

  const statuses = await waitFor(
    async () => {
      const sides = await settleAll(homes.map((home) => agreeingNodes(context, siteOfNode(home), home)));
      // A node that is cut off may still know an earlier queue of the same name.
      const seen = (await poll(context, sides.flat())).queues;
      for (const queue of queues) {
        const side = sides[homes.indexOf(cluster.node(queue.node))] ?? [];
        const flaw = flawOf(queue, seen.get(queue.label), side);
        if (flaw) throw new Error(`${queue.label} ${flaw}`);
      }
      return seen;
    },
    { what: 'queues as they were declared', ms: SETTLE_MS, signal: context.signal },
  );
  for (const { label, type } of queues) {
    const { leader = '', members } = statuses.get(label) as QueueStatus;
    context.history.record({ type: 'declared', queue: label, queueType: type, leader, members: [...members] });
  }
}

/** A node without a majority answers with an internal error, or not at all, which does not say what to do. */
async function explained(cluster: Cluster, { node }: Queue, error: unknown): Promise<unknown> {
  const home = cluster.node(node);
  const size = cluster.peersOf(home).length;
  const reached = (await reachOf(cluster, home).catch(() => undefined))?.length ?? size;
  if (reached > size / 2) return error;
  return new EnvironmentError(
    `${node} reaches only ${reached} of ${size} nodes, itself included, so give the queue a "node" in the majority or end the fault first. ${messageOf(error)}`,
    { cause: error },
  );
}

/** What each session declares. An exclusive queue lives as long as its session, so it has one to itself. */
function batchesOf(queues: readonly Queue[]): Queue[][] {
  const groups = grouped(queues, (queue) => (queue.exclusive ? `own ${queue.label}` : `${queue.node} ${queue.vhost}`));
  return [...groups.values()].flatMap((group) => {
    const length = Math.min(MOST_SESSIONS, Math.ceil(group.length / QUEUES_A_SESSION));
    return Array.from({ length }, (_, session) => group.filter((_, index) => index % length === session));
  });
}

async function declareOnOneSession(
  context: StepContext,
  queues: readonly Queue[],
  onDeclared: () => void,
): Promise<void> {
  const { cluster, labels, signal } = context;
  const { node, vhost, exclusive, label } = queues[0] as Queue;
  const session = await Session.open(cluster.endpoint(cluster.node(node)), {
    name: 'declare',
    vhost,
    signal,
    requestMs: CHANGE_MS,
  });
  if (exclusive) {
    context.workload.owners.get(label)?.destroy('declared again');
    context.workload.owners.set(label, session);
  }
  try {
    for (const queue of queues) {
      await session
        .declareQueue(declarationOf(queue, labels, cluster.peersOf({ name: node }).length))
        .catch((error: unknown) => {
          signal.throwIfAborted();
          throw new EnvironmentError(`${node} would not declare ${queue.label}: ${messageOf(error)}`, { cause: error });
        });
      onDeclared();
    }
  } finally {
    if (!exclusive) await session.close();
  }
}

async function addMembers(context: StepContext, { members, node, type, vhost, name }: Queue): Promise<void> {
  if (!Array.isArray(members) || members.length === context.cluster.peersOf({ name: node }).length) return;
  const tool = type === 'quorum' ? ['rabbitmq-queues', 'add_member'] : ['rabbitmq-streams', 'add_replica'];
  for (const member of members.filter((each) => each !== node)) {
    await runTool(context, context.cluster.node(node), [...tool, `--vhost=${vhost}`, '--', name, `rabbit@${member}`]);
  }
}

/** A fault that came before every member had joined would test a smaller queue than the scenario names. */
function flawOf(queue: Queue, status: QueueStatus | undefined, agreeing: readonly Node[]): string | undefined {
  if (!status || agreeing.some(({ name }) => !status.views.has(name))) return 'is not known to every node';
  if (status.leader === undefined) return 'has no leader';
  const wanted = Array.isArray(queue.members) ? queue.members.length : queue.members;
  if (wanted !== undefined && status.members.length !== wanted)
    return `has ${status.members.length} of ${wanted} members`;
  if (queue.type !== 'quorum') return undefined;
  const idle = status.members.find((member) => {
    const view = status.views.get(member);
    return view !== undefined && !(view.raft?.isVoter && view.raft.applied > 0);
  });
  return idle === undefined ? undefined : `has no voting member on ${idle}`;
}
