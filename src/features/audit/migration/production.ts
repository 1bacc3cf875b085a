// Production as it is today, as the part of a scenario that comes before its steps.

import { UsageError } from '../../../base/errors.js';
import { figure, printable } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { type Audited, auditDefinitions } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { Dropped } from '../../../definitions/dropped.js';
import type { ActivePolicy } from '../../../definitions/model/policies.js';
import { BEARING } from '../../../definitions/model/settings.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { asDefinitions, type DefinitionLists } from '../../../definitions/topology/definitions.js';
import { assignLabels } from '../../../definitions/topology/labels.js';
import { isLoadable } from '../../../definitions/topology/loadable.js';
import { policyEntry, type QueueEntry } from '../../../definitions/topology/scenario.js';
import { type Binding, destinationId, idOf, type Named } from '../../../rabbitmq/resources.js';
import type { Exchange } from '../../../rabbitmq/routing.js';
import { refusalOf } from '../../../rabbitmq/versions.js';
import { Labels } from '../../../scenario/labels.js';
import { nodeNames, type Scenario, scenarioSchema } from '../../../scenario/schema.js';
import { policySchema, type ScenarioBinding } from '../../../scenario/topology.js';
import { type AmqpTable, line, MAX_NODES, name as scenarioName } from '../../../scenario/values.js';
import { topologyOf } from '../rehearsal/topology.js';
import { labPolicy } from './admit.js';
import { FILES } from './runbook.js';
import { exchangesAround, type Sample, sampleOf } from './sample.js';
import { type OwnShovel, shovelsIn, shovelsOf } from './shovels.js';

const SHOVEL_PLUGIN = 'rabbitmq_shovel';
/** Of more, a sample is rehearsed. */
export const MOST_REHEARSED_QUEUES = 1000;

export type Production = Pick<Scenario, 'queues' | 'exchanges' | 'bindings' | 'policies'> & {
  readonly cluster: Pick<Scenario['cluster'], 'nodes' | 'config'> & { readonly rabbitmq: string };
  readonly shovels: readonly OwnShovel[];
  /** The team's other shovels, each with the reason why the lab does not run it. */
  readonly shovelsNotRun: readonly string[];
  /** What else the cluster has and the lab does not, each with the reason. */
  readonly lacks: readonly string[];
  /** It has only some of the queues. */
  readonly isSample: boolean;
};

/** Why the lab cannot stand in for this cluster, if it cannot. */
export function obstacleTo({ broker: { nodes, version, queues } }: Audited): string | undefined {
  if (nodes > MAX_NODES) return `the lab has at most ${MAX_NODES} nodes`;
  return [...queues.values()].some(({ refusal }) => refusal === undefined) ? refusalOf(version) : 'there is no queue';
}

interface PartInLab extends Sample {
  readonly exchanges: readonly Exchange[];
  /** The queues whose names a scenario cannot hold. */
  readonly unnamed: readonly Named[];
  readonly isSample: boolean;
}

export function partInLab(audited: Audited): PartInLab {
  const { broker } = audited;
  const accepted = [...broker.queues.values()].filter(({ refusal }) => refusal === undefined);
  const hasName = ({ name, vhost }: Named): boolean =>
    [name, vhost].every((each) => scenarioName.safeParse(each).success);
  const all = accepted.filter(hasName);
  const isSample = all.length > MOST_REHEARSED_QUEUES;
  const { queues, missed } = isSample ? sampleOf(all, audited) : { queues: all, missed: [] };
  const exchanges = (isSample ? exchangesAround(queues, audited) : [...broker.exchanges.values()]).filter(
    ({ vhost }) => scenarioName.safeParse(vhost).success,
  );
  return { queues, exchanges, missed, unnamed: accepted.filter((each) => !hasName(each)), isSample };
}

/** Undefined if a scenario cannot hold the policy. */
export function entryInLab(policy: ActivePolicy): NonNullable<Scenario['policies']>[number] | undefined {
  return policySchema.safeParse(policyEntry({ ...policy, definition: labPolicy(policy.definition) })).data;
}

