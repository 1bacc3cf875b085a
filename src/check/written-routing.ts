// The routing as the scenario writes it, for a history in which the broker was not asked.
import { isDeepStrictEqual } from 'node:util';
import type { Routing } from '../history/readings.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import { type Step, subjectsOf } from '../scenario/steps.js';
import type { ScenarioBinding } from '../scenario/topology.js';

function bindingsOf(
  { exchange, queue, routingKey, arguments: args = {} }: ScenarioBinding,
  labels: Labels,
): Routing['bindings'] {
  const source = labels.exchange(exchange).name;
  return labels
    .select(queue)
    .map(({ vhost, name }) => ({ vhost, source, destination: name, to: 'queue', routingKey, arguments: args }));
}

export function routingAtStart({ bindings = [], exchanges: defined = {} }: Scenario, labels: Labels): Routing {
  const vhosts = [...new Set(labels.queues.map(({ vhost }) => vhost))];
  const exchanges = vhosts.flatMap((vhost) => labels.exchangeLabels.map((label) => labels.exchange(label, vhost)));
  const between = Object.keys(defined)
    .map((label) => labels.exchange(label))
    .flatMap(({ vhost, name: destination, boundTo = [] }) =>
      boundTo.map(({ exchange, routingKey, arguments: args = {} }) => {
        const source = labels.exchange(exchange).name;
        return { vhost, source, destination, to: 'exchange' as const, routingKey, arguments: args };
      }),
    );
  return {
    queues: labels.queues.map(({ vhost, name }) => ({ vhost, name })),
    exchanges: exchanges.map(({ vhost, name, type, arguments: args }) => {
      return { vhost, name, type, alternate: (args?.['alternate-exchange'] as string | undefined) ?? null };
    }),
    bindings: [...bindings.flatMap((binding) => bindingsOf(binding, labels)), ...between],
  };
}

/** Undefined if the step changes no binding. */
export function routingAfter(step: Step, routing: Routing, labels: Labels): Routing | undefined {
  const without = (isGone: (binding: Routing['bindings'][number]) => boolean): Routing => ({
    ...routing,
    bindings: routing.bindings.filter((binding) => !isGone(binding)),
  });
  if (step.refused !== undefined || step.background) return undefined;
  if (step.verb === 'bind') return { ...routing, bindings: [...routing.bindings, ...bindingsOf(step.args, labels)] };
  if (step.verb === 'unbind') {
    const unbound = bindingsOf(step.args, labels);
    return without((binding) => unbound.some((each) => isDeepStrictEqual(each, binding)));
  }
  if (step.verb !== 'delete') return undefined;
  const { queues, exchanges } = subjectsOf(step);
  const isDeleted = (vhost: string, name: string): boolean =>
    exchanges.map((label) => labels.exchange(label)).some((each) => each.vhost === vhost && each.name === name);
  return without(
    ({ to, vhost, source, destination }) =>
      isDeleted(vhost, source) ||
      (to === 'queue' ? queues.includes(labels.named(vhost, destination)?.key ?? '') : isDeleted(vhost, destination)),
  );
}
