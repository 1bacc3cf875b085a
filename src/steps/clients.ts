import { settleAll } from '../base/wait.js';
import { ProgramChecker } from '../check/checkers/programs.js';
import { connectionName } from '../clients/driver.js';
import { connectionNames } from '../cluster/probes.js';
import { milliseconds } from '../scenario/duration.js';
import { ClientProgram } from '../workload/client-program.js';
import type { StepContext, StepHandlers } from './context.js';
import { liveDepths } from './poll.js';
import { programSetUp, watchProgram } from './programs.js';

/** Returns false if its patience ran out. */
function awaitClaim(context: StepContext, program: ClientProgram, isIdle?: () => Promise<boolean>): Promise<boolean> {
  const since = context.history.now();
  const isOver = async (): Promise<boolean> =>
    (context.judge.checker(ProgramChecker).programs.get(program.client)?.lastReportAt ?? 0) > since ||
    ((await isIdle?.()) ?? false);
  return watchProgram(program, isOver, { signal: context.signal, every: isIdle ? 250 : 20 });
}

async function recordSilence(context: StepContext, { client }: ClientProgram, since: number): Promise<void> {
  const answers = [...(await context.cluster.askAll(connectionNames, context.signal)).answers.values()];
  const others = answers.flat().filter((name) => !name.startsWith(connectionName('')));
  const connections = answers.length === context.cluster.running.length ? others.length : null;
  context.history.record({ type: 'awaited', client, since, connections });
}

async function watchPublisher(context: StepContext, program: ClientProgram): Promise<void> {
  const since = context.history.now();
  if (!(await awaitClaim(context, program))) await recordSilence(context, program, since);
}

/**
 * It gets its patience to empty the queue. Ended in the midst of its work, it would leave a message that it has
 * processed for the drain to count again.
 */
async function watchConsumer(context: StepContext, program: ClientProgram, queue: string): Promise<void> {
  const until = context.history.now() + milliseconds(program.step.args.patience);
  let depth: number | undefined;
  // A queue that is too busy to be counted need not be empty. One that can never be counted is gone or has no leader,
  // and its consumer is not to blame.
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
export async function watchClients(context: StepContext): Promise<void> {
  const running = context.workload.clientPrograms.filter(({ isRunning }) => isRunning);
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

export const clients: StepHandlers<'client'> = {
  async client(context, step) {
    const { from } = step.args;
    const program = new ClientProgram(context.workload, step, await programSetUp(context, step));
    await context.workload.start(program, step.as, context.signal);
    // A fault that came before the publisher had begun would test nothing. A consumer may have nothing to do yet.
    if (from === undefined) await (isUntouched(context, step.number) ? watchPublisher : awaitClaim)(context, program);
    return undefined;
  },
};
