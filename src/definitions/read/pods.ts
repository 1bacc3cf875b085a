// What a RabbitmqCluster says of its pods: their image, storage, resources and placement.
import { UsageError } from '../../base/errors.js';
import { placeName } from '../../base/place.js';
import { Field, parseDocuments } from '../../base/read/yaml.js';
import { readText } from '../../base/text-file.js';

const MAX_MEGABYTES = 2;

type Quantities = Record<string, string>;

export interface PodChoice {
  readonly image?: string | undefined;
  readonly storageClass?: string | undefined;
  readonly storage?: string | undefined;
  readonly resources?: { readonly requests: Quantities; readonly limits: Quantities } | undefined;
  readonly nodeSelector?: Readonly<Record<string, string>> | undefined;
  readonly nodeAffinity?: object | undefined;
  readonly tolerations?: readonly object[] | undefined;
  readonly imagePullSecrets?: readonly { readonly name: string }[] | undefined;
}

function textsIn(field: Field): Record<string, string> {
  field.table();
  return Object.fromEntries(field.entries().map(([key, value]) => [key, value.text() ?? '']));
}

function clustersAmong(resources: readonly Field[]): Field[] {
  return resources.flatMap((each) => {
    const kind = String(each.get('kind').value);
    if (kind.endsWith('List')) return clustersAmong(each.get('items').items());
    return kind === 'RabbitmqCluster' ? [each] : [];
  });
}

export function readPods(file: string): PodChoice {
  const documents = parseDocuments({ file, text: readText(file, MAX_MEGABYTES) });
  if ('template' in documents)
    throw new UsageError(`${placeName(documents.template)}: this is a template: give what it renders`);
  const [cluster, other] = clustersAmong(documents);
  if (!cluster) throw new UsageError(`${file}: it holds no RabbitmqCluster`);
  if (other) throw new UsageError(`${placeName(other.at)}: this is a second RabbitmqCluster: give a file with one`);
  const spec = cluster.get('spec');
  const override = spec.get('override', 'statefulSet', 'spec', 'template', 'spec');
  const pod = Field.layered([spec, override]);
  const brokers = override
    .get('containers')
    .items()
    .filter((each) => each.get('name').value === 'rabbitmq');
  const broker = Field.layered([spec, ...brokers]);
  const resources = broker.get('resources');
  const affinity = pod.get('affinity', 'nodeAffinity');
  const storage = spec.get('persistence', 'storage');
  if (Number.parseFloat(storage.text() ?? '') === 0)
    throw storage.refusal("is 0, and the lab's pods always have a claim: a run would not stand for yours");
  return {
    image: broker.get('image').text(),
    storageClass: spec.get('persistence', 'storageClassName').text(),
    storage: storage.text(),
    resources: resources.isSet
      ? { requests: textsIn(resources.get('requests')), limits: textsIn(resources.get('limits')) }
      : undefined,
    nodeSelector: textsIn(override.get('nodeSelector')),
    nodeAffinity: affinity.isSet ? affinity.table() : undefined,
    tolerations: pod
      .get('tolerations')
      .items()
      .map((each) => each.table()),
    imagePullSecrets: pod
      .get('imagePullSecrets')
      .items()
      .map((each) => ({ name: each.get('name').text() ?? '' })),
  };
}
