// The parts of a runbook that the release notes ask for.
import { listed } from '../../../base/formatting.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { AMQP_1_0_PLUGIN, crosses, erlangFor, needsRestartForAmqp, patchNeeded } from '../../../rabbitmq/breaking.js';
import { seriesNameOf } from '../../../rabbitmq/changes.js';
import { isFrom, isSeries } from '../../../rabbitmq/versions.js';
import { command, listing, type Stage } from './runbook.js';
import { permitsFor } from './settings.js';

type Parts = Stage['parts'];

/** Why the nodes must restart in turn before their upgrade to `to`. Empty if they need not. */
export function reasonsToRestart(broker: Broker, to: string): Parts {
  const { version, plugins, conf } = broker;
  // From an older series, the upgrade to 4.2 has put the permits into effect.
  const isDirect = isFrom(version, '4.2') && crosses(version, to, '4.3');
  const permits = isDirect ? permitsFor(broker, to).filter((key) => !conf.settings.has(key)) : [];
  return [
    needsRestartForAmqp(version, to) &&
      plugins?.includes(AMQP_1_0_PLUGIN) &&
      'A cluster that had the AMQP 1.0 plugin must restart each node after the flag rabbitmq_4.0.0 is enabled, and before its upgrade to 4.3.',
    permits.length > 0 && `${listed(permits)} must be in effect on every node before the first one runs ${to}.`,
  ].flatMap((text) => (text ? { text, actions: [] } : []));
}

/** For the first stage. It checks what the plan took for granted, since no file said. */
export function pluginChecks({ version, plugins }: Broker, target: string): Parts {
  if (plugins !== undefined || !needsRestartForAmqp(version, target)) return [];
  const enabled = ['rabbitmq-plugins', 'list', '--enabled', '--minimal', '--silent'];
  return [
    {
      text: 'The files did not say which plugins are enabled. If the AMQP 1.0 plugin is, stop here, and write the plan again with enabled_plugins: 4.3 then needs a further restart and a setting.',
      actions: [command(enabled, { until: { lines: 0, are: AMQP_1_0_PLUGIN } })],
    },
  ];
}

/** What to know before the first node's turn. `hops` has `to`. */
export function beforeUpgrade({ version }: Broker, hops: readonly string[], to: string): Parts {
  const at = hops.indexOf(to);
  const [from = version, next] = [hops[at - 1], hops[at + 1]];
  const [patch, erlang] = [patchNeeded(from, to), erlangFor(to)];
  const sentences = [
    patch &&
      `RabbitMQ supports this upgrade only from the latest ${seriesNameOf(from)} release, which is ${patch} or later, and the files say ${from}. So first take these same turns with that release. The rehearsal does not.`,
    isSeries(to) && `Take the latest ${to} release${next ? `, since the upgrade to ${next} must start from it` : ''}.`,
    erlang && `It runs on Erlang ${erlang}.`,
    isFrom(to, '4.2') &&
      'Do not move to Erlang 28: under Khepri, a cluster that mixes Erlang 27 and 28 has a known issue.',
    'Give every node its turn within a few hours, since a cluster is not meant to mix versions for longer.',
  ];
  return [{ text: sentences.filter(Boolean).join(' '), actions: [] }];
}

/** Whether enabling the stable flags of this version moves the metadata to Khepri, unless it is there already. */
export function switchesToKhepri(version: string): boolean {
  return isFrom(version, '4.2') && !isFrom(version, '4.3');
}

export const KHEPRI_PAUSE =
  'Near the end of that copy the broker pauses for a short time, in which declarations and other calls of clients may time out. Choose a quiet hour.';

/** Comes before the flags of `version` are enabled. */
export function beforeFlags(version: string): Parts {
  const text = `On 4.2 the stable flags include khepri_db, which copies the metadata from Mnesia to Khepri unless it is there already. ${KHEPRI_PAUSE} Every node must be running, and none may be a RAM node. From then on the cluster needs a majority of its nodes to work at all, and 4.3 has no other store.`;
  return switchesToKhepri(version) ? [{ text, actions: [] }] : [];
}

export function afterFlags(version: string): Parts {
  const actions = [listing(['list_feature_flags', 'name', 'state'], 1, 'khepri_db enabled')];
  return switchesToKhepri(version) ? [{ text: 'Check that Khepri is enabled.', actions }] : [];
}

/** The first version of the path that has a change of this series. */
export function hopWith(from: string, hops: readonly string[], series: string): string | undefined {
  return hops.find((to) => crosses(from, to, series));
}
