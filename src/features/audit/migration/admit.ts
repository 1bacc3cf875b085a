// What a plan's folder may have the lab do. Anyone can edit that folder, so all of this goes by lists of what is safe:
// "rabbitmqctl eval" runs any program, and a shovel, an upstream or "--node" can reach another machine.
import { unescape as decoded } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { FieldTable } from '../../../base/field-table.js';
import { listed } from '../../../base/formatting.js';
import { keyOf } from '../../../definitions/model/keys.js';
import { without } from '../../../definitions/model/policies.js';
import { listsAsWritten } from '../../../definitions/read/as-written.js';
import { withCountedMirrors } from '../../../definitions/topology/loadable.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { CORE_TYPES } from '../../../rabbitmq/routing.js';
import { FILE_NAME } from '../../../scenario/ctl.js';
import { NEUTRAL } from './policies.js';
import { NODE_FOLDER, plainName } from './runbook.js';
import { SHELL_CHECK } from './second-shell.js';

export type Refuse = (cause: string) => never;

const SUBCOMMANDS = new Map(
  Object.entries({
    rabbitmqctl: `list_\\w+ status cluster_status await_startup await_online_nodes enable_feature_flag
      (add|delete)_vhost update_vhost_metadata (set|clear)_(operator_)?policy (delete|purge|sync)_queue
      remove_classic_queue_mirroring_from_policies close_all_connections (import|export)_definitions
      (set|clear)_parameter (delete|restart)_shovel shovel_status`,
    'rabbitmq-diagnostics':
      'check_\\w+ list_\\w+ status cluster_status alarms ping server_version metadata_store_status',
    'rabbitmq-plugins': 'enable disable list is_enabled',
    'rabbitmq-queues': 'check_\\w+ list_\\w+ quorum_status rebalance',
    'rabbitmq-upgrade': 'await_online_\\w+ drain revive post_upgrade',
  }).map(([tool, known]) => [tool, new RegExp(`^(${known.split(/\s+/).join('|')})$`)]),
);
const SWITCHES =
  /^(-[qs]|--(silent|quiet|no-table-headers|if-empty|if-unused|opt-in|online|offline|local|global|enabled|minimal))$/;
const VALUED =
  /^(-[pt]|--(vhost|timeout|priority|apply-to|formatter|default-queue-type|description|(vhost|queue)-pattern))$/;
const PLUGINS = ['rabbitmq_shovel', 'rabbitmq_shovel_management'];
/** Any version that has every key that another has. */
export const NEWEST = '99.0';

