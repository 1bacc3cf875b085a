import { type Capability, FAULTS } from './faults.js';
import { type ClientProtocol, DEFAULT_PROTOCOL, PROTOCOLS } from './protocols.js';
import type { Scenario } from './schema.js';
import { isFaultStep, stepsOf } from './steps.js';

/** What the scenario takes of the runtime. */
export function needsOf(
  scenario: Pick<Scenario, 'steps'> & Partial<Pick<Scenario, 'cluster' | 'alerts'>>,
): Capability[] {
  const faults = stepsOf(scenario).filter(isFaultStep);
  const others = {
    pods: scenario.cluster?.pods ?? faults.some((step) => step.verb === 'upgrade' && step.args.how === 'rollout'),
    balancer: scenario.cluster?.balancer,
    prometheus: scenario.alerts,
    hostname: faults.some((step) => step.verb === 'recreate' && step.args.hostname !== undefined),
  };
  const needs = faults.flatMap(({ verb }) => FAULTS[verb].needs ?? []);
  return [...new Set([...needs, ...(Object.keys(others) as (keyof typeof others)[]).filter((key) => others[key])])];
}

export function upgradesOf(scenario: Pick<Scenario, 'steps'>): string[] {
  return [...new Set(stepsOf(scenario).flatMap((step) => (step.verb === 'upgrade' ? [step.args.to] : [])))];
}

export function nodesAddedBy(scenario: Pick<Scenario, 'steps'>): string[] {
  return stepsOf(scenario).flatMap((step) => (step.verb === 'addNode' ? step.args : []));
}

export function protocolsOf(scenario: Pick<Scenario, 'steps'>): ClientProtocol[] {
  const traffic = stepsOf(scenario).filter((step) => step.verb === 'publish' || step.verb === 'consume');
  return [...new Set(traffic.map(({ args }) => args.protocol ?? DEFAULT_PROTOCOL))];
}

/** Those that its protocols and links take, whether or not it names them. */
export function pluginsNeededBy(scenario: Scenario): string[] {
  return [
    ...protocolsOf(scenario).flatMap((protocol) => PROTOCOLS[protocol].plugin ?? []),
    ...(scenario.shovels ? ['rabbitmq_shovel'] : []),
    ...(scenario.federation ? ['rabbitmq_federation'] : []),
  ];
}
