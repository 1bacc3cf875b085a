// The names by which kubectl finds the brokers' pods, and the resources of the topology operator.
import { placeName } from '../../base/place.js';
import { Field } from '../../base/read/yaml.js';
import { isBrokerImage } from './images.js';
import type { Part, StatedSet, TopologyResource } from './parts.js';
import { nameOf, podOf } from './resource.js';

/** What a pod that is to mount the brokers' claims must have in common with theirs. */
const POD_KEYS = ['securityContext', 'imagePullSecrets', 'tolerations', 'nodeSelector'];

/** As the cluster operator sets them, unless an override does. */
const OPERATORS = {
  pod: {
    securityContext: { fsGroup: 0, runAsUser: 999, runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  },
  container: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
};

function picked(pod: Field): Record<string, unknown> {
  return Object.fromEntries(POD_KEYS.flatMap((key) => (pod.get(key).isSet ? [[key, pod.get(key).value]] : [])));
}

function deletesClaims(spec: Field): string[] {
  return ['whenScaled', 'whenDeleted'].filter(
    (key) => spec.get('persistentVolumeClaimRetentionPolicy', key).value === 'Delete',
  );
}

export function notesOnClaims(resource: Field): Part[] {
  const isOperators = resource.get('kind').value === 'RabbitmqCluster';
  const spec = isOperators ? resource.get('spec', 'override', 'statefulSet', 'spec') : resource.get('spec');
  const events = deletesClaims(spec).map((key) => (key === 'whenScaled' ? 'scaled down' : 'deleted'));
  if (events.length === 0) return [];
  const place = placeName(spec.get('persistentVolumeClaimRetentionPolicy').at);
  return [
    {
      note: `The policy at ${place} deletes the pods' claims, with their messages, when the StatefulSet is ${events.join(' or ')}. "Retain" keeps them.`,
    },
  ];
}

function ofOperator(resource: Field): StatedSet | undefined {
  const { name, namespace } = nameOf(resource);
  const spec = resource.get('spec');
  const override = spec.get('override', 'statefulSet', 'spec');
  const pod = override.get('template', 'spec');
  const broker = pod
    .get('containers')
    .items()
    .find((each) => each.get('name').value === 'rabbitmq');
  // An image in an override would win over the one that a plan changes.
  if (broker?.has('image') || override.get('volumeClaimTemplates').items().length > 1) return undefined;
  return {
    ...{ namespace, name: `${name}-server`, cluster: name, container: 'rabbitmq', alike: [] },
    image: spec.get('image').text(),
    data: { claim: 'persistence', mountPath: '/var/lib/rabbitmq/mnesia' },
    deletesClaims: deletesClaims(override),
    pod: { ...OPERATORS.pod, ...picked(Field.layered([spec, pod])) },
    securityContext: broker?.get('securityContext').value ?? OPERATORS.container,
  };
}

function ofWorkload(resource: Field): StatedSet | undefined {
  const pod = podOf(resource);
  const containers = pod.get('containers').items();
  const listens = (each: Field): boolean => JSON.stringify(each.get('ports').value ?? []).includes(':5672');
  const brokers = containers.filter((each) => isBrokerImage(each.get('image').text()));
  const broker = brokers.find(listens) ?? brokers[0] ?? containers.find(listens);
  const claims = resource.get('spec', 'volumeClaimTemplates').items();
  const [mount, other] = (broker?.get('volumeMounts').items() ?? []).filter((each) =>
    claims.some((claim) => nameOf(claim).name === each.get('name').value),
  );
  if (!broker || !mount || other || mount.has('subPathExpr') || resource.get('spec', 'ordinals').isSet)
    return undefined;
  const [image, container = ''] = [broker.get('image').text(), broker.get('name').text()];
  const [claim = '', mountPath = '', subPath] = ['name', 'mountPath', 'subPath'].map((key) => mount.get(key).text());
  return {
    ...{ ...nameOf(resource), cluster: undefined, container, image },
    alike: [...pod.get('initContainers').items(), ...containers]
      .filter((each) => each.get('image').value === image && each.get('name').value !== container)
      .map((each) => each.get('name').text() ?? ''),
    data: { claim, mountPath: mountPath.replace(/(?<=.)\/+$/, ''), ...(subPath && { subPath }) },
    deletesClaims: deletesClaims(resource.get('spec')),
    pod: picked(pod),
    securityContext: broker.get('securityContext').value,
  };
}

/** Undefined unless the brokers are a StatefulSet in which each pod has its data on one claim of its own. */
export function statedSetOf(resource: Field): StatedSet | undefined {
  const kind = resource.get('kind').value;
  return kind === 'RabbitmqCluster' ? ofOperator(resource) : kind === 'StatefulSet' ? ofWorkload(resource) : undefined;
}

export function topologyResourceOf(resource: Field): TopologyResource {
  const spec = resource.get('spec');
  return {
    ...nameOf(resource),
    kind: String(resource.get('kind').value),
    declares: { vhost: spec.get('vhost').text() || '/', name: spec.get('name').text() ?? '' },
    reference: spec.get('rabbitmqClusterReference').value,
  };
}
