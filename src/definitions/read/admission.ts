// Common mistakes for which Kubernetes refuses a resource, or does not start its pods. Its own validation finds more.
import { parseQuantity } from '../../base/quantity.js';
import type { Field } from '../../base/read/yaml.js';
import { podLabelsOf, selects } from './labels.js';
import { type Part, unreadable } from './parts.js';
import { containersIn } from './pod-surroundings.js';
import { podOf } from './resource.js';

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

/** Docker's least limit. A number below it has the wrong unit, as "512m" has, which is half a byte. */
const LEAST_MEMORY = 6 * 2 ** 20;

function doubtsOfMemory(resource: Field): Part[] {
  const spec = resource.get('spec');
  const pods = [podOf(resource), podOf(spec.get('override', 'statefulSet'))];
  return [spec, ...pods.flatMap((pod) => containersIn(pod))].flatMap((owner) => {
    const limit = owner.get('resources', 'limits', 'memory');
    // A limit of 0 is none.
    const bytes = parseQuantity(limit.text() ?? '0');
    const cause =
      'this memory limit is no quantity, or is under 6Mi ("m" is a thousandth of a byte): write it as in "512Mi"';
    return bytes === 0 || bytes >= LEAST_MEMORY ? [] : unreadable(limit.at, cause);
  });
}

function doubtsOfEncoding(resource: Field): Part[] {
  const encoded = resource.get(resource.get('kind').value === 'Secret' ? 'data' : 'binaryData');
  return encoded.entries().flatMap(([, { value, at }]) => {
    const text = typeof value === 'string' ? value.replace(/[\r\n]/g, '') : undefined;
    const isValid = text === undefined ? value === null : text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text);
    return isValid ? [] : unreadable(at, 'Kubernetes takes this value only in base64: encode it');
  });
}

export function doubtsOfAdmission(resource: Field): Part[] {
  return [...doubtsOfIdentity(resource), ...doubtsOfEncoding(resource), ...doubtsOfMemory(resource)];
}

/** A version that is no longer served, or a workload that does not select its own pods. */
function doubtsOfIdentity(resource: Field): Part[] {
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
