// The rolling upgrade of an option, as it is: nothing is changed to let a node boot.

import type { Setting } from '../../base/conf.js';
import { DELAYED_MESSAGES } from '../../definitions/model/plugins.js';
import { bootProblem } from '../../definitions/model/settings.js';
import { seriesNameOf, stopsBetween } from '../../rabbitmq/changes.js';
import { isFrom, resolveVersion, seriesOf, TESTED_VERSIONS } from '../../rabbitmq/versions.js';
import { hasMirrorPolicy } from './design.js';
import type { Option } from './requirements-schema.js';

export interface UpgradePath {
  readonly from: string;
  /** Each version on the way, and then the last. */
  readonly hops: readonly string[];
}

/**
 * With no `to`, as far as one upgrade goes. A version that is there already is reached from the series before it.
 * Undefined if the lab has no such series.
 */
export function upgradePath(version: string, to?: string): UpgradePath | undefined {
  const goal = to ?? resolveVersion('latest');
  if (!isFrom(version, goal)) {
    const hops = [...stopsBetween(version, goal).map((stop) => seriesOf(stop).tested), goal];
    return { from: version, hops: to === undefined ? hops.slice(0, 1) : hops };
  }
  const [from] = TESTED_VERSIONS.filter((each) => !isFrom(each, seriesNameOf(version))).sort((a, b) =>
    isFrom(a, b) ? -1 : 1,
  );
  return from === undefined ? undefined : { from, hops: [version] };
}

/** What is expected to stop the upgrade. The run has to show that it does, if a run can. */
export interface Obstacle {
  /** A part of the broker's error. Null for a setting or a plugin of the team's that the lab does not take, so that no run has it. */
  readonly error: string | null;
  readonly words: string;
}

function obstacleTo(version: string, release: string, option: Option): Obstacle | undefined {
  const entries = Object.entries(option.config ?? {});
  const taken = new Map(
    entries.map(([key, value]): [string, Setting] => [key, { value: String(value), file: '', line: 0 }]),
  );
  const conf = {
    settings: new Map([...(option.own?.conf.settings ?? []), ...taken]),
    includes: option.own?.conf.includes ?? [],
  };
  const isFatal = (key: string, on: string): boolean =>
    bootProblem(key, conf.settings.get(key) as Setting, on, conf) !== undefined;
  const key = [...taken.keys()].find((each) => isFatal(each, version));
  const words = `a node does not boot on RabbitMQ ${version}`;
  if (key !== undefined) return { error: 'failed_to_prepare_configuration', words: `${words} with the setting ${key}` };
  // A node with no peers boots, and has no mirror to lose.
  if ((hasMirrorPolicy(option) || option.own?.hasMirroring) && option.nodes > 1 && isFrom(version, '4.0'))
    return { error: 'failed_to_deny_deprecated_features', words: `${words} while a policy mirrors queues` };
  // What the option's own version refuses is no part of the option.
  const delays = option.own?.today.thirdPartyPlugins.includes(DELAYED_MESSAGES);
  if (delays && isFrom(version, '4.3') && !isFrom(release, '4.3'))
    return { error: null, words: `your plugin ${DELAYED_MESSAGES} does not work on RabbitMQ ${version}` };
  const leftOut = [...conf.settings.keys()].find((each) => isFatal(each, version) && !isFatal(each, release));
  return leftOut === undefined ? undefined : { error: null, words: `${words} with your setting ${leftOut}` };
}

const ENABLE_FLAGS = { ctl: { node: 'n1', run: ['rabbitmqctl', 'enable_feature_flag', 'all'] } };
const PATIENCE = '10m';

/** Each node in turn, and the next only once every queue serves through every node and has its members back. */
export function upgradeSteps(
  option: Option,
  release: string,
  { hops }: UpgradePath,
  nodes: readonly string[],
  queues: readonly string[],
): { steps: object[]; obstacle?: Obstacle } {
  const served = { expect: { available: queues, within: PATIENCE } };
  const caughtUp = option.type === 'quorum' ? [{ expect: { caughtUp: queues, within: PATIENCE } }] : [];
  const steps: object[] = [ENABLE_FLAGS, served];
  for (const to of hops) {
    const obstacle = obstacleTo(to, release, option);
    if (obstacle?.error === null) return { steps, obstacle };
    if (obstacle)
      return { steps: [...steps, { upgrade: { node: nodes[0], to }, bootFails: obstacle.error }], obstacle };
    steps.push(...nodes.flatMap((node) => [{ upgrade: { node, to } }, served, ...caughtUp]), ENABLE_FLAGS, served);
  }
  return { steps };
}
