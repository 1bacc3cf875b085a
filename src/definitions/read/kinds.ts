// Tells a team's files apart by their content.

import { basename } from 'node:path';
import { linesOfEntries } from '../../base/read/json.js';
import type { SourceText } from '../../base/read/text.js';
import { isKnown, isNearlyKnown } from '../model/setting-names.js';
import { LISTS } from './definitions.js';
import { mayBeNeighbour } from './neighbours.js';

export type FileFormat = 'definitions' | 'conf' | 'plugins' | 'erlang' | 'environment' | 'terraform' | 'yaml';

/** Enough to tell any kind, however long the file is. */
const HEAD = 100_000;
const LIST_KEY =
  /"(queues|exchanges|bindings|policies|vhosts)"\s*:\s*\[\s*(\]|\{.{0,2000}?"(name|source|vhost)")|"rabbit(mq)?_version"/s;
const ABOUT_RABBITMQ = /rabbit|15672|erlangCookie|loadDefinition|partitionHandling|Discovery(K8s)?Plugin/i;
const OWN_KINDS = `\\w*List|ConfigMap|Secret|Service|PersistentVolume(Claim)?|StorageClass|NetworkPolicy|StatefulSet|Deployment
  |PodDisruptionBudget|ServiceAccount|(Cluster)?Role(Binding)?|HelmRelease|Application|RabbitMQ\\w*`;
const hasKind = (kinds: string): RegExp => new RegExp(`(^kind|"kind") *: *["']?(${kinds.replace(/\s/g, '')})\\b`, 'm');
const [OWN_KIND, POD_KIND] = [hasKind(OWN_KINDS), hasKind('(Cron)?Job|Pod|DaemonSet')];

/** Whether it has a resource that can be a part of the broker's deployment without a word of RabbitMQ in it. */
export function mayBelong(text: string): boolean {
  // A Service of the broker's may select any pod that has labels.
  const hasLabelledPods = /\bkind"? *:/.test(text) && /\bcontainers"? *:/.test(text) && /\blabels"? *:/.test(text);
  return (
    OWN_KIND.test(text) ||
    hasLabelledPods ||
    mayBeNeighbour(text) ||
    (POD_KIND.test(text) && text.includes('claimName'))
  );
}

/** A dashboard or a schema can have the same words, further in. */
function hasLists(text: string): boolean {
  return LIST_KEY.test(text) && [...linesOfEntries(text).keys()].some((key) => LISTS.includes(String(key)));
}

function linesOf(text: string, comment: RegExp): string[] {
  return text
    .trimStart()
    .slice(0, HEAD)
    .split('\n')
    .map((line) => line.replace(comment, '').trim())
    .filter(Boolean);
}

/**
 * A file that the user named is taken for the nearest kind, so that its mistakes are shown. One that was only found, in
 * a folder or in another file, must show that it is RabbitMQ's.
 */
export function detectFormat(
  { text, file, name = basename(file), isConf }: SourceText,
  isNamed: boolean,
): FileFormat | undefined {
  if (isConf) return 'conf';
  if (/^\s*\{/.test(text) && /"(terraform_version|root_module)"\s*:|^\s*\{\s*"format_version"/.test(text))
    return isNamed || /rabbit/i.test(text) ? 'terraform' : undefined;
  const terms = linesOf(text, /%.*/).join(' ');
  if (/^\[[\s\w,']*\]\s*\.$/.test(terms))
    return isNamed || /rabbit/.test(terms) || name === 'enabled_plugins' ? 'plugins' : undefined;
  if (/^\[[\s\w,']*\]$/.test(terms) && (/rabbitmq_/.test(terms) || name === 'enabled_plugins')) return 'plugins';
  if (/^\[\s*\{\s*[a-z']/.test(terms))
    return isNamed || /\{\s*(rabbit|ra\b|aten\b)/.test(terms) || /^(advanced|rabbitmq)\.config$/.test(name)
      ? 'erlang'
      : undefined;

  const lines = linesOf(text, /^\s*(#|\{[{%].*[}%]\}\s*$).*/);
  const [first = ''] = lines;
  const keys = lines.flatMap((line) => /^(?:export +)?([\w.\\-]+)\s*=/.exec(line)?.[1] ?? []);
  // Most lines of a ConfigMap or of a chart's values can be those of the settings in it.
  const holdsText = lines.some((line) => /^(- +)?[\w."'-]+: +[|>][-+\d]*( +#.*)?$/.test(line));
  if (/^(export +)?[\w.\\-]+\s*=|^include\s/.test(first) || (!holdsText && keys.length * 2 > lines.length)) {
    const isBrokers = /^rabbitmq/.test(name);
    if (keys.length > 0 && keys.every((key) => /^[A-Z_\d]+$/.test(key)))
      return isNamed || name.startsWith('rabbitmq-env.conf') ? 'environment' : undefined;
    // Any program can have a key under `log.` or `management.`.
    const known = keys.filter((key) => isKnown(key) || (name.endsWith('.conf') && isNearlyKnown(key)));
    const isOwn = known.length * 2 > lines.length && known.some((key) => !/^(log|management|aws|stream)\./.test(key));
    return isNamed || isOwn || (isBrokers && name.endsWith('.conf')) ? 'conf' : undefined;
  }
  if (first === '')
    return !isNamed ? undefined : text.trim() === '' && !file.endsWith('.conf') ? 'definitions' : 'conf';
  const isJson = /^([{[]|\/[/*]|```(json)?$)/.test(first);
  if (isJson && !/"(apiVersion|services|replicaCount)"\s*:/.test(text.slice(0, HEAD)))
    return isNamed || hasLists(text) ? 'definitions' : undefined;
  if (isJson && hasLists(text) && !/"apiVersion"\s*:/.test(text)) return 'definitions';
  if (isNamed && name.endsWith('.conf') && !/^(---|[\w-]+:)/.test(first)) return 'conf';
  return isNamed ||
    ABOUT_RABBITMQ.test(text) ||
    mayBelong(text) ||
    /^(services|include):/m.test(text) ||
    /values.*\.ya?ml$/i.test(name)
    ? 'yaml'
    : undefined;
}
