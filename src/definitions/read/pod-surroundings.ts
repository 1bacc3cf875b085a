// What lies around the broker's container in Kubernetes, and can undo its storage or its clustering.

import type { Field } from '../../base/read/yaml.js';
import { isFrom } from '../../rabbitmq/versions.js';
import type { ApiClient } from './api-access.js';
import type { BrokerNode } from './broker-node.js';
import { CHANGING, type Container } from './container.js';
import { unknownFieldsOf } from './fields/kubernetes.js';
import { CLAIM, CONTAINERS } from './fields/pods.js';
import { unknownFields } from './fields/shape.js';
import { doubtOfPath, doubtsOfHooks, isHarmlessScript, OTHER_WRITER, READ_ONLY } from './harmless.js';
import { changesByOther } from './jobs.js';
import { CAUSES, type Part, unreadable } from './parts.js';
import { doubtsOfCredentials } from './probe-credentials.js';
import { nameOf } from './resource.js';

/** What a variable has in the place of a namespace that the file leaves open. */
export const NAMESPACE = 'metadata.namespace';
/** Stands for the name or the address of the machine that a pod is on. */
export const MACHINE = 'the-machine';

export function containersIn(pod: Field): Field[] {
  return ['initContainers', 'containers'].flatMap((key) => pod.get(key).items());
}

export function commandOf(container: Field): Container['command'] {
  const words = ['command', 'args'].flatMap((key) => container.get(key).items());
  return words[0] && { value: words.map((each) => each.text()).join(' '), at: words[0].at };
}

/** What a container of another image does to the broker, by its command or by its hooks. */
export function changesByContainer(container: Field): Part[] {
  const hooks = ['postStart', 'preStop'].map((key) => commandOf(container.get('lifecycle', key, 'exec')));
  return [commandOf(container), ...hooks].flatMap(changesByOther);
}

/** A workload's pods, or what a RabbitmqCluster overrides of its own. */
export interface PodSet {
  readonly kind: string;
  readonly pod: Field;
  readonly brokers: readonly Field[];
  /** The containers that no other check reads. */
  readonly others: readonly Field[];
}

/** The containers' unknown fields, and what the other containers do to the broker through its tools or its API. */
export function doubtsOfPod({ kind, pod, brokers, others }: PodSet): Part[] {
  const isBroker = ({ value }: Field): boolean => brokers.some((each) => each.value === value);
  return [
    ...containersIn(pod).flatMap((each) => unknownFields(each, CONTAINERS[isBroker(each) ? 'broker' : 'other'])),
    ...containersIn(pod).flatMap((each) => doubtsOfCredentials(each, isBroker(each))),
    ...others.flatMap(changesByContainer),
    ...[...brokers, ...others]
      .flatMap((each) => each.get('env').items())
      .filter((each) => ['boolean', 'number'].includes(typeof each.get('value').value))
      .map(({ at }) => unreadable(at, 'Kubernetes takes only text as the value of a variable: put it in quotes')),
    ...others
      .filter((each) => kind === 'RabbitmqCluster' && !each.has('image'))
      .map(({ at }) =>
        unreadable(
          at,
          'the operator adds this as another container, which has no image: name it "rabbitmq", or give it one',
        ),
      ),
  ];
}

/** By default a Deployment starts a new pod before it ends the old one. */
export function doubtsOfSurge(workload: Field): Part[] {
  const strategy = workload.get('spec', 'strategy');
  const isOneByOne =
    strategy.get('type').value === 'Recreate' || /^0%?$/.test(strategy.get('rollingUpdate', 'maxSurge').text() ?? '');
  const cause = 'in a rollout, the old and the new pod have one data folder at once: set "strategy.type" to Recreate';
  return workload.get('kind').value === 'Deployment' && !isOneByOne ? [unreadable(strategy.at, cause)] : [];
}

