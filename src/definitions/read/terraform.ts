// The output of `terraform show -json`, of a state or a plan, as the definitions that the RabbitMQ provider makes.

import { dirname } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { type FieldTable, isTable } from '../../base/field-table.js';
import { type Place, placeName } from '../../base/place.js';
import { parseJson } from '../../base/read/json.js';
import type { SourceText } from '../../base/read/text.js';
import { idOf } from '../../rabbitmq/resources.js';
import { definitionsFrom } from './definitions.js';
import { fields, unknownFieldsAt } from './fields/shape.js';
import { ATTRIBUTES } from './fields/terraform.js';
import { type Part, type ReadContext, unreadable } from './parts.js';
import { needsTerraform } from './rendering.js';
import { setsUpBroker } from './signs.js';

const tableIn = (value: unknown): FieldTable => (isTable(value) ? value : {});
const tablesIn = (value: unknown): FieldTable[] => (Array.isArray(value) ? value.filter(isTable) : []);
/** Terraform writes a block as a list of one. */
const blockIn = (value: unknown): FieldTable => tablesIn(value)[0] ?? {};

/** `arguments` holds only texts, and the provider sends them as texts. */
function argumentsIn({ arguments: plain, arguments_json: json }: FieldTable, at: Place): unknown {
  return typeof json === 'string' && json !== ''
    ? parseJson(json, `${placeName(at)}, in "arguments_json"`)
    : (plain ?? {});
}

function declared({ name, vhost, settings }: FieldTable, at: Place): FieldTable {
  const block = blockIn(settings);
  const flags = { durable: block.durable ?? false, auto_delete: block.auto_delete ?? false };
  return { name, vhost: vhost ?? '/', type: block.type, ...flags, arguments: argumentsIn(block, at) };
}

/** The provider turns each text that is a whole number into one, and splits a list of nodes. */
function policyIn(values: FieldTable): FieldTable {
  const { pattern, priority, apply_to: applyTo, definition } = blockIn(values.policy);
  const written = tableIn(definition);
  const sent = Object.entries(written).map(([key, value]) => {
    if (key === 'ha-params' && written['ha-mode'] === 'nodes') return [key, String(value).split(',')];
    return [key, /^[-+]?\d+$/.test(String(value)) ? Number(value) : value];
  });
  return { pattern, priority, 'apply-to': applyTo, definition: Object.fromEntries(sent) };
}

function link(component: string, { name, vhost }: FieldTable, block: unknown): FieldTable {
  return { component, name, vhost, value: { 'ack-mode': blockIn(block).ack_mode } };
}

const TYPES = new Map<unknown, (values: FieldTable, at: Place) => [list: string, entry: FieldTable]>(
  Object.entries({
    rabbitmq_queue: (values, at) => ['queues', declared(values, at)],
    rabbitmq_exchange: (values, at) => ['exchanges', declared(values, at)],
    rabbitmq_binding: (values, at) => ['bindings', { ...values, arguments: argumentsIn(values, at) }],
    rabbitmq_policy: (values) => ['policies', { name: values.name, vhost: values.vhost, ...policyIn(values) }],
    rabbitmq_operator_policy: (values) => [
      'parameters',
      { component: 'operator_policy', name: values.name, vhost: values.vhost, value: policyIn(values) },
    ],
    rabbitmq_vhost: ({ name, default_queue_type }) => ['vhosts', { name, metadata: { default_queue_type } }],
    rabbitmq_shovel: (values) => ['parameters', link('shovel', values, values.info)],
    rabbitmq_federation_upstream: (values) => ['parameters', link('federation-upstream', values, values.definition)],
    rabbitmq_limit: () => ['parameters', { component: 'vhost-limits' }],
    rabbitmq_user: () => ['users', {}],
    rabbitmq_permissions: () => ['permissions', {}],
    rabbitmq_topic_permissions: () => ['topic_permissions', {}],
  } satisfies Record<string, (values: FieldTable, at: Place) => [string, FieldTable]>),
);

function resourcesIn(root: unknown): FieldTable[] {
  const modules = [tableIn(root)];
  for (const module of modules) for (const child of tablesIn(module.child_modules)) modules.push(child);
  return modules.flatMap(({ resources }) => tablesIn(resources));
}

/** The resources that it manages, and the exchanges and vhosts that it has only looked up. A plan has those in its prior state. */
function resourcesOf(json: FieldTable): FieldTable[] {
  const under = (values: unknown): FieldTable[] => resourcesIn(tableIn(values).root_module);
  const managed = under(json.planned_values ?? json.values).filter(({ mode }) => mode !== 'data');
  const keyOf = ({ type, values }: FieldTable): string =>
    JSON.stringify([type, tableIn(values).vhost, tableIn(values).name]);
  const known = new Set(managed.map(keyOf));
  const found = under(json.values ?? tableIn(json.prior_state).values).filter(
    ({ mode, type, values }) =>
      mode === 'data' &&
      /^rabbitmq_(exchange|vhost)$/.test(String(type)) &&
      !/^amq\./.test(String(tableIn(values).name)),
  );
  return [
    ...managed,
    ...new Map(found.flatMap((each) => (known.has(keyOf(each)) ? [] : [[keyOf(each), each]]))).values(),
  ];
}

