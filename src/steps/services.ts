// Starts a team's service, and gives it the time to show that it is at work. What it showed is for the judge to say.

import { EnvironmentError } from '../base/errors.js';
import { DeadlineError, settleAll, waitFor, waitWhileMoving } from '../base/wait.js';
import type { TappedService } from '../check/services/service.js';
import { milliseconds } from '../scenario/duration.js';
import type { Step } from '../scenario/steps.js';
import { ServiceProcess } from '../workload/service.js';
import type { Handlers, StepContext } from './context.js';
import { recordRouting } from './routing.js';
import { surroundingsOf } from './surroundings.js';

/** The judge closes a watch soon after its patience. This much later, the lab itself is stuck. */
const GRACE_MS = 120_000;
/** How long a service may sit on a message that it has accepted, once nothing new comes and the cluster is whole. */
const FLUSH_MS = 10_000;
/** A consumer that has got nothing for this long has nothing on its way. */
const STILL_MS = 300;
const ROUTING_EVERY_MS = 1000;

function recordOf({ judge }: StepContext, { client }: ServiceProcess): TappedService {
  return judge.record?.services.get(client) as TappedService;
}

/** Returns what it has still not done when its patience is over. */
async function awaitStart(context: StepContext, service: ServiceProcess): Promise<string | undefined> {
  const record = recordOf(context, service);
  const deadline = { what: 'start', ms: milliseconds(service.step.args.patience), every: 20, signal: context.signal };
  let askedAt = Number.NEGATIVE_INFINITY;
  const hasStarted = async (): Promise<boolean> => {
    if (!service.isRunning || record.notStarted() === undefined) return true;
    // Only the broker knows the exchanges and bindings that the service has declared by itself.
    const isAstray = [...record.logs.values()].some(({ queues, isIgnored }) => queues.length === 0 && !isIgnored);
    if (isAstray && context.history.now() - askedAt > ROUTING_EVERY_MS) {
      await recordRouting(context);
      askedAt = context.history.now();
    }
    return false;
  };
  await waitFor(hasStarted, deadline).catch((error: unknown) => {
    if (!(error instanceof DeadlineError)) throw error;
  });
  await recordRouting(context);
  return record.notStarted();
}

export const services: Handlers<'service'> = {
  async service(context, step) {
    const surroundings = await surroundingsOf(context, step);
    const [endpoint] = surroundings.endpoints as [(typeof surroundings.endpoints)[number]];
    const service = new ServiceProcess(context.workload, step, endpoint, (tapped) => ({
      ...surroundings,
      endpoints: [tapped],
    }));
    await context.workload.start(service, step.as, context.signal);
    const lack = await awaitStart(context, service);
    if (lack !== undefined) throw new EnvironmentError(`${lack}. Its output is in service-${step.number}.log`);
    return undefined;
  },
};

/** A service that has failed is started again if it says so, or the later faults would find it doing nothing. */
export async function restartIfFailed(context: StepContext, { verb, args, number }: Step): Promise<void> {
  const name = verb === 'expect' && 'working' in args ? args.working : undefined;
  const service = context.workload.services.find(({ step }) => name !== undefined && step.as === name);
  if (!service?.step.args.restartOnFailure) return;
  if (!context.judge.checksOf(number).some(({ verdict }) => verdict === 'fail')) return;
  await service.close(true);
  await service.run();
  await awaitStart(context, service);
}

/** On a cluster that is whole again, while the lab's own clients are still at work. */
export async function watchServices(context: StepContext): Promise<void> {
  const { history, signal } = context;
  const watch = async (service: ServiceProcess): Promise<void> => {
    const record = recordOf(context, service);
    if (!service.isRunning || record.recovery.isJudged) return;
    history.record({ type: 'watching', client: service.client });
    const ms = milliseconds(service.step.args.patience) + GRACE_MS;
    await waitFor(() => !record.recovery.assess(history.now()).isOpen, { what: 'verdict', ms, every: 20, signal });
  };
  await settleAll(context.workload.services.map(watch));
}

/** Once nothing new is sent to them, they get the time to finish what they have accepted. Then they are ended. */
export async function finishServices(context: StepContext): Promise<void> {
  const { history, signal } = context;
  const finish = async (service: ServiceProcess): Promise<void> => {
    const record = recordOf(context, service);
    const patience = { what: 'end to its work', ms: milliseconds(service.step.args.patience), every: 20, signal };
    const unsent = (): number =>
      (service.requests?.waiting ?? 0) + record.requests.dropped.length + (record.relay.shortfall?.count ?? 0);
    const isFlushed = (): boolean => !service.isRunning || unsent() === 0;
    await waitWhileMoving(isFlushed, { progress: unsent, quietMs: FLUSH_MS, signal });
    // What is on its way to a consumer with automatic acks would be lost to the ending, and not to a fault.
    const isStill = (): boolean => !service.isRunning || history.now() - record.lastAutoAckAt > STILL_MS;
    await waitFor(isStill, patience).catch(() => signal.throwIfAborted());
    await service.close(true);
  };
  await settleAll(context.workload.services.map(finish));
}
