import { EnvironmentError } from '../base/errors.js';
import { DeadlineError, hold } from '../base/wait.js';
import { HealthChecker } from '../check/checkers/health.js';
import { examine } from '../cluster/examine/examine.js';
import type { StepContext, StepHandlers } from './context.js';

/** Each look takes CPU from the brokers and room in the history, so they get rarer. */
const FIRST_REST_MS = 100;
const LONGEST_REST_MS = 2000;

/** Records one look at the cluster. */
export async function lookAtCluster({ cluster, history, signal }: StepContext, isDrained = false): Promise<void> {
  const asked = history.now();
  const clusters = await examine(cluster, signal);
  history.record({ type: 'examined', asked, clusters, ...(isDrained && { isDrained }) });
}

/** Looks until the judge has seen the cluster whole, or broken for long enough. */
export async function examineCluster(
  context: StepContext,
  when?: 'before the drain' | 'after the drain',
): Promise<void> {
  const health = context.judge.checker(HealthChecker);
  for (let rest = FIRST_REST_MS; ; rest = Math.min(LONGEST_REST_MS, rest * 1.5)) {
    await lookAtCluster(context, when === 'after the drain');
    if (!health.isOpen(context.history.now(), when === 'before the drain')) return;
    await hold(rest, context.signal);
  }
}

export const examinations: StepHandlers<'examine'> = {
  async examine(context) {
    // If the nodes never find each other, the examination says so.
    if (context.cluster.running.some(({ isReady }) => !isReady)) {
      await context.injector.awaitWhole().catch((error: unknown) => {
        if (!(error instanceof DeadlineError)) throw error;
      });
    }
    await examineCluster(context);
    if (context.judge.checker(HealthChecker).broken.length > 0) throw new EnvironmentError('the cluster is not whole');
    return undefined;
  },
};
