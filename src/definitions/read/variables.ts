// The broker's environment variables: those that the lab reads, and those that it knows to be harmless.
import { type Place, placeName } from '../../base/place.js';
import { type Container, LAYOUTS, type Maker, tidyPath, variableOf } from './container.js';
import { anyOf } from './harmless.js';
import { CAUSES, defaultsAt, type Part, pluginsAt, unreadable } from './parts.js';

/** The variables that bear on the audit. No other is kept, since they hold the secrets. */
export const BEARING_VARIABLE =
  /^RABBITMQ_(NODE_?NAME|USE_LONGNAME|NODE_TYPE|MNESIA_(BASE|DIR)|(QUORUM|STREAM)_DIR|(ADVANCED_)?CONFIG_FILES?|CONF(_ENV)?_FILE|(ENABLED_)?PLUGINS|ENABLED_PLUGINS_FILE|SERVER_(ADDITIONAL_ERL|ERL|START)_ARGS|(DEFAULT_)?VHOST|CLUSTER_(NODE_NAME|PARTITION_HANDLING)|LOAD_DEFINITIONS|DEFINITIONS_FILE)$/;

/** No client of the broker needs these. */
export const NODE_VARIABLE = /RABBITMQ_(NODE_?NAME|ERL(ANG)?_COOKIE)/;

