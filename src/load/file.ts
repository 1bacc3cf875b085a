import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { UsageError } from '../base/errors.js';
import { readText } from '../base/text-file.js';
import { readLike } from '../definitions/like.js';
import { NEWEST_SERIES, requireRunnable } from '../rabbitmq/versions.js';
import { requireRules, withRules } from '../scenario/alerts/read.js';
import { upgradesOf } from '../scenario/needs.js';
import { parseScenario } from '../scenario/parse.js';
import type { Scenario } from '../scenario/schema.js';
import { variantsOf, withSettings } from '../scenario/sweep.js';
import { MAX_YAML_MEGABYTES } from '../scenario/yaml.js';
import { loadDefinitions } from './definitions.js';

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
