// Running the steps that expect to fail. Whether they failed in the right way is for the judge to say.
import { refusalIn } from '../broker/refusal.js';
import { Session } from '../broker/session.js';
import type { Node } from '../cluster/node.js';
import { DeadlineError, together, waitFor } from '../wait.js';
import type { Lab } from './lab.js';

/** By default a node waits five minutes for its peers before it gives up. */
const GIVE_UP_MS = 360_000;

/** Records the broker's refusal. Any other error is still the step's. */
export function recordRefusal(lab: Lab, step: number, error: unknown): undefined {
  const refusal = refusalIn(error);
  if (refusal === undefined) throw error;
  lab.history.record({ type: 'refusal', step, error: refusal });
}

/** Waits until each node has exited or takes a connection. */
export async function watchBoots({ cluster, history, signal }: Lab, nodes: readonly Node[]): Promise<void> {
  await together(
    nodes.map(async (node) => {
      const isOver = async (): Promise<true> => {
        if (node.crash !== undefined) return true;
        await Session.with(cluster.access(node), { name: 'probe', vhost: '/', signal }, async () => {});
        node.mayFailBoot = false;
        history.record({ type: 'booted', node: node.name });
        return true;
      };
      await waitFor(isOver, { what: `end of ${node.name}'s boot`, ms: GIVE_UP_MS, every: 500, signal }).catch(
        (error) => {
          if (!(error instanceof DeadlineError)) throw error;
        },
      );
    }),
  );
}
