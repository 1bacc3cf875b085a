// The settings by which nodes find each other, and those that can keep them apart.
import type { Conf } from '../../base/conf.js';
import { type Part, type Stated, unreadable } from './parts.js';

const BACKEND = /^(?:rabbit_peer_discovery_)?(classic_config|k8s|consul|etcd|aws|dns)$/;
const SHORT_NAMES = new Map(Object.entries({ classic: 'classic_config', config: 'classic_config', kubernetes: 'k8s' }));

/** The peer discovery by its one name, such as "k8s", or "unknown". Undefined for a list of peers, which is the default. */
export function discoveryIn(settings: Conf['settings']): Stated<string> | undefined {
  const setting = settings.get('cluster_formation.peer_discovery_backend');
  if (!setting) return undefined;
  const value = SHORT_NAMES.get(setting.value) ?? BACKEND.exec(setting.value)?.[1] ?? 'unknown';
  return value === 'classic_config' ? undefined : { value, at: { file: setting.file, line: setting.line } };
}

const ACCOUNT = '(/var)?/run/secrets/kubernetes\\.io/serviceaccount';
/** Each is read elsewhere, or leaves the nodes one cluster. Any other setting of the formation is a doubt. */
const HARMLESS = new RegExp(
  `^(${[
    'peer_discovery_backend=.*|(target_cluster_size_hint|internal_lock_retries|discovery_retry_(limit|interval)|lock_retry_(limit|timeout))=(\\d+|unlimited|\\$\\(.*)',
    'classic_config\\.nodes\\.[^.=]+=.*|randomized_startup_delay_range\\.(min|max)=.*',
    '(consul|etcd|aws|dns|proxy)\\..*',
    'node_type=dis[ck]|node_cleanup\\.interval=.*|node_cleanup\\.only_log_warning=true',
    'k8s\\.(service_name|address_type|hostname_suffix)=.*|k8s\\.(port=443|scheme=https|ordinal_start=0)',
    'k8s\\.host=kubernetes\\.default(\\.svc(\\.cluster\\.local)?)?',
    `k8s\\.(token_path=${ACCOUNT}/token|cert_path=${ACCOUNT}/ca\\.crt|namespace_path=${ACCOUNT}/namespace)`,
  ].join('|')})$`,
);

export function doubtsOfFormation(settings: Conf['settings']): Part[] {
  const cause = 'can keep the nodes apart, or remove one: if they form one cluster and stay in it, waive this';
  const discovery = discoveryIn(settings);
  const unknown = 'the broker comes with no such peer discovery: write classic_config, k8s, dns, consul, etcd or aws';
  return [...settings].flatMap(([key, { value, file, line }]) => {
    if (key === 'cluster_formation.peer_discovery_backend' && discovery?.value === 'unknown')
      return unreadable({ file, line }, unknown, { mayKeepApart: true });
    const [, own] = /^cluster_formation\.(.*)/.exec(key) ?? [];
    const isHarmless = own
      ? HARMLESS.test(`${own}=${value}`)
      : key !== 'distribution.listener.interface' || /^(0\.0\.0\.0|::)$/.test(value);
    return isHarmless ? [] : unreadable({ file, line }, `the setting "${key}" ${cause}`, { mayKeepApart: true });
  });
}

/** What each container has, or each pod. */
const USUAL_VARIABLE = /^(HOSTNAME|HOME|KUBERNETES_SERVICE_(HOST|PORT))$/;

/** The broker fills in `$(NAME)` from another setting, or else from its environment, and does not start without it. */
export function doubtsOfSubstitutions(settings: Conf['settings'], isSet: (variable: string) => boolean): Part[] {
  const cause = 'this names a variable that nothing sets, without which the broker does not start: set it';
  return [...settings.values()].flatMap(({ value, file, line }) => {
    const names = [...value.matchAll(/\$\(([^()]*)\)/g)].map(([, name = '']) => name.trim());
    const isFilled = names.every((name) => settings.has(name) || USUAL_VARIABLE.test(name) || isSet(name));
    return isFilled ? [] : unreadable({ file, line }, cause);
  });
}

/** What a cluster of one node has in the place of a way to find peers. */
export const ALONE = 'none: nothing joins this broker to another';

export const MAYBE_JOINED = 'not shown: something that was not read may join this broker to others';

export const MAY_STAY_APART = 'not shown: the nodes may stay apart';

export const NOT_JOINED = 'nothing that the lab could read joins this broker to another';
