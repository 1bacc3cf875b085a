import { isDeepStrictEqual } from 'node:util';
import { ask, type Engine } from '../engine/engine.js';
import { EnvironmentError, UsageError } from '../errors.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { needsOf } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { stepsOf, type Verb } from '../scenario/steps.js';
import { Cluster, type ClusterPlan } from './cluster.js';
import { standingClusters } from './leftovers.js';
import { pluginsFor, settingsFor } from './settings.js';

/** What these do is not undone by emptying the cluster, or what they read is not emptied. */
const LASTING: readonly Verb[] = ['ctl', 'upgrade', 'destroy', 'recreate', 'backup', 'restore', 'measure', 'client'];

/** The cluster that `up` left under this name, with no nodes found yet. */
export async function standingCluster(engine: Engine, id: string): Promise<Cluster> {
  const standing = (await standingClusters(engine)).filter(({ isKept, owner }) => isKept && owner === 'dead');
  if (!standing.some((each) => each.id === id)) {
    throw new UsageError(
      `"up" has left no cluster ${id} (there are: ${standing.map((each) => each.id).join(', ') || 'none'})`,
    );
  }
  const { Config } = await ask(`inspect ${id}`, engine.docker.getContainer(`${id}-n1-1`).inspect());
  const variable = (name: string): string =>
    Config.Env.find((each) => each.startsWith(`${name}=`))?.slice(name.length + 1) ?? '';
  const password = /^default_pass = (\w+)$/m.exec(variable('QUORUM_LAB_CONF'))?.[1];
  if (password === undefined || variable('QUORUM_LAB_PLAN') === '')
    throw new EnvironmentError(`${id} does not say how it was made`);
  const plan = JSON.parse(variable('QUORUM_LAB_PLAN')) as ClusterPlan;
  if (!plan.isForLending)
    throw new UsageError(`${id} was kept from a run, which may have changed it for good: use one from "up"`);
  return new Cluster(engine, plan, { id, password });
}

/** Why the scenario needs a cluster of its own, if it does. */
export function misfitOf({ plan, metadataStore, rabbitmq }: Cluster, scenario: Scenario): string | undefined {
  const { cluster } = scenario;
  const steps = stepsOf(scenario);
  const lasting = steps.find(
    (step) => LASTING.includes(step.verb) || (step.verb === 'expect' && 'onDisk' in step.args),
  );
  if (lasting) return `step ${lasting.number} would leave or find traces of another run`;
  if (needsOf(scenario).length > 0) return 'it needs containers with more rights';
  if (cluster.rabbitmq !== plan.rabbitmq && cluster.rabbitmq !== rabbitmq)
    return `it is for RabbitMQ ${cluster.rabbitmq}`;
  if (cluster.nodes !== plan.settings.nodes) return 'it has another number of nodes';
  // Emptying a cluster undoes what it imported, and a restart would bring that back into the next run.
  if ((cluster.definitions ?? plan.settings.definitions) !== undefined) return 'definitions are imported only at boot';
  const flagsOff = ({ disabledFeatureFlags = [] }: ClusterSettings): Set<string> => new Set(disabledFeatureFlags);
  const isAlike = [settingsFor, pluginsFor, flagsOff].every((of) => isDeepStrictEqual(of(cluster), of(plan.settings)));
  return isAlike && (cluster.metadataStore ?? metadataStore) === metadataStore ? undefined : 'it has other settings';
}