/** It has every policy, since the runbook's commands name them. */
export function productionOf(audited: Audited): Production {
  const { broker } = audited;
  const dropped = new Dropped();
  const { queues, exchanges, missed, unnamed, isSample } = partInLab(audited);
  const exchangeIds = new Set(exchanges.map(idOf));
  const bindings = broker.bindings.filter((each) => each.to === 'queue' || exchangeIds.has(destinationId(each)));
  const routes = [{ queues: [], exchanges, bindings, isCertain: true }];
  const loaded = [...assignLabels(queues)].map(([queue, label], index) => ({
    ...{ queue, label, target: undefined, wouldClog: false },
    routes: index === 0 ? routes : [],
  }));
  const topology = topologyOf(loaded, broker, dropped, true);
  const nodes = nodeNames(broker.nodes);
  // A client that names the type of a classic queue is refused more easily than one that does not.
  const spread = loaded.map(({ label, queue: { arguments: written } }, index) => {
    const queue = topology.queues[label] as QueueEntry;
    const typed = written['x-queue-type'] === 'classic' && {
      arguments: { ...queue.arguments, 'x-queue-type': 'classic' },
    };
    return [label, { ...queue, ...typed, ...(!Array.isArray(queue.members) && { node: nodes[index % nodes.length] }) }];
  });
  const entries = broker.policies.map(entryInLab);
  const policies = entries.filter((each) => each !== undefined);
  const lacking = (what: string, all: readonly Named[], why: string): string[] =>
    all.map(({ vhost, name }) => `${what} ${name} (in ${vhost}): ${why}`);
  const lacks = [
    ...lacking('the queue', unnamed, 'a scenario cannot hold its name'),
    ...lacking(
      'the policy',
      broker.policies.filter((_, index) => !entries[index]),
      'a scenario cannot hold it',
    ),
    ...lacking('every queue like', missed, 'the sample has no room for that kind'),
  ];
  const config = configOf({ ...audited, upgraded: undefined }, dropped);
  const head = scenarioSchema.omit({ steps: true }).parse({
    cluster: { nodes: broker.nodes, rabbitmq: broker.version, config },
    queues: Object.fromEntries(spread),
    exchanges: topology.exchanges,
    bindings: topology.bindings,
    policies,
  });
  const { shovels, notRun } = shovelsOf(audited, queues, exchanges.filter(isLoadable));
  return { ...productionIn({ ...head, steps: [] }, FILES.scenario), shovels, shovelsNotRun: notRun, lacks, isSample };
}

/** These begin the lines of a scenario's description that say what it lacks. */
const [SAMPLE, NOT_RUN] = ['These queues are a sample of the cluster.', 'A shovel that is not run: '];
const LACKS = 'The lab lacks ';

/** The part of a scenario that comes before its steps, and the lines for its description. */
export function headOf({ cluster, shovels, shovelsNotRun, lacks, isSample, ...topology }: Production): {
  cluster: object;
  topology: object;
  lines: string[];
} {
  return {
    cluster: { ...cluster, ...(shovels.length > 0 && { plugins: [SHOVEL_PLUGIN] }) },
    topology,
    lines: [
      ...(isSample ? [SAMPLE] : []),
      ...shovelsNotRun.map((each) => NOT_RUN + each),
      ...lacks.map((each) => LACKS + each),
    ].map((each) => printable(each).replace(/\s+/g, ' ')),
  };
}

/** Takes the cluster, the topology and the shovels out of a plan's scenario. Nothing else in it is run. */
export function productionIn(scenario: Omit<Scenario, 'name'>, file: string): Production {
  const { nodes, rabbitmq, config = {}, plugins = [], ...others } = scenario.cluster;
  const [unsupported] = [
    ...Object.keys(others),
    ...plugins.filter((each) => each !== SHOVEL_PLUGIN),
    ...Object.keys(config).filter((key) => !BEARING.has(key)),
  ];
  if (unsupported !== undefined)
    throw new UsageError(`${file}: a rehearsal of a plan does not take "${unsupported}" in "cluster": remove it`);
  if (rabbitmq === undefined) throw new UsageError(`${file}: say in "cluster.rabbitmq" which version runs today`);
  const { queues, exchanges = {}, bindings = [], policies = [] } = scenario;
  if (Object.values(queues).some(({ copies, atStart }) => copies !== undefined || atStart === false))
    throw new UsageError(`${file}: a rehearsal of a plan takes neither "copies" nor "atStart": write each queue out`);
  if (Object.keys(queues).length > MOST_REHEARSED_QUEUES)
    throw new UsageError(`${file}: too many queues: the limit is ${figure(MOST_REHEARSED_QUEUES)}`);
  const lines = scenario.description?.split('\n') ?? [];
  const after = (start: string): string[] =>
    lines.flatMap((line) => (line.startsWith(start) ? line.slice(start.length) : []));
  return {
    ...{ cluster: { nodes, rabbitmq, config }, queues, exchanges, bindings, policies },
    shovels: shovelsIn(scenario.steps, (cause) => {
      throw new UsageError(`${file}: ${cause}`);
    }),
    shovelsNotRun: after(NOT_RUN),
    lacks: after(LACKS),
    isSample: lines.includes(SAMPLE),
  };
}

