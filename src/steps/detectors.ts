import type { Cluster } from '../cluster/cluster.js';
import { health } from '../cluster/probes.js';
import type { Verb } from '../scenario/steps.js';
import { together, waitFor } from '../wait.js';
import { listed } from '../words.js';
import { BOOT_MS } from './ready.js';

/** The faults of which peers learn only through their failure detectors. */
export const SILENT: readonly Verb[] = [
  'pause',
  'loseMachine',
  'powerCut',
  'isolate',
  'partition',
  'cut',
  'flap',
  'packetLoss',
];

/**
 * A failure detector reports a peer only when a poll finds it silent and the poll before found it alive. So a silent
 * fault goes unnoticed if it hits a cluster that has just formed or has just been mended.
 */
export async function awaitDetectors(cluster: Cluster, signal: AbortSignal): Promise<void> {
  await together(
    cluster.running.map((node) => {
      const hasFoundAll = async (): Promise<true> => {
        const { suspects } = await health(node, signal);
        if (suspects?.length) throw new Error(`it suspects ${listed(suspects)}`);
        return true;
      };
      const what = `poll of ${node.name}'s failure detector that finds every peer`;
      return waitFor(hasFoundAll, { what, ms: BOOT_MS, every: 250, signal });
    }),
  );
}
