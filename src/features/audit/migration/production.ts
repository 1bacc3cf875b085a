// Production as it is today, as the part of a scenario that comes before its steps.
import { UsageError } from '../../../base/errors.js';
import { figure } from '../../../base/formatting.js';
import { type Audited, auditDefinitions } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { Dropped } from '../../../definitions/dropped.js';
import { BEARING } from '../../../definitions/model/settings.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { asDefinitions } from '../../../definitions/topology/definitions.js';
import { assignLabels } from '../../../definitions/topology/labels.js';
import { policyEntry } from '../../../definitions/topology/scenario.js';
import type { Binding, Named } from '../../../rabbitmq/resources.js';
import { refusalOf } from '../../../rabbitmq/versions.js';
import { Labels } from '../../../scenario/labels.js';
import { nodeNames, type Scenario } from '../../../scenario/schema.js';
import { policySchema, type ScenarioBinding } from '../../../scenario/topology.js';
import { MAX_NODES, name as scenarioName } from '../../../scenario/values.js';
import { topologyOf } from '../rehearsal/topology.js';
import { labPolicy } from './admit.js';

export const MOST_REHEARSED_QUEUES = 1000;

export type Production = Pick<Scenario, 'queues' | 'exchanges' | 'bindings' | 'policies'> & {
  readonly cluster: Pick<Scenario['cluster'], 'nodes' | 'config'> & { readonly rabbitmq: string };
};

/** Why the lab cannot stand in for this cluster, if it cannot. */
export function obstacleTo({ broker: { nodes, version, queues } }: Audited): string | undefined {
  if (nodes > MAX_NODES) return `the lab has at most ${MAX_NODES} nodes`;
  if (queues.size > MOST_REHEARSED_QUEUES) return `the lab takes at most ${figure(MOST_REHEARSED_QUEUES)} queues`;
  return [...queues.values()].some(({ refusal }) => refusal === undefined) ? refusalOf(version) : 'there is no queue';
}

/** It has every queue and policy, since the runbook's commands name them. The scenario's schema has yet to read it. */
export function productionOf(audited: Audited): object {
  const { broker } = audited;
  const dropped = new Dropped();
  const queues = [...broker.queues.values()].filter(
    ({ name, vhost, refusal }) =>
      refusal === undefined && [name, vhost].every((each) => scenarioName.safeParse(each).success),
  );
  const onward = broker.bindings.filter(({ to }) => to === 'exchange');
  const exchanges = [...broker.exchanges.values()].filter(({ vhost }) => scenarioName.safeParse(vhost).success);
  const routes = [{ queues: [], exchanges, bindings: onward, isCertain: true }];
  const loaded = [...assignLabels(queues)].map(([queue, label], index) => ({
    ...{ queue, label, target: undefined, wouldClog: false },
    routes: index === 0 ? routes : [],
  }));
  const topology = topologyOf(loaded, broker, dropped);
  const nodes = nodeNames(broker.nodes);
  const spread = Object.entries(topology.queues).map(([label, queue], index) => [
    label,
    Array.isArray(queue.members) ? queue : { ...queue, node: nodes[index % nodes.length] },
  ]);
  const policies = broker.policies.flatMap(
    (policy) => policySchema.safeParse(policyEntry({ ...policy, definition: labPolicy(policy.definition) })).data ?? [],
  );
  const config = configOf({ ...audited, upgraded: undefined }, dropped);
  return {
    cluster: { nodes: broker.nodes, rabbitmq: broker.version, config },
    queues: Object.fromEntries(spread),
    exchanges: topology.exchanges,
    bindings: topology.bindings,
    policies,
  };
}

/** Takes the cluster and the topology out of a plan's scenario. Nothing else in it is run. */
export function productionIn(scenario: Omit<Scenario, 'steps' | 'name'>, file: string): Production {
  const { nodes, rabbitmq, config = {}, ...others } = scenario.cluster;
  const [unsupported] = [...Object.keys(others), ...Object.keys(config).filter((key) => !BEARING.has(key))];
  if (unsupported !== undefined)
    throw new UsageError(`${file}: a rehearsal of a plan does not take "${unsupported}" in "cluster": remove it`);
  if (rabbitmq === undefined) throw new UsageError(`${file}: say in "cluster.rabbitmq" which version runs today`);
  const { queues, exchanges = {}, bindings = [], policies = [] } = scenario;
  if (Object.values(queues).some(({ copies, atStart }) => copies !== undefined || atStart === false))
    throw new UsageError(`${file}: a rehearsal of a plan takes neither "copies" nor "atStart": write each queue out`);
  if (Object.keys(queues).length > MOST_REHEARSED_QUEUES)
    throw new UsageError(`${file}: too many queues: the limit is ${figure(MOST_REHEARSED_QUEUES)}`);
  return { cluster: { nodes, rabbitmq, config }, queues, exchanges, bindings, policies };
}

/** The audit's model of the lab's cluster, which knows each queue's limits and where its dead letters go. */
export function modelOf(production: Production): Audited {
  const { cluster, exchanges = {}, bindings = [], policies = [] } = production;
  const labels = new Labels(production);
  const bound = (
    { exchange, routingKey }: Omit<ScenarioBinding, 'queue'>,
    to: 'queue' | 'exchange',
    { vhost, name }: Named,
  ): Binding => ({
    ...{ vhost, source: labels.exchange(exchange).name, destination: name, to, routingKey, arguments: {} },
  });
  const onward = Object.keys(exchanges)
    .map((label) => labels.exchange(label))
    .flatMap((exchange) => exchange.boundTo?.map((each) => bound(each, 'exchange', exchange)) ?? []);
  const json = asDefinitions({
    queues: labels.queues.map(({ vhost, name, type, arguments: args }) => ({
      vhost,
      name,
      arguments: { ...args, 'x-queue-type': type },
    })),
    exchanges: Object.keys(exchanges).map((label) => {
      const exchange = labels.exchange(label);
      return { ...exchange, autoDelete: false, arguments: exchange.arguments ?? {} };
    }),
    bindings: [...bindings.map((each) => bound(each, 'queue', labels.queue(each.queue))), ...onward],
    policies: policies.map((policy) => ({ ...policy, isOperator: policy.operator ?? false })),
  });
  const definitions = parseDefinitions(JSON.stringify(json), 'the scenario');
  return auditDefinitions({ definitions, rabbitmq: cluster.rabbitmq, nodes: cluster.nodes });
}
