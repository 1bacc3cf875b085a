import type { Scenario } from './schema.js';
import { stepsOf, type Verb } from './steps.js';

/** More rights for a cluster's containers. Only some engines give them, so only the scenarios that use them ask. */
export type Need = 'disks' | 'delay';

export const NEED_OF: Readonly<Partial<Record<Verb, Need>>> = { powerCut: 'disks', fillDisk: 'disks', delay: 'delay' };

export function needsOf(scenario: Pick<Scenario, 'steps'>): Need[] {
  return [...new Set(stepsOf(scenario).flatMap(({ verb }) => NEED_OF[verb] ?? []))];
}

/** What a fault takes of the engine and its kernel. Any cluster has the rights for those that are no `Need`. */
export type Feature = Need | 'nftables' | 'randomMatch';

const FILTERS_OF: Readonly<Partial<Record<Verb, readonly Feature[]>>> = {
  isolate: ['nftables'],
  partition: ['nftables'],
  cut: ['nftables'],
  flap: ['nftables'],
  cutClients: ['nftables'],
  loseMachine: ['nftables'],
  powerCut: ['nftables'],
  packetLoss: ['nftables', 'randomMatch'],
};

export function featuresOf(scenario: Pick<Scenario, 'steps'>): Feature[] {
  return [...new Set([...needsOf(scenario), ...stepsOf(scenario).flatMap(({ verb }) => FILTERS_OF[verb] ?? [])])];
}

export function upgradesOf(scenario: Pick<Scenario, 'steps'>): string[] {
  return [...new Set(stepsOf(scenario).flatMap((step) => (step.verb === 'upgrade' ? [step.args.to] : [])))];
}
