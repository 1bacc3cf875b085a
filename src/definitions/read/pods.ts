// What a RabbitmqCluster or a rendered StatefulSet says of its pods, for a StatefulSet of the lab's that is like it.
import { UsageError } from '../../base/errors.js';
import { placeName } from '../../base/place.js';
import { Field, parseDocuments, REPEATED_KEY } from '../../base/read/yaml.js';
import { readText } from '../../base/text-file.js';
import { isWithin, tidyPath } from './container.js';
import { makerOf, mayBeBrokerImage } from './images.js';
import { flattened } from './kubernetes.js';
import { podHabitsOf } from './pod-habits.js';
import { type Lifecycle, lifecycleOf, MAX_SECONDS } from './pod-lifecycle.js';

const MAX_MEGABYTES = 2;
const MAX_REPLICAS = 1000;
const USUAL_GRACE_SECONDS = 30;

type Quantities = Record<string, string>;

export interface LeftOut {
  readonly what: string;
  readonly why: string;
}

/** How Kubernetes starts, probes and stops the pods. */
export interface PodConduct extends Lifecycle {
  /** Without `preStop`, they have the operator's hook. */
  readonly isOperators: boolean;
  readonly replicas: number;
  readonly graceSeconds: number | undefined;
  readonly management: 'Parallel' | 'OrderedReady';
  readonly minReadySeconds: number;
  /** How many pods a disruption budget lets go at once, if one selects them. */
  readonly maxUnavailable: number | undefined;
}

export interface PodChoice {
  readonly image?: string | undefined;
  readonly storageClass?: string | undefined;
  readonly storage?: string | undefined;
  readonly resources?: { readonly requests: Quantities; readonly limits: Quantities } | undefined;
  readonly nodeSelector?: Readonly<Record<string, string>> | undefined;
  readonly nodeAffinity?: object | undefined;
  readonly tolerations?: readonly object[] | undefined;
  readonly imagePullSecrets?: readonly { readonly name: string }[] | undefined;
  readonly conduct?: PodConduct;
  /** All else that the file says of the pods. */
  readonly leftOut?: readonly LeftOut[];
}

/** The keys that are carried over, or that only name and label things. Any other is named as left out. */
const TAKEN = {
  cluster:
    'replicas image imagePullSecrets persistence resources affinity tolerations override terminationGracePeriodSeconds',
  set: 'replicas selector serviceName template podManagementPolicy minReadySeconds updateStrategy revisionHistoryLimit',
  pod: 'containers nodeSelector affinity tolerations imagePullSecrets terminationGracePeriodSeconds',
  container: 'name image imagePullPolicy ports resources readinessProbe livenessProbe startupProbe lifecycle',
  claim: 'resources storageClassName accessModes volumeMode',
  budget: 'selector minAvailable maxUnavailable',
};

const NO_CLAIM = "the lab's pods always have a claim: a run would not stand for yours";

interface Source {
  readonly resource: Field;
  readonly isOperators: boolean;
  /** The StatefulSet's spec, or what a RabbitmqCluster overrides of it. */
  readonly set: Field;
  readonly pod: Field;
  readonly container: Field;
}

function textsIn(field: Field): Record<string, string> {
  field.table();
  return Object.fromEntries(field.entries().map(([key, value]) => [key, value.text() ?? '']));
}

function isBroker(container: Field): boolean {
  return mayBeBrokerImage(container.get('image').text()) || container.get('name').value === 'rabbitmq';
}

function sourcesIn(resource: Field, isOperators: boolean): Source[] {
  const set = isOperators ? resource.get('spec', 'override', 'statefulSet', 'spec') : resource.get('spec');
  const pod = set.get('template', 'spec');
  const containers = pod.get('containers').items();
  const brokers = containers.filter((each) => (isOperators ? each.get('name').value === 'rabbitmq' : isBroker(each)));
  const absent = pod.get('containers', 'rabbitmq');
  return (isOperators ? [brokers[0] ?? absent] : brokers).map((container) => ({
    ...{ resource, isOperators, set, pod, container },
  }));
}

