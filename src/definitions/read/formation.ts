// The settings by which nodes find each other.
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

export function doubtsOfDiscovery(settings: Conf['settings']): Part[] {
  const discovery = discoveryIn(settings);
  const cause = 'the broker comes with no such peer discovery: write classic_config, k8s, dns, consul, etcd or aws';
  return discovery?.value === 'unknown' ? [unreadable(discovery.at, cause, { mayKeepApart: true })] : [];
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
