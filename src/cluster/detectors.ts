import { listed } from '../base/formatting.js';
import { settleAll, waitFor } from '../base/wait.js';
import type { Cluster } from './cluster.js';
import { probeHealth } from './probes.js';
import { BOOT_MS } from './ready.js';

/**
 * A failure detector reports a peer only when a poll finds it silent and the poll before found it alive. So a silent
 * fault goes unnoticed if it hits a cluster that has just formed or has just been repaired.
 */
export async function awaitDetectors(cluster: Cluster, signal: AbortSignal): Promise<void> {
  await settleAll(
    cluster.running.map((node) => {
      const hasFoundAll = async (): Promise<true> => {
        const { suspects } = await probeHealth(node, signal);
        if (suspects?.length) throw new Error(`it suspects ${listed(suspects)}`);
        return true;
      };
      const what = `poll of ${node.name}'s failure detector that finds every peer`;
      return waitFor(hasFoundAll, { what, ms: BOOT_MS, every: 250, signal });
    }),
  );
}
