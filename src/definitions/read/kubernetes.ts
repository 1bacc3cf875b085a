// Kubernetes manifests: the operators' resources, and what a rendered chart has in their place.
import { parseConf } from '../../base/conf.js';
import { Field, heldAt, parseDocuments } from '../../base/read/yaml.js';
import { readHelmValues } from './helm.js';
import { isBrokerImage, isNamedAfterHost, versionOfImage } from './images.js';
import {
  CAUSES,
  DATA_PATH,
  defaultsAt,
  MAX_AUDITED_NODES,
  noHostname,
  noStorage,
  type Part,
  pluginsAt,
  type ReadContext,
  SETTING_ARGUMENT,
  settingArgumentsIn,
  type Volatility,
} from './parts.js';
import { readTopologyResource } from './topology-operator.js';

const OPERATORS_PLUGINS = ['rabbitmq_peer_discovery_k8s', 'rabbitmq_prometheus', 'rabbitmq_management'];
/** The kinds of volume that end with their pod. */
const FLEETING_VOLUMES = ['emptyDir', 'ephemeral', 'configMap', 'secret', 'projected', 'downwardAPI'];

export function isResource(document: Field): boolean {
  return document.has('apiVersion') && document.has('kind');
}

/**
 * Blanks the documents that are plainly other resources. An operator's own manifest is large, and has YAML that
 * Kubernetes reads and the standard does not allow.
 */
