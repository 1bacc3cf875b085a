// What the lab puts into its namespace. The StatefulSet has the shape that the RabbitMQ cluster operator gives its own.
import type {
  V1Container,
  V1ObjectMeta,
  V1PersistentVolumeClaimSpec,
  V1Pod,
  V1PodDisruptionBudget,
  V1PodSpec,
  V1Secret,
  V1Service,
  V1StatefulSet,
} from '@kubernetes/client-node';
import { helperScript } from '../../base/package.js';
import { DATA_FOLDER, type DeploymentPlan, type SidecarName } from '../runtime.js';
import { CLUSTER, type Marks } from '../standing.js';
import type { KubernetesChoice } from './choice.js';
import type { Conduct } from './conduct.js';
import { quoted } from './exec.js';
import { probesOf, STATE_FOLDER } from './probes.js';

export const STATEFUL_SET = 'rabbitmq';
export const HEADLESS_SERVICE = 'nodes';
export const SECRET = 'quorum-lab';
export const BROKER = 'rabbitmq';
export const HOST = 'host';
export const ZONE = 'topology.kubernetes.io/zone';

const ROLE = 'quorum-lab.role';
const CLAIM = 'persistence';
/** That of the user rabbitmq in the official image. */
const USER = 999;
const HOST_RESOURCES = { requests: { cpu: '10m', memory: '64Mi' }, limits: { cpu: '1', memory: '512Mi' } };

/** What the pod security standard "restricted" asks for. */
const RESTRICTED = {
  runAsUser: USER,
  runAsGroup: USER,
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
};

/** A first process gets no signal that it does not trap. */
const IDLE = 'trap exit TERM; sleep infinity & wait';

/** Pods count from 1, as nodes do. */
export function podOf(node: string): string {
  return `${STATEFUL_SET}-${node.slice(1)}`;
}

export function claimOf(node: string): string {
  return `${CLAIM}-${podOf(node)}`;
}

/** A label cannot hold the owner, so the marks are annotations. */
export function metadataOf(name: string, marks: Marks): V1ObjectMeta {
  return { name, labels: { [CLUSTER]: marks[CLUSTER] ?? '' }, annotations: { ...marks } };
}

function brokerLabels(marks: Marks): Record<string, string> {
  return { [CLUSTER]: marks[CLUSTER] ?? '', [ROLE]: 'broker' };
}

/** Kubernetes replaces `$(NAME)` in a command, and takes `$$` for `$`. */
function shell(program: 'sh' | 'bash', script: string): string[] {
  return [program, '-c', script.split('$').join('$$')];
}

/** With a node's name, it is that node's alone, so that `rabbit@n1` means the same as on Compose. */
export function headlessService(marks: Marks, node?: string): V1Service {
  const own = node && { 'statefulset.kubernetes.io/pod-name': podOf(node) };
  return {
    metadata: metadataOf(node ?? HEADLESS_SERVICE, marks),
    spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector: { ...brokerLabels(marks), ...own } },
  };
}

export function variablesFile(variables: DeploymentPlan['variables']): string {
  return Object.entries(variables)
    .map(([name, value]) => `${name}=${quoted(value)}\n`)
    .join('');
}

/** `variables` and `leftOut` are for a later command, and each node's key for its broker. */
export function secret(marks: Marks, { nodes, variables }: DeploymentPlan, { leftOut }: Conduct): V1Secret {
  const { QUORUM_LAB_PLAN: _, ...own } = variables;
  return {
    metadata: metadataOf(SECRET, marks),
    stringData: {
      cookie: variables.QUORUM_LAB_COOKIE ?? '',
      balancer: variables.QUORUM_LAB_BALANCER ?? '',
      variables: JSON.stringify(variables),
      leftOut: JSON.stringify(leftOut),
      ...Object.fromEntries(nodes.map((node) => [node, variablesFile(own)])),
    },
  };
}

export function disruptionBudget(marks: Marks, maxUnavailable: number): V1PodDisruptionBudget {
  return {
    metadata: metadataOf(STATEFUL_SET, marks),
    spec: { maxUnavailable, selector: { matchLabels: brokerLabels(marks) } },
  };
}

function placed({ pods }: KubernetesChoice, containers: V1Container[]): V1PodSpec {
  const { nodeSelector = {}, tolerations = [], imagePullSecrets = [], nodeAffinity } = pods;
  return {
    containers,
    nodeSelector,
    tolerations: [...tolerations],
    imagePullSecrets: [...imagePullSecrets],
    ...(nodeAffinity && { affinity: { nodeAffinity } }),
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: { fsGroup: USER, seccompProfile: { type: 'RuntimeDefault' } },
  };
}

/** Holds the pod's firewall. It needs more than the pod security standard "baseline" allows. */
export function hostContainer(image: string): V1Container {
  return {
    name: HOST,
    image,
    imagePullPolicy: 'IfNotPresent',
    command: shell('bash', `mkdir -p /dev/net; mknod /dev/net/tun c 10 200; ${IDLE}`),
    resources: HOST_RESOURCES,
    securityContext: { runAsUser: 0, capabilities: { add: ['NET_ADMIN', 'NET_RAW', 'MKNOD'] } },
  };
}

