// A RabbitmqCluster, as the brokers that the cluster operator makes of it.

import type { Conf } from '../../base/conf.js';
import { Field } from '../../base/read/yaml.js';
import { isFrom } from '../../rabbitmq/versions.js';
import { coversImage, readFiles } from './broker-files.js';
import { readConf } from './conf.js';
import { type Container, tidyPath } from './container.js';
import { unknownFieldsOf } from './fields/kubernetes.js';
import { unknownSettings } from './fields/settings.js';
import { discoveryIn, doubtsOfSubstitutions } from './formation.js';
import { doubtsOfHooks } from './harmless.js';
import { doubtsOfPlugins, makerOf, readImage } from './images.js';
import { memoryOfCluster } from './memory.js';
import { peerPortsOf } from './network-policies.js';
import {
  CAUSES,
  defaultsAt,
  MAX_AUDITED_NODES,
  noStorage,
  type Part,
  pluginsAt,
  type ReadContext,
  unreadable,
} from './parts.js';
import { Pod } from './pod.js';
import {
  containersIn,
  doubtsOfClaim,
  doubtsOfClaims,
  doubtsOfPod,
  doubtsOfTemplates,
  doubtsOfWriters,
} from './pod-surroundings.js';
import { nameOf } from './resource.js';
import type { Stores } from './stores.js';
import { BEARING_VARIABLE, bearsOnBroker, doubtsOfVariable, movesPort, SETTING_ARGUMENT } from './variables.js';

const OPERATORS_PLUGINS = ['rabbitmq_peer_discovery_k8s', 'rabbitmq_prometheus', 'rabbitmq_management'];
const OPERATORS_VOLUMES = [
  'persistence',
  'rabbitmq-confd',
  'server-conf',
  'plugins-conf',
  'rabbitmq-erlang-cookie',
  'erlang-cookie-secret',
];
const MOUNTABLE_VOLUMES = [...OPERATORS_VOLUMES, 'rabbitmq-plugins', 'rabbitmq-tls', 'pod-info'];
const NO_VOLUME = 'the pod has no volume of this name, so Kubernetes makes no pod: define it under "volumes"';
/** The audit takes these to be as the operator sets them. */
const OPERATORS_VARIABLE =
  /^(K8S_(SERVICE_NAME|HOSTNAME_SUFFIX|ADDRESS_TYPE)|MY_POD_NAME(SPACE)?|RABBITMQ_(NODENAME|ERLANG_COOKIE))$/;
const NAMING_VARIABLE = /NODENAME$|^(MY_POD_NAME(SPACE)?|K8S_SERVICE_NAME)$/;
const OPERATORS_PATH = /^\/etc\/rabbitmq(\/(conf\.d|rabbitmq|advanced)|$)|^\/(var\/lib\/rabbitmq|operator)(\/|$)/;
const OVERRIDDEN =
  'the lab does not read what this override does to the settings or the data: if it keeps both, waive this';

const MOVED_PORT =
  "the operator's probe and Services keep to the usual ports, and this moves one: remove it, or waive this";

const listsOf = (containers: readonly Field[], key: string): Field[] =>
  containers.flatMap((each) => each.get(key).items());
const pathOf = (mount: Field): string => tidyPath(mount.get('mountPath').text() ?? '');

function doubtsOfOverriding(variable: Field): Part[] {
  const name = variable.get('name').text() ?? '';
  if (movesPort(name, variable.get('value').text())) return [unreadable(variable.at, MOVED_PORT)];
  if (!BEARING_VARIABLE.test(name) && !OPERATORS_VARIABLE.test(name)) return doubtsOfVariable(name, variable.at);
  if (!name.endsWith('_ARGS')) return [unreadable(variable.at, OVERRIDDEN)];
  const isHarmless = variable.has('value') && !SETTING_ARGUMENT.test(String(variable.get('value').value));
  return isHarmless ? [] : [unreadable(variable.at, CAUSES.arguments)];
}

