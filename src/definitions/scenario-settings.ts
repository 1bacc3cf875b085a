import { NEWEST_SERIES, reasonToSkip, TESTED_VERSIONS } from '../rabbitmq/versions.js';
import { upgradesOf } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { variantsOf, withSettings } from '../scenario/sweep.js';
import { isKnown } from './model/setting-names.js';
import { bootProblem } from './model/settings.js';
import { hintFor } from './rules/settings.js';

/** What the audit would say of `cluster.config`, on the version that the scenario starts on and those it upgrades to. */
export function settingWarnings(scenario: Scenario, version: string): string[] {
  const entries = Object.entries(scenario.cluster.config ?? {});
  const settings = new Map(entries.map(([key, value]) => [key, { value: String(value), file: '', line: 0 }]));
  return [...settings].flatMap(([key, setting]) => {
    const [problem] = [version, ...upgradesOf(scenario)].flatMap((each) => {
      const cause = bootProblem(key, setting, each, { settings, includes: [] });
      return cause ? [`RabbitMQ ${each} does not boot with ${key} of cluster.config: ${cause}`] : [];
    });
    if (isKnown(key)) return problem ?? [];
    const hint = hintFor(key);
    return `neither RabbitMQ nor a bundled plugin knows ${key} of cluster.config, and a node does not boot with an unknown key${hint ? `: ${hint}` : ''}`;
  });
}

/** The same for each variant of a sweep. One that names no version is judged on the default, or on one that it is for. */
export function sweptSettingWarnings(scenario: Scenario): string[] {
  const warnings = variantsOf(scenario).flatMap((settings) => {
    const variant = withSettings(scenario, settings);
    const suited = TESTED_VERSIONS.find((version) => !reasonToSkip(variant, version));
    return settingWarnings(variant, variant.cluster.rabbitmq ?? suited ?? NEWEST_SERIES);
  });
  return [...new Set(warnings)];
}
