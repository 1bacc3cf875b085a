import { logWork } from '../cluster/log-work.js';
import { counters } from '../cluster/probes.js';
import type { StepContext } from './context.js';

/** Whether a limit could drop a message, or a user's program could publish without confirms. */
function isNeeded({ judge: { record }, labels }: StepContext): boolean {
  if (!record) return false;
  const mayDrop = labels.queues.some(({ label }) => {
    const { limits, deliveryLog } = record.queue(label);
    const { deliveryLimit = Number.POSITIVE_INFINITY, ...others } = limits.tightest;
    return Object.keys(others).length > 0 || deliveryLog.connections > deliveryLimit;
  });
  return (
    mayDrop ||
    record.steps.some(
      (step) =>
        step.verb === 'client' ||
        step.verb === 'service' ||
        (step.verb === 'publish' && step.args.expiration !== undefined) ||
        (step.verb === 'consume' && step.args.reply !== 'ack'),
    )
  );
}

function less<T>(now: T, before: T): T {
  if (typeof now === 'number') return (now - Number(before)) as T;
  const entries = Object.entries(now as object).map(([key, value]) => [key, less(value, before[key as keyof T])]);
  return Object.fromEntries(entries);
}

export async function recordLogWork({ scenario, cluster, history, signal }: StepContext): Promise<void> {
  if (scenario.cluster.logs !== 'tiny') return;
  const { answers } = await cluster.askAll(logWork, signal);
  for (const [{ name: node }, reading] of answers) history.record({ type: 'logWork', node, ...reading });
}

/** A broker forgets its counters when it exits, so they are read before each fault and at the end. */
export async function recordCounters(context: StepContext): Promise<void> {
  await recordLogWork(context);
  if (!isNeeded(context)) return;
  const { answers } = await context.cluster.askAll(counters, context.signal);
  for (const [{ name: node, countedBefore: before }, found] of answers) {
    if (!found) continue;
    const own = before?.life === found.life ? { ...less(found, before), life: found.life } : found;
    context.history.record({ type: 'counters', node, counters: own });
  }
}