/** An Erlang argument with a plus tunes the runtime. Any other can set something of the broker's, or of the links between nodes. */
export const SETTING_ARGUMENT = /(^|[\s"'])-(?!setcookie\b)[a-z]/;

/** Only among a workload's own variables does the lab follow a port that is moved. */
export function movesPort(name: string, value: string | undefined): boolean {
  const [, port] = /^(?:RABBITMQ_)?(NODE|DIST)_PORT$/.exec(name) ?? [];
  return port !== undefined && value?.replace(/["'\s]/g, '') !== (port === 'NODE' ? '5672' : '25672');
}

/** Whether a rabbitmq-env.conf, which a shell runs, does more than set variables that are known to be harmless. */
export function bearsOnBroker(environment: string): boolean {
  const lines = environment.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  return lines.some((line) => {
    const [, name, value = ''] = /^\s*(?:export +)?(?:RABBITMQ_)?(\w+)=(.*)/.exec(line) ?? [];
    if (name === undefined || /[;&|`]|\$\(/.test(value) || name.includes('COOKIE') || movesPort(name, value))
      return true;
    return name.endsWith('_ARGS') ? SETTING_ARGUMENT.test(value) : !isHarmlessVariable(`RABBITMQ_${name}`);
  });
}

/** Whether a rabbitmq-env.conf runs a command, or has a word of the node's name or folders. */
export function mayMoveNode(environment: string): boolean {
  const lines = environment.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  const sign = /[;&|`]|\$\(|(NAME|DIR|BASE|HOME|PREFIX|CONFIG_FILES?)=|-s?name\b|dir\b|-(config|args_file)\b/;
  return lines.some((line) => !/^\s*(export +)?\w+=/.test(line) || sign.test(line));
}

/** What the image's entry point and the broker make of the variables. */
export function* readVariables(container: Container, maker: Maker): Generator<Part> {
  const isBitnami = maker === 'bitnami';
  const vhost = variableOf(container, ...(isBitnami ? ['VHOST'] : []), 'DEFAULT_VHOST');
  if (vhost) yield defaultsAt(vhost.at, { default_vhost: vhost.value });
  // The broker splits its own variable at commas alone, and an empty one enables nothing.
  const own = container.variables.get('RABBITMQ_ENABLED_PLUGINS');
  const plugins = isBitnami ? variableOf(container, 'PLUGINS') : undefined;
  if (own?.value !== undefined) yield { plugins: pluginsAt(own.at, own.value.split(',')) };
  else if (plugins) yield { plugins: pluginsAt(plugins.at, plugins.value.split(/[\s,;]+/)) };
  for (const [name, { value = '', at }] of container.variables) {
    if (name.endsWith('_ARGS') && SETTING_ARGUMENT.test(value)) yield unreadable(at, CAUSES.arguments);
  }
  for (const [name, { at }] of container.environment)
    if (!BEARING_VARIABLE.test(name)) yield* doubtsOfVariable(name, at);
  if (!isBitnami) return;
  const [base, type] = [variableOf(container, 'MNESIA_BASE'), variableOf(container, 'NODE_TYPE')];
  if (base && tidyPath(base.value) !== LAYOUTS.bitnami.data) yield* doubtsOfVariable('RABBITMQ_MNESIA_BASE', base.at);
  if (type?.value === 'queue-ram')
    yield unreadable(
      type.at,
      'this RABBITMQ_NODE_TYPE asks for a RAM node, which keeps no definitions on its disk and which the lab does not judge: write queue-disc',
    );
  else if (type && !/^(stats|queue-disc)$/.test(type.value))
    yield unreadable(type.at, 'the image has no such RABBITMQ_NODE_TYPE: write stats or queue-disc');
  const partitions = variableOf(container, 'CLUSTER_PARTITION_HANDLING');
  if (partitions) yield defaultsAt(partitions.at, { cluster_partition_handling: partitions.value });
  const loading = variableOf(container, 'LOAD_DEFINITIONS');
  const file = variableOf(container, 'DEFINITIONS_FILE')?.value ?? '/app/load_definition.json';
  if (loading && /^(yes|true|1)$/i.test(loading.value)) yield defaultsAt(loading.at, { load_definitions: file });
}

/** Neither the broker nor the official image's entry point looks at these. */
const BITNAMIS_VARIABLE =
  /^RABBITMQ_(NODE_(NAME|TYPE)|CONF_FILE|PLUGINS|VHOST|CLUSTER_\w+|LOAD_DEFINITIONS|DEFINITIONS_FILE)$/;
/** `readVariables` reads each of these, whatever else is set. */
const ALWAYS_READ = /_ARGS$|^RABBITMQ_ENABLED_PLUGINS$/;

/** Names each variable that bears on the audit and whose value no reader took. It comes after all the readers. */
export function untakenVariables({ variables, taken }: Container, maker: Maker): Part[] {
  return [...variables].flatMap(([name, { value, at }]): Part[] => {
    if (!value || taken?.has(name) || ALWAYS_READ.test(name)) return [];
    if (maker === 'official' && BITNAMIS_VARIABLE.test(name))
      return [{ note: `${name} at ${placeName(at)} is a variable of Bitnami's image, and counts for nothing here.` }];
    const cause = `the lab does not go by this variable, ${name}, but the broker may take it over the image's own: keep only the image's, or waive this`;
    return [unreadable(at, cause)];
  });
}

/** Also those that only clients know, since a project often has one file of variables for all its services. */
const HARMLESS_VARIABLE = anyOf(
  '\\w*(?:USER(?:NAME)?|PASS(?:WORD)?(?:_HASH)?|COOKIE)(?:_FILE)?|(?:\\w+_)?PORT(?:_\\w+)?',
  '(?:LOGS?|SASL_LOGS|SSL|TLS|LDAP|MANAGEMENT|PROMETHEUS|VM_MEMORY|DISK_FREE|ULIMIT|CTL)(?:_\\w+)?',
  'CONSOLE_LOG|FORCE_BOOT|FEATURE_FLAGS|CLUSTER_REBALANCE|COMMUNITY_PLUGINS|PLUGINS_(?:EXPAND_)?DIR|PID_FILE',
  'IO_THREAD_POOL_SIZE|DISTRIBUTION_BUFFER_SIZE|MAX_NUMBER_OF_\\w+|SCHEDULER_BIND_TYPE|NODE_IP_ADDRESS|ALLOW_INPUT',
  'HOST(?:NAME)?|UR[LI]|DSN|VERSION|TAG|IMAGE|PROTOCOL|SCHEME|VIRTUAL_HOST|SERVICE_NAME',
  '(?:\\w+_)?(?:QUEUE|EXCHANGE|ROUTING_KEY)(?:_NAME)?',
);
/** The broker also takes its variables without their prefix, and Erlang has its own. */
const UNPREFIXED = anyOf(
  'NODENAME|MNESIA_(?:BASE|DIR)|(?:QUORUM|STREAM)_DIR|(?:ADVANCED_)?CONFIG_FILES?|CONF_ENV_FILE|ENABLED_PLUGINS(?:_FILE)?',
  'USE_LONGNAME|SERVER_\\w+_ARGS|SYS_PREFIX|HOME|LD_PRELOAD|BASH_ENV',
  'ERL_(?!MAX_(?:PORTS|ETS_TABLES)$|CRASH_DUMP|FULLSWEEP_AFTER$|COOKIE$)\\w+',
  'K8S_(?:HOST|PORT|SCHEME|\\w+_PATH)|CLEANUP_WARN_ONLY',
);

/** For a variable that the lab does not read. */
export function isHarmlessVariable(name: string): boolean {
  if (!name.startsWith('RABBITMQ_')) return !UNPREFIXED.test(name);
  return HARMLESS_VARIABLE.test(name.slice('RABBITMQ_'.length));
}

/** The official image's entry point exits if one of these is set. Other images may take them. */
const RETIRED_VARIABLE = anyOf(
  'RABBITMQ_(?:DEFAULT_(?:USER|PASS)_FILE|VM_MEMORY_HIGH_WATERMARK)',
  'RABBITMQ_(?:MANAGEMENT_)?SSL_(?:(?:CACERT|CERT|KEY)FILE|DEPTH|VERIFY|FAIL_IF_NO_PEER_CERT)',
);

export function doubtsOfVariable(name: string, at: Place): Part[] {
  if (RETIRED_VARIABLE.test(name))
    return [
      unreadable(at, `the official image does not start with this variable, ${name}: put the setting in rabbitmq.conf`),
    ];
  const cause = `the lab does not know what this variable, ${name}, does to the broker: if it moves and renames nothing, waive this`;
  return isHarmlessVariable(name) ? [] : [unreadable(at, cause)];
}
