import { Session } from '../broker/session.js';
import { EnvironmentError, messageOf } from '../errors.js';
import { declarationOf } from '../scenario/declaration.js';
import type { Queue } from '../scenario/labels.js';
import { together, waitFor } from '../wait.js';
import { runTool } from './ctl.js';
import type { Lab } from './lab.js';
import { type Sighting, survey } from './survey.js';

const SETTLE_MS = 60_000;

/** Declares the queues, waits until they are as the scenario says, and records their members. */
export async function declareQueues(lab: Lab, queues: readonly Queue[]): Promise<void> {
  if (queues.length === 0) return;
  const batches = new Map<string, Queue[]>();
  for (const queue of queues) {
    const key = queue.exclusive ? `own ${queue.label}` : `${queue.node} ${queue.vhost}`;
    batches.set(key, [...(batches.get(key) ?? []), queue]);
  }
  await together([...batches.values()].map((batch) => declareOnOneSession(lab, batch)));
  for (const queue of queues) await addMembers(lab, queue);

  const sightings = await waitFor(
    async () => {
      const seen = (await survey(lab)).queues;
      for (const queue of queues) {
        const flaw = flawOf(lab, queue, seen.get(queue.label));
        if (flaw) throw new Error(`${queue.label} ${flaw}`);
      }
      return seen;
    },
    { what: 'queues as they were declared', ms: SETTLE_MS, signal: lab.signal },
  );
  for (const { label, type } of queues) {
    const { leader = '', members } = sightings.get(label) as Sighting;
    lab.history.record({ type: 'declared', queue: label, queueType: type, leader, members: [...members] });
  }
}

async function declareOnOneSession(lab: Lab, queues: readonly Queue[]): Promise<void> {
  const { cluster, labels, signal } = lab;
  const { node, vhost, exclusive, label } = queues[0] as Queue;
  const session = await Session.open(cluster.access(cluster.node(node)), { name: 'declare', vhost, signal });
  if (exclusive) {
    lab.workload.owners.get(label)?.destroy('declared again');
    lab.workload.owners.set(label, session);
  }
  try {
    for (const queue of queues) {
      await session.declareQueue(declarationOf(queue, labels, cluster.nodes.length)).catch((error: unknown) => {
        signal.throwIfAborted();
        throw new EnvironmentError(`${node} would not declare ${queue.label}: ${messageOf(error)}`, { cause: error });
      });
    }
  } finally {
    if (!exclusive) await session.close();
  }
}

async function addMembers(lab: Lab, { members, node, type, vhost, name }: Queue): Promise<void> {
  if (!Array.isArray(members) || members.length === lab.cluster.nodes.length) return;
  const tool = type === 'quorum' ? ['rabbitmq-queues', 'add_member'] : ['rabbitmq-streams', 'add_replica'];
  for (const member of members.filter((each) => each !== node)) {
    await runTool(lab, lab.cluster.node(node), [...tool, `--vhost=${vhost}`, '--', name, `rabbit@${member}`]);
  }
}

/** A fault that came before every member had joined would test a smaller queue than the scenario names. */
function flawOf(lab: Lab, queue: Queue, sighting: Sighting | undefined): string | undefined {
  if (!sighting || sighting.views.size < lab.cluster.running.length) return 'is not known to every node';
  if (sighting.leader === undefined) return 'has no leader';
  const wanted = Array.isArray(queue.members) ? queue.members.length : queue.members;
  if (wanted !== undefined && sighting.members.length !== wanted)
    return `has ${sighting.members.length} of ${wanted} members`;
  if (queue.type !== 'quorum') return undefined;
  const idle = sighting.members.find((member) => {
    const view = sighting.views.get(member);
    return view !== undefined && !(view.raft?.isVoter && view.raft.applied > 0);
  });
  return idle === undefined ? undefined : `has no voting member on ${idle}`;
}
