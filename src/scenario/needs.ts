import type { Scenario } from './schema.js';
import { stepsOf, type Verb } from './steps.js';

/** What only some engines can give, and so is asked for only by the scenarios that use it. */
export type Need = 'disks' | 'delay';

export const NEED_OF: Readonly<Partial<Record<Verb, Need>>> = { powerCut: 'disks', fillDisk: 'disks', delay: 'delay' };

export function needsOf(scenario: Pick<Scenario, 'steps'>): Need[] {
  return [...new Set(stepsOf(scenario).flatMap(({ verb }) => NEED_OF[verb] ?? []))];
}

export function upgradesOf(scenario: Pick<Scenario, 'steps'>): string[] {
  return [...new Set(stepsOf(scenario).flatMap((step) => (step.verb === 'upgrade' ? [step.args.to] : [])))];
}
