import { seeded } from '../base/random.js';
import { ServiceChecker } from '../check/checkers/services.js';
import type { QueueStatus } from '../cluster/queues.js';
import { Injector } from '../faults/injector.js';
import type { QueueName } from '../rabbitmq/data-files.js';
import { AlertWatch } from './alert-watch.js';
import { BackgroundJobs } from './background.js';
import type { StepContext } from './context.js';
import { recordCounters } from './counters.js';
import { poll } from './poll.js';

/** A poll of the queues that is no older than this will do as the state just before a fault. */
const FRESH_MS = 50;

type Given = Pick<
  StepContext,
  'scenario' | 'labels' | 'cluster' | 'workload' | 'history' | 'judge' | 'signal' | 'scratch' | 'showCount'
>;

/** The history listens to the injector, and has the leaders from just before each fault. */
export function stepContextFor({ seed, ...given }: Given & { seed: number }): StepContext {
  const { history, judge, labels } = given;
  const findQueues = async (key: string): Promise<(QueueStatus | undefined)[]> => {
    const { queues } = await poll(context);
    return labels.select(key).map(({ label }) => queues.get(label));
  };
  const nodeOf = (name: string): string | undefined => judge.checker(ServiceChecker).named(name)?.connections.node;
  const { zones } = given.scenario.cluster;
  const named = ({ vhost, name }: QueueName): QueueName => ({ vhost, name });
  const nameOf = async (key: string): Promise<QueueName> => named(labels.queue(key));
  const judgedQueues = labels.queues.map(named);
  const scope = {
    ...given,
    findQueues,
    nameOf,
    judgedQueues,
    nodeOf,
    zones,
    choose: seeded(seed, 0),
    namedNodes: new Map(),
  };
  const injector = new Injector(scope, {
    isScenario: true,
    record: (event) => history.record(event),
    async beforeHarm() {
      await recordCounters(context);
      if (history.now() - (judge.record?.leaders.lastPoll?.t ?? -Infinity) > FRESH_MS) await poll(context);
    },
  });
  const { alerts } = given.scenario;
  const { prometheus } = given.cluster.sidecars;
  const context: StepContext = {
    ...scope,
    injector,
    injections: new Map(),
    stoppedByTool: new Set(),
    seenTypes: new Map(),
    background: new BackgroundJobs(),
    backups: new Map(),
    alertWatch: alerts && prometheus && new AlertWatch(prometheus, alerts, history, given.signal),
  };
  return context;
}
