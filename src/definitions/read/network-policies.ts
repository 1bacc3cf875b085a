// Whether the network policies among the files let the pods of a cluster find and reach each other.
// Only the plain forms of a rule count as open. What a port's name or an address stands for is not in a policy.
import type { Field } from '../../base/read/yaml.js';
import { type Labels, selects } from './labels.js';

export const EPMD_PORT = 4369;
const DNS_PORT = 53;
/** Kubernetes gives each pod a value of its own for these. */
const POD_LABEL = /statefulset\.kubernetes\.io\/pod-name|apps\.kubernetes\.io\/pod-index|controller-revision-hash/;

interface Pods {
  readonly labels: Labels;
  readonly namespace: string | undefined;
}

const DNS: Pods = { labels: { 'k8s-app': 'kube-dns' }, namespace: 'kube-system' };

type Values = ReadonlyMap<string, { readonly value?: string | undefined }>;

/** Those of epmd and of Erlang's distribution. One that the files do not give is NaN, which only a rule for all ports opens. */
export function peerPortsOf(settings: Values, environment: Values = new Map()): number[] {
  const given = (values: Values, key: string): number[] => (values.has(key) ? [Number(values.get(key)?.value)] : []);
  // The broker also takes its variables without their prefix.
  const variable = (name: string): number[] => [`RABBITMQ_${name}`, name].flatMap((each) => given(environment, each));
  const [amqp = 5672] = variable('NODE_PORT');
  const [distribution = amqp + 20000] = variable('DIST_PORT');
  const [epmd = EPMD_PORT] = given(environment, 'ERL_EPMD_PORT');
  const range = ['min', 'max'].flatMap((end) => given(settings, `distribution.listener.port_range.${end}`));
  return [...new Set([epmd, ...range, ...(range.length < 2 ? [distribution] : [])])];
}

function opens(rule: Field, port: number, protocol = 'TCP'): boolean {
  const ports = rule.get('ports').items();
  const fits = (each: Field): boolean => {
    const first = each.get('port').value;
    const last = each.get('endPort').value ?? first;
    const isIn = !each.get('port').isSet || (typeof first === 'number' && first <= port && port <= Number(last));
    return isIn && (each.get('protocol').text() ?? 'TCP') === protocol;
  };
  return ports.length === 0 || ports.some(fits);
}

/** Of a namespace, the lab knows only the label that Kubernetes gives it. So it goes by no label's absence. */
function admits(peers: Field, { labels, namespace }: Pods, isOwnNamespace: boolean): boolean {
  const surelySelects = (selector: Field, known: Labels): boolean =>
    selects(selector, known) &&
    selector
      .get('matchExpressions')
      .items()
      .every((each) => /^(In|Exists)$/.test(each.get('operator').text() ?? ''));
  const fits = (peer: Field): boolean => {
    const [pods, spaces] = [peer.get('podSelector'), peer.get('namespaceSelector')];
    const isThere = spaces.isSet
      ? surelySelects(spaces, { 'kubernetes.io/metadata.name': namespace })
      : pods.isSet && isOwnNamespace;
    return isThere && (!pods.isSet || surelySelects(pods, labels));
  };
  return peers.items().length === 0 || peers.items().some(fits);
}

/** A pod that a policy selects gets only the traffic that some policy allows. */
export function doubtOfPolicies(
  policies: readonly Field[],
  pods: Pods,
  ports: readonly number[],
  asksApi: boolean,
): string | undefined {
  if (policies.some((each) => each.get('apiVersion').value !== 'networking.k8s.io/v1'))
    return 'a NetworkPolicy is not of networking.k8s.io/v1, so the lab cannot tell what it lets through';
  const isForSome = (spec: Field): boolean => POD_LABEL.test(JSON.stringify(spec.get('podSelector').value ?? ''));
  const selecting = policies
    .map((each) => each.get('spec'))
    .filter(
      (spec) => !spec.get('podSelector').isSet || isForSome(spec) || selects(spec.get('podSelector'), pods.labels),
    );
  const allows = (type: 'Ingress' | 'Egress', fits: (rule: Field) => boolean): boolean => {
    const rulesOf = (spec: Field): Field[] => spec.get(type.toLowerCase()).items();
    const binding = selecting.filter((spec) => {
      const types = spec.get('policyTypes').items();
      if (types.length > 0) return types.some(({ value }) => value === type);
      return type === 'Ingress' || rulesOf(spec).length > 0;
    });
    return binding.length === 0 || binding.some((spec) => !isForSome(spec) && rulesOf(spec).some(fits));
  };
  const joins = (port: number): boolean =>
    allows('Ingress', (rule) => opens(rule, port) && admits(rule.get('from'), pods, true)) &&
    allows('Egress', (rule) => opens(rule, port) && admits(rule.get('to'), pods, true));
  const resolves = (protocol: string): boolean =>
    allows('Egress', (rule) => opens(rule, DNS_PORT, protocol) && admits(rule.get('to'), DNS, false));
  // The address and the port of the API server differ from one cluster to the next.
  const isOpen = (rule: Field): boolean => ['to', 'ports'].every((key) => rule.get(key).items().length === 0);
  const lacking =
    (!ports.every(joins) &&
      `reach each other on ${ports.some(Number.isNaN) ? 'every port' : `the ports ${ports.join(' and ')}`}`) ||
    (!['UDP', 'TCP'].every(resolves) && 'use DNS in kube-system, on port 53 of UDP and TCP') ||
    (asksApi && !allows('Egress', isOpen) && 'reach the API server, as peer discovery must before 4.1');
  return lacking ? `a NetworkPolicy selects the pods, and none plainly lets them ${lacking}` : undefined;
}
