import { waitWhileMoving } from '../base/wait.js';
import { TraceChecker } from '../check/checkers/traces.js';
import { Session } from '../clients/amqp091/session.js';
import { firstTraceOf, stepsOf, traceCalled } from '../scenario/steps.js';
import { entryNode } from './agreeing.js';
import type { StepHandlers } from './context.js';
import { liveDepths } from './poll.js';

/** How long the queues must stay empty. A dead letter is in no queue for a moment, so one that is missed gets longer. */
const EMPTY_MS = { complete: 200, first: 1000, short: 3000 };
/** How long a queue may hold messages while no tracer is delivered, as behind a shovel that has yet to start. */
const QUIET_MS = 30_000;

export const traces: StepHandlers<'trace' | 'collect'> = {
  async trace(context, step) {
    const { cluster, scenario, workload, signal } = context;
    const { args } = firstTraceOf(stepsOf(scenario), step);
    const options = { name: 'trace', vhost: args.vhost, confirms: true, signal };
    await Session.with(cluster.endpoint(await entryNode(context)), options, (session) =>
      workload.tracers.send(session, step.number, args, signal),
    );
    return undefined;
  },

  async collect(context, step) {
    const { scenario, labels, history, judge, workload, signal } = context;
    const steps = stepsOf(scenario);
    const trace = traceCalled(steps, step.args);
    const { compare, through = [] } = firstTraceOf(steps, trace).args;
    const queues = labels.select(...compare, ...through).filter(({ type }) => type !== 'stream');
    const progress = (): number => workload.tracers.sightings;
    let empty: { since: number; sightings: number } | undefined;
    const isOver = async (): Promise<boolean> => {
      const asked = history.now();
      const depths = await liveDepths(context);
      if (!queues.every(({ label }) => depths.get(label) === 0)) empty = undefined;
      else if (empty?.sightings !== progress()) empty = { since: history.now(), sightings: progress() };
      return empty !== undefined && asked - empty.since >= EMPTY_MS[judge.checker(TraceChecker).standingOf(trace)];
    };
    await waitWhileMoving(isOver, { progress, quietMs: QUIET_MS, every: 100, signal });
    return undefined;
  },
};