/** The init containers and sidecars that can write to one of these volumes, unless all that they run is known. */
export function doubtsOfWriters(others: readonly Field[], volumes: readonly unknown[]): Part[] {
  return others.flatMap((container) => {
    const mounts = container.get('volumeMounts').items();
    if (!mounts.some((each) => volumes.includes(each.get('name').value) && each.get('readOnly').value !== true))
      return [];
    const words = ['command', 'args'].flatMap((key) => container.get(key).items());
    // Without a command, an image's own entry point runs. These have none.
    const isShown =
      container.get('command').isSet ||
      (words.length > 0 && /(^|\/)(busybox|alpine|debian|ubuntu)([:@]|$)/.test(container.get('image').text() ?? ''));
    const isHarmless = isShown && isHarmlessScript(words.map((each) => each.text()).join(' '));
    return isHarmless ? doubtsOfHooks(container) : unreadable(container.at, OTHER_WRITER);
  });
}

const FLEETING_CLASS = /tmpfs|ramfs|ram-?disk|ephemeral|memory|\/dev\/shm/i;

/** `spec` is a claim's, and `storage` has the PersistentVolumes and StorageClasses among the files. */
export function doubtsOfClaim(spec: Field, storage: readonly Field[]): Part[] {
  const wanted = (key: string): string => spec.get(key).text() ?? '';
  const nameOf = (each: Field): string | undefined => each.get('metadata', 'name').text();
  const fits = (volume: Field): boolean =>
    wanted('volumeName')
      ? nameOf(volume) === wanted('volumeName')
      : (volume.get('spec', 'storageClassName').text() ?? '') === wanted('storageClassName');
  const isChosen = (each: Field): boolean =>
    spec.has('storageClassName')
      ? nameOf(each) === wanted('storageClassName')
      : each.get('metadata', 'annotations', 'storageclass.kubernetes.io/is-default-class').text() === 'true';
  const ofKind = (kind: string): Field[] => storage.filter((each) => each.get('kind').value === kind);
  const classes = ofKind('StorageClass').filter(isChosen);
  const volumes = ofKind('PersistentVolume').filter(fits);
  const words = [
    wanted('storageClassName'),
    ...classes.map((each) => ['provisioner', 'parameters', 'mountOptions'].map((key) => each.get(key).value)),
  ];
  const modes = spec.get('accessModes').items();
  const doubt =
    (FLEETING_CLASS.test(JSON.stringify(words)) &&
      'this class of storage may be in memory, or end with the pod: if it keeps its files, waive this') ||
    (modes.length > 0 && modes.every(({ value }) => value === 'ReadOnlyMany') && READ_ONLY) ||
    (wanted('volumeMode') === 'Block' && 'a block device cannot be mounted as a folder: remove "volumeMode"');
  const doubtsOfVolume = (volume: Field): Part[] => {
    const [onHost, local] = [volume.get('spec', 'hostPath'), volume.get('spec', 'local', 'path')];
    const cause = onHost.isSet
      ? 'the claim can get this hostPath, which is kept only while the pod stays on its machine: if it must, waive this'
      : doubtOfPath(local.text() ?? '');
    return cause ? [unreadable((onHost.isSet ? onHost : local).at, cause)] : [];
  };
  return [
    ...(doubt ? [unreadable(spec.at, doubt)] : []),
    ...volumes.flatMap(doubtsOfVolume),
    ...[...classes, ...volumes].flatMap(unknownFieldsOf),
  ];
}

export function doubtsOfClaims(claims: readonly Field[], storage: readonly Field[]): Part[] {
  const specs = claims.map((each) => each.get('spec'));
  return specs.flatMap((spec) => [...unknownFields(spec, CLAIM), ...doubtsOfClaim(spec, storage)]);
}

/** A volume is bound to one claim, and each pod gets a claim of its own from a template. */
export function doubtsOfTemplates(templates: readonly Field[], replicas: number): Part[] {
  const cause = 'only the claim of one pod can get this volume, so the other pods never start: remove "volumeName"';
  const names = replicas > 1 ? templates.map((each) => each.get('spec', 'volumeName')) : [];
  return names.flatMap((name) => (name.text() ? unreadable(name.at, cause) : []));
}

