// The stages of a migration, after RabbitMQ's guides "Upgrading RabbitMQ" and "Rolling (in-place) Upgrade".

import type { Audited } from '../../../definitions/audit.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { bootImportOf } from '../../../definitions/model/settings.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { EMPTY_IMPORT, EMPTY_IMPORT_WAY_BACK, REFILL_IMPORT } from './boot-import.js';
import { copyStage, restoreSummary, restoreWayBack, transientOf } from './copies.js';
import type { Decided } from './decisions.js';
import { checkOfDelays } from './expiry.js';
import { podOf, type Site } from './kubernetes/site.js';
import { CHECK, movesOf, VERIFY } from './move.js';
import { type PolicyChanges, policyCommands } from './policies.js';
import { type Action, command, FILES, onNode, type Stage } from './runbook.js';
import type { CorrectedSettings } from './settings.js';
import { afterFlags, beforeFlags, beforeUpgrade, pluginChecks, reasonsToRestart } from './versions.js';

const ENABLE_FLAGS = command(['rabbitmqctl', 'enable_feature_flag', 'all']);
const NO_ALARMS = command(['rabbitmq-diagnostics', 'check_alarms']);

const imports = ({ conf }: Broker): boolean => bootImportOf(conf) !== undefined;

/** The old ones return before the new ones go, so that no queue is ever under a policy that is not meant for it. */
function reversed({ set, cleared }: PolicyChanges, { broker }: Audited): PolicyChanges {
  const keyOf = (policy: WrittenPolicy): string => policy.isOperator + idOf(policy);
  const [changed, old] = [new Set([...set, ...cleared].map(keyOf)), new Set(broker.policies.map(keyOf))];
  return {
    policies: broker.policies,
    set: broker.policies.filter((each) => changed.has(keyOf(each))),
    cleared: set.filter((each) => !old.has(keyOf(each))),
  };
}

function preparation({ broker }: Audited, target: string, checks: Stage['parts'], installs: Stage['parts']): Stage {
  const { nodes, version } = broker;
  const khepri = version.startsWith('3.13')
    ? ' A 3.13 cluster on which khepri_db is enabled cannot be upgraded in place at all, so this plan is not for it.'
    : '';
  return {
    title: 'Check the cluster and back it up',
    parts: [
      {
        text: 'Check that every node runs and that there is no alarm. Export the definitions, and keep that file safe: it holds the hashes of the passwords.',
        actions: [
          command(['rabbitmqctl', 'await_online_nodes', String(nodes)]),
          NO_ALARMS,
          command(['rabbitmqctl', 'export_definitions', onNode('backup.json')]),
        ],
      },
      ...checks,
      ...pluginChecks(broker, target),
      ...(imports(broker) ? [EMPTY_IMPORT] : []),
      ...beforeFlags(version),
      {
        text: `Enable the stable feature flags. A newer node does not boot without those that it requires.${khepri}`,
        actions: [ENABLE_FLAGS],
      },
      ...afterFlags(version),
      ...installs,
    ],
    wayBack: imports(broker)
      ? EMPTY_IMPORT_WAY_BACK
      : 'There is none: a feature flag cannot be disabled again. Nothing else has changed.',
  };
}

function installation({ broker: { conf } }: Audited, { changes }: CorrectedSettings): Stage['parts'] {
  const settings = {
    text:
      conf.settings.size === 0
        ? `Add the lines of ${FILES.conf} to the settings of each node. Do not replace its file, which the audit was not given. A node reads its settings when it next starts.`
        : `Give each node the corrected settings, with whatever the plan withheld put back. Or make the changes that are listed above in your own file. A node reads its settings when it next starts.`,
    actions: [{ kind: 'install', file: FILES.conf, on: 'every' } as const],
  };
  return changes.length > 0 ? [settings] : [];
}

