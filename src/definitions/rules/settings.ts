import { closest } from 'fastest-levenshtein';
import type { Setting } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import { type AuditedCluster, typeNamed } from '../model/queue.js';
import { FAMILIES, isClose, isKnown, isNearlyKnown, WHOLE_KEYS } from '../model/setting-names.js';
import { bootProblem, isDeciding, isSubstituted, sectionOf } from '../model/settings.js';
import type { FindingId, Hit } from './catalogue.js';

/** Made of known words alone, never of the key's own. */
export function hintFor(key: string): string | undefined {
  const whole = WHOLE_KEYS.find((each) => each.startsWith(`${key}.`)) ?? closest(key, WHOLE_KEYS);
  if (whole.startsWith(`${key}.`) || isClose(key, whole)) return `did you mean ${whole}?`;
  const family = closest(sectionOf(key), FAMILIES);
  return family !== sectionOf(key) && isClose(sectionOf(key), family)
    ? `did you mean a key that begins with "${family}."?`
    : undefined;
}

/** A stray line of a key or a password can read as a setting. Only what is spelt like a setting's name is quoted. */
function canBeNamed(key: string, { value }: Setting): boolean {
  const isWords = /^[a-z]{2,24}\d{0,2}([._-]([a-z]{1,24}\d{0,2}|\d{1,2}))+$/.test(key);
  return !value.startsWith('=') && (isWords || isNearlyKnown(key));
}

export function checkSettings({ conf, version }: AuditedCluster): Hit[] {
  const hit = (id: FindingId, name: string, { file, line }: Place, detail?: string): Hit => ({
    ...{ id, kind: 'setting', vhost: null, name, detail },
    at: { file, line },
  });
  const hits = conf.includes.map((at) =>
    hit('not-audited', `line ${at.line}`, at, 'an include is not followed: put its settings in its place'),
  );
  for (const [key, setting] of conf.settings) {
    const problem = bootProblem(key, setting, version, conf);
    const alias = `line ${setting.line}`;
    if (problem !== undefined) hits.push(hit('setting-stops-boot', key, setting, problem));
    else if (isKnown(key) && isSubstituted(setting) && isDeciding(key))
      hits.push(hit('not-audited', key, setting, 'its value is a variable: fill it in'));
    else if (key === 'default_queue_type' && !typeNamed(setting.value))
      hits.push(hit('not-audited', key, setting, 'the lab does not know this type: give classic, quorum or stream'));
    else if (!isKnown(key))
      hits.push({ ...hit('setting-unknown', canBeNamed(key, setting) ? key : alias, setting, hintFor(key)), alias });
  }
  return hits;
}
