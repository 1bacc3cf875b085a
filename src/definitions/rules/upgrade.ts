import { figure, listed } from '../../base/formatting.js';
import {
  AMQP_1_0_PLUGIN,
  BREAKING,
  type BreakingChange,
  crosses,
  needsRestartForAmqp,
  patchNeeded,
  permitKey,
  remedyFor,
} from '../../rabbitmq/breaking.js';
import { seriesNameOf, stopsBetween } from '../../rabbitmq/changes.js';
import { idOf, type Written } from '../../rabbitmq/resources.js';
import { isFrom } from '../../rabbitmq/versions.js';
import type { Broker } from '../model/broker.js';
import { DELAYED_MESSAGES, isBundled, PLUGIN_OF_EXCHANGE } from '../model/plugins.js';
import { isMirrored, type ResolvedQueue } from '../model/queue.js';
import { connectProblem, settingOf } from '../model/settings.js';
import type { Plugin } from '../read/parts.js';
import type { Hit } from './catalogue.js';

export interface UpgradeChange {
  readonly id: 'mirroring' | 'policy' | 'delivery-limit' | 'lazy-mode' | 'fsync' | 'refused' | 'restart';
  readonly detail: string;
}

/** The flags that each series is the first to require, by rabbit_core_ff and the plugins' own lists. */
const REQUIRED_FLAGS: readonly (readonly [series: string, need: string])[] = [
  ['3.11', 'does not boot without the flags of 3.8'],
  ['3.12', 'does not boot without the flags of 3.9 to 3.11'],
  [
    '4.0',
    'does not boot without message_containers, restart_streams, stream_filtering, stream_sac_coordinator_unblock_group, stream_update_config_command and those of the MQTT plugin',
  ],
  ['4.3', 'requires khepri_db, which moves the metadata out of Mnesia, and every other stable flag of 4.2'],
];

/** The plugins that the files enable, and those that the type of an exchange needs. */
export function thirdPartyPlugins({ exchanges }: Broker, enabled: readonly Plugin[]): (Written & { name: string })[] {
  const used = [...exchanges.values()].flatMap(({ type, at }) => {
    const name = PLUGIN_OF_EXCHANGE.get(type);
    return name === undefined ? [] : { name, at };
  });
  const all = new Map([...used.toReversed(), ...enabled].map((each) => [each.name, each]));
  return [...all.values()].filter(({ name }) => !isBundled(name));
}

/** False only where the files show that no client of this cluster can be hit. */
export function concerns({ plugin, setting }: BreakingChange, { version, plugins, conf }: Broker): boolean {
  if (setting !== undefined && conf.settings.has(setting)) return false;
  if (plugin === undefined || plugins === undefined) return true;
  if (plugin === AMQP_1_0_PLUGIN && isFrom(version, '4.0')) return true;
  // Another plugin may bring it along, as rabbitmq_web_mqtt does rabbitmq_mqtt.
  return plugins.some((name) => name.endsWith(plugin.replace(/^rabbitmq/, '')));
}

/** What the release notes ask for, as far as the files show that it applies. */
function* changesNeeded(from: Broker, to: string, plugins: readonly Plugin[]): Generator<Hit> {
  const { version, conf, queues } = from;
  const about = { id: 'upgrade-needs-change', vhost: null } as const;
  const patch = patchNeeded(version, to);
  if (patch !== undefined) {
    const detail = `it must start from the latest ${seriesNameOf(version)} release, which is ${patch} or later`;
    yield { ...about, kind: 'upgrade', name: `${version} to ${to}`, detail };
  }

  const amqp = plugins.find(({ name }) => name === AMQP_1_0_PLUGIN);
  const { addressV1, consumerTimeout } = BREAKING;
  const needs = [
    needsRestartForAmqp(version, to) && 'Restart each node after rabbitmq_4.0.0 is enabled, and before 4.3.',
    crosses(version, to, addressV1.since) &&
      settingOf(conf, permitKey(addressV1.feature)) !== 'true' &&
      `From ${addressV1.since} on: ${addressV1.what} ${remedyFor(addressV1)}`,
  ].filter((each) => each !== false);
  if (amqp && needs.length > 0)
    yield { ...about, kind: 'plugin', name: amqp.name, detail: needs.join(' ').replace(/\.$/, ''), at: amqp.at };

  const lacksTimeout = [...queues.values()].some((queue) => queue.type !== 'quorum' && !isMirrored(queue));
  for (const [name, setting] of conf.settings) {
    const { value, file, line } = setting;
    const detail = [
      connectProblem(name, setting, to),
      name === 'consumer_timeout' &&
        lacksTimeout &&
        crosses(version, to, consumerTimeout.since) &&
        `from ${consumerTimeout.since} on, it does not apply to classic queues and streams`,
      name === 'cluster_formation.node_type' &&
        value === 'ram' &&
        crosses(version, to, '4.3') &&
        'Khepri, which 4.3 requires, cannot be enabled while the cluster has a RAM node',
    ].find((each) => typeof each === 'string');
    if (detail !== undefined) yield { ...about, kind: 'setting', name, detail, at: { file, line } };
  }
}