/** What an override changes of the operator's pod, beyond its image and its resources. */
function doubtsOfOverride(spec: Field, brokers: readonly Field[], stores: Stores): Part[] {
  const pod = spec.get('template', 'spec');
  const named = (name: string): Field[] => containersIn(pod).filter((each) => each.get('name').value === name);
  // The operator's own init container has the data mounted already.
  const others = containersIn(pod).filter(
    (each) => !/^(rabbitmq|setup-container)$/.test(String(each.get('name').value)),
  );
  const claims = spec.get('volumeClaimTemplates');
  const data = claims.items().filter((each) => nameOf(each).name === 'persistence');
  const replaced = [
    ...listsOf(brokers, 'volumeMounts').filter(
      (each) => OPERATORS_PATH.test(pathOf(each)) || coversImage(pathOf(each)),
    ),
    ...brokers
      .flatMap((each) => ['command', 'args', 'envFrom'].map((key) => each.get(key)))
      .filter(({ isSet }) => isSet),
    ...listsOf([pod], 'volumes').filter((each) => OPERATORS_VOLUMES.includes(String(each.get('name').value))),
    ...(claims.isSet && data.length === 0 ? [claims] : []),
    ...named('setup-container').filter((each) => each.has('command', 'args')),
  ];
  return [
    ...replaced.map(({ at }) => unreadable(at, OVERRIDDEN)),
    ...listsOf(brokers, 'env').flatMap(doubtsOfOverriding),
    ...brokers.flatMap(doubtsOfHooks),
    ...doubtsOfWriters(others, OPERATORS_VOLUMES),
    ...doubtsOfClaims(data, stores.storage),
    ...doubtsOfPod({ kind: 'RabbitmqCluster', pod, brokers, others }),
  ];
}

/** What the settings need of the container, and only an override can give it. */
function doubtsOfNeeds({ settings }: Conf, brokers: readonly Field[]): Part[] {
  const variables = listsOf(brokers, 'env').map((each) => each.get('name').text());
  return doubtsOfSubstitutions(settings, (name) => OPERATORS_VARIABLE.test(name) || variables.includes(name));
}

/** The files that the operator mounts from the Secrets under `tls`, or has Vault write. */
function certificatesOf(spec: Field): string[] {
  const isVaults = spec.get('secretBackend', 'vault', 'tls', 'pkiIssuerPath').isSet;
  const hasOwn = isVaults || spec.get('tls', 'secretName').isSet;
  const hasAuthority = isVaults || (hasOwn && spec.get('tls', 'caSecretName').isSet);
  return [...(hasOwn ? ['tls.crt', 'tls.key'] : []), ...(hasAuthority ? ['ca.crt'] : [])].map(
    (name) => `/etc/rabbitmq-tls/${name}`,
  );
}

/** What an override mounts is read as a StatefulSet's mounts are. `made` is what the operator gives the broker. */
function readMounts(
  resource: Field,
  brokers: readonly Field[],
  made: readonly Part[],
  stores: Stores,
  context: ReadContext,
): Part[] {
  const { at } = resource;
  const set = resource.get('spec', 'override', 'statefulSet', 'spec');
  const pod = new Pod(resource, stores, 0, set.get('template', 'spec'));
  const volumes = [
    ...MOUNTABLE_VOLUMES,
    ...listsOf([pod.spec], 'volumes').map((each) => each.get('name').value),
    ...listsOf([set], 'volumeClaimTemplates').map((each) => nameOf(each).name),
  ];
  const lacking = listsOf(containersIn(pod.spec), 'volumeMounts').filter(
    (each) => !volumes.includes(each.get('name').value),
  );
  const image = Field.layered([resource.get('spec'), ...brokers]).get('image');
  const container: Container = {
    ...{ at, variables: new Map(), environment: new Map(), command: undefined, hostname: { value: undefined, at } },
    ...{
      mayHaveOtherVariables: false,
      mayHaveOtherMounts: false,
      operatorsFiles: certificatesOf(resource.get('spec')),
    },
    image: { value: image.text() ?? '', at: image.at },
    mounts: brokers.flatMap((each) => pod.mounts(each)),
  };
  const parts = readFiles(container, 'official', made, context);
  return [...parts, ...pod.open, ...lacking.map((each) => unreadable(each.at, NO_VOLUME))];
}

/** Why its nodes may not form one cluster. */
function doubtOfJoining(resource: Field, { settings }: Conf, asksApi: boolean, stores: Stores): string | undefined {
  if (settings.has('cluster_formation.peer_discovery_backend') && discoveryIn(settings)?.value !== 'k8s')
    return "its settings replace the operator's peer discovery";
  if (asksApi && (settings.get('cluster_formation.k8s.address_type')?.value ?? 'hostname') !== 'hostname')
    return 'before 4.1 its settings name the peers by address, and the operator names them by host';
  const { name, namespace } = nameOf(resource);
  const pod = resource.get('spec', 'override', 'statefulSet', 'spec', 'template', 'spec');
  const client = { pod, service: { name: `${name}-nodes`, namespace }, operatorsAccount: `${name}-server` };
  return (
    (asksApi ? stores.doubtOfAccess(client, resource) : undefined) ??
    stores.doubtOfNetwork(resource, peerPortsOf(settings), asksApi)
  );
}

