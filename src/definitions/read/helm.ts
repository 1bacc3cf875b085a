// Helm values. Only Helm knows what a chart makes of them, so they never pass. What they say outright can still fail.
import { basename, dirname, join } from 'node:path';
import { parseConf } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import { grouped } from '../../base/grouped.js';
import { placeName } from '../../base/place.js';
import { Field } from '../../base/read/yaml.js';
import { statOf } from '../../base/text-file.js';
import { definitionsFrom } from './definitions.js';
import { isBrokerImage, versionOfTag } from './images.js';
import { MAX_AUDITED_NODES, noStorage, type Part, pluginsAt, type ReadContext, type Unit } from './parts.js';
import { needsHelm } from './rendering.js';

export const VALUES = 'only Helm can tell what the chart makes of these values';

/** The keys below are those of Bitnami's, CloudPirates' and groundhog2k's charts. */
const CLUSTERING = ['clustering', 'peerDiscoveryK8sPlugin', 'k8sPeerDiscoveryPlugin'];
const SETTINGS = ['configuration', 'extraConfiguration', 'config.extraConfiguration', 'customConfig'];
/** No other program's chart has these. */
const SIGNS = ['auth.erlangCookie', 'authentication.erlangCookie', 'loadDefinition', 'clustering.partitionHandling'];
const LIKELY = ['replicaCount', 'image', 'auth', 'persistence', 'definitions', 'extraSecrets', ...CLUSTERING];

const under = (values: Field, path: string): Field => values.get(...path.split('.'));
const hasAny = (values: Field, paths: readonly string[]): boolean => paths.some((path) => under(values, path).isSet);

/** The broker's values in a document: what an umbrella chart hands down, or all of it. */
export function brokersValues(document: Field, isSure: boolean): Field | undefined {
  const repository = (values: Field): string => String(values.get('image', 'repository').value ?? '');
  const nested = document.get('rabbitmq');
  if (isBrokerImage(repository(document))) return document;
  if (hasAny(nested, [...SIGNS, ...SETTINGS, 'replicaCount', 'persistence', 'image'])) return nested;
  const isOwn =
    hasAny(document, [...SIGNS, ...CLUSTERING.slice(1)]) || (isSure && hasAny(document, [...LIKELY, ...SETTINGS]));
  return isOwn && repository(document) === '' ? document : undefined;
}

/** A chart fills in the templates in such text. A line that has one, or depends on one, is left out. */
function confIn(field: Field): Part {
  const { text, file, at } = field.embedded();
  let depth = 0;
  const lines = text.split('\n').map((line) => {
    const isPlain = depth === 0 && !line.includes('{{');
    for (const [, word] of line.matchAll(/\{\{-?\s*(if|range|with|end)\b/g)) depth += word === 'end' ? -1 : 1;
    return isPlain ? line : '';
  });
  return { conf: parseConf(lines.join('\n'), file, at) };
}

function* definitionsIn(values: Field, { held, redact }: ReadContext): Generator<Part> {
  for (const [, secret] of values.get('loadDefinition', 'enabled').value ? values.get('extraSecrets').entries() : [])
    for (const [name, file] of secret.entries())
      if (typeof file.value === 'string')
        yield* held({ ...file.embedded(), name }).filter((part) => 'definitions' in part);
  const lists = values.get('definitions');
  if (lists.get('enabled').value !== true || hasAny(lists, ['existingSecret', 'existingConfigMap'])) return;
  const items = new Map(lists.entries().map(([key, list]) => [key, Array.isArray(list.value) ? list.items() : []]));
  const placeOf = (list: unknown, index: unknown) => (items.get(String(list))?.[Number(index)] ?? lists).at;
  const json = { queues: [], ...Object.fromEntries(lists.entries().map(([key, { value }]) => [key, value])) };
  const refusal = ([list, index]: readonly unknown[], cause: string): UsageError =>
    new UsageError(`${placeName(placeOf(list, index))}: ${cause}`);
  yield { definitions: definitionsFrom(json, { redact, placeOf, refusal, isFile: true }), isFile: true };
}

/** Only what is written. No default of any chart is filled in. */
export function* readHelmValues(values: Field, context: ReadContext): Generator<Part> {
  if (values.get('enabled').value === false) return;
  const [replicas, tag] = [values.get('replicaCount'), values.get('image', 'tag')];
  const apart = CLUSTERING.map((key) => values.get(key, 'enabled')).find(({ value }) => value === false);
  const count = /^\d+$/.test(String(replicas.value)) ? replicas.count(MAX_AUDITED_NODES) : undefined;
  const version = versionOfTag(tag.text());
  const persistence = values.get('persistence', 'enabled');
  yield {
    deployment: {
      at: values.at,
      kind: 'Helm values',
      nodes: apart ? { value: 1, at: apart.at } : count ? { value: count, at: replicas.at } : undefined,
      rabbitmq: version === undefined ? undefined : { value: version, at: tag.at },
      volatile: persistence.value === false ? noStorage(persistence.at, '"persistence.enabled" is false') : undefined,
    },
  };
  const partitions = values.get('clustering', 'partitionHandling');
  if (typeof partitions.value === 'string' && !apart) {
    const settings = new Map([['cluster_partition_handling', { value: partitions.value, ...partitions.at }]]);
    yield { defaults: { settings, includes: [] } };
  }
  for (const field of SETTINGS.map((path) => under(values, path)))
    if (typeof field.value === 'string') yield confIn(field);
  for (const field of ['plugins', 'extraPlugins', 'additionalPlugins'].map((key) => values.get(key)))
    if (field.isSet) yield { plugins: pluginsAt(field.at, String(field.value).split(/[\s,]+/)) };
  yield* definitionsIn(values, context);
}

/** Files that are laid over each other in their order, as with `-f`. */
export function readValuesFiles(layers: readonly Field[], isSure: boolean, context: ReadContext): Unit[] {
  const values = layers.length > 0 ? brokersValues(Field.layered(layers), isSure) : undefined;
  if (!values) return [];
  const files = layers.map(({ at }) => at.file);
  const folder = dirname(files[0] ?? '');
  const chart = statOf(join(folder, 'Chart.yaml')) ? folder : undefined;
  return [{ files, parts: [needsHelm(values.at, VALUES, chart, files), ...readHelmValues(values, context)] }];
}

/** Each file beside a values.yaml is taken for one environment's changes to it. */
export function readFoundValues(documents: readonly Field[], context: ReadContext): Unit[] {
  return [...grouped(documents, ({ at }) => dirname(at.file))].flatMap(([folder, beside]) => {
    const base = beside.find(({ at }) => /^values\.ya?ml$/.test(basename(at.file)));
    const isBesideConf = statOf(join(folder, 'rabbitmq.conf')) !== undefined;
    return beside.flatMap((document) => {
      const isValues = /values/i.test(basename(document.at.file));
      const title = `${basename(folder)}/${basename(document.at.file)}`;
      const isSure = isValues && (isBesideConf || /rabbit/i.test(title)) && !/operator|exporter/i.test(title);
      return readValuesFiles(base && isValues && document !== base ? [base, document] : [document], isSure, context);
    });
  });
}
