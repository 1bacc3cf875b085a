// The lab asks for its rights before it makes anything, so that it never makes what it could not remove.
import { readFileSync } from 'node:fs';
import type { V1PolicyRule, V1ResourceAttributes } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import { EnvironmentError } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import { packagePath } from '../../base/package.js';
import { settleAll } from '../../base/wait.js';
import { type Api, call } from './api.js';
import type { KubernetesChoice } from './choice.js';

const RBAC = ['examples', 'kubernetes-rbac.yaml'];
const FOR_OWN_NAMESPACES: V1PolicyRule = { resources: ['namespaces'], verbs: ['create', 'get', 'list', 'delete'] };

/** Those of the Role that ships with the lab. */
function rules(): V1PolicyRule[] {
  const documents = parseAllDocuments(readFileSync(packagePath(...RBAC), 'utf8')).map((each) => each.toJS());
  return documents.find(({ kind }) => kind === 'Role').rules;
}

function attributesOf({
  apiGroups: [group = ''] = [],
  resources = [],
  resourceNames,
  verbs,
}: V1PolicyRule): V1ResourceAttributes[] {
  return resources.flatMap((path) => {
    const [resource = '', subresource = ''] = path.split('/');
    return verbs.map((verb) => ({ group, resource, subresource, verb, name: resourceNames?.[0] ?? '' }));
  });
}

export async function requirePermissions(api: Api, { namespace }: KubernetesChoice): Promise<void> {
  const wanted = [...(namespace === undefined ? [FOR_OWN_NAMESPACES] : []), ...rules()].flatMap(attributesOf);
  const answers = await settleAll(
    wanted.map((each) => {
      const body = { spec: { resourceAttributes: { ...each, namespace: namespace ?? '' } } };
      return call('say what the lab may do', api.authorization.createSelfSubjectAccessReview({ body }));
    }),
  );
  const refused = wanted
    .filter((_, index) => !answers[index]?.status?.allowed)
    .map(({ verb, resource, subresource }) => `${verb} ${[resource, subresource].filter(Boolean).join('/')}`);
  if (refused.length === 0) return;
  const some = refused.length > 6 ? [...refused.slice(0, 6), `do ${refused.length - 6} more things`] : refused;
  const reason = answers.find(({ status }) => !status?.allowed)?.status?.reason;
  const where = namespace === undefined ? 'across the cluster' : `in the namespace ${namespace}`;
  throw new EnvironmentError(
    `Kubernetes does not let the context "${api.context}" ${listed(some, 'or')} ${where}${reason ? ` (${reason})` : ''}.\n` +
      `${packagePath(...RBAC)} has the least rights that the lab needs${namespace ? '' : ', for a namespace that you name with --namespace'}.`,
  );
}
