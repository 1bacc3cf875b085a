import { EnvironmentError } from '../base/errors.js';
import { DeadlineError, settleAll, waitFor } from '../base/wait.js';
import { connectionName } from '../clients/driver.js';
import { connectionNames } from '../cluster/probes.js';
import { milliseconds } from '../scenario/duration.js';
import { ExternalProcess } from '../workload/external-client.js';
import type { ServiceProcess } from '../workload/service.js';
import type { Handlers, StepContext } from './context.js';
import { liveDepths } from './poll.js';
import { surroundingsOf } from './surroundings.js';

function named({ workload }: StepContext, name: string): ExternalProcess | ServiceProcess {
  return [...workload.programs, ...workload.services].find(({ step }) => step.as === name) as ExternalProcess;
}

/** Returns false if its patience ran out. Whether that is its fault is for the judge to say. */
function awaitClaim(context: StepContext, program: ExternalProcess, isIdle?: () => Promise<boolean>): Promise<boolean> {
  const since = context.history.now();
  const isOver = async (): Promise<boolean> =>
    !program.isRunning ||
    (context.judge.record?.programs.get(program.client)?.lastClaimAt ?? 0) > since ||
    ((await isIdle?.()) ?? false);
  const deadline = {
    what: 'claim',
    ms: milliseconds(program.step.args.patience),
    every: isIdle ? 250 : 20,
    signal: context.signal,
  };
  return waitFor(isOver, deadline).catch((error: unknown) => {
    if (error instanceof DeadlineError) return false;
    throw error;
  });
}

async function recordSilence(context: StepContext, { client }: ExternalProcess, since: number): Promise<void> {
  const answers = [...(await context.cluster.askAll(connectionNames, context.signal)).answers.values()];
  const others = answers.flat().filter((name) => !name.startsWith(connectionName('')));
  const connections = answers.length === context.cluster.running.length ? others.length : null;
  context.history.record({ type: 'awaited', client, since, connections });
}

async function watchPublisher(context: StepContext, program: ExternalProcess): Promise<void> {
  const since = context.history.now();
  if (!(await awaitClaim(context, program))) await recordSilence(context, program, since);
}

/**
 * It gets its patience to empty the queue. Ended in the midst of its work, it would leave a message that it has
 * processed for the drain to count again.
 */
async function watchConsumer(context: StepContext, program: ExternalProcess, queue: string): Promise<void> {
  const until = context.history.now() + milliseconds(program.step.args.patience);
  let depth: number | undefined;
  // A queue can be too busy to be counted, which is not to be empty. One that never can is gone or has no leader, and
  // its consumer is not to blame.
  const isIdle = async (): Promise<boolean> => {
    depth = (await liveDepths(context)).get(queue) ?? depth;
    return depth === 0;
  };
  while (program.isRunning && context.history.now() < until) {
    const since = context.history.now();
    if (!(await awaitClaim(context, program, isIdle))) {
      if (depth) await recordSilence(context, program, since);
      return;
    }
    if (depth === 0) return;
  }
}

/**
 * On a cluster that is whole again, each program that still runs must show that it is at work, if it has any. The
 * publishers are ended first, so that the consumers can catch up.
 */
export async function awaitPrograms(context: StepContext): Promise<void> {
  const running = context.workload.programs.filter(({ isRunning }) => isRunning);
  const publishers = running.filter(({ step }) => step.args.from === undefined);
  await settleAll(publishers.map((program) => watchPublisher(context, program).then(() => program.close(true))));
  await settleAll(
    running.flatMap((program) => {
      const { from } = program.step.args;
      return from === undefined ? [] : [watchConsumer(context, program, from)];
    }),
  );
}

/** Whether nothing has been done to the cluster yet that could keep a publisher waiting. */
function isUntouched({ judge: { record } }: StepContext, before: number): boolean {
  const hasTool = record?.steps.some(({ number, verb }) => number < before && verb === 'ctl');
  return record?.timeline.faults.length === 0 && !hasTool;
}

export const programs: Handlers<'client' | 'killClient' | 'restartClient'> = {
  async client(context, step) {
    const { from } = step.args;
    const program = new ExternalProcess(context.workload, step, await surroundingsOf(context, step));
    await context.workload.start(program, step.as, context.signal);
    // A fault that came before the publisher had begun would test nothing. A consumer may have nothing to do yet.
    if (from === undefined) await (isUntouched(context, step.number) ? watchPublisher : awaitClaim)(context, program);
    return undefined;
  },

  async killClient(context, { args }) {
    if (!named(context, args).isRunning) throw new EnvironmentError(`${args} is not running`);
    await named(context, args).close(false);
    return undefined;
  },

  async restartClient(context, { args }) {
    await named(context, args).close(false);
    await named(context, args).run();
    return undefined;
  },
};
