import { readText } from '../text-file.js';
import { parseScenario } from './parse.js';
import type { Scenario } from './schema.js';
import { MAX_YAML_MEGABYTES } from './yaml.js';

export function loadScenario(file: string): Scenario {
  return parseScenario(readText(file, MAX_YAML_MEGABYTES), file);
}
