// The other resources that select a broker's pods, or name its workload. The lab reads some kinds, and knows some to be
// harmless. Any other, such as an autoscaler or a mesh's policy, keeps an audit from passing.
import { isTable } from '../../base/field-table.js';
import type { Field } from '../../base/read/yaml.js';
import { anyOf } from './harmless.js';
import { type Labels, podLabelsOf, selects } from './labels.js';
import { type Part, unreadable } from './parts.js';
import { isSame, nameOf } from './resource.js';

const READ = [
  'Service|PodDisruptionBudget|NetworkPolicy|PersistentVolume(?:Claim)?|(?:Cluster)?Role',
  'StatefulSet|Deployment|DaemonSet|ReplicaSet|ReplicationController|Pod|(?:Cron)?Job',
];
/** These watch the pods, lead clients to them, fill a Secret, or install an operator. */
const HARMLESS = [
  '(?:Service|Pod)Monitor(?:ing)?|VM\\w+|Prometheus\\w*|Alertmanager\\w*|Grafana\\w*|Probe|ScrapeConfig|Telemetry|(?:Cluster)?Flow',
  'Ingress\\w*|\\w*Route|Gateway|VirtualService|BackendConfig|TargetGroupBinding',
  '(?:Cluster)?(?:Issuer|ExternalSecret|SecretStore)|Certificate|SealedSecret|CustomResourceDefinition|ClusterServiceVersion',
];
const KNOWN = anyOf(...READ, ...HARMLESS);
const SELECTOR = /^(?!node|namespace).*selectors?$/i;
const TARGET = /(target|workload)Refs?$/i;

/** By its text alone, so that no other resource needs to be parsed. */
export function mayBeNeighbour(text: string): boolean {
  const kinds = [...text.matchAll(/^(?:kind| {0,4}"kind") *: *["']?(\w+)/gm)];
  return kinds.some(([, kind = '']) => !KNOWN.test(kind)) && /(selectors?|(target|workload)Refs?)"? *:/i.test(text);
}

/** Each kind has its own form of selector. One that the lab cannot follow may select anything. */
function maySelect(selector: Field, labels: Labels): boolean {
  if (!isTable(selector.value)) return selector.isSet;
  if (selector.has('matchLabels', 'matchExpressions')) return selects(selector, labels);
  const pairs = [selector.get('labels'), selector.get('labelSelectors')].find(({ isSet }) => isSet) ?? selector;
  return pairs.entries().every(([key, { value }]) => typeof value === 'object' || labels[key] === String(value));
}

function aimsAt(field: Field, names: readonly string[], labels: Labels, key = ''): boolean {
  if (Array.isArray(field.value)) return field.items().some((each) => aimsAt(each, names, labels, key));
  if (SELECTOR.test(key)) return maySelect(field, labels);
  if (TARGET.test(key)) return names.includes(String(field.get('name').value));
  return field.entries().some(([inner, each]) => aimsAt(each, names, labels, inner));
}

/** Whether an autoscaler can give the brokers only the number that they have. */
function holdsSize(scaler: Field, nodes: number | undefined): boolean {
  const limits = [scaler.get('spec', 'minReplicas').value ?? 1, scaler.get('spec', 'maxReplicas').value];
  return scaler.get('kind').value === 'HorizontalPodAutoscaler' && limits.every((each) => each === nodes);
}

/** `broker` is a workload or a RabbitmqCluster with so many nodes. */
export function doubtsOfNeighbour(resource: Field, broker: Field, nodes: number | undefined): Part[] {
  const own = nameOf(broker);
  if (KNOWN.test(String(resource.get('kind').value)) || !isSame({ ...nameOf(resource), name: own.name }, own))
    return [];
  const names = [own.name, ...(broker.get('kind').value === 'RabbitmqCluster' ? [`${own.name}-server`] : [])];
  const isAimed = ['spec', 'specs'].some((key) => aimsAt(resource.get(key), names, podLabelsOf(broker)));
  if (!isAimed || holdsSize(resource, nodes)) return [];
  const cause = resource.get('spec').has('scaleTargetRef')
    ? 'an autoscaler changes the number of brokers: give them fixed replicas'
    : "this selects or names the broker's pods, and the lab does not know what it does to them: if it leaves them running and in reach of each other, waive this";
  return [unreadable(resource.at, cause)];
}
