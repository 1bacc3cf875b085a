import { dirname, join } from 'node:path';
import { urlsOf } from '../address.js';
import { connectionName } from '../broker/session.js';
import { connectionNames } from '../cluster/probes.js';
import { EnvironmentError } from '../errors.js';
import { milliseconds } from '../scenario/duration.js';
import { DeadlineError, together, waitFor } from '../wait.js';
import { Program } from '../workload/program.js';
import type { Handlers, Lab } from './lab.js';
import { askAll, liveDepths } from './survey.js';
import { EVERY_STATE, resolve } from './targets.js';

function named({ workload }: Lab, name: string): Program {
  return workload.programs.find(({ step }) => step.as === name) as Program;
}

/** Returns false if its patience ran out. Whether that is its fault is for the judge to say. */
function awaitClaim(lab: Lab, program: Program, isIdle?: () => Promise<boolean>): Promise<boolean> {
  const since = lab.history.now();
  const isOver = async (): Promise<boolean> =>
    !program.isRunning ||
    (lab.judge.record?.programs.get(program.client)?.lastClaimAt ?? 0) > since ||
    ((await isIdle?.()) ?? false);
  const deadline = {
    what: 'claim',
    ms: milliseconds(program.step.args.patience),
    every: isIdle ? 250 : 20,
    signal: lab.signal,
  };
  return waitFor(isOver, deadline).catch((error: unknown) => {
    if (error instanceof DeadlineError) return false;
    throw error;
  });
}

async function recordSilence(lab: Lab, { client }: Program, since: number): Promise<void> {
  const answers = [...(await askAll(lab, connectionNames)).values()];
  const others = answers.flat().filter((name) => !name.startsWith(connectionName('')));
  const connections = answers.length === lab.cluster.running.length ? others.length : null;
  lab.history.record({ type: 'awaited', client, since, connections });
}

async function watchPublisher(lab: Lab, program: Program): Promise<void> {
  const since = lab.history.now();
  if (!(await awaitClaim(lab, program))) await recordSilence(lab, program, since);
}

/**
 * It gets its patience to empty the queue. Ended in the midst of its work, it would leave a message that it has
 * processed for the drain to count again.
 */
async function watchConsumer(lab: Lab, program: Program, queue: string): Promise<void> {
  const until = lab.history.now() + milliseconds(program.step.args.patience);
  let depth: number | undefined;
  // A queue can be too busy to be counted, which is not to be empty. One that never can is gone or has no leader, and
  // its consumer is not to blame.
  const isIdle = async (): Promise<boolean> => {
    depth = (await liveDepths(lab)).get(queue) ?? depth;
    return depth === 0;
  };
  while (program.isRunning && lab.history.now() < until) {
    const since = lab.history.now();
    if (!(await awaitClaim(lab, program, isIdle))) {
      if (depth) await recordSilence(lab, program, since);
      return;
    }
    if (depth === 0) return;
  }
}

/**
 * On a cluster that is whole again, each program that still runs must show that it is at work, if it has any. The
 * publishers are ended first, so that the consumers can catch up.
 */
export async function awaitPrograms(lab: Lab): Promise<void> {
  const running = lab.workload.programs.filter(({ isRunning }) => isRunning);
  const publishers = running.filter(({ step }) => step.args.from === undefined);
  await together(publishers.map((program) => watchPublisher(lab, program).then(() => program.close(true))));
  await together(
    running.flatMap((program) => {
      const { from } = program.step.args;
      return from === undefined ? [] : [watchConsumer(lab, program, from)];
    }),
  );
}

/** Whether nothing has been done to the cluster yet that could keep a publisher waiting. */
function isUntouched({ judge: { record } }: Lab, before: number): boolean {
  const hasTool = record?.steps.some(({ number, verb }) => number < before && verb === 'ctl');
  return record?.timeline.faults.length === 0 && !hasTool;
}

export const programs: Handlers<'client' | 'killClient' | 'restartClient'> = {
  async client(lab, step) {
    const { to = [], from, via = ['all'] } = step.args;
    const [{ name = '', vhost = '/' } = {}] = lab.labels.select(...to, ...(from === undefined ? [] : [from]));
    const nodes = (await resolve(lab, via, EVERY_STATE)).map((node) => urlsOf(lab.cluster.access(node)));
    const urls = nodes.map(({ amqp }) => `${amqp}/${encodeURIComponent(vhost)}`);
    const program = new Program(lab.workload, step, {
      env: {
        QUORUM_LAB_URL: urls[0] ?? '',
        QUORUM_LAB_URLS: urls.join(','),
        QUORUM_LAB_MANAGEMENT_URL: nodes[0]?.management ?? '',
        QUORUM_LAB_QUEUE: name,
      },
      state: join(lab.scratch, `client-${step.number}`),
      log: join(dirname(lab.scratch), `client-${step.number}.log`),
    });
    await lab.workload.start(program, step.as, lab.signal);
    // A fault that came before the publisher had begun would test nothing. A consumer may have nothing to do yet.
    if (from === undefined) await (isUntouched(lab, step.number) ? watchPublisher : awaitClaim)(lab, program);
    return undefined;
  },

  async killClient(lab, { args }) {
    if (!named(lab, args).isRunning) throw new EnvironmentError(`${args} is not running`);
    await named(lab, args).close(false);
    return undefined;
  },

  async restartClient(lab, { args }) {
    await named(lab, args).close(false);
    await named(lab, args).run();
    return undefined;
  },
};