export function* checkUpgrade(from: Broker, to: string, plugins: readonly Plugin[]): Generator<Hit> {
  const upgrade = { kind: 'upgrade', vhost: null, name: `${from.version} to ${to}` } as const;
  const stops = stopsBetween(from.version, to);
  if (stops.length > 0) yield { id: 'upgrade-skips-series', ...upgrade, detail: `it must stop at ${listed(stops)}` };
  for (const [series, need] of REQUIRED_FLAGS) {
    if (crosses(from.version, to, series))
      yield { id: 'upgrade-needs-flags', ...upgrade, detail: `from ${series} on, a node ${need}` };
  }
  yield* changesNeeded(from, to, plugins);
  if (seriesNameOf(from.version) === seriesNameOf(to)) return;
  for (const { name, at } of thirdPartyPlugins(from, plugins)) {
    const detail =
      name === DELAYED_MESSAGES && isFrom(to, '4.3')
        ? 'it is archived, and needs Mnesia, which 4.3 does not have'
        : undefined;
    yield { id: 'upgrade-needs-plugin', kind: 'plugin', vhost: null, name, detail, at };
  }
}

/** What the upgrade changes for one queue. */
export function* changesOf(before: ResolvedQueue, from: Broker, to: Broker): Generator<UpgradeChange> {
  const after = to.queues.get(idOf(before)) ?? before;
  const passes = (series: string): boolean => crosses(from.version, to.version, series);
  if (isMirrored(before) && !isMirrored(after))
    yield {
      id: 'mirroring',
      detail: 'It is no longer mirrored: it goes down with its node, and is lost with that disk.',
    };

  const [was, is] = [before, after].map(({ policy }) => policy.policy?.name);
  if (is !== undefined && is !== was) {
    const keys = listed(Object.keys(after.policy.policy?.definition ?? {}));
    yield { id: 'policy', detail: `The policy ${is} begins to apply to it, with ${keys}.` };
  }

  const fate = after.deadLettering ? 'dead-lettered' : 'dropped';
  if (after.deliveryLimit !== undefined && after.deliveryLimit !== before.deliveryLimit) {
    const detail = `It gets a delivery limit of ${figure(after.deliveryLimit)}: a message requeued more often is ${fate}.`;
    const when = ' A queue that exists already can go without it until it is declared anew or a policy changes.';
    yield { id: 'delivery-limit', detail: detail + when };
  }
  if (after.deliveryLimit !== undefined && passes('4.3'))
    yield { id: 'delivery-limit', detail: 'A nack no longer counts towards its delivery limit.' };
  if (before.isLazy && passes('3.12')) yield { id: 'lazy-mode', detail: 'Its lazy mode is ignored.' };
  if (before.type === 'classic' && before.durable && passes('4.0'))
    yield { id: 'fsync', detail: 'Nothing is fsynced before a confirm any more, so a power cut can take more.' };
  if (after.refusal !== undefined && before.refusal === undefined)
    yield { id: 'refused', detail: `Declaring it is refused: ${after.refusal}.` };
  if (before.type === 'classic' && !isMirrored(after)) {
    const cost = before.durable ? 'loses its transient messages' : 'is gone, with its messages,';
    yield { id: 'restart', detail: `It ${cost} when its node takes its turn.` };
  }
}