/** The claim that the broker's data folder is on. */
function claimOf({ resource, isOperators, set, container }: Source): Pick<PodChoice, 'storage' | 'storageClass'> {
  if (isOperators) {
    const persistence = resource.get('spec', 'persistence');
    const storage = persistence.get('storage');
    if (Number.parseFloat(storage.text() ?? '') === 0) throw storage.refusal(`is 0, and ${NO_CLAIM}`);
    return { storage: storage.text(), storageClass: persistence.get('storageClassName').text() };
  }
  const named = (list: Field, name: unknown, ...path: string[]): Field | undefined =>
    list.items().findLast((each) => each.get(...path, 'name').value === name);
  const [variable] = ['RABBITMQ_MNESIA_DIR', 'RABBITMQ_MNESIA_BASE'].flatMap(
    (name) => named(container.get('env'), name) ?? [],
  );
  if (variable?.get('valueFrom').isSet)
    throw variable.get('valueFrom').refusal('hides whether the data folder is on a claim: give the folder as "value"');
  const moved = variable?.get('value').text();
  const isBitnamis = makerOf(container.get('image').text() ?? '') === 'bitnami';
  const folder = tidyPath(moved ?? (isBitnamis ? '/bitnami/rabbitmq/mnesia' : '/var/lib/rabbitmq/mnesia'));
  const [innermost] = container
    .get('volumeMounts')
    .items()
    .map((each) => ({ name: each.get('name').value, path: tidyPath(each.get('mountPath').text() ?? '') }))
    .filter(({ path }) => isWithin(folder, path))
    .sort((a, b) => b.path.length - a.path.length);
  const claim = innermost && named(set.get('volumeClaimTemplates'), innermost.name, 'metadata')?.get('spec');
  if (!claim)
    throw new UsageError(`${placeName(container.at)}: the data folder is on no claim of its own, and ${NO_CLAIM}`);
  return {
    storage: claim.get('resources', 'requests', 'storage').text(),
    storageClass: claim.get('storageClassName').text(),
  };
}

/** A RabbitmqCluster has in its own spec some of what a StatefulSet, a pod and a container have. */
function withClusters({ resource, isOperators }: Source, own: Field): Field {
  return isOperators ? Field.layered([resource.get('spec'), own]) : own;
}

/** The one that selects the pods. */
function budgetAmong(resources: readonly Field[], { resource }: Source): Field | undefined {
  const [budget, second] = resources.filter(
    (each) => each.get('kind').value === 'PodDisruptionBudget' && podHabitsOf(resource, 1, [each])?.budget,
  );
  if (second)
    throw new UsageError(
      `${placeName(second.at)}: a second budget selects the pods, so Kubernetes would refuse every eviction: keep one`,
    );
  return budget;
}

function conductOf(source: Source, selecting: Field | undefined): PodConduct {
  const { resource, isOperators, set, pod, container } = source;
  const replicas = withClusters(source, set).get('replicas').count(MAX_REPLICAS) ?? 1;
  const policy = set.get('podManagementPolicy');
  const management = policy.text() ?? (isOperators ? 'Parallel' : 'OrderedReady');
  if (management !== 'Parallel' && management !== 'OrderedReady')
    throw policy.refusal('takes Parallel or OrderedReady');
  const budget = selecting && podHabitsOf(resource, replicas, [selecting])?.budget;
  if (budget && !Number.isInteger(budget.value))
    throw new UsageError(`${placeName(budget.at)}: give this budget a number or a percentage of pods`);
  return {
    ...lifecycleOf(container, isOperators),
    ...{ isOperators, replicas, management },
    graceSeconds:
      withClusters(source, pod).get('terminationGracePeriodSeconds').count(MAX_SECONDS) ??
      (isOperators ? undefined : USUAL_GRACE_SECONDS),
    minReadySeconds: set.get('minReadySeconds').count(600) ?? 0,
    maxUnavailable: budget && Math.max(0, budget.value),
  };
}

