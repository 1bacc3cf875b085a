// What the steps do alike for a `client` and a `service`.
import { dirname, join } from 'node:path';
import { EnvironmentError } from '../base/errors.js';
import { DeadlineError, waitFor } from '../base/wait.js';
import type { Node } from '../cluster/node.js';
import { isBalancer, resolve } from '../cluster/targets.js';
import { milliseconds } from '../scenario/duration.js';
import { BALANCER } from '../scenario/endpoint.js';
import { EVERY_STATE } from '../scenario/faults.js';
import type { StepOf } from '../scenario/steps.js';
import type { ProgramSetUp, UserProgram } from '../workload/program.js';
import type { StepContext, StepHandlers } from './context.js';

export async function programSetUp(
  context: StepContext,
  { verb, number, args }: StepOf<'client'> | StepOf<'service'>,
): Promise<ProgramSetUp> {
  const { cluster, labels, scratch } = context;
  const { to = [], from = [], via = [verb === 'client' ? 'all' : BALANCER] } = args;
  const [queue] = labels.select(...to, ...[from].flat());
  const nodes = isBalancer(cluster, via) ? undefined : await resolve(context, via, EVERY_STATE);
  return {
    endpoints: nodes?.map((node) => cluster.endpoint(node)) ?? [cluster.balancerEndpoint],
    management: cluster.endpoint((nodes ?? cluster.nodes)[0] as Node, 'management'),
    others: (nodes ?? cluster.nodes).map((node) => cluster.urls(node)),
    vhost: ('vhost' in args && args.vhost) || (queue?.vhost ?? '/'),
    queue: queue?.name ?? '',
    state: join(scratch, `${verb}-${number}`),
    log: join(dirname(scratch), `${verb}-${number}.log`),
  };
}

/**
 * Waits until `isMet`, or until the program has exited. Returns false if its patience ran out first. Whether that is
 * its fault is for the judge to say.
 */
export function watchProgram(
  program: UserProgram,
  isMet: () => boolean | Promise<boolean>,
  { signal, every = 20 }: { readonly signal: AbortSignal; readonly every?: number },
): Promise<boolean> {
  const deadline = { what: 'sign of work', ms: milliseconds(program.step.args.patience), every, signal };
  return waitFor(() => !program.isRunning || isMet(), deadline).catch((error: unknown) => {
    if (error instanceof DeadlineError) return false;
    throw error;
  });
}

export const programs: StepHandlers<'killClient' | 'restartClient'> = {
  async killClient({ workload }, { args }) {
    const program = workload.program(args);
    if (!program.isRunning) throw new EnvironmentError(`${args} is not running`);
    await program.close(false);
    return undefined;
  },

  async restartClient({ workload }, { args }) {
    const program = workload.program(args);
    await program.close(false);
    await program.run();
    return undefined;
  },
};
