import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { readLike } from '../audit/like.js';
import { UsageError } from '../errors.js';
import { NEWEST_SERIES, requireRunnable } from '../plan/versions.js';
import { readText } from '../text-file.js';
import { requireRules, withRules } from './alerts/read.js';
import { loadDefinitions } from './definitions.js';
import { upgradesOf } from './needs.js';
import { parseScenario } from './parse.js';
import type { Scenario } from './schema.js';
import { variantsOf, withSettings } from './sweep.js';
import { MAX_YAML_MEGABYTES } from './yaml.js';

const SWEPT_DEFINITIONS = 'cluster.definitions';

/** Takes in the topology of the definitions file, so that the copy of the scenario in a run's folder needs no other. */
export function withDefinitions(scenario: Scenario, folder = '.'): Scenario {
  const { definitions } = scenario.cluster;
  if (typeof definitions !== 'string') return scenario;
  return { ...scenario, cluster: { ...scenario.cluster, definitions: loadDefinitions(resolve(folder, definitions)) } };
}

/** Paths count from the file, and are made absolute so that the copy of the scenario in a run's folder finds them. */
export function loadScenario(file: string): Scenario {
  const scenario = parseScenario(readText(file, MAX_YAML_MEGABYTES), file);
  const steps = scenario.steps.map((step, index) => {
    if (!('client' in step || 'service' in step)) return step;
    const cwd = resolve(dirname(file), ('client' in step ? step.client : step.service).cwd ?? '.');
    if (!existsSync(join(cwd, sep)))
      throw new UsageError(`${file}: the "cwd" of step ${index + 1} is no folder: ${cwd}`);
    return 'client' in step
      ? { ...step, client: { ...step.client, cwd } }
      : { ...step, service: { ...step.service, cwd } };
  });
  const swept = scenario.sweep?.[SWEPT_DEFINITIONS]?.map((each) =>
    typeof each === 'string' ? resolve(dirname(file), each) : each,
  );
  const sweep = swept && { sweep: { ...scenario.sweep, [SWEPT_DEFINITIONS]: swept } };
  const like = scenario.cluster.like?.map((each) => resolve(dirname(file), each));
  const cluster = { ...scenario.cluster, ...(like && { like }) };
  if (like) readLike(like, { ...cluster, rabbitmq: cluster.rabbitmq ?? NEWEST_SERIES });
  const loaded = withRules(withDefinitions({ ...scenario, ...sweep, cluster, steps }, dirname(file)), dirname(file));
  if (loaded.alerts?.groups) requireRules(loaded, file);
  for (const variant of variantsOf(loaded)) {
    const each = loaded.sweep ? withDefinitions(withSettings(loaded, variant)) : loaded;
    requireRunnable([each.cluster.rabbitmq, ...upgradesOf(each)], file);
  }
  return loaded;
}
