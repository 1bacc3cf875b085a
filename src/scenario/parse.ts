import { basename, extname } from 'node:path';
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
    return own.length > 0 ? own : sweepProblems(scenario);
  };
  return parseYaml(text, file, { schema, needs: 'queues and steps', inconsistencies: problemsOf });
}