export function sidecarContainer(image: string, sidecar?: SidecarName): V1Container {
  // HAProxy looks the nodes' names up once, and a new name takes a moment to appear.
  const balancer = `printf '%s\\n' "$QUORUM_LAB_BALANCER" >/tmp/haproxy.cfg
    until haproxy -c -q -f /tmp/haproxy.cfg; do sleep 0.5; done; exec haproxy -db -f /tmp/haproxy.cfg`;
  const env = [{ name: 'QUORUM_LAB_BALANCER', valueFrom: { secretKeyRef: { name: SECRET, key: 'balancer' } } }];
  return {
    ...hostContainer(image),
    command: shell('bash', sidecar === 'balancer' ? balancer : IDLE),
    ...(sidecar === 'balancer' && { env }),
    securityContext: RESTRICTED,
  };
}

export function lonePod(name: string, marks: Marks, choice: KubernetesChoice, container: V1Container): V1Pod {
  return {
    metadata: metadataOf(name, marks),
    spec: { ...placed(choice, [container]), restartPolicy: 'Never', terminationGracePeriodSeconds: 1 },
  };
}

function claimSpec({ pods: { storageClass, storage = '2Gi' } }: KubernetesChoice): V1PersistentVolumeClaimSpec {
  return {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage } },
    ...(storageClass !== undefined && { storageClassName: storageClass }),
  };
}

/** Kubernetes makes its claim, so the lab needs no right to. It need not start, so its image is not pulled. */
export function claimingPod(name: string, marks: Marks, choice: KubernetesChoice): V1Pod {
  const { metadata = {}, spec } = lonePod(name, marks, choice, {
    ...sidecarContainer(choice.pods.image?.replaceAll('{version}', 'latest') ?? 'rabbitmq'),
    imagePullPolicy: 'Never',
    volumeMounts: [{ name: CLAIM, mountPath: DATA_FOLDER }],
  });
  const { name: _, ...marked } = metadata;
  const volumes = [{ name: CLAIM, ephemeral: { volumeClaimTemplate: { metadata: marked, spec: claimSpec(choice) } } }];
  return { metadata, spec: { containers: [], ...spec, volumes } };
}

function brokerContainer({ images }: DeploymentPlan, conduct: Conduct): V1Container {
  const field = (name: string, fieldPath: string): object => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const env = [
    field('QUORUM_LAB_INDEX', "metadata.labels['apps.kubernetes.io/pod-index']"),
    field('QUORUM_LAB_ADDRESS', 'status.podIP'),
    { name: 'QUORUM_LAB_NODE', value: 'n$(QUORUM_LAB_INDEX)' },
    { name: 'QUORUM_LAB_COOKIE', valueFrom: { secretKeyRef: { name: SECRET, key: 'cookie' } } },
    { name: 'RABBITMQ_NODENAME', value: 'rabbit@$(QUORUM_LAB_NODE)' },
    { name: 'RABBITMQ_LOG_BASE', value: '/tmp' },
    // Brokers that share a machine would all pin their busiest scheduler to its first core.
    { name: 'RABBITMQ_SCHEDULER_BIND_TYPE', value: 'u' },
    { name: 'HOME', value: DATA_FOLDER },
  ] as NonNullable<V1Container['env']>;
  return {
    name: BROKER,
    image: images.broker.ref,
    command: shell('sh', helperScript('supervise.sh')),
    env,
    resources: conduct.resources ?? {},
    securityContext: RESTRICTED,
    ...probesOf(conduct),
    volumeMounts: [
      { name: CLAIM, mountPath: DATA_FOLDER },
      { name: 'settings', mountPath: '/etc/rabbitmq' },
      { name: 'state', mountPath: STATE_FOLDER },
      { name: 'variables', mountPath: '/etc/quorum-lab', readOnly: true },
    ],
  };
}

export function statefulSet(
  marks: Marks,
  choice: KubernetesChoice,
  plan: DeploymentPlan,
  conduct: Conduct,
  hasHost: boolean,
): V1StatefulSet {
  const labels = brokerLabels(marks);
  const spread = { maxSkew: 1, labelSelector: { matchLabels: labels }, nodeTaintsPolicy: 'Honor' };
  const hosts = hasHost ? [hostContainer(plan.images.host.ref)] : [];
  return {
    metadata: metadataOf(STATEFUL_SET, marks),
    spec: {
      serviceName: HEADLESS_SERVICE,
      replicas: plan.nodes.length,
      ordinals: { start: 1 },
      minReadySeconds: conduct.minReadySeconds,
      // A new cluster cannot form under OrderedReady, so that comes later.
      podManagementPolicy: 'Parallel',
      // An upgrade changes one pod at a time. Only a rollout lets Kubernetes replace them.
      updateStrategy: { type: 'OnDelete' },
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { ...marks } },
        spec: {
          ...placed(choice, [brokerContainer(plan, conduct), ...hosts]),
          terminationGracePeriodSeconds: conduct.graceSeconds,
          topologySpreadConstraints: [
            { ...spread, topologyKey: 'kubernetes.io/hostname', whenUnsatisfiable: 'DoNotSchedule' },
            { ...spread, topologyKey: ZONE, whenUnsatisfiable: 'ScheduleAnyway' },
          ],
          volumes: [
            { name: 'settings', emptyDir: {} },
            { name: 'state', emptyDir: {} },
            { name: 'variables', secret: { secretName: SECRET } },
          ],
        },
      },
      volumeClaimTemplates: [{ metadata: metadataOf(CLAIM, marks), spec: claimSpec(choice) }],
    },
  };
}