/** A plan of an earlier release has at most five bindings for a queue, and none with arguments. Its definitions have all. */
export function withBindings(production: Production, all: readonly Binding[]): Production {
  const labels = new Labels(production);
  const sourceOf = ({ vhost, source }: Binding): string | undefined =>
    labels.exchangeLabels.find((each) => idOf(labels.exchange(each, vhost)) === idOf({ vhost, name: source }));
  const entryOf = (binding: Binding): Omit<ScenarioBinding, 'queue'> | [] => {
    const [exchange, { routingKey }] = [sourceOf(binding), binding];
    if (exchange === undefined || !line.safeParse(routingKey).success) return [];
    return {
      exchange,
      routingKey,
      ...(Object.keys(binding.arguments).length > 0 && { arguments: binding.arguments as AmqpTable }),
    };
  };
  const incoming = grouped(all, (each) => each.to + destinationId(each));
  const into = (to: Binding['to'], end: Named): Omit<ScenarioBinding, 'queue'>[] | undefined =>
    incoming.get(to + idOf(end))?.flatMap(entryOf);
  const own = grouped(production.bindings ?? [], ({ queue }) => queue);
  const exchanges = Object.entries(production.exchanges ?? {}).map(([label, exchange]) => {
    const boundTo = into('exchange', labels.exchange(label));
    return [label, { ...exchange, ...(boundTo && { boundTo }) }];
  });
  return {
    ...production,
    exchanges: Object.fromEntries(exchanges),
    bindings: labels.queues.flatMap(
      (queue) => into('queue', queue)?.map((each) => ({ ...each, queue: queue.label })) ?? own.get(queue.label) ?? [],
    ),
  };
}

/** What an export of the lab's cluster would have. */
export function definitionsOf(production: Production): DefinitionLists {
  const { shovels, exchanges = {}, bindings = [], policies = [] } = production;
  const labels = new Labels(production);
  const bound = (
    { exchange, routingKey, arguments: args = {} }: Omit<ScenarioBinding, 'queue'>,
    to: 'queue' | 'exchange',
    { vhost, name }: Named,
  ): Binding => ({
    ...{ vhost, source: labels.exchange(exchange).name, destination: name, to, routingKey, arguments: args },
  });
  const onward = Object.keys(exchanges)
    .map((label) => labels.exchange(label))
    .flatMap((exchange) => exchange.boundTo?.map((each) => bound(each, 'exchange', exchange)) ?? []);
  const vhosts = new Set(
    [...labels.queues, ...Object.values(exchanges), ...policies, ...shovels].map(({ vhost }) => vhost),
  );
  return asDefinitions({
    vhosts: [...vhosts].map((name) => ({ name, defaultQueueType: undefined })),
    shovels,
    queues: labels.queues.map(({ vhost, name, type, durable, arguments: args }) => ({
      vhost,
      name,
      durable,
      arguments: { ...args, 'x-queue-type': type },
    })),
    exchanges: Object.keys(exchanges).map((label) => {
      const exchange = labels.exchange(label);
      return { ...exchange, autoDelete: false, arguments: exchange.arguments ?? {} };
    }),
    bindings: [...bindings.map((each) => bound(each, 'queue', labels.queue(each.queue))), ...onward],
    policies: policies.map((policy) => ({ ...policy, isOperator: policy.operator ?? false })),
  });
}

/** The audit's model of the lab's cluster, which knows each queue's limits and where its dead letters go. */
export function modelOf(production: Production): Audited {
  const { cluster } = production;
  const definitions = parseDefinitions(JSON.stringify(definitionsOf(production)), 'the scenario');
  return auditDefinitions({ definitions, rabbitmq: cluster.rabbitmq, nodes: cluster.nodes });
}
