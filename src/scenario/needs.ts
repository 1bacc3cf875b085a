import { type Capability, FAULTS } from '../faults/table.js';
import type { Scenario } from './schema.js';
import { isFaultStep, stepsOf } from './steps.js';

/** What the scenario's faults take of the runtime. */
export function needsOf(scenario: Pick<Scenario, 'steps'>): Capability[] {
  return [
    ...new Set(
      stepsOf(scenario)
        .filter(isFaultStep)
        .flatMap(({ verb }) => FAULTS[verb].needs ?? []),
    ),
  ];
}

export function upgradesOf(scenario: Pick<Scenario, 'steps'>): string[] {
  return [...new Set(stepsOf(scenario).flatMap((step) => (step.verb === 'upgrade' ? [step.args.to] : [])))];
}
