// Whether the network policies among the files let the pods of a cluster reach each other.
import type { Field } from '../../base/read/yaml.js';
import { type Labels, selects } from './labels.js';

/** Those of epmd and of Erlang's distribution, by number and by their usual names. */
const PEER_PORTS = [
  ['4369', 'epmd'],
  ['25672', 'dist', 'clustering', 'cluster-rpc'],
] as const;
const DNS_PORT = ['53', 'dns'];

function opens(rule: Field, names: readonly string[], protocol = 'TCP'): boolean {
  const ports = rule.get('ports').items();
  const number = Number(names[0]);
  const fits = (each: Field): boolean => {
    const [first, last] = [each.get('port').text(), Number(each.get('endPort').text())];
    const isIn = first === undefined || names.includes(first) || (Number(first) <= number && number <= last);
    return isIn && (each.get('protocol').text() ?? 'TCP') === protocol;
  };
  return ports.length === 0 || ports.some(fits);
}

/** Of a namespace, the lab knows only the label that Kubernetes gives it. */
function admits(peers: Field, labels: Labels, namespace: string | undefined): boolean {
  const fits = (peer: Field): boolean => {
    const [pods, spaces] = [peer.get('podSelector'), peer.get('namespaceSelector')];
    return (
      (pods.isSet || spaces.isSet) &&
      (!pods.isSet || selects(pods, labels)) &&
      (!spaces.isSet || selects(spaces, { 'kubernetes.io/metadata.name': namespace }))
    );
  };
  return peers.items().length === 0 || peers.items().some(fits);
}

/** A pod that a policy selects gets only the traffic that some policy allows. */
export function doubtOfPolicies(
  policies: readonly Field[],
  labels: Labels,
  namespace: string | undefined,
): string | undefined {
  const selecting = policies
    .map((each) => each.get('spec'))
    .filter((spec) => !spec.get('podSelector').isSet || selects(spec.get('podSelector'), labels));
  const isOpen = (type: 'Ingress' | 'Egress', key: string, side: string): boolean => {
    const binding = selecting.filter((spec) => {
      const types = spec.get('policyTypes').items();
      if (types.length > 0) return types.some(({ value }) => value === type);
      return type === 'Ingress' || spec.get(key).items().length > 0;
    });
    const rules = binding.flatMap((spec) => spec.get(key).items());
    const resolves = type === 'Ingress' || rules.some((rule) => opens(rule, DNS_PORT, 'UDP'));
    const joins = PEER_PORTS.every((port) =>
      rules.some((rule) => opens(rule, port) && admits(rule.get(side), labels, namespace)),
    );
    return binding.length === 0 || (resolves && joins);
  };
  return isOpen('Ingress', 'ingress', 'from') && isOpen('Egress', 'egress', 'to')
    ? undefined
    : 'a NetworkPolicy selects the pods, and none lets them use DNS and reach each other on the ports 4369 and 25672';
}
