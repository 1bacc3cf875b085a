import { figure, listed } from '../../base/formatting.js';
import { seriesNameOf, stopsBetween } from '../../rabbitmq/changes.js';
import { idOf, type Written } from '../../rabbitmq/resources.js';
import { isFrom } from '../../rabbitmq/versions.js';
import type { Broker } from '../model/broker.js';
import { DELAYED_MESSAGES, isBundled, PLUGIN_OF_EXCHANGE } from '../model/plugins.js';
import { isMirrored, type ResolvedQueue } from '../model/queue.js';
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

export function* checkUpgrade(from: Broker, to: string, plugins: readonly Plugin[]): Generator<Hit> {
  const upgrade = { kind: 'upgrade', vhost: null, name: `${from.version} to ${to}` } as const;
  const stops = stopsBetween(from.version, to);
  if (stops.length > 0) yield { id: 'upgrade-skips-series', ...upgrade, detail: `it must stop at ${listed(stops)}` };
  for (const [series, need] of REQUIRED_FLAGS) {
    if (!isFrom(from.version, series) && isFrom(to, series))
      yield { id: 'upgrade-needs-flags', ...upgrade, detail: `from ${series} on, a node ${need}` };
  }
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
  const crosses = (version: string): boolean => !isFrom(from.version, version) && isFrom(to.version, version);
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
  if (after.deliveryLimit !== undefined && crosses('4.3'))
    yield { id: 'delivery-limit', detail: 'A nack no longer counts towards its delivery limit.' };
  if (before.isLazy && crosses('3.12')) yield { id: 'lazy-mode', detail: 'Its lazy mode is ignored.' };
  if (before.type === 'classic' && before.durable && crosses('4.0'))
    yield { id: 'fsync', detail: 'Nothing is fsynced before a confirm any more, so a power cut can take more.' };
  if (after.refusal !== undefined && before.refusal === undefined)
    yield { id: 'refused', detail: `Declaring it is refused: ${after.refusal}.` };
  if (before.type === 'classic' && !isMirrored(after)) {
    const cost = before.durable ? 'loses its transient messages' : 'is gone, with its messages,';
    yield { id: 'restart', detail: `It ${cost} when its node takes its turn.` };
  }
}
