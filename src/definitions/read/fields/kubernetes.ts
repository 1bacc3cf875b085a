// The fields of each kind of resource that the lab reads, from Kubernetes' API and the two operators' definitions.
import type { Field } from '../../../base/read/yaml.js';
import type { Part } from '../parts.js';
import { AFFINITY, CLAIM, LASTING_VOLUMES, METADATA, POD, RESOURCES, SELECTOR, UNNAMED_POD } from './pods.js';
import { extended, type Fields, fields, type Shape, unknownFields } from './shape.js';

const RESOURCE = fields('apiVersion kind status', { metadata: METADATA });
const withSpec = (spec: Shape): Fields => extended(RESOURCE, '', { spec });

function workload(pod: Fields): Fields {
  const template = fields('', { metadata: METADATA, spec: pod });
  return fields('replicas minReadySeconds revisionHistoryLimit', { selector: SELECTOR, template });
}

const ROLLOUT = fields('type', { rollingUpdate: fields('partition maxUnavailable maxSurge') });

function statefulSet(pod: Fields): Fields {
  return extended(workload(pod), '', {
    podManagementPolicy: /^(Parallel|OrderedReady)$/,
    updateStrategy: ROLLOUT,
    volumeClaimTemplates: withSpec(CLAIM),
    persistentVolumeClaimRetentionPolicy: fields('whenDeleted whenScaled'),
    ordinals: fields('', { start: /^0$/ }),
  });
}

/** Its `service` is the one for clients. The nodes find each other by another, which no field changes. */
const CLUSTER = fields(
  `replicas image imagePullSecrets service tolerations secretBackend skipPostDeploySteps autoEnableAllFeatureFlags
  terminationGracePeriodSeconds delayStartSeconds`,
  {
    resources: RESOURCES,
    affinity: AFFINITY,
    persistence: fields('storage storageClassName emptyDir'),
    tls: fields('secretName caSecretName disableNonTLSListeners'),
    rabbitmq: fields('additionalPlugins additionalConfig advancedConfig envConfig'),
    override: fields('service', { statefulSet: fields('', { metadata: METADATA, spec: statefulSet(UNNAMED_POD) }) }),
  },
);

function topology(free: string, shaped: Readonly<Record<string, Shape>> = {}): Fields {
  const rabbitmqClusterReference = fields('name namespace', { connectionSecret: fields('name') });
  return withSpec(fields(`name ${free}`, { rabbitmqClusterReference, ...shaped }));
}

const POLICY = topology('vhost pattern applyTo priority definition');
const ACK_MODE = { ackMode: /^(on-confirm|on-publish|no-ack)$/ };
const ROLE = extended(RESOURCE, '', { rules: fields('apiGroups resources verbs resourceNames nonResourceURLs') });
const BINDING = extended(RESOURCE, '', {
  roleRef: fields('apiGroup kind name'),
  subjects: fields('apiGroup kind name namespace'),
});
const PORTS = fields('port endPort protocol');
const PEERS = fields('ipBlock', { podSelector: SELECTOR, namespaceSelector: SELECTOR });

const KINDS = fields('User Permission TopicPermission SchemaReplication', {
  StatefulSet: withSpec(extended(statefulSet(POD), 'serviceName')),
  Deployment: withSpec(extended(workload(POD), 'progressDeadlineSeconds', { strategy: ROLLOUT, paused: /^false$/ })),
  DaemonSet: withSpec(extended(workload(POD), '', { updateStrategy: ROLLOUT })),
  ReplicaSet: withSpec(workload(POD)),
  ReplicationController: withSpec(extended(workload(POD), 'selector')),
  Pod: withSpec(POD),
  RabbitmqCluster: withSpec(CLUSTER),

  Queue: topology('vhost type durable autoDelete arguments deleteIfEmpty deleteIfUnused deletionPolicy'),
  Exchange: topology('vhost type durable autoDelete arguments'),
  Binding: topology('vhost source destination destinationType routingKey arguments'),
  Policy: POLICY,
  OperatorPolicy: POLICY,
  SuperStream: topology('vhost partitions routingKeys'),
  // A limit on queues can make the broker refuse some of them. A negative one is none.
  Vhost: topology('defaultQueueType tags tracing deletionPolicy', { limits: fields('connections', { queues: /^-/ }) }),
  Shovel: topology(
    'vhost uriSecret src* dest* addForwardHeaders deleteAfter deletionPolicy prefetchCount reconnectDelay',
    ACK_MODE,
  ),
  Federation: topology(
    `vhost uriSecret exchange queue queueType expires maxHops messageTTL prefetch-count reconnectDelay
    resourceCleanupMode trustUserId deletionPolicy`,
    ACK_MODE,
  ),

  ConfigMap: extended(RESOURCE, 'data binaryData immutable'),
  Secret: extended(RESOURCE, 'data stringData type immutable'),
  Service: withSpec(
    fields(
      `type clusterIP clusterIPs selector ports publishNotReadyAddresses sessionAffinity sessionAffinityConfig ipFamilies
      ipFamilyPolicy internalTrafficPolicy trafficDistribution externalIPs externalTrafficPolicy healthCheckNodePort
      loadBalancer* allocateLoadBalancerNodePorts`,
    ),
  ),
  PersistentVolumeClaim: withSpec(CLAIM),
  PersistentVolume: withSpec(
    fields(
      `capacity accessModes claimRef storageClassName volumeMode volumeAttributesClassName mountOptions nodeAffinity
      persistentVolumeReclaimPolicy local csi ${LASTING_VOLUMES.join(' ')}`,
    ),
  ),
  StorageClass: extended(
    RESOURCE,
    'provisioner parameters mountOptions reclaimPolicy volumeBindingMode allowVolumeExpansion allowedTopologies',
  ),
  PodDisruptionBudget: withSpec(
    fields('minAvailable maxUnavailable unhealthyPodEvictionPolicy', { selector: SELECTOR }),
  ),
  NetworkPolicy: withSpec(
    fields('', {
      policyTypes: /^(In|E)gress$/,
      podSelector: SELECTOR,
      ingress: fields('', { ports: PORTS, from: PEERS }),
      egress: fields('', { ports: PORTS, to: PEERS }),
    }),
  ),
  ServiceAccount: extended(RESOURCE, 'automountServiceAccountToken secrets imagePullSecrets'),
  Role: ROLE,
  ClusterRole: ROLE,
  RoleBinding: BINDING,
  ClusterRoleBinding: BINDING,
});

/** A kind that the lab does not read has a doubt of its own. */
export function unknownFieldsOf(resource: Field): Part[] {
  return unknownFields(resource, KINDS.get(String(resource.get('kind').value)) ?? 'any');
}
