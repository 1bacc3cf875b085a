import { urlsOf } from '../address.js';
import { saveRegistry } from '../cluster/actions.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import { queueViews } from '../cluster/probes.js';
import { UsageError } from '../errors.js';
import type { NodeState } from '../history/events.js';
import { standUp } from '../run/up.js';
import { clusterSchema } from '../scenario/cluster.js';
import { explain } from '../scenario/problems.js';
import { awaitDetectors } from '../steps/detectors.js';
import { canBecomeReady } from '../steps/inject.js';
import { pathsAcross } from '../steps/network.js';
import { awaitReady } from '../steps/ready.js';
import { Hopeless, together, waitFor } from '../wait.js';
import { quietProgress } from './quiet.js';
import type { ClusterOptions, LabCluster } from './types.js';

/** Long enough for the peers of a silent leader to notice. */
const ELECTION_MS = 60_000;

/** A leader that is cut off goes on calling itself one, so a quorum queue's is named only with a majority behind it. */
async function leaderOf(
  cluster: Cluster,
  name: string,
  vhost: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const answers = await together(
    cluster.running.map(async (node) => ({ node, views: await queueViews(node, signal) })),
  );
  const seen = answers.flatMap(({ node, views }) =>
    views.filter((view) => view.name === name && view.vhost === vhost).map((view) => ({ node, ...view })),
  );
  const [first] = seen;
  if (!first)
    throw new Hopeless(`no running node knows a queue ${JSON.stringify(name)} in the vhost ${JSON.stringify(vhost)}`);
  if (first.type === 'classic') return first.home ?? undefined;
  const backing = (leader: (typeof seen)[number]): number =>
    seen.filter(
      ({ node, raft }) =>
        first.members.includes(node.name) &&
        raft?.term === leader.raft?.term &&
        !cluster.network.isCut(node, leader.node),
    ).length;
  return seen.find(
    (each) =>
      (first.type === 'quorum' ? each.raft?.role === 'leader' : each.home === each.node.name) &&
      backing(each) > first.members.length / 2,
  )?.node.name;
}

function handleOf(cluster: Cluster, signal: AbortSignal): LabCluster {
  const nodes = cluster.nodes.map((node) => urlsOf(cluster.access(node)));
  const pick = (names: readonly string[], state?: NodeState): Node[] => {
    if (names.length === 0) throw new UsageError('name at least one node');
    const picked = [...new Set(names)].map((name) => cluster.node(name));
    const misfit = picked.find((node) => state !== undefined && node.state !== state);
    if (misfit) throw new UsageError(`${misfit.name} is ${misfit.state}, and this needs a node that is ${state}`);
    return picked;
  };
  const settle = async (): Promise<void> => {
    if (canBecomeReady({ cluster })) await awaitReady(cluster, signal, () => {});
  };
  let disposal: Promise<void> | undefined;
  const handle: LabCluster = {
    nodes,
    urls: nodes.map(({ amqp }) => amqp),
    leader: (queue, vhost = '/') =>
      waitFor(() => leaderOf(cluster, queue, vhost, signal), {
        what: `leader of ${queue}`,
        ms: ELECTION_MS,
        every: 200,
        signal,
      }),
    async killLeader(queue, vhost) {
      const leader = await handle.leader(queue, vhost);
      await handle.kill(leader);
      return leader;
    },
    async kill(...names) {
      const victims = pick(names, 'running');
      // A test declares its queue and kills at once, when Ra has not yet saved the queue's members.
      await together(victims.map((node) => saveRegistry(node, signal).catch(() => undefined)));
      await together(victims.map((node) => node.kill()));
    },
    async start(...names) {
      await together(pick(names, 'down').map((node) => cluster.boot(node, signal)));
      await settle();
    },
    async partition(...groups) {
      const paths = pathsAcross(
        { cluster },
        groups.map((group) => pick([group].flat())),
      );
      if (canBecomeReady({ cluster })) await awaitDetectors(cluster, signal);
      await cluster.network.drop(paths);
    },
    async heal() {
      await cluster.network.heal();
      await settle();
    },
    dispose() {
      disposal ??= cluster.remove();
      return disposal;
    },
    [Symbol.asyncDispose]: () => handle.dispose(),
  };
  return handle;
}

/** Resolves once every node serves. If this process dies first, the next lab on this machine removes the cluster. */
export async function startCluster(options: ClusterOptions = {}): Promise<LabCluster> {
  const { image, install: _install, signal: _signal, ...given } = options;
  const parsed = clusterSchema.safeParse(given, { reportInput: true });
  if (!parsed.success)
    throw new UsageError(
      explain(parsed.error.issues)
        .map(({ path, message }) => `${path.join('.')}: ${message}`)
        .join('\n'),
    );
  const progress = quietProgress(options);
  const { cluster } = await standUp(parsed.data, { image, keep: false }, progress);
  return handleOf(cluster, progress.signal);
}
