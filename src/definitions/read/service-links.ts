// Kubernetes gives a pod NAME_PORT=tcp://... for each Service of its namespace that has an address.
import type { Field } from '../../base/read/yaml.js';
import { type Part, unreadable } from './parts.js';
import { isSame, nameOf, podOf } from './resource.js';

/** The ports that the broker and Erlang take from variables. The broker also takes its own without their prefix. */
const PORT_VARIABLE = /^((RABBITMQ_)?(NODE|DIST)|ERL_EPMD|K8S)_PORT$/;

/** The operator makes a Service with the name of each RabbitmqCluster. */
function hasAddress(resource: Field): boolean {
  const [kind, spec] = [resource.get('kind').value, resource.get('spec')];
  if (kind === 'RabbitmqCluster') return true;
  return kind === 'Service' && spec.get('clusterIP').value !== 'None' && spec.get('type').value !== 'ExternalName';
}

export function doubtsOfServiceLinks(broker: Field, resources: readonly Field[]): Part[] {
  const pod = podOf(
    broker.get('kind').value === 'RabbitmqCluster' ? broker.get('spec', 'override', 'statefulSet') : broker,
  );
  if (pod.get('enableServiceLinks').value === false) return [];
  const containers = pod.get('containers').items();
  const sets = (container: Field, variable: string): boolean =>
    container
      .get('env')
      .items()
      .some((each) => each.get('name').value === variable);
  return resources.filter(hasAddress).flatMap((service) => {
    const { name } = nameOf(service);
    const variable = `${name.toUpperCase().replaceAll('-', '_')}_PORT`;
    if (!PORT_VARIABLE.test(variable) || !isSame(nameOf(service), { ...nameOf(broker), name })) return [];
    if (containers.length > 0 && containers.every((each) => sets(each, variable))) return [];
    const cause = `a Service of this name gives the pods ${variable}=tcp://..., where the broker needs a number: rename it, or set "enableServiceLinks: false"`;
    return unreadable(service.at, cause);
  });
}
