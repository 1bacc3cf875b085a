import { dirname, resolve } from 'node:path';
import { readText } from '../text-file.js';
import { parseScenario } from './parse.js';
import type { Scenario } from './schema.js';
import { MAX_YAML_MEGABYTES } from './yaml.js';

/** A program's folder is made absolute here, so that the copy of the scenario in a run's folder still finds it. */
export function loadScenario(file: string): Scenario {
  const scenario = parseScenario(readText(file, MAX_YAML_MEGABYTES), file);
  const steps = scenario.steps.map((step) =>
    'client' in step
      ? { ...step, client: { ...step.client, cwd: resolve(dirname(file), step.client.cwd ?? '.') } }
      : step,
  );
  return { ...scenario, steps };
}