/** With no host, a shovel connects inside its own broker. */
const localUri = z.string().regex(/^amqp:\/\/(\/[\w%.~!*'()-]*)?$/);
const localShovel = z.strictObject({
  'src-uri': localUri,
  'dest-uri': localUri,
  ...Object.fromEntries(['src-protocol', 'dest-protocol'].map((key) => [key, z.literal('amqp091').optional()])),
  ...Object.fromEntries(
    `src-queue src-queue-args src-prefetch-count src-delete-after dest-queue dest-queue-args dest-exchange
      dest-exchange-key dest-add-forward-headers dest-publish-properties ack-mode reconnect-delay`
      .split(/\s+/)
      .map((key) => [key, z.json().optional()]),
  ),
});
const NOT_LOCAL =
  'a rehearsal runs only a shovel between two queues of its own cluster: give "src-uri" and "dest-uri" as amqp:///VHOST, with no host, user or query';

const table = z.record(z.string(), z.json());

function jsonIn(word: string | undefined, refuse: Refuse): FieldTable {
  try {
    return table.parse(JSON.parse(word ?? ''));
  } catch {
    return refuse('the last word of this command must be a JSON object, in single quotes');
  }
}

/** The lab has no federation and none of the user's nodes. A policy still has to exist, and to shadow the same others. */
export function labPolicy(definition: FieldTable): FieldTable {
  const kept = without(definition, (key) => keyOf(key, NEWEST)?.plugin === true);
  return Object.keys(kept).length === 0 && Object.keys(definition).length > 0 ? NEUTRAL : withCountedMirrors(kept);
}

export interface Admitted {
  /** The command as the lab runs it. */
  readonly run: string[];
  readonly subcommand: string;
  readonly operands: readonly string[];
  readonly vhost: string;
  /** The name of the file that it imports. */
  readonly imports?: string;
}

/** The vhost at one end of a shovel that was admitted. */
export function vhostAt(end: 'src' | 'dest', shovel: FieldTable): string {
  return decoded(String(shovel[`${end}-uri`]).replace(/^amqp:\/\/\/?/, '')) || '/';
}

export function admitCommand(words: readonly string[], refuse: Refuse): Admitted {
  if (isDeepStrictEqual(words, SHELL_CHECK.words))
    return { run: [...words], subcommand: 'eval', operands: [], vhost: '/' };
  const [tool = ''] = words;
  const known = SUBCOMMANDS.get(tool) ?? refuse(`a rehearsal runs only ${listed([...SUBCOMMANDS.keys()])}`);
  const places: number[] = [];
  let vhost = '/';
  for (let at = 1, isOver = false; at < words.length; at++) {
    const word = words[at] as string;
    const [option = ''] = word.split('=');
    if (isOver || !word.startsWith('-')) places.push(at);
    else if (word === '--') isOver = true;
    else if (!SWITCHES.test(word) && !VALUED.test(option))
      refuse(`a rehearsal does not take the option ${option}. To choose a node, put "# on node 2" on a line above`);
    else if (VALUED.test(word) && (words[++at] ?? '-').startsWith('-')) refuse(`write ${word}=VALUE`);
    else if (/^(-p|--vhost)$/.test(option))
      vhost = word === option ? (words[at] as string) : word.slice(option.length + 1);
  }
  const [subcommand = '', ...operands] = places.map((at) => words[at] as string);
  if (!known.test(subcommand))
    refuse(`a rehearsal does not run "${tool} ${subcommand}". Put it in a block marked "text", and try it by hand`);
  const [first = ''] = operands;
  const asWritten = { run: [...words], subcommand, operands, vhost };
  const withLast = (word: string): Admitted => ({ ...asWritten, run: words.with(places.at(-1) as number, word) });

  if (/^(en|dis)able$/.test(subcommand) && !operands.every((plugin) => PLUGINS.includes(plugin)))
    refuse(`a rehearsal can ${subcommand} only ${listed(PLUGINS)}`);
  if (subcommand === 'set_parameter') {
    if (first !== 'shovel' || !localShovel.safeParse(jsonIn(operands.at(-1), refuse)).success) refuse(NOT_LOCAL);
  }
  if (/^set_.*policy$/.test(subcommand)) return withLast(JSON.stringify(labPolicy(jsonIn(operands.at(-1), refuse))));
  if (!subcommand.endsWith('_definitions')) return asWritten;
  const name = plainName(first);
  if (operands.length !== 1 || !FILE_NAME.test(name))
    refuse(`name one file of the plan's folder, in ${NODE_FOLDER} or with no path`);
  return subcommand === 'export_definitions' ? withLast(`/tmp/${name}`) : { ...withLast(name), imports: name };
}

/**
 * The part of a file that the lab imports: the topology as it is written, so that the broker judges it, and shovels
 * within the cluster. `foreign` has the ids of the exchanges that need a plugin.
 */
export function admitDefinitions(
  text: string,
  file: string,
  foreign: ReadonlySet<string>,
  refuse: Refuse,
): Record<string, FieldTable[]> {
  const whole = listsAsWritten(text, file);
  const tableIn = (value: unknown): FieldTable => table.safeParse(value).data ?? {};
  const only = (entry: FieldTable, keys: string): FieldTable => without(entry, (key) => !keys.split(' ').includes(key));
  const rule = (entry: FieldTable): FieldTable => ({
    ...only(entry, 'vhost name pattern apply-to priority'),
    definition: labPolicy(tableIn(entry.definition)),
  });
  const isForeign = (vhost: unknown, name: unknown): boolean =>
    foreign.has(idOf({ vhost: String(vhost), name: String(name) }));
  const isKnown = (argument: string): boolean =>
    argument === 'x-queue-type' || keyOf(argument.replace(/^x-/, ''), NEWEST)?.argument !== undefined;

  const lists: Record<string, (entry: FieldTable) => FieldTable | []> = {
    vhosts: (entry) => ({ ...only(entry, 'name'), metadata: only(tableIn(entry.metadata), 'default_queue_type') }),
    policies: rule,
    parameters: (entry) => {
      const named = only(entry, 'component vhost name');
      if (entry.component === 'operator_policy') return { ...named, value: rule(tableIn(entry.value)) };
      if (entry.component !== 'shovel') return [];
      return { ...named, value: localShovel.safeParse(entry.value).data ?? refuse(`in ${file}, ${NOT_LOCAL}`) };
    },
    exchanges: (entry) =>
      CORE_TYPES.includes(String(entry.type))
        ? {
            ...only(entry, 'vhost name type durable auto_delete internal'),
            arguments: only(tableIn(entry.arguments), 'alternate-exchange'),
          }
        : [],
    queues: (entry) => ({
      ...only(entry, 'vhost name durable auto_delete'),
      arguments: without(tableIn(entry.arguments), (argument) => !isKnown(argument)),
    }),
    bindings: (entry) =>
      isForeign(entry.vhost, entry.source) ||
      (entry.destination_type === 'exchange' && isForeign(entry.vhost, entry.destination))
        ? []
        : {
            ...only(entry, 'vhost source destination destination_type routing_key'),
            arguments: tableIn(entry.arguments),
          },
  };
  return Object.fromEntries(
    Object.entries(lists).map(([key, admit]) => [key, (whole[key] ?? []).flatMap<FieldTable>(admit)]),
  );
}
