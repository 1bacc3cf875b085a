import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../cluster/cluster.js';
import { pluginsFor, settingsFor } from '../cluster/settings.js';
import { GIVEN_AT_CREATION } from '../runtime/runtime.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { FAULTS } from '../scenario/faults.js';
import { needsOf, pluginsNeededBy } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { isFaultStep, stepsOf, type Verb } from '../scenario/steps.js';

/** Emptying the cluster does not undo what these steps do, or does not reset what they read. */
const LASTING: readonly Verb[] = ['ctl', 'backup', 'restore', 'measure', 'client', 'service'];

/** Why the scenario needs a cluster of its own, if it does. With `mayUseTools`, the caller judges the `ctl` steps. */
export function incompatibilityOf(
  { plan, metadataStore, rabbitmq }: Cluster,
  scenario: Scenario,
  { mayUseTools = false } = {},
): string | undefined {
  const { cluster } = scenario;
  const steps = stepsOf(scenario).filter(({ verb }) => verb !== 'ctl' || !mayUseTools);
  const lasting = steps.find(
    (step) =>
      (isFaultStep(step) ? FAULTS[step.verb].isPermanent : LASTING.includes(step.verb)) ||
      (step.verb === 'expect' && 'onDisk' in step.args),
  );
  if (lasting) return `step ${lasting.number} would leave or find traces of another run`;
  if (needsOf(scenario).some((need) => GIVEN_AT_CREATION.includes(need))) return 'it needs disks or links of its own';
  if (cluster.rabbitmq !== plan.rabbitmq && cluster.rabbitmq !== rabbitmq)
    return `it is for RabbitMQ ${cluster.rabbitmq}`;
  if (cluster.nodes !== plan.settings.nodes) return 'it has another number of nodes';
  // Emptying a cluster undoes what it imported, and a restart would bring that back into the next run.
  if ((cluster.definitions ?? plan.settings.definitions) !== undefined) return 'definitions are imported only at boot';
  if (scenario.alerts) return 'it needs a Prometheus of its own';
  if (cluster.secondSite || pluginsNeededBy(scenario).length > 0) return 'it needs sites or ports of its own';
  if (cluster.pods) return 'it needs pods of its own';
  if (cluster.like?.length) return 'it imports files of its own';
  if (cluster.balancer && !isDeepStrictEqual(cluster.balancer, plan.settings.balancer))
    return 'it needs its own balancer';
  const flagsOff = ({ disabledFeatureFlags = [] }: ClusterSettings): Set<string> => new Set(disabledFeatureFlags);
  const asked = { ...cluster, discovery: cluster.discovery ?? plan.settings.discovery };
  const isAlike = [settingsFor, pluginsFor, flagsOff].every((of) => isDeepStrictEqual(of(asked), of(plan.settings)));
  return isAlike && (cluster.metadataStore ?? metadataStore) === metadataStore ? undefined : 'it has other settings';
}