/** The line on which each address first stands. */
function linesOfAddresses(text: string): Map<unknown, number> {
  const lines = new Map<unknown, number>();
  let line = 1;
  for (const [, address] of text.matchAll(/\n|"address":\s*("(?:[^"\\]|\\.)*")/g)) {
    if (address === undefined) line++;
    else if (!lines.has(JSON.parse(address))) lines.set(JSON.parse(address), line);
  }
  return lines;
}

/** A plan leaves out what is known only after it is applied. The broker makes up the id and the key of a binding. */
function isUnknown({ change }: FieldTable): boolean {
  const { id: _, properties_key: __, ...rest } = tableIn(tableIn(change).after_unknown);
  return /[:[,]true/.test(JSON.stringify(rest));
}

/** OpenTofu, and Terraform before 1.8, do not say whether a plan is whole. A resource with no instance may have been left out. */
function mayBePartial({
  complete,
  configuration,
  prior_state: prior,
  planned_values: planned,
  resource_changes: changes,
}: FieldTable): boolean {
  if (typeof complete === 'boolean') return !complete;
  const instances = [...tablesIn(changes), ...resourcesIn(tableIn(planned).root_module)].map(({ address }) =>
    String(address),
  );
  const seen = new Set([...instances, ...instances.map((each) => each.replace(/\[("([^"\\]|\\.)*"|\d+)\]/g, ''))]);
  const modules: [prefix: string, module: FieldTable][] = [['', tableIn(tableIn(configuration).root_module)]];
  for (const [prefix, { module_calls: calls }] of modules)
    for (const [name, call] of Object.entries(tableIn(calls)))
      modules.push([`${prefix}module.${name}.`, tableIn(tableIn(call).module)]);
  const written = modules.flatMap(([prefix, { resources }]) =>
    tablesIn(resources).map((each): FieldTable => ({ ...each, address: `${prefix}${each.address}` })),
  );
  return [...written, ...resourcesIn(tableIn(tableIn(prior).values).root_module)].some(
    ({ mode, type, address }) => mode !== 'data' && /^rabbitmq_/.test(String(type)) && !seen.has(String(address)),
  );
}

export function readTerraform({ text, file }: SourceText, { redact }: ReadContext): Part[] {
  const json = tableIn(parseJson(text, file));
  const start = { file, line: 1 };
  if (!('format_version' in json)) return [needsTerraform(start, dirname(file))];
  const lines = linesOfAddresses(text);
  const unknown = new Set(tablesIn(json.resource_changes).flatMap((each) => (isUnknown(each) ? each.address : [])));
  const lists: Record<string, FieldTable[]> = { queues: [] };
  const places: Record<string, Place[]> = {};
  const parts: Part[] = [];
  for (const { address, type, values } of resourcesOf(json)) {
    const at = { file, line: lines.get(address) ?? 1 };
    const name = redact(String(address));
    const [list, entry] = TYPES.get(type)?.(tableIn(values), at) ?? [];
    if (list === undefined || entry === undefined) {
      const isBrokers =
        /^(rabbitmq_|cloudamqp_instance)/.test(String(type)) || /rabbit/i.test(String(tableIn(values).engine_type));
      if (isBrokers || setsUpBroker(JSON.stringify(values ?? {})))
        parts.push(unreadable(at, `the lab does not read ${name}`));
    } else if (unknown.has(address) && !/users|permissions/.test(list))
      parts.push(unreadable(at, `a value of ${name} is known only after the plan is applied: give the state then`));
    else {
      lists[list] ??= [];
      places[list] ??= [];
      lists[list].push(entry);
      places[list].push(at);
      parts.push(...unknownFieldsAt(at, values, ATTRIBUTES.get(String(type)) ?? fields('')));
    }
  }
  if (json.errored === true || mayBePartial(json))
    parts.push(unreadable(start, 'this plan failed, or may be for some targets only: give the state, or waive this'));
  // What a state has was made, so its vhost is there, whoever made that.
  const vhosts = new Set<unknown>(
    json.values ? Object.values(lists).flatMap((list) => list.flatMap(({ vhost }) => vhost ?? [])) : [],
  );
  for (const { name } of lists.vhosts ?? []) vhosts.delete(name);
  lists.vhosts = [...(lists.vhosts ?? []), ...[...vhosts].map((name) => ({ name }))];
  const placeOf = (list: unknown, index: unknown): Place => places[String(list)]?.[Number(index)] ?? start;
  const refusal = ([list, index]: readonly unknown[], cause: string): UsageError =>
    new UsageError(`${placeName(placeOf(list, index))}: ${cause}`);
  const definitions = definitionsFrom(lists, { redact, placeOf, refusal });
  // A state does not say which provider a resource has, so a second broker shows only in what is there twice.
  const providers = Object.values(tableIn(tableIn(json.configuration).provider_config));
  const isSeveral =
    providers.filter((each) => tableIn(each).name === 'rabbitmq').length > 1 ||
    new Set(definitions.queues.map(idOf)).size < definitions.queues.length;
  if (isSeveral) parts.push(unreadable(start, 'these resources are for several brokers: give an export of each'));
  return Object.keys(places).length > 0 ? [{ definitions }, ...parts] : parts;
}
