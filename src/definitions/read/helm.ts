// The values of the common charts, with those defaults of each that bear on a fault.
import { parseConf } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import { placeName } from '../../base/place.js';
import type { Field } from '../../base/read/yaml.js';
import { NEWEST_KNOWN } from '../../rabbitmq/changes.js';
import { absenceOf } from '../model/setting-history.js';
import { isKnown } from '../model/setting-names.js';
import { BEARING, isDeciding } from '../model/settings.js';
import { definitionsFrom } from './definitions.js';
import { isBrokerImage, versionOfTag } from './images.js';
import {
  CAUSES,
  defaultsAt,
  MAX_AUDITED_NODES,
  noStorage,
  type Part,
  pluginsAt,
  type ReadContext,
  settingArgumentsIn,
  type Volatility,
} from './parts.js';

const HINT = 'cluster_formation.target_cluster_size_hint';
const MEMBERSHIP = 'quorum_queue.continuous_membership_reconciliation';

interface Chart {
  readonly name: string;
  /** Keys that tell its values from those of any other chart. */
  readonly signs: readonly string[];
  /** The key that makes one cluster of its replicas, and its default. */
  readonly clustering: readonly [key: string, usual: boolean];
  /** The key for a team's own settings, which can also make a cluster. */
  readonly settings: string;
  volatility(values: Field): Volatility | undefined;
  read(values: Field, nodes: number, reading: ReadContext): Iterable<Part>;
}

/** Keys of the retired stable/rabbitmq-ha and stable/rabbitmq. They share others with the charts here, with other meanings. */
const RETIRED = ['rabbitmqUsername', 'rabbitmqPassword', 'rabbitmqErlangCookie', 'persistentVolume', 'erlangCookie'];

function unlessPersistent(values: Field): Volatility | undefined {
  const enabled = values.get('persistence', 'enabled');
  return enabled.flag() === false ? noStorage(enabled.at, '"persistence.enabled" is false') : undefined;
}

