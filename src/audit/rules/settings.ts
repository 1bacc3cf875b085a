import { closest, distance } from 'fastest-levenshtein';
import type { AuditedCluster } from '../model/queue.js';
import { FAMILIES, isKnown, WHOLE_KEYS } from '../model/setting-names.js';
import { bootProblem, isSubstituted, sectionOf } from '../model/settings.js';
import type { FindingId, Hit } from './catalogue.js';

const DECIDING = /^(default_queue_type$|default_policies\.|quorum_queue\.)/;

/** Made of known words alone, never of the key's own. */
export function hintFor(key: string): string | undefined {
  const isClose = (a: string, b: string): boolean => distance(a, b) <= Math.max(2, a.length / 5);
  const whole = WHOLE_KEYS.find((each) => each.startsWith(`${key}.`)) ?? closest(key, WHOLE_KEYS);
  if (whole.startsWith(`${key}.`) || isClose(key, whole)) return `did you mean ${whole}?`;
  const family = closest(sectionOf(key), FAMILIES);
  return isClose(sectionOf(key), family) ? `did you mean a key that begins with "${family}."?` : undefined;
}

export function checkSettings({ conf, version }: AuditedCluster): Hit[] {
  const hit = (id: FindingId, name: string, detail?: string): Hit => ({
    id,
    kind: 'setting',
    vhost: null,
    name,
    detail,
  });
  const hits = conf.includes.map((line) => hit('not-audited', `line ${line}`, 'it includes other files'));
  for (const [key, setting] of conf.settings) {
    const problem = bootProblem(key, setting, version, conf);
    if (problem !== undefined) hits.push(hit('setting-stops-boot', key, `line ${setting.line}: ${problem}`));
    else if (isKnown(key) && isSubstituted(setting) && DECIDING.test(key))
      hits.push(hit('not-audited', key, 'its value is a variable'));
    // A stray line of a key or a password can look like a setting, so the line is named and never quoted.
    else if (!isKnown(key)) hits.push(hit('setting-unknown', `line ${setting.line}`, hintFor(key)));
  }
  return hits;
}
