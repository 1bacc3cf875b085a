// Before 4.1, peer discovery reads the endpoints of a Service from Kubernetes' API. That takes a token and a role.
import type { Field } from '../../base/read/yaml.js';
import type { ResourceName } from './parts.js';

export const ACCESS_KINDS = /^(ServiceAccount|(Cluster)?Role(Binding)?)$/;
const TOKEN_FOLDER = /^(\/var)?\/run\/secrets\/kubernetes\.io\/serviceaccount\/?$/;
/** Kubernetes' own cluster roles that may read endpoints. */
const BUILT_IN = ['view', 'edit', 'admin', 'cluster-admin'];

export interface ApiClient {
  readonly pod: Field;
  /** The Service whose endpoints it reads, in the pods' namespace. */
  readonly service: ResourceName;
  /** An account that an operator makes, with its role and its token. */
  readonly operatorsAccount?: string;
}

const textsOf = (list: Field): string[] => list.items().map((each) => each.text() ?? '');

function allows(rule: Field, service: string): boolean {
  const has = (key: string, wanted: string): boolean =>
    textsOf(rule.get(key)).some((each) => each === wanted || each === '*');
  const names = textsOf(rule.get('resourceNames'));
  const isNamed = names.length === 0 || names.includes(service);
  return has('apiGroups', '') && has('resources', 'endpoints') && has('verbs', 'get') && isNamed;
}

function mountsToken(pod: Field): boolean {
  const mounts = pod
    .get('containers')
    .items()
    .flatMap((each) => each.get('volumeMounts').items());
  return mounts.some((each) => TOKEN_FOLDER.test(each.get('mountPath').text() ?? ''));
}

/** Kubernetes refuses a `ClusterRoleBinding` that leaves the namespace of its role or of a service account open. */
function isClusterWide(binding: Field): boolean {
  const isPlaced = (subject: Field): boolean =>
    subject.get('kind').text() !== 'ServiceAccount' || Boolean(subject.get('namespace').text());
  return binding.get('roleRef', 'kind').text() === 'ClusterRole' && binding.get('subjects').items().every(isPlaced);
}

/** Why the pods may be refused. `find` gives the resources of a kind that are nearest to them, among those that fit. */
export function doubtOfAccess(
  { pod, service, operatorsAccount }: ApiClient,
  find: (kind: string, fits: (resource: Field) => boolean) => Field[],
): string | undefined {
  const { namespace } = service;
  const account =
    pod.get('serviceAccountName').text() || pod.get('serviceAccount').text() || operatorsAccount || 'default';
  const isHere = (written: Field): boolean => !namespace || !written.text() || written.text() === namespace;
  const named = (kind: string, name: string | undefined): Field[] =>
    find(kind, (each) => each.get('metadata', 'name').text() === name && isHere(each.get('metadata', 'namespace')));

  const own = pod.get('automountServiceAccountToken');
  const asked = own.isSet || operatorsAccount ? [pod] : named('ServiceAccount', account);
  if (asked.some((each) => each.get('automountServiceAccountToken').value === false) && !mountsToken(pod))
    return 'before 4.1 peer discovery needs a token for the API, and "automountServiceAccountToken" is false';
  if (account === operatorsAccount) return undefined;

  const isAccount = (subject: Field): boolean => {
    const [kind, name] = [subject.get('kind').text(), subject.get('name').text() ?? ''];
    if (kind === 'ServiceAccount') return name === account && isHere(subject.get('namespace'));
    const groups = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`];
    return kind === 'Group' ? groups.includes(name) : name === `system:serviceaccount:${namespace}:${account}`;
  };
  const grants = (binding: Field): boolean => {
    const [kind = '', name = ''] = ['kind', 'name'].map((key) => binding.get('roleRef', key).text());
    if (kind === 'ClusterRole' && BUILT_IN.includes(name)) return true;
    const roles = named(kind, name).map((role) => role.get('rules').items());
    return roles.length > 0 && roles.every((rules) => rules.some((rule) => allows(rule, service.name)));
  };
  const binds = (binding: Field): boolean => binding.get('subjects').items().some(isAccount);
  const bindings = [
    ...find('RoleBinding', (each) => isHere(each.get('metadata', 'namespace')) && binds(each)),
    ...find('ClusterRoleBinding', (each) => isClusterWide(each) && binds(each)),
  ];
  return bindings.some(grants)
    ? undefined
    : "before 4.1 peer discovery must get endpoints, and no role among the files lets the pods' service account do so";
}