/** Whether an audit could be wrong without this line. The lines that a copy of the chart's own text has are known. */
function matters(line: string): boolean {
  if (/\.clustering\.partitionHandling|\.Values\.extraConfiguration/.test(line)) return false;
  const [, key] = /^\s*(?:\{\{[^}]*\}\}\s*)*([\w.-]+)\s*=/.exec(line) ?? [];
  if (key === undefined) return isDeciding(line.trim()) || /^\s*\{\{-?\s*(include|template|tpl|toYaml|\.)/.test(line);
  return isDeciding(key) || BEARING.has(key) || !isKnown(key) || absenceOf(key, NEWEST_KNOWN) !== undefined;
}

/** A chart fills in the templates in such text. Here a line that has one, or depends on one, is left out. */
function* confIn(field: Field): Generator<Part> {
  const { text, file, at } = field.embedded();
  let depth = 0;
  const lines: string[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    const isPlain = depth === 0 && !line.includes('{{');
    for (const [, word] of line.matchAll(/\{\{-?\s*(if|range|with|end)\b/g)) depth += word === 'end' ? -1 : 1;
    lines.push(isPlain ? line : '');
    if (!isPlain && matters(line))
      yield { unreadable: { at: at ?? { file, line: index + 1 }, cause: CAUSES.template } };
  }
  yield { conf: parseConf(lines.join('\n'), file, at) };
}

function unread(cause: string, ...fields: readonly Field[]): Part[] {
  // A chart's own values have comments in the place of such text.
  const says = (field: Field): boolean => field.isSet && /^\s*[^\s#%]/m.test(String(field.value));
  return fields.filter(says).map(({ at }) => ({ unreadable: { at, cause } }));
}

/** A list, or words in one text. */
function pluginsIn(field: Field, usual = ''): Part {
  const words = Array.isArray(field.value) ? field.value.join(' ') : (field.text() ?? usual);
  return { plugins: pluginsAt(field.at, words.split(/[\s,]+/)) };
}

function pluginIf(field: Field, usual: boolean, name: string): Part {
  return { plugins: pluginsAt(field.at, (field.get('enabled').flag() ?? usual) ? [name] : []) };
}

const BITNAMI: Chart = {
  name: "Bitnami's chart",
  signs: [
    'extraConfiguration',
    'loadDefinition',
    'extraPlugins',
    'communityPlugins',
    'auth.erlangCookie',
    'clustering.partitionHandling',
    'clustering.forceBoot',
    'memoryHighWatermark',
  ],
  clustering: ['clustering', true],
  settings: 'extraConfiguration',
  volatility: unlessPersistent,
  *read(values, nodes, { held }) {
    const own = values.get('configuration');
    const partitions = values.get('clustering', 'partitionHandling');
    const loading = values.get('loadDefinition', 'enabled');
    const isClustered = values.get('clustering', 'enabled').flag() ?? true;
    // A team's own `configuration` replaces the chart's, and is often a copy of it.
    const keeps = (value: string): boolean => !own.isSet || String(own.value).includes(value);
    if (isClustered && keeps('.clustering.partitionHandling'))
      yield defaultsAt(partitions.at, { cluster_partition_handling: partitions.text() ?? 'autoheal' });
    if (loading.flag() && keeps('.loadDefinition.'))
      yield defaultsAt(loading.at, {
        load_definitions: '/app/load_definition.json',
        [HINT]: isClustered && keeps(HINT) && (nodes || undefined),
      });
    yield* confIn(own);
    yield* confIn(values.get('extraConfiguration'));
    yield pluginsIn(values.get('plugins'), 'rabbitmq_management rabbitmq_peer_discovery_k8s');
    yield pluginsIn(values.get('extraPlugins'), 'rabbitmq_auth_backend_ldap');
    yield pluginIf(values.get('metrics'), false, 'rabbitmq_prometheus');
    for (const [, secret] of values.get('extraSecrets').entries())
      for (const [name, file] of secret.entries())
        if (typeof file.value === 'string') yield* held({ ...file.embedded(), name });
    yield* unread(
      CAUSES.erlang,
      values.get('advancedConfiguration'),
      values.get('advancedConfigurationExistingSecret'),
    );
    yield* unread(
      CAUSES.elsewhere,
      values.get('configurationExistingSecret'),
      values.get('extraConfigurationExistingSecret'),
    );
  },
};

const CLOUDPIRATES: Chart = {
  name: "CloudPirates' chart",
  signs: [
    'peerDiscoveryK8sPlugin',
    'config.extraConfiguration',
    'config.memoryHighWatermark',
    'queueBalancing',
    'additionalPlugins',
    'installPlugins',
    'definitions.queues',
    'definitions.policies',
  ],
  clustering: ['peerDiscoveryK8sPlugin', false],
  settings: 'config.extraConfiguration',
  volatility: unlessPersistent,
  *read(values, _, { redact }) {
    const balancing = values.get('queueBalancing');
    if (balancing.get('enabled').flag()) {
      const growth = balancing.get('quorumQueues', 'continuousMembershipReconciliation');
      yield defaultsAt(balancing.at, {
        [HINT]: balancing.get('clusterFormation', 'targetClusterSizeHint').text(),
        [`${MEMBERSHIP}.enabled`]: growth.get('enabled').flag() && 'true',
        [`${MEMBERSHIP}.target_group_size`]: growth.get('targetGroupSize').text(),
      });
    }
    const lists = values.get('definitions');
    if (lists.get('enabled').flag()) {
      yield defaultsAt(lists.at, { 'definitions.import_backend': 'local_filesystem' });
      const placeOf = (list: unknown, index: unknown) => (lists.get(String(list)).items()[Number(index)] ?? lists).at;
      const json = { queues: [], ...Object.fromEntries(lists.entries().map(([key, { value }]) => [key, value])) };
      const refusal = ([list, index]: readonly unknown[], cause: string): UsageError =>
        new UsageError(`${placeName(placeOf(list, index))}: ${cause}`);
      if (!lists.get('existingSecret').isSet && !lists.get('existingConfigMap').isSet)
        yield { definitions: definitionsFrom(json, { redact, placeOf, refusal }) };
    }
    yield* confIn(values.get('config', 'extraConfiguration'));
    yield pluginIf(values.get('peerDiscoveryK8sPlugin'), false, 'rabbitmq_peer_discovery_k8s');
    yield pluginIf(values.get('managementPlugin'), true, 'rabbitmq_management');
    yield pluginIf(values.get('metrics'), false, 'rabbitmq_prometheus');
    yield pluginsIn(values.get('additionalPlugins'));
    for (const url of values.get('installPlugins').items())
      yield { plugins: pluginsAt(url.at, /(?<=\/)\w+(?=(-[^/]*)?\.ez$)/.exec(url.text() ?? '')?.slice(0, 1) ?? []) };
    yield* unread(CAUSES.erlang, values.get('config', 'advancedConfiguration'));
  },
};

const GROUNDHOG: Chart = {
  name: "groundhog2k's chart",
  signs: ['k8sPeerDiscoveryPlugin', 'prometheusPlugin', 'authentication.erlangCookie', 'options.memoryHighWatermark'],
  clustering: ['k8sPeerDiscoveryPlugin', false],
  settings: 'customConfig',
  volatility(values) {
    const storage = values.get('storage');
    const isKept = storage.get('requestedSize').isSet || storage.get('persistentVolumeClaimName').isSet;
    return isKept ? undefined : noStorage(storage.at, '"storage" has neither a size nor a claim');
  },
  *read(values) {
    yield* confIn(values.get('customConfig'));
    yield pluginIf(values.get('k8sPeerDiscoveryPlugin'), false, 'rabbitmq_peer_discovery_k8s');
    yield pluginIf(values.get('managementPlugin'), true, 'rabbitmq_management');
    yield pluginIf(values.get('prometheusPlugin'), false, 'rabbitmq_prometheus');
    yield pluginsIn(values.get('plugins'));
    yield* unread(CAUSES.erlang, values.get('customAdvancedConfig'), values.get('extraSecretAdvancedConfigs'));
    yield* unread(CAUSES.elsewhere, values.get('extraSecretConfigs'));
  },
};

/** Bitnami's comes last: the others took some of their keys from it. */
const CHARTS = [GROUNDHOG, CLOUDPIRATES, BITNAMI];

/** A word that a file has if it is such values, to spare parsing those that are not. */
export const HELM_WORDS = CHARTS.flatMap(({ signs }) => signs.map((sign) => sign.split('.').at(-1)));

function chartOf(values: Field): Chart | undefined {
  return CHARTS.find(({ signs }) => signs.some((sign) => values.get(...sign.split('.')).value !== undefined));
}

/** The broker's values in a document: all of it, or what an umbrella chart hands down. */
export function valuesIn(document: Field): { values: Field; isCertain: boolean } | undefined {
  const nested = document.get('rabbitmq');
  if (nested.get('enabled').value === false) return undefined;
  const repository = (values: Field): string => String(values.get('image', 'repository').value ?? '');
  if (isBrokerImage(repository(document))) return { values: document, isCertain: true };
  if (chartOf(nested) || isBrokerImage(repository(nested)) || (nested.has('replicaCount') && nested.has('auth')))
    return { values: nested, isCertain: true };
  // Other charts have some of these keys too.
  const isBrokers = /rabbit|erlangCookie|loadDefinition|partitionHandling|Discovery(K8s)?Plugin|quorum/i;
  if (chartOf(document) && repository(document) === '' && isBrokers.test(JSON.stringify(document.value)))
    return { values: document, isCertain: true };
  const values = nested.has('replicaCount', 'image') ? nested : document;
  return chartOf(values) || values.has('replicaCount', 'image', 'auth') ? { values, isCertain: false } : undefined;
}

export function readHelmValues(values: Field, reading: ReadContext): Part[] {
  if (values.has(...RETIRED)) return [{ unreadable: { at: values.at, cause: CAUSES.values } }];
  const chart = chartOf(values) ?? (values.has('customConfig') ? GROUNDHOG : BITNAMI);
  const replicas = values.get('replicaCount').count(MAX_AUDITED_NODES) ?? 1;
  const [key, usual] = chart.clustering;
  const hasOwnPeers = /^\s*cluster_formation\.peer_discovery_backend/m.test(
    values.get(...chart.settings.split('.')).text() ?? '',
  );
  const nodes = (values.get(key, 'enabled').flag() ?? usual) || hasOwnPeers ? replicas : Math.min(replicas, 1);
  const note = `"${key}.enabled" is not true, so the ${replicas} replicas are separate brokers. If you join them yourself, give --nodes.`;
  const rabbitmq = versionOfTag(values.get('image', 'tag').text());
  return [
    {
      deployment: {
        at: values.at,
        kind: `values of ${chart.name}`,
        nodes,
        rabbitmq,
        volatile: chart.volatility(values),
      },
    },
    ...(nodes < replicas ? [{ note }] : []),
    ...chart.read(values, nodes, reading),
    ...['extraEnvVars', 'extraEnv', 'env'].flatMap((each) => settingArgumentsIn(values.get(each))),
  ];
}
