// Starts a team's service, and gives it the time to show that it is at work. What it showed is for the judge to say.

import { existsSync } from 'node:fs';
import { EnvironmentError } from '../base/errors.js';
import { hold, settleAll, waitFor, waitWhileMoving } from '../base/wait.js';
import { ServiceChecker } from '../check/checkers/services.js';
import type { TappedService } from '../check/services/service.js';
import { notStarted } from '../check/services/start.js';
import { isCatchingUp } from '../check/services/unfinished.js';
import { unwritten } from '../check/services/write-behind.js';
import { LONGEST_BACK_OFF_MS } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { Step } from '../scenario/steps.js';
import { ServiceProgram } from '../workload/service-program.js';
import { containersOf } from './containers.js';
import type { StepContext, StepHandlers } from './context.js';
import { programSetUp, watchProgram } from './programs.js';
import { recordRouting } from './routing.js';

/** The judge closes a watch soon after its patience. This much later, the lab itself is stuck. */
const GRACE_MS = 120_000 + LONGEST_BACK_OFF_MS;
/** How long a service may sit on a message that it has accepted, once nothing new comes and the cluster is whole. */
const FLUSH_MS = 10_000;
/** A consumer that has got nothing for this long has nothing on its way. */
const STILL_MS = 300;
const ROUTING_EVERY_MS = 1000;
const FIRST_PAUSE_MS = 250;

function recordOf({ judge }: StepContext, { client }: ServiceProgram): TappedService {
  return judge.checker(ServiceChecker).get(client) as TappedService;
}

/** Returns what it has still not done when its patience is over. */
async function awaitStart(context: StepContext, service: ServiceProgram): Promise<string | undefined> {
  const record = recordOf(context, service);
  let askedAt = Number.NEGATIVE_INFINITY;
  const hasStarted = async (): Promise<boolean> => {
    if (notStarted(record) === undefined) return true;
    // Only the broker knows the exchanges and bindings that the service has declared by itself.
    const isUnrouted = [...record.logs.values()].some(({ queues, isIgnored }) => queues.length === 0 && !isIgnored);
    if (isUnrouted && context.history.now() - askedAt > ROUTING_EVERY_MS) {
      await recordRouting(context);
      askedAt = context.history.now();
    }
    return false;
  };
  await watchProgram(service, hasStarted, context);
  service.resetBackOff();
  await recordRouting(context);
  return notStarted(record);
}

export const services: StepHandlers<'service'> = {
  async service(context, step) {
    const setUp = await programSetUp(context, step);
    const service = new ServiceProgram(context.workload, step, setUp);
    service.containers = await containersOf(step.args, context.signal);
    await context.workload.start(service, step.as, context.signal);
    await hold(milliseconds(step.args.warmUp ?? '0s'), context.signal);
    const lack = await awaitStart(context, service);
    if (lack === undefined) return undefined;
    const output = existsSync(setUp.log) ? `Its output is in service-${step.number}.log` : 'It printed nothing';
    throw new EnvironmentError(`${lack}. ${output}`);
  },
};

/** A service that has failed is started again if it says so, or the later faults would find it doing nothing. */
export async function restartIfFailed(context: StepContext, { verb, args, number }: Step): Promise<void> {
  const name = verb === 'expect' && 'working' in args ? args.working : undefined;
  const service = context.workload.services.find(({ step }) => name !== undefined && step.as === name);
  service?.resetBackOff();
  // What it has set up again is compared with this.
  if (service) await recordRouting(context);
  if (!service?.step.args.restartOnFailure) return;
  if (!context.judge.checksOf(number).some(({ verdict }) => verdict === 'fail')) return;
  // It would be refused again, and only use up its patience.
  if (recordOf(context, service).refusals.findings.length > 0) return;
  await service.close(true);
  await service.run();
  await awaitStart(context, service);
}

/** On a cluster that is whole again, while the lab's own clients are still at work. */
export async function watchServices(context: StepContext): Promise<void> {
  const { history, signal } = context;
  const watch = async (service: ServiceProgram): Promise<void> => {
    const record = recordOf(context, service);
    if (!service.isRunning || record.recovery.isJudged) return;
    history.record({ type: 'watching', client: service.client });
    const ms = milliseconds(service.step.args.patience) + GRACE_MS;
    await waitFor(() => !record.recovery.assess(history.now()).isOpen, { what: 'verdict', ms, every: 20, signal });
  };
  await settleAll(context.workload.services.map(watch));
}

/** Reads its store until that holds its work, ever less often, and for the last time when its patience is over. */
async function awaitWrites(context: StepContext, service: ServiceProgram, end: number): Promise<void> {
  const { history, signal } = context;
  const record = recordOf(context, service);
  const { verify } = service.step.args;
  for (let pause = FIRST_PAUSE_MS; verify !== undefined && service.isRunning; pause *= 2) {
    await service.verify((id) => record.knows(id), signal, true);
    const isWritten = record.verifiedRunning?.reason === undefined && unwritten(record).length === 0;
    if (isWritten || history.now() >= end) return;
    await hold(Math.min(pause, end - history.now()), signal);
  }
}

/** Once nothing new is sent to them, they get the time to finish what they have accepted. Then they are ended, and their stores are read. */
export async function finishServices(context: StepContext): Promise<void> {
  const { history, signal } = context;
  const finish = async (service: ServiceProgram): Promise<void> => {
    const record = recordOf(context, service);
    const unsent = (): number => (service.requests?.waiting ?? 0) + record.outputs.outstanding;
    const isFlushed = (): boolean => !service.isRunning || unsent() === 0;
    await waitWhileMoving(isFlushed, { progress: unsent, quietMs: FLUSH_MS, every: 100, signal });
    // What is on its way to a consumer with automatic acks would be lost to the ending, and not to a fault.
    await watchProgram(service, () => history.now() - record.lastAutoAckAt > STILL_MS, context);
    const since = history.now();
    const end = since + milliseconds(service.step.args.patience);
    const isBusy = (): boolean =>
      service.isRunning && !record.recovery.hasFailed && isCatchingUp(record, since, history.now());
    while (history.now() < end && isBusy()) await hold(FIRST_PAUSE_MS, signal);
    await awaitWrites(context, service, end);
    await service.close(true);
    await service.verify((id) => record.knows(id), signal);
  };
  if (context.workload.services.length > 0) await recordRouting(context);
  await settleAll(context.workload.services.map(finish));
}
