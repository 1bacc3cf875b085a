import { basename, extname } from 'node:path';
import { unaskedExpectations } from './askers.js';
import { inconsistencies } from './consistency.js';
import type { Problem } from './problems.js';
import { type Scenario, scenarioSchema } from './schema.js';
import { sweepProblems } from './sweep.js';
import { parseYaml } from './yaml.js';

/** Refuses a bad scenario with a `UsageError` that gives each problem as `file:line:column: cause`. */
export function parseScenario(text: string, file: string): Scenario {
  const schema = scenarioSchema.transform((written): Scenario => ({ name: basename(file, extname(file)), ...written }));
  const problemsOf = (scenario: Scenario): Problem[] => {
    const own = inconsistencies(scenario);
    if (own.length > 0) return own;
    const unasked = unaskedExpectations(scenario);
    return unasked.length > 0 ? unasked : sweepProblems(scenario);
  };
  return parseYaml(text, file, { schema, needs: 'queues and steps', inconsistencies: problemsOf });
}
