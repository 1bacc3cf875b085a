import { isDeepStrictEqual } from 'node:util';
import { routing } from '../cluster/probes.js';
import { shovelOf } from '../scenario/shovels.js';
import { agreeingNodes } from './agreeing.js';
import type { StepContext } from './context.js';

/** With mandatory publishes straight to their queues, the broker's answers and the headers tell the judge everything. */
function isNeeded({ judge: { record }, labels }: StepContext): boolean {
  const isRouted = record?.steps.some(
    (step) =>
      step.verb === 'service' ||
      (step.verb === 'publish' && (step.args.exchange !== undefined || !step.args.mandatory)) ||
      (step.verb === 'ctl' && shovelOf(step.args.run, labels)?.exchange !== undefined),
  );
  return isRouted || labels.queues.some(({ label }) => record?.routes.deadLetteringOf(label)?.exchange);
}

/** Records the broker's own queues, exchanges and bindings, if they have changed and a node can say. */
export async function recordRouting(context: StepContext): Promise<void> {
  const { history, judge, signal } = context;
  if (!isNeeded(context)) return;
  // A node that is cut off still has the routing from before.
  const nodes = await agreeingNodes(context);
  const node = nodes.find(({ isReady }) => isReady) ?? nodes[0];
  if (!node) return;
  const found = await routing(node, signal).catch(() => signal.throwIfAborted());
  if (found && !isDeepStrictEqual(found, judge.record?.routes.recorded))
    history.record({ type: 'routing', routing: found });
}
