// Kubernetes refuses a resource of a version that it no longer serves, and a workload that does not select its own pods.
import type { Field } from '../../base/read/yaml.js';
import { podLabelsOf, selects } from './labels.js';
import { type Part, unreadable } from './parts.js';

const SELECTING = ['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet'];
const NAME_LABEL = 'app.kubernetes.io/name';
const SERVED = Object.entries({
  'apps/v1': SELECTING,
  v1: ['Pod', 'ReplicationController', 'ServiceAccount'],
  'rbac.authorization.k8s.io/v1': ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
  'rabbitmq.com/v1beta1': 'RabbitmqCluster Queue Exchange Binding Policy OperatorPolicy Vhost Shovel Federation'.split(
    ' ',
  ),
  'rabbitmq.com/v1alpha1': ['SuperStream'],
});

export function doubtsOfAdmission(resource: Field): Part[] {
  const [kind, version] = [String(resource.get('kind').value), resource.get('apiVersion')];
  const [served] = SERVED.find(([, kinds]) => kinds.includes(kind)) ?? [];
  if (served && version.value !== served)
    return [unreadable(version.at, `Kubernetes takes a ${kind} only as ${served}: change "apiVersion"`)];
  if (kind === 'RabbitmqCluster' && podLabelsOf(resource)[NAME_LABEL] !== resource.get('metadata', 'name').text()) {
    const { at } = resource.get(
      'spec',
      'override',
      'statefulSet',
      'spec',
      'template',
      'metadata',
      'labels',
      NAME_LABEL,
    );
    return [
      unreadable(at, `the operator's StatefulSet and Services select the pods by ${NAME_LABEL}: remove this label`),
    ];
  }
  const set = kind === 'RabbitmqCluster' ? resource.get('spec', 'override', 'statefulSet') : resource;
  const selector = set.get('spec', 'selector');
  if (!SELECTING.includes(kind) && !(kind === 'RabbitmqCluster' && selector.isSet)) return [];
  const terms = selector.get('matchLabels').entries().length + selector.get('matchExpressions').items().length;
  const cause = 'Kubernetes refuses a workload whose "selector" does not match the labels of its pods: make them agree';
  return terms > 0 && selects(selector, podLabelsOf(resource)) ? [] : [unreadable(selector.at, cause)];
}
