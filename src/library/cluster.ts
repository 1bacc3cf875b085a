import type { Cluster } from '../cluster/cluster.js';
import { UsageError } from '../errors.js';
import { leadersOf } from '../faults/status.js';
import type { Fault, FaultArgs } from '../faults/table.js';
import { injectorFor, queueNamed } from '../run/standing.js';
import { standUp } from '../run/up.js';
import { clusterSchema } from '../scenario/cluster.js';
import { explain } from '../scenario/problems.js';
import { waitFor } from '../wait.js';
import { quietProgress } from './quiet.js';
import type { ClusterOptions, LabCluster } from './types.js';

/** Long enough for the peers of a silent leader to notice. */
const ELECTION_MS = 60_000;

function handleOf(cluster: Cluster, signal: AbortSignal): LabCluster {
  const nodes = cluster.nodes.map((node) => cluster.urls(node));
  const injector = injectorFor(cluster, signal);
  const inject = async <F extends Fault>(fault: F, args: FaultArgs<F> & unknown[]): Promise<void> => {
    if (args.length === 0) throw new UsageError('name at least one node');
    await injector.inject({ fault, args, step: null });
  };
  let disposal: Promise<void> | undefined;
  const handle: LabCluster = {
    nodes,
    urls: nodes.map(({ amqp }) => amqp),
    leader(name, vhost = '/') {
      const find = async (): Promise<string | false> => {
        const { type, leader, hasMajority } = queueNamed(await leadersOf(cluster, signal), name, vhost);
        return leader !== null && (hasMajority || type === 'classic') && leader;
      };
      return waitFor(find, { what: `leader of ${name}`, ms: ELECTION_MS, every: 200, signal });
    },
    async killLeader(queue, vhost) {
      const leader = await handle.leader(queue, vhost);
      await handle.kill(leader);
      return leader;
    },
    kill: (...names) => inject('kill', names),
    start: (...names) => inject('start', names),
    partition: (...groups) =>
      inject(
        'partition',
        groups.map((group) => [group].flat()),
      ),
    async heal() {
      await injector.healNetwork(null);
      await injector.awaitWhole();
    },
    dispose() {
      injector.recovery.reset();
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