export function doubtsOfServiceType(service: Field): Part[] {
  const type = service.get('spec', 'type');
  const isPlain = service.get('spec', 'clusterIP').value !== 'None' || (type.text() || 'ClusterIP') === 'ClusterIP';
  return isPlain
    ? []
    : [unreadable(type.at, 'Kubernetes takes a headless Service only with the type ClusterIP: remove "type"')];
}

function doubtOfService(workload: Field, services: readonly Field[]): string | undefined {
  if (services.length === 0) return 'the Service that gives the pods their names is not among the files';
  if (services.some((each) => each.get('spec', 'clusterIP').value !== 'None'))
    return 'the Service in "serviceName" is not headless, so the names of the nodes may not resolve';
  const labels = workload.get('spec', 'template', 'metadata', 'labels');
  const selects = (service: Field): boolean => {
    const selector = service.get('spec', 'selector').entries();
    return selector.length > 0 && selector.every(([key, value]) => labels.get(key).text() === value.text());
  };
  if (!services.every(selects)) return 'the Service in "serviceName" does not select these pods';
  // A pod has a name in DNS only once it is ready, so pods that start together can each form a cluster.
  const pod = workload.get('spec', 'template', 'spec');
  const isProbed =
    pod.get('readinessGates').items().length > 0 ||
    containersIn(pod).some((each) => each.has('readinessProbe', 'startupProbe'));
  const isPublished = services.every((each) => each.get('spec', 'publishNotReadyAddresses').value === true);
  return workload.get('spec', 'podManagementPolicy').value === 'Parallel' && isProbed && !isPublished
    ? 'the pods start together, and their Service lacks "publishNotReadyAddresses: true"'
    : undefined;
}

/** Of a lone node. The kubelet gives a pod its full name in /etc/hosts, and only a headless Service gives it shorter ones. */
export function doubtsOfHost(
  workload: Field,
  pod: Field,
  { otherHost }: BrokerNode,
  services: readonly Field[],
): Part[] {
  if (!otherHost || otherHost.value === MACHINE) return [];
  const { name, namespace } = nameOf(workload);
  const [own, domain] =
    workload.get('kind').value === 'StatefulSet'
      ? [`${name}-0`, workload.get('spec', 'serviceName').text()]
      : [pod.get('hostname').text(), pod.get('subdomain').text()];
  const [first, second, third, ...rest] = otherHost.value.replace(NAMESPACE, namespace ?? '*').split('.');
  const isOwn =
    first === own && second !== undefined && second === domain && (!namespace || !third || third === namespace);
  const zone = rest.join('.');
  const isServed = /^(svc(\.cluster\.local\.?)?)?$/.test(zone) && doubtOfService(workload, services) === undefined;
  const aliases = pod
    .get('hostAliases')
    .items()
    .filter((each) => /^(127\.|::1$)/.test(each.get('ip').text() ?? ''));
  const isAlias = aliases.some((each) =>
    each
      .get('hostnames')
      .items()
      .some(({ value }) => value === otherHost.value),
  );
  return isAlias || (isOwn && (zone === 'svc.cluster.local' || isServed))
    ? []
    : [unreadable(otherHost.at, CAUSES.unresolved)];
}

/** Kubernetes lists a pod once for each port that it can resolve, or with no port if a headless Service has none. */
function hasEndpoints(service: Field, pod: Field): boolean {
  const protocolOf = (port: Field): string => port.get('protocol').text() || 'TCP';
  const own = containersIn(pod).flatMap((each) => each.get('ports').items());
  const resolves = (port: Field): boolean => {
    const name = port.get('targetPort').value;
    if (typeof name !== 'string' || name === '') return true;
    return own.some((each) => each.get('name').value === name && protocolOf(each) === protocolOf(port));
  };
  const ports = service.get('spec', 'ports').items();
  return ports.length === 0 || ports.some(resolves);
}

/** From 4.1 on, the plugin takes the names of the peers from the node's own. An unknown version may be older. */
function asksApi({ discovery, rabbitmq }: BrokerNode): boolean {
  return discovery?.value === 'k8s' && !(rabbitmq && isFrom(rabbitmq.value, '4.1'));
}

