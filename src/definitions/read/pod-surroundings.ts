// What lies around the broker's container in Kubernetes, and can undo its storage or its clustering.

import type { Field } from '../../base/read/yaml.js';
import { isFrom } from '../../rabbitmq/versions.js';
import type { ApiClient } from './api-access.js';
import { type BrokerNode, CHANGING } from './container.js';
import { doubtsOfHooks, doubtsOfKeys, isHarmlessScript, OTHER_WRITER } from './harmless.js';
import { type Part, unreadable } from './parts.js';

/** What a variable has in the place of a namespace that the file leaves open. */
export const NAMESPACE = 'metadata.namespace';
/** Stands for the name or the address of the machine that a pod is on. */
export const MACHINE = 'the-machine';

/** The keys of a pod that only place it, or say as whom it runs. */
export const HARMLESS_POD_KEYS = `affinity tolerations nodeSelector nodeName topologySpreadConstraints schedulerName
  schedulingGates priority priorityClassName preemptionPolicy runtimeClassName overhead os resources resourceClaims
  securityContext serviceAccount serviceAccountName automountServiceAccountToken imagePullSecrets enableServiceLinks
  restartPolicy terminationGracePeriodSeconds readinessGates shareProcessNamespace hostPID hostIPC hostUsers
  containers initContainers volumes`.split(/\s+/);
const NETWORK_KEYS = ['hostname', 'subdomain', 'hostNetwork', 'hostAliases', 'dnsPolicy', 'dnsConfig'];

export function doubtsOfPod(pod: Field): Part[] {
  const known = [...HARMLESS_POD_KEYS, ...NETWORK_KEYS];
  return doubtsOfKeys(pod, pod.get('setHostnameAsFQDN').value === false ? [...known, 'setHostnameAsFQDN'] : known);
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

/** The volumes of machines' folders, among the files, that this claim can be bound to. */
export function doubtsOfClaim(claim: Field, volumes: readonly Field[]): Part[] {
  const cause =
    'the claim can get this hostPath, which is kept only while the pod stays on its machine: if it must, waive this';
  const wanted = (key: string): string => claim.get('spec', key).text() ?? '';
  const fits = (volume: Field): boolean =>
    wanted('volumeName')
      ? volume.get('metadata', 'name').text() === wanted('volumeName')
      : (volume.get('spec', 'storageClassName').text() ?? '') === wanted('storageClassName');
  return volumes
    .filter((each) => each.get('spec').has('hostPath') && fits(each))
    .map((each) => unreadable(each.get('spec', 'hostPath').at, cause));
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
  return services.every(selects) ? undefined : 'the Service in "serviceName" does not select these pods';
}

/** From 4.1 on, the plugin takes the names of the peers from the node's own. */
function asksApi({ discovery, rabbitmq }: BrokerNode): boolean {
  return /k8s$/.test(discovery?.value ?? '') && !isFrom(rabbitmq?.value ?? '4.1', '4.1');
}

/** Where the workload leaves its namespace open, its nodes work only in the one that their names have. */
export function apiClientOf(workload: Field, pod: Field, node: BrokerNode): ApiClient | undefined {
  if (!asksApi(node)) return undefined;
  const inName = node.name?.includes(NAMESPACE) ? undefined : node.name?.split('@')[1]?.split('.')[2];
  const namespace = workload.get('metadata', 'namespace').text() ?? inName;
  return { pod, service: { name: workload.get('spec', 'serviceName').text() ?? '', namespace } };
}

/** Why the pods may not reach each other by their nodes' names. `services` are those that its `serviceName` names. */
export function doubtOfNames(
  workload: Field,
  pod: Field,
  node: BrokerNode,
  services: readonly Field[],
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
  const [, named, namespace, zone = 'svc'] = (suffix || search).replace(NAMESPACE, own ?? '*').split('.');
  if (!service || named !== service || zone !== 'svc' || (own && namespace && namespace !== own))
    return 'the name of a node is not POD.SERVICE.NAMESPACE.svc with the Service in "serviceName", so it may not resolve';
  if (
    /^(Default|None)$/.test(pod.get('dnsPolicy').text() ?? '') ||
    /-0\b/.test(JSON.stringify(pod.get('hostAliases').value ?? ''))
  )
    return "the pods do not get each other's addresses from the cluster's DNS";
  /** With any namespace where the file leaves that open. */
  const isSame = (written: string, made: string): boolean =>
    made.replace(NAMESPACE, own ?? written.split('.')[2] ?? '') === written;
  const nameAt = (index: number): string => `${prefix}@${first.slice(0, -1)}${index}${suffix}`;
  if (peers && !peers.value.every((_, index) => peers.value.some((peer) => isSame(peer, nameAt(index)))))
    return 'the peers in the settings are not the nodes of these pods';
  if (asksApi(node)) {
    const written = lookup.suffix?.replace(NAMESPACE, own ?? NAMESPACE);
    if (lookup.addressType !== 'hostname')
      return 'peer discovery names the nodes by address, since "cluster_formation.k8s.address_type" is not "hostname"';
    if (written === undefined || (written !== suffix && !isSame(written, suffix)))
      return 'with this "cluster_formation.k8s.hostname_suffix", peer discovery makes other names than the nodes have';
    // Only the endpoints of that Service have the pods' host names.
    if (lookup.service !== service)
      return '"cluster_formation.k8s.service_name", which is "rabbitmq" by default, is not the Service in "serviceName"';
  }
  return node.doubtOfName ?? doubtOfService(workload, services);
}
