// Before 4.1, Kubernetes' peer discovery takes each endpoint of a Service for a broker, whatever pod it belongs to.
import type { Field } from '../../base/read/yaml.js';
import { isFrom } from '../../rabbitmq/versions.js';
import { type Part, unreadable } from './parts.js';
import { isSame, nameOf, podOf } from './resource.js';

const CAUSE =
  "the Service of the broker's peer discovery selects these pods too, and before 4.1 a node that finds them may not boot: give them other labels, or narrow the selector";

/** The other workloads among `resources` whose pods have each label of `selector`. */
export function doubtsOfSelected(selector: object, broker: Field, resources: readonly Field[]): Part[] {
  const own = nameOf(broker);
  const wanted = Object.entries(selector);
  const isSelected = (other: Field): boolean => {
    const spec = other.get('spec');
    const template = [spec.get('template'), spec.get('jobTemplate', 'spec', 'template')].find(({ isSet }) => isSet);
    const labels = (template ?? other).get('metadata', 'labels');
    // A namesake is the same broker in another environment, or a patch of it.
    const isBroker = other.get('kind').value === broker.get('kind').value && nameOf(other).name === own.name;
    return (
      wanted.every(([key, value]) => labels.has(key) && String(labels.get(key).value) === String(value)) &&
      !isBroker &&
      isSame({ ...nameOf(other), name: own.name }, own)
    );
  };
  return resources
    .filter((each) => wanted.length > 0 && podOf(each).has('containers') && isSelected(each))
    .map(({ at }) => unreadable(at, CAUSE));
}

/** The operator's headless Service selects by this one label. An unknown version may be older than 4.1. */
export function doubtsOfOperatorsPeers(
  cluster: Field,
  version: string | undefined,
  resources: readonly Field[],
): Part[] {
  if (cluster.get('kind').value !== 'RabbitmqCluster' || (version && isFrom(version, '4.1'))) return [];
  return doubtsOfSelected({ 'app.kubernetes.io/name': nameOf(cluster).name }, cluster, resources);
}