/** Where the workload leaves its namespace open, its nodes work only in the one that their names have. */
export function apiClientOf(workload: Field, pod: Field, node: BrokerNode): ApiClient | undefined {
  if (!asksApi(node)) return undefined;
  const inName = node.name?.includes(NAMESPACE) ? undefined : node.name?.split('@')[1]?.split('.')[2];
  const namespace = workload.get('metadata', 'namespace').text() ?? inName;
  return { pod, service: { name: workload.get('spec', 'serviceName').text() ?? '', namespace } };
}

/** Why the pods may not reach each other by their nodes' names. `services` are those that its `serviceName` names, and `names` has the node of each pod. */
export function doubtOfNames(
  workload: Field,
  pod: Field,
  node: BrokerNode,
  services: readonly Field[],
  names: readonly (string | undefined)[],
): string | undefined {
  const { name, lookup, peers } = node;
  // Each of these is a finding or a doubt already.
  if (name === undefined || name.includes(CHANGING) || name.includes(MACHINE)) return undefined;
  const first = `${workload.get('metadata', 'name').text()}-0`;
  const [prefix, host = ''] = name.split('@');
  if (workload.get('kind').value !== 'StatefulSet' || host.split('.')[0] !== first)
    return "the name of a node is not made from its pod's, so the nodes may not reach each other";
  const service = workload.get('spec', 'serviceName').text();
  const own = workload.get('metadata', 'namespace').text();
  const suffix = host.slice(first.length);
  const [search = ''] = pod
    .get('dnsConfig', 'searches')
    .items()
    .flatMap((each) => (each.text()?.startsWith(`${service}.`) ? `.${each.text()}` : []));
  const [, named, namespace, zone = 'svc', ...domain] = (suffix || search).replace(NAMESPACE, own ?? '*').split('.');
  if (!service || named !== service || zone !== 'svc' || (own && namespace && namespace !== own))
    return 'the name of a node is not POD.SERVICE.NAMESPACE.svc with the Service in "serviceName", so it may not resolve';
  if (!/^(cluster\.local\.?)?$/.test(domain.join('.')))
    return 'the name of a node ends in another domain than cluster.local, so it may not resolve';
  if (
    /^(Default|None)$/.test(pod.get('dnsPolicy').text() ?? '') ||
    /-0\b/.test(JSON.stringify(pod.get('hostAliases').value ?? ''))
  )
    return "the pods do not get each other's addresses from the cluster's DNS";
  /** With any namespace where the file leaves that open. */
  const isSame = (written: string, made: string): boolean =>
    made.replace(NAMESPACE, own ?? written.split('.')[2] ?? '') === written;
  const nameAt = (index: number): string => `${prefix}@${first.slice(0, -1)}${index}${suffix}`;
  if (names.some((each, index) => each !== nameAt(index)))
    return 'the names of the nodes must be the same before the "@", and each must have the host of its own pod after it';
  const unlisted = peers?.value.findIndex((_, index) => !peers.value.some((peer) => isSame(peer, nameAt(index)))) ?? -1;
  if (unlisted >= 0)
    return `the peers in the settings are not the nodes of these pods, since that of pod ${unlisted} is not among them`;
  if (asksApi(node)) {
    const written = lookup.suffix.value?.replace(NAMESPACE, own ?? NAMESPACE);
    if (lookup.addressType.value !== 'hostname')
      return `peer discovery names the nodes by address, since ${lookup.addressType.source} is not "hostname"`;
    if (written === undefined || (written !== suffix && !isSame(written, suffix)))
      return `with ${lookup.suffix.source} as it is, peer discovery makes other names than the nodes have`;
    // Only the endpoints of that Service have the pods' host names.
    if (lookup.service.value !== service)
      return `${lookup.service.source} is not the Service in "serviceName" (unset, it is "rabbitmq")`;
    if (!services.every((each) => hasEndpoints(each, pod)))
      return 'no "targetPort" of the Service in "serviceName" names a port of the pods, so it has no endpoints for peer discovery to find';
  }
  return node.doubtOfName ?? doubtOfService(workload, services);
}
