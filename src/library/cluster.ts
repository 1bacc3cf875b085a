import pLimit from 'p-limit';
import { EnvironmentError } from '../base/errors.js';
import { ledgerInMemory } from '../history/lasting.js';
import { Attached } from '../run/attach.js';
import { injectorFor } from '../run/standing.js';
import { execTool, nodeForTool, stoppedAmong } from '../run/tool.js';
import { standUp } from '../run/up.js';
import { RUNTIME_OPTIONS } from '../runtime/open.js';
import { onlyReads } from '../scenario/ctl.js';
import { FAULTS } from '../scenario/faults.js';
import { handleOf } from './handle.js';
import { parseClusterOptions } from './input.js';
import { quietProgress } from './quiet.js';
import type { ClusterOptions, LabCluster, Options } from './types.js';

function suggestPreparing(error: unknown): never {
  if (error instanceof EnvironmentError && error.message.includes('this cluster was made without'))
    throw new EnvironmentError(`${error.message}: name the fault in "prepareFor" of startCluster`);
  throw error;
}

/** Resolves once every node serves. If this process dies first, the next lab on this machine removes the cluster. */
export async function startCluster(options: ClusterOptions = {}): Promise<LabCluster> {
  const notOfCluster = ['image', 'install', 'signal', ...RUNTIME_OPTIONS];
  const given = Object.fromEntries(Object.entries(options).filter(([key]) => !notOfCluster.includes(key)));
  const { like, prepareFor, ...settings } = parseClusterOptions(given);
  const capabilities = [...new Set(prepareFor.flatMap((fault) => FAULTS[fault].needs ?? []))];
  const progress = await quietProgress(options);
  const { signal } = progress;
  // With no number given, the team's rabbitmq.conf may say it.
  const asked = { ...settings, nodes: options.nodes };
  const image = options.image ?? progress.runtimeChoice?.image;
  const { cluster } = await standUp(asked, { image, keep: false, like, capabilities }, progress);
  const ledger = ledgerInMemory();
  let steps = 0;
  return handleOf(
    {
      cluster,
      injector: (vhost) => injectorFor(cluster, signal, { vhost, ledger }),
      change: (work) => work(++steps).catch(suggestPreparing),
      async tool(node, run) {
        const result = await execTool(cluster, nodeForTool(cluster, node), run, signal);
        if (!onlyReads(run))
          ledger.add({ type: 'stopped', nodes: await stoppedAmong(cluster, cluster.running, signal) });
        return result;
      },
      refresh: async () => {},
      end: () => cluster.remove(),
    },
    signal,
  );
}

/** A cluster that `quorum-lab up` left standing; with no name, the only one. Attaching starts and changes nothing. */
export async function attachCluster(
  name?: string,
  options: Pick<Options, 'signal' | 'runtime' | 'context' | 'namespace'> = {},
): Promise<LabCluster> {
  const progress = await quietProgress({ ...options, install: false });
  const { signal } = progress;
  const attached = await Attached.to(name, progress);
  const { cluster } = attached;
  // One attachment holds one turn at a time.
  const oneByOne = pLimit(1);
  return handleOf(
    {
      cluster,
      injector: (vhost) => attached.injector(signal, vhost),
      change: (work) =>
        oneByOne(() =>
          attached.inTurn(async (step) => {
            // The day's timeline needs the queues that the test has declared since the last look.
            await attached.record.look(signal);
            return work(step);
          }),
        ),
      tool: (node, run) => oneByOne(() => attached.tool(node, run, signal)),
      refresh: () => cluster.refresh(),
      end: () => oneByOne(() => attached.leave()),
    },
    signal,
  );
}