/** It names keys and lines and never a value, so it can show no secret. */
function leftOutOf(source: Source, resources: readonly Field[], budget: Field | undefined): LeftOut[] {
  const { resource, isOperators, set, pod, container } = source;
  const others = resources.filter((each) => each !== resource && each !== budget);
  const spec = resource.get('spec');
  const beyond = (table: Field, taken: string): [string, Field][] =>
    table.entries().filter(([key, field]) => field.isSet && !taken.split(' ').includes(key));
  const entry = (fields: readonly [string, Field][], why: string): LeftOut[] => {
    const names = fields.map(([key, { at }]) => `${/^[a-zA-Z ]{1,50}$/.test(key) ? key : 'a key'} (line ${at.line})`);
    const shown = names.length > 30 ? [...names.slice(0, 30), `${names.length - 30} more`] : names;
    return names.length > 0 ? [{ what: `${shown.join(', ')} of ${resource.at.file}`, why }] : [];
  };
  const image = container.get('image');
  const strategy = set.get('updateStrategy');
  const isOneByOne =
    strategy.get('type').value !== 'OnDelete' &&
    !strategy.get('rollingUpdate', 'partition').value &&
    (strategy.get('rollingUpdate', 'maxUnavailable').value ?? 1) === 1;
  const containers = pod.get('containers').items();
  const claims = set.get('volumeClaimTemplates');
  const hasOtherClaims = claims.items().length > (isOperators ? 0 : 1);
  return [
    ...entry(
      makerOf(image.text() ?? '') === 'bitnami' ? [['image', image]] : [],
      "Bitnami's image has another user and layout than the lab's pods need. Give your version with --rabbitmq",
    ),
    ...entry(isOneByOne ? [] : [['updateStrategy', strategy]], "the lab's rollout replaces every pod, one at a time"),
    ...entry(
      [
        ...(isOperators ? [...beyond(spec, TAKEN.cluster), ...beyond(spec.get('override'), 'statefulSet')] : []),
        ...beyond(set, `${TAKEN.set}${hasOtherClaims ? '' : ' volumeClaimTemplates'}`),
        ...beyond(spec.get('persistence'), 'storage storageClassName'),
        ...(hasOtherClaims ? [] : claims.items()).flatMap((claim) => [
          ...beyond(claim.get('metadata'), 'name labels'),
          ...beyond(claim.get('spec'), TAKEN.claim),
        ]),
        ...beyond(set.get('template', 'metadata'), 'name labels'),
        ...beyond(pod, TAKEN.pod),
        ...beyond(withClusters(source, pod).get('affinity'), 'nodeAffinity'),
        ...beyond(container, TAKEN.container),
        ...beyond(container.get('lifecycle'), 'preStop'),
        ...containers.flatMap((each): [string, Field][] =>
          each.value === container.value ? [] : [['another container', each]],
        ),
        ...(budget ? beyond(budget.get('spec'), TAKEN.budget) : []),
        ...others.map((each): [string, Field] => [String(each.get('kind').value), each]),
      ],
      "the lab's pods have their own, or none",
    ),
  ];
}

export function readPods(file: string): PodChoice {
  const documents = parseDocuments({ file, text: readText(file, MAX_MEGABYTES) });
  if ('template' in documents)
    throw new UsageError(`${placeName(documents.template)}: this is a template: give what it renders`);
  const [repeated] = documents.flatMap(({ repeatedKeyAt }) => repeatedKeyAt ?? []);
  if (repeated) throw new UsageError(`${placeName(repeated)}: ${REPEATED_KEY}`);
  const resources = flattened(documents);
  const ofKind = (kind: string): Field[] => resources.filter((each) => each.get('kind').value === kind);
  const isOperators = ofKind('RabbitmqCluster').length > 0;
  const kind = isOperators ? 'RabbitmqCluster' : 'StatefulSet';
  const [source, other] = ofKind(kind).flatMap((each) => sourcesIn(each, isOperators));
  if (!source) throw new UsageError(`${file}: it holds no RabbitmqCluster, and no StatefulSet with a broker's image`);
  if (other) {
    const [what, { at }] =
      other.resource === source.resource
        ? ['container that may be the broker', other.container]
        : [kind, other.resource];
    throw new UsageError(`${placeName(at)}: this is a second ${what}: give a file with one`);
  }
  const [pod, container] = [withClusters(source, source.pod), withClusters(source, source.container)];
  const [image, limits] = [container.get('image').text(), container.get('resources')];
  const affinity = pod.get('affinity', 'nodeAffinity');
  const budget = budgetAmong(resources, source);
  return {
    image: makerOf(image ?? '') === 'bitnami' ? undefined : image,
    ...claimOf(source),
    resources:
      limits.isSet || !isOperators
        ? { requests: textsIn(limits.get('requests')), limits: textsIn(limits.get('limits')) }
        : undefined,
    nodeSelector: textsIn(source.pod.get('nodeSelector')),
    nodeAffinity: affinity.isSet ? affinity.table() : undefined,
    tolerations: pod
      .get('tolerations')
      .items()
      .map((each) => each.table()),
    imagePullSecrets: pod
      .get('imagePullSecrets')
      .items()
      .map((each) => ({ name: each.get('name').text() ?? '' })),
    conduct: conductOf(source, budget),
    leftOut: leftOutOf(source, resources, budget),
  };
}
