import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { UsageError } from '../errors.js';
import { readText } from '../text-file.js';
import { parseScenario } from './parse.js';
import type { Scenario } from './schema.js';
import { MAX_YAML_MEGABYTES } from './yaml.js';

/** A program's folder is made absolute here, so that the copy of the scenario in a run's folder still finds it. */
export function loadScenario(file: string): Scenario {
  const scenario = parseScenario(readText(file, MAX_YAML_MEGABYTES), file);
  const steps = scenario.steps.map((step, index) => {
    if (!('client' in step)) return step;
    const cwd = resolve(dirname(file), step.client.cwd ?? '.');
    if (!existsSync(join(cwd, sep)))
      throw new UsageError(`${file}: the "cwd" of step ${index + 1} is no folder: ${cwd}`);
    return { ...step, client: { ...step.client, cwd } };
  });
  return { ...scenario, steps };
}
