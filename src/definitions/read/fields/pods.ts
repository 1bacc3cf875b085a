// The fields of a pod's template, from Kubernetes' core API. One that is left out, such as `hostnameOverride`,
// `volumeDevices` or a claim's `dataSource`, can change a node's name or data in a way that the lab does not follow.
import { extended, fields } from './shape.js';

/** The operator leaves a cluster with that label as it is. Other labels and annotations act only through other software. */
export const METADATA = fields(
  `name generateName namespace annotations uid resourceVersion generation creationTimestamp ownerReferences finalizers
  managedFields selfLink`,
  { labels: fields('*', { 'rabbitmq.com/pauseReconciliation': /^(?!true$)/ }) },
);

export const SELECTOR = fields('matchLabels', { matchExpressions: fields('key operator values') });
export const RESOURCES = fields('requests claims', { limits: fields('cpu memory ephemeral-storage hugepages-*') });

const TERM = fields('topologyKey namespaces matchLabelKeys mismatchLabelKeys', {
  labelSelector: SELECTOR,
  namespaceSelector: SELECTOR,
});
export const AFFINITY = fields('nodeAffinity podAffinity', {
  podAntiAffinity: fields('', {
    requiredDuringSchedulingIgnoredDuringExecution: TERM,
    preferredDuringSchedulingIgnoredDuringExecution: fields('weight', { podAffinityTerm: TERM }),
  }),
});

const ACTION = fields('httpGet tcpSocket', { exec: fields('command') });
const HOOK = extended(ACTION, 'sleep');
const PROBE = extended(
  ACTION,
  'initialDelaySeconds periodSeconds timeoutSeconds successThreshold failureThreshold terminationGracePeriodSeconds',
);
const KEY = fields('name key optional');
const STORE = fields('name optional');
const MOUNT = fields('name mountPath subPath subPathExpr readOnly recursiveReadOnly', { mountPropagation: /^None$/ });

const BROKER = fields(
  `name image imagePullPolicy command args workingDir ports resizePolicy securityContext terminationMessagePath
  terminationMessagePolicy stdin stdinOnce tty`,
  {
    env: fields('name value', {
      valueFrom: fields('resourceFieldRef', {
        fieldRef: fields('apiVersion fieldPath'),
        secretKeyRef: KEY,
        configMapKeyRef: KEY,
      }),
    }),
    envFrom: fields('prefix', { secretRef: STORE, configMapRef: STORE }),
    volumeMounts: MOUNT,
    resources: RESOURCES,
    lifecycle: fields('', { postStart: HOOK, preStop: HOOK }),
    ...{ startupProbe: PROBE, readinessProbe: PROBE, livenessProbe: PROBE },
  },
);

/** Another container reaches the broker only by what it runs and what it mounts. */
const OTHER = extended(BROKER, 'resources restartPolicy restartPolicyRules', {
  volumeMounts: extended(MOUNT, 'mountPropagation'),
  ...Object.fromEntries(
    ['startupProbe', 'readinessProbe', 'livenessProbe'].map((key) => [key, extended(PROBE, 'grpc')]),
  ),
});
export const CONTAINERS = { broker: BROKER, other: OTHER };

/** The kinds of volume that outlive a pod. A hostPath has a doubt of its own. */
export const LASTING_VOLUMES =
  `persistentVolumeClaim hostPath nfs iscsi fc rbd cephfs glusterfs cinder awsElasticBlockStore
  gcePersistentDisk azureDisk azureFile vsphereVolume portworxVolume`.split(/\s+/);

const ITEMS = { items: fields('key path mode') };
const VOLUME = fields(`name emptyDir ephemeral downwardAPI csi image ${LASTING_VOLUMES.join(' ')}`, {
  persistentVolumeClaim: fields('claimName readOnly'),
  configMap: fields('name optional defaultMode', ITEMS),
  secret: fields('secretName optional defaultMode', ITEMS),
  projected: fields('defaultMode', {
    sources: fields('downwardAPI serviceAccountToken clusterTrustBundle podCertificate', {
      configMap: extended(STORE, '', ITEMS),
      secret: extended(STORE, '', ITEMS),
    }),
  }),
});

/** With nothing that gives the pod its name in DNS, which the operator does for its own. Its containers are checked one by one. */
export const UNNAMED_POD = fields(
  `containers initContainers tolerations nodeSelector nodeName schedulerName schedulingGates schedulingGroup priority
  priorityClassName preemptionPolicy runtimeClassName overhead os resourceClaims securityContext serviceAccount
  serviceAccountName automountServiceAccountToken imagePullSecrets enableServiceLinks restartPolicy
  terminationGracePeriodSeconds readinessGates shareProcessNamespace hostPID hostIPC hostUsers`,
  {
    volumes: VOLUME,
    affinity: AFFINITY,
    topologySpreadConstraints: fields(
      'topologyKey maxSkew minDomains whenUnsatisfiable matchLabelKeys nodeAffinityPolicy nodeTaintsPolicy',
      { labelSelector: SELECTOR },
    ),
    // The rules on memory go by the container's limit, and not by one for the whole pod.
    resources: fields('requests', { limits: fields('cpu') }),
    ...{ setHostnameAsFQDN: /^false$/, hostNetwork: /^false$/, dnsPolicy: /^ClusterFirst$/ },
  },
);

export const POD = extended(UNNAMED_POD, 'hostname subdomain hostNetwork dnsPolicy', {
  hostAliases: fields('ip hostnames'),
  dnsConfig: fields('searches options'),
});

export const CLAIM = fields(
  'accessModes resources storageClassName volumeName volumeMode selector volumeAttributesClassName',
);