export function* readCluster(resource: Field, stores: Stores, context: ReadContext): Generator<Part> {
  const { at } = resource;
  const spec = resource.get('spec');
  const override = spec.get('override', 'statefulSet', 'spec');
  const containers = override.get('template', 'spec', 'containers').items();
  const broker = containers.filter((each) => each.get('name').value === 'rabbitmq');
  const replicas = Field.layered([spec, override]).get('replicas');
  const nodes = replicas.count(MAX_AUDITED_NODES) ?? 1;
  const image = Field.layered([spec, ...broker]).get('image');
  const { rabbitmq: version, parts } = readImage({ value: image.text() ?? '', at: image.at });
  const storage = spec.get('persistence', 'storage');
  const volatile = Number.parseFloat(storage.text() ?? '') === 0 ? noStorage(storage.at, '"storage" is 0') : undefined;
  const rabbitmq = spec.get('rabbitmq');
  const { conf, doubts: ofConf } = readConf(rabbitmq.get('additionalConfig').embedded());
  const apart = doubtOfJoining(resource, conf, !(version && isFrom(version.value, '4.1')), stores);
  const environment = rabbitmq.get('envConfig');
  const isOpen = bearsOnBroker(environment.text() ?? '');
  const ofClaim = doubtsOfClaim(spec.get('persistence'), stores.storage);
  const ofOverride = doubtsOfOverride(override, broker, stores);
  const ofFields = unknownFieldsOf(resource);
  const isDataOpen =
    isOpen || [...ofClaim, ...ofOverride, ...ofFields, ...unknownSettings(conf.settings, 'storage')].length > 0;
  const isNameOpen =
    isOpen ||
    broker.some((each) => each.has('command', 'args', 'envFrom')) ||
    listsOf(broker, 'env').some((each) => NAMING_VARIABLE.test(each.get('name').text() ?? ''));
  yield {
    deployment: {
      ...{ at, kind: 'a RabbitmqCluster', rabbitmq: version, volatile, peerPorts: peerPortsOf(conf.settings) },
      isScaledToNothing: nodes === 0,
      nodes: nodes === 0 ? undefined : { value: nodes, at: replicas.at },
      memory: memoryOfCluster(resource, broker),
      clustering: { value: 'by the operator', at },
      doubtOfJoining: apart === undefined ? undefined : { value: apart, at },
      keeps: { storage: volatile || isDataOpen ? undefined : storage.at, hostname: isNameOpen ? undefined : at },
    },
  };
  if (image.isSet) yield* parts;
  else
    yield unreadable(at, 'with no "image", the version depends on the operator\'s: give --rabbitmq', {
      lacks: 'rabbitmq',
    });
  if (nodes === 0) yield unreadable(replicas.at, 'this is scaled to nothing: give --nodes', { lacks: 'nodes' });
  yield defaultsAt(at, {
    cluster_partition_handling: 'pause_minority',
    'cluster_formation.target_cluster_size_hint': nodes || undefined,
  });
  yield { conf };
  const added = rabbitmq.get('additionalPlugins').items();
  const plugins = [
    ...pluginsAt(at, OPERATORS_PLUGINS),
    ...added.flatMap((each) => pluginsAt(each.at, [each.text() ?? ''])),
  ];
  yield { plugins };
  if (!image.isSet || makerOf(image.text() ?? '')) yield* doubtsOfPlugins([{ plugins }]);
  const advanced = rabbitmq.get('advancedConfig');
  if (advanced.isSet) yield unreadable(advanced.at, CAUSES.erlang);
  if (isOpen) yield unreadable(environment.at, CAUSES.environment);
  yield* [...ofFields, ...ofConf];
  yield* ofClaim;
  const set = spec.get('override', 'statefulSet', 'spec');
  yield* doubtsOfTemplates(set.get('volumeClaimTemplates').items(), nodes);
  yield* stores.notesOnAccount(set.get('template', 'spec'), resource);
  yield* doubtsOfNeeds(conf, broker);
  yield* ofOverride;
  yield* readMounts(resource, broker, [{ conf }, { plugins }], stores, context);
}