export function withoutOtherResources(text: string): string {
  const isOther = (document: string): boolean =>
    /^apiVersion: *["']?(?!rabbitmq\.com\/)\w/m.test(document) &&
    /^kind: *["']?\w/m.test(document) &&
    !/^kind: *["']?(\w*List|ConfigMap|Secret|HelmRelease|Application|Kustomization)\b/m.test(document) &&
    !(/^apiVersion: *["']?apps\//m.test(document) && /rabbitmq/.test(document));
  return text
    .split(/^(?=---)/m)
    .map((document) => (isOther(document) ? document.replace(/.+/g, '') : document))
    .join('');
}

function* readCluster(resource: Field): Generator<Part> {
  const { at } = resource;
  const spec = resource.get('spec');
  const override = spec.get('override', 'statefulSet', 'spec');
  const containers = override.get('template', 'spec', 'containers').items();
  const broker = containers.filter((each) => each.get('name').value === 'rabbitmq');
  const nodes = Field.layered([spec, override]).get('replicas').count(MAX_AUDITED_NODES) ?? 1;
  const image = Field.layered([spec, ...broker]).get('image');
  const storage = spec.get('persistence', 'storage');
  const volatile = Number.parseFloat(storage.text() ?? '') === 0 ? noStorage(storage.at, '"storage" is 0') : undefined;
  yield {
    deployment: { at, kind: 'a RabbitmqCluster', nodes, rabbitmq: versionOfImage(image.text()), volatile },
  };
  yield defaultsAt(at, {
    cluster_partition_handling: 'pause_minority',
    'cluster_formation.target_cluster_size_hint': nodes || undefined,
  });
  const rabbitmq = spec.get('rabbitmq');
  const { text, file, at: pinned } = rabbitmq.get('additionalConfig').embedded();
  yield { conf: parseConf(text, file, pinned) };
  const added = rabbitmq.get('additionalPlugins').items();
  yield {
    plugins: [...pluginsAt(at, OPERATORS_PLUGINS), ...added.flatMap((each) => pluginsAt(each.at, [each.text() ?? '']))],
  };
  const advanced = rabbitmq.get('advancedConfig');
  if (advanced.isSet) yield { unreadable: { at: advanced.at, cause: CAUSES.erlang } };
  const environment = rabbitmq.get('envConfig');
  if (SETTING_ARGUMENT.test(environment.text() ?? ''))
    yield { unreadable: { at: environment.at, cause: CAUSES.arguments } };
  yield* broker.flatMap((each) => settingArgumentsIn(each.get('env')));
}

/** The innermost mount decides, unless a variable may move the data. A claim displaces a volume of its name. */
function fleetingDataOf(container: Field, pod: Field, claims: readonly Field[]): Field | undefined {
  const pathOf = (mount: Field): string => mount.get('mountPath').text() ?? '';
  const mounts = container.get('volumeMounts').items();
  const [data] = mounts
    .filter((each) => DATA_PATH.test(pathOf(each)))
    .sort((a, b) => pathOf(b).length - pathOf(a).length);
  if (!data || /MNESIA_(BASE|DIR)/.test(JSON.stringify(container.value))) return undefined;
  const isIt = (named: Field): boolean => named.get('name').value === data.get('name').value;
  if (claims.some((claim) => isIt(claim.get('metadata')))) return undefined;
  const volumes = pod.get('volumes').items();
  return volumes.find((volume) => isIt(volume) && volume.has(...FLEETING_VOLUMES));
}

function volatilityOf(workload: Field, container: Field, image: string): Volatility | undefined {
  const pod = workload.get('spec', 'template', 'spec');
  const claims = workload.get('spec', 'volumeClaimTemplates').items();
  if (
    claims.length === 0 &&
    pod
      .get('volumes')
      .items()
      .every((volume) => volume.has(...FLEETING_VOLUMES))
  )
    return noStorage(workload.at, 'none of its volumes outlives a pod');
  const fleeting = fleetingDataOf(container, pod, claims);
  if (fleeting) return noStorage(fleeting.at, 'the volume of its data does not outlive a pod');
  const mayBeNamed =
    pod.has('hostname', 'hostNetwork') || /NODENAME|envFrom|rabbitmq-env/.test(JSON.stringify(pod.value));
  const isRenamed = workload.get('kind').value !== 'StatefulSet' && isNamedAfterHost(image) && !mayBeNamed;
  return isRenamed ? noHostname(workload.at) : undefined;
}

function readWorkload(resource: Field): Part[] {
  const containers = resource.get('spec', 'template', 'spec', 'containers').items();
  const container = containers.find((each) => isBrokerImage(each.get('image').text()));
  // The operator's own StatefulSet says nothing that its RabbitmqCluster does not.
  if (!container || resource.get('metadata').has('ownerReferences')) return [];
  const image = container.get('image').text() ?? '';
  const nodes = resource.get('spec', 'replicas').count(MAX_AUDITED_NODES) ?? 1;
  const kind = `a ${resource.get('kind').text()}`;
  return [
    {
      deployment: {
        at: resource.at,
        kind,
        nodes,
        rabbitmq: versionOfImage(image),
        volatile: volatilityOf(resource, container, image),
      },
    },
    ...settingArgumentsIn(container.get('env')),
  ];
}

/** The files in a ConfigMap or a Secret. Those of other kinds, such as passwords, are let go at once. */
function readData(resource: Field, { held }: ReadContext): Part[] {
  const isSecret = resource.get('kind').value === 'Secret';
  return ['data', 'stringData'].flatMap((key) =>
    resource
      .get(key)
      .entries()
      .flatMap(([name, field]) => {
        if (typeof field.value !== 'string') return [];
        const isEncoded = isSecret && key === 'data';
        const text = isEncoded ? heldAt(field.at, Buffer.from(field.value, 'base64').toString()) : field.embedded();
        return held({ ...text, name });
      }),
  );
}

function isBrokersChart(name: Field): boolean {
  return typeof name.value === 'string' && /(^|\/)rabbitmq(-ha)?$/.test(name.value);
}

function* readFluxRelease(spec: Field, reading: ReadContext): Generator<Part> {
  if (!isBrokersChart(spec.get('chart', 'spec', 'chart')) && !isBrokersChart(spec.get('chartRef', 'name'))) return;
  yield* readHelmValues(spec.get('values'), reading);
  if (spec.has('valuesFrom')) yield { unreadable: { at: spec.get('valuesFrom').at, cause: CAUSES.values } };
}

function* readArgoSource(source: Field, reading: ReadContext): Generator<Part> {
  if (!isBrokersChart(source.get('chart'))) return;
  const helm = source.get('helm');
  const written = parseDocuments(helm.get('values').embedded());
  if ('template' in written) yield { unreadable: { at: written.template, cause: CAUSES.template } };
  else yield* readHelmValues(Field.layered([...written, helm.get('valuesObject')]), reading);
  for (const key of ['valueFiles', 'parameters'].filter((each) => helm.has(each)))
    yield { unreadable: { at: helm.get(key).at, cause: CAUSES.values } };
}

export function readResource(resource: Field, reading: ReadContext): Part[] {
  const [group] = String(resource.get('apiVersion').value).split('/');
  const kind = String(resource.get('kind').value);
  const spec = resource.get('spec');
  if (kind.endsWith('List') && Array.isArray(resource.get('items').value))
    return resource
      .get('items')
      .items()
      .flatMap((item) => readResource(item, reading));
  if (group === 'rabbitmq.com')
    return kind === 'RabbitmqCluster' ? [...readCluster(resource)] : readTopologyResource(resource, reading);
  if (group === 'apps') return readWorkload(resource);
  if (group === 'v1' && (kind === 'ConfigMap' || kind === 'Secret')) return readData(resource, reading);
  if (group === 'helm.toolkit.fluxcd.io') return [...readFluxRelease(spec, reading)];
  if (group === 'argoproj.io' && kind === 'Application')
    return [spec.get('source'), ...spec.get('sources').items()].flatMap((each) => [...readArgoSource(each, reading)]);
  if (kind === 'Kustomization' && /RabbitmqCluster|rabbitmq\.com/.test(JSON.stringify(resource.value))) {
    const cause = 'its patches are not applied: give the output of "kubectl kustomize"';
    return [{ unreadable: { at: resource.at, cause } }];
  }
  return [];
}