function upgrade(
  audited: Audited,
  hops: readonly string[],
  to: string,
  installs: Stage['parts'],
  { hasTransient, site, after }: { hasTransient: boolean; site: Site | undefined; after: Broker },
): Stage[] {
  const { nodes, queues, version } = audited.broker;
  const hop = { from: hops[hops.indexOf(to) - 1] ?? version, to, nodes, hasTransient, isInPods: site !== undefined };
  const replicated = [...queues.values(), ...after.queues.values()].filter(({ type }) => type !== 'classic');
  // With fewer than three members, no node can stop without taking the majority along, and the wait would never end.
  const canSpareOne = nodes >= 3 && replicated.every(({ members }) => members >= 3);
  // The drain of 4.2 stops each leader and then waits 30 s for a new one, which one member out of two cannot elect.
  const canDrain = nodes >= 3 && !replicated.some(({ type, members }) => type === 'quorum' && members === 2);
  const turn = (node: number, isRestart = false): Stage['parts'][number] => {
    const on = (...words: string[]): Action => command(words, { on: node });
    const before = canSpareOne
      ? 'Wait until every quorum queue can do without this node.'
      : 'A queue of one or two members is down while one of their nodes is.';
    const restart = site ? 'Have Kubernetes replace the pod' : 'Restart the node';
    const change =
      isRestart || site ? restart : 'Stop the node, give it the new RabbitMQ and its Erlang, start it on the same data';
    return {
      text: `${site ? `Pod ${podOf(site, node)}` : `Node ${node}`}. ${before} ${change}, and check that it has joined the others.`,
      actions: [
        ...(canSpareOne ? [on('rabbitmq-upgrade', 'await_online_quorum_plus_one')] : []),
        ...(canDrain ? [on('rabbitmq-upgrade', 'drain')] : []),
        isRestart ? { kind: 'restart', node } : { kind: 'upgrade', node, to },
        on('rabbitmqctl', 'await_online_nodes', String(nodes)),
        on('rabbitmq-diagnostics', 'check_virtual_hosts'),
      ],
    };
  };
  // A StatefulSet's rollout begins with the last pod.
  const turns = (isRestart: boolean): Stage['parts'] =>
    Array.from({ length: nodes }, (_, index) => turn(site ? nodes - index : index + 1, isRestart));
  const delays = checkOfDelays(audited);
  const reasons = reasonsToRestart(audited.broker, to);
  const restart: Stage = {
    title: 'Restart each node',
    parts: [...reasons, ...installs, ...delays, ...turns(true)],
    wayBack: 'It needs none, since no data changes its form.',
  };
  const settings = reasons.length > 0 ? [] : installs;
  // It replaces all that any node has, so one turn shows as much as all of them.
  const upgrades = turns(false).map((part, index) =>
    index === 0 ? { ...part, wayBack: restoreWayBack(hop, settings.length > 0, imports(audited.broker)) } : part,
  );
  return [
    ...(reasons.length > 0 ? [restart] : []),
    copyStage(hop, delays),
    {
      title: `Upgrade to ${to}`,
      parts: [...beforeUpgrade(audited.broker, hops, to), ...settings, ...delays, ...upgrades],
      wayBack: restoreSummary(hop),
    },
    {
      title: `Enable the feature flags of ${to}`,
      parts: [
        ...beforeFlags(to),
        { text: `Do this only when every node runs ${to}.`, actions: [ENABLE_FLAGS, NO_ALARMS] },
        ...afterFlags(to),
      ],
      wayBack: 'There is none: a feature flag cannot be disabled again.',
    },
  ];
}

/** `hops` are the versions to upgrade to, in order. */
export function stagesOf(
  audited: Audited,
  corrected: Decided,
  settings: CorrectedSettings,
  hops: readonly string[],
  batchSize: number,
  site: Site | undefined,
): { stages: Stage[]; files: Record<string, object> } {
  const { policyChanges } = corrected;
  const moves = movesOf(audited, corrected, batchSize);
  const mayMirror = !isFrom(audited.broker.version, '4.0') && isFrom(hops.at(-1) as string, '3.13');
  const others = policyCommands({ ...policyChanges, cleared: [...policyChanges.cleared, ...moves.interim] });
  const old = reversed(policyChanges, audited);
  const undone = policyCommands({ ...old, set: [...moves.interim, ...old.set] });
  const noMirrors = command(['rabbitmq-diagnostics', 'check_if_cluster_has_classic_queue_mirroring_policy']);
  const policies: Stage = {
    title: mayMirror ? 'End all mirroring' : 'Correct the policies',
    parts: [
      ...(mayMirror ? [VERIFY] : []),
      {
        text: 'Take out of the policies what 4.x refuses or ignores, and clear any interim ones.',
        actions: others,
        wayBack: [{ text: 'Give the cluster its old policies again.', actions: undone }],
      },
      {
        text: 'Check that no policy mirrors any more. A 4.x node does not boot beside its peers while one does.',
        actions: mayMirror ? [noMirrors] : [],
      },
    ].filter(({ actions }) => actions.length > 0),
    wayBack:
      others.length > 0
        ? 'Until the next upgrade begins, you can set the old policies again, and nothing is lost.'
        : 'It needs none, since it changes nothing.',
  };
  const finish: Stage = {
    title: 'Finish',
    parts: [
      {
        text: `Spread the leaders over the nodes again, and check that there is no alarm. From now on, deploy from ${FILES.definitions} or a new export: an older file would bring the old policies back.`,
        actions: [command(['rabbitmq-queues', 'rebalance', 'quorum']), NO_ALARMS],
      },
      ...(imports(audited.broker) ? REFILL_IMPORT : []),
    ],
    wayBack: 'There is none, and nothing that the cluster had is removed.',
  };
  const transient = transientOf(corrected.topology);
  const installsAt = hops.find((to) => isFrom(to, '3.13')) ?? hops.at(-1);
  const isOn313 = mayMirror && isFrom(audited.broker.version, '3.13');
  // A node that restarts after the first move must still let the applications declare their queues.
  const installsEarly = isOn313 && moves.stages.length > 0;
  const conf = installation(audited, settings);
  const installs = installsEarly ? [] : conf;
  const upgrades = (isLate: boolean): Stage[] =>
    hops
      .filter((to) => isFrom(to, '4.0') === isLate)
      .flatMap((to) =>
        upgrade(audited, hops, to, to === installsAt ? installs : [], {
          hasTransient: transient !== undefined,
          site,
          after: corrected.after,
        }),
      );
  const stages = [
    preparation(audited, hops.at(-1) as string, isOn313 ? [CHECK] : [], installsEarly ? conf : []),
    ...upgrades(false),
    ...moves.stages,
    ...(policies.parts.length > 0 ? [policies] : []),
    ...upgrades(true),
    finish,
  ];
  return {
    stages,
    files: {
      ...(transient && { [FILES.transient]: transient }),
      ...(mayMirror && { [FILES.moves]: moves.file }),
    },
  };
}
