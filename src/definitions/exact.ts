// A run or a plan stands for a team's cluster only if all that describes the cluster was read.
import { UsageError } from '../base/errors.js';
import { figure } from '../base/formatting.js';
import { placeName } from '../base/place.js';
import { type Audited, isUnread } from './audit.js';
import { BEARING, isSubstituted } from './model/settings.js';
import type { ClusterFiles } from './read/cluster-files.js';
import { CAUSES } from './read/parts.js';
import type { FindingSubject } from './rules/catalogue.js';

const MOST_NAMED = 10;

/** No default may stand in for the version then, since it would pass for a flag. */
export function lacksVersion({ reading }: Partial<ClusterFiles>): boolean {
  return reading?.unreadable.some(({ lacks }) => lacks === 'rabbitmq') ?? false;
}

/** What the audit did not read, and no waiver covers. */
export function unreadBy({ audit }: Audited): FindingSubject[] {
  return audit.findings.flatMap(({ id, subjects }) => (id === 'not-audited' ? subjects.filter(isUnread) : []));
}

/** The lab's nodes get neither a plugin that the image lacks nor its exchanges, so a run needs no answer on those. */
export function unreadBesidePlugins(audited: Audited): FindingSubject[] {
  return unreadBy(audited).filter(({ kind, detail }) => kind !== 'exchange' && !detail?.startsWith(CAUSES.plugin));
}

/** Also the variables among the settings that the lab's nodes would get. Those in `config` replace the files' own. */
export function unreadForRun(audited: Audited, config: object = {}): FindingSubject[] {
  const variables = [...audited.broker.conf.settings].flatMap(([name, setting]): FindingSubject[] => {
    const detail = `the lab cannot use this value of ${name}, which is a variable: fill it in`;
    const isOpen = BEARING.has(name) && isSubstituted(setting);
    return isOpen ? [{ kind: 'setting', vhost: null, name, detail, at: setting }] : [];
  });
  const others = unreadBesidePlugins(audited).filter(({ name }) => !variables.some((each) => each.name === name));
  return [...others, ...variables].filter(({ kind, name }) => kind !== 'setting' || !Object.hasOwn(config, name));
}

export function refuseUnread(unread: readonly FindingSubject[], advice: string): void {
  if (unread.length === 0) return;
  const lines = unread.slice(0, MOST_NAMED).map(({ at, name, detail }) => `${at ? placeName(at) : name}: ${detail}`);
  const more = unread.length > MOST_NAMED ? [`"audit" names ${figure(unread.length - MOST_NAMED)} more.`] : [];
  throw new UsageError([...lines, ...more, advice].join('\n'));
}
