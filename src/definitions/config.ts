import type { Audited } from './audit.js';
import type { Dropped } from './dropped.js';
import { isKnown } from './model/setting-names.js';
import { BEARING, bootProblem, isSubstituted, sectionOf } from './model/settings.js';

const PRIVATE =
  /^(auth_|anonymous_login|aws|cluster_formation|credential_validator|default_(user|pass)|definitions|federation|load_definitions|log$|management$|shovel|ssl_|tracing|trust_store)/;

/** These decide what each queue is, which the scenario then says outright. */
const RESOLVED = /^(default_queue_type$|default_policies\.)/;

/** The settings that go into the lab. They are chosen by a list of what is safe, and never by one of what is not. */
export function configOf({ broker, upgraded }: Audited, dropped: Dropped): Record<string, string> {
  const config: Record<string, string> = {};
  dropped.add('rabbitmq.conf include', 'private', broker.conf.includes.length);
  for (const [key, setting] of broker.conf.settings) {
    const section = sectionOf(key);
    const what = `rabbitmq.conf ${isKnown(key) ? section : 'unknown'} setting`;
    if (
      !isKnown(key) ||
      [broker, upgraded ?? broker].some(({ version }) => bootProblem(key, setting, version, broker.conf))
    )
      dropped.add(what, 'refused');
    // pause_if_all_down names nodes that the lab does not have.
    else if (BEARING.has(key) && !isSubstituted(setting) && setting.value !== 'pause_if_all_down')
      config[key] = setting.value;
    else if (!RESOLVED.test(key)) dropped.add(what, PRIVATE.test(section) ? 'private' : 'unneeded');
  }
  return config;
}
