// The steps that follow a runbook. They come from the plan's goal, so that no edit of the runbook can take them away.

import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import type { Defined } from '../../../scenario/expectations.js';
import { Labels } from '../../../scenario/labels.js';
import { name as scenarioName } from '../../../scenario/values.js';
import type { Production } from './production.js';
import { FILES } from './runbook.js';
import type { TrafficQueue } from './traffic.js';

export interface Goal {
  readonly corrected: Audited;
  /** The part of the corrected definitions that the lab imports. */
  readonly admitted: FieldTable;
  /** The ids of the queues that a sample lacks. */
  readonly leftOut: ReadonlyMap<string, unknown>;
  /** Those that the runbook has made. */
  readonly vhosts: readonly string[];
}

/** A queue that keeps its type keeps its arguments too, of which the lab has only some. So only the others are compared. */
function definedIn({ corrected: { broker }, admitted }: Goal, production: Production): Defined {
  const today = new Map(new Labels(production).queues.map((queue) => [idOf(queue), queue.type]));
  const { queues, bindings, policies } = parseDefinitions(JSON.stringify(admitted), FILES.definitions);
  const made = queues.filter((queue) => {
    const isQuorum = broker.queues.get(idOf(queue))?.type === 'quorum';
    return isQuorum && today.get(idOf(queue)) !== 'quorum' && scenarioName.safeParse(queue.name).success;
  });
  const ids = new Set(made.map(idOf));
  const readable = new Set(broker.policies.map((each) => each.isOperator + idOf(each)));
  return {
    queues: made.map(({ vhost, name, arguments: args }) => ({ vhost, name, arguments: args })),
    bindings: bindings.flatMap(({ vhost, source: exchange, destination: queue, to, routingKey }) =>
      to === 'queue' && ids.has(idOf({ vhost, name: queue })) ? { vhost, exchange, queue, routingKey } : [],
    ),
    policies: policies.flatMap(({ isOperator, ...policy }) => {
      const { vhost, name, pattern, applyTo, priority, definition } = policy;
      const entry = { vhost, name, pattern, applyTo, priority, definition, ...(isOperator && { operator: true }) };
      return readable.has(isOperator + idOf(policy)) ? entry : [];
    }),
  } as Defined;
}

/** Each step, and what its failure means where the step does not say so itself. */
export function goalSteps(
  goal: Goal,
  production: Production,
  traffic: readonly TrafficQueue[],
): (readonly [step: object, meaning?: string])[] {
  const { broker, definitions } = goal.corrected;
  const listing = (words: string[], lines: number, are: string): object => ({
    ctl: { node: 'n1', run: ['rabbitmqctl', ...words, '--silent'], until: { lines, are, within: '10s' } },
  });
  const lasting = new Set(traffic.flatMap(({ label, lasts }) => (lasts ? label : [])));
  const bindings = production.bindings?.filter(({ queue }) => lasting.has(queue)) ?? [];
  const today = traffic.map((each) => ({ ...each, type: production.queues[each.label]?.type }));
  const all = new Map([...today, ...broker.queues.values()].map((queue) => [idOf(queue), queue]));
  const quorum = grouped(
    [...all.values()].filter((queue) => queue.type === 'quorum' && !goal.leftOut.has(idOf(queue))),
    ({ vhost }) => vhost,
  );
  const leftovers = goal.vhosts.filter((vhost) => !definitions.vhosts.some(({ name }) => name === vhost));
  const imports = { run: ['rabbitmqctl', 'import_definitions', FILES.definitions] };
  return [
    [{ expect: { cluster: 'whole', rabbitmq: broker.version, within: '1m' } }],
    [{ expect: { defined: definedIn(goal, production), within: '30s' } }],
    ...(bindings.length > 0 ? [[{ expect: { exists: { bindings }, within: '30s' } }] as const] : []),
    ...[...quorum].map(
      ([vhost, { length }]) =>
        [
          listing(['list_queues', `--vhost=${vhost}`, 'type'], length, 'quorum'),
          `The vhost ${vhost} does not have the quorum queues of ${FILES.definitions}`,
        ] as const,
    ),
    ...leftovers.map(
      (vhost) =>
        [
          listing(['list_vhosts', 'name'], 0, vhost),
          `The runbook made the vhost ${vhost}, and left it behind`,
        ] as const,
    ),
    [listing(['list_feature_flags', 'stability', 'state'], 0, 'stable disabled'), 'A stable feature flag is still off'],
    [
      { ctl: { node: 'all', run: ['rabbitmq-diagnostics', 'check_port_connectivity'] } },
      'A node takes no clients, as after a drain',
    ],
    [
      { ctl: { node: 'n1', ...imports, files: { [FILES.definitions]: goal.admitted } } },
      `RabbitMQ ${broker.version} does not import ${FILES.definitions}`,
    ],
  ];
}
