// The copy of every node's data before an upgrade, and the way back that restores it.
//
// RabbitMQ's guide "Backup and Restore" asks for the whole cluster to be stopped. Copies that are taken in turn make
// a member forget what it has acknowledged, and on 4.2.5 Khepri then stopped the boot of the restored nodes.
import { asDefinitions, type BrokerTopology } from '../../../definitions/topology/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { isSeries } from '../../../rabbitmq/versions.js';
import { dataCommand, USUAL_DATA_FOLDER } from './data-folder.js';
import { command, FILES, onNode, type Paragraph, type Stage } from './runbook.js';

export interface Hop {
  readonly from: string;
  readonly to: string;
  readonly nodes: number;
  /** What a full stop forgets, and the runbook declares again. */
  readonly hasTransient: boolean;
  readonly isInPods: boolean;
}

/** Under Mnesia these go when the last node stops. Undefined if there are none. */
export function transientOf({
  exchanges,
  bindings,
}: Pick<BrokerTopology, 'exchanges' | 'bindings'>): object | undefined {
  const transient = exchanges.filter(({ durable }) => !durable);
  const ids = new Set(transient.map(idOf));
  const bound = bindings.filter(
    ({ vhost, source, destination, to }) =>
      ids.has(idOf({ vhost, name: source })) || (to === 'exchange' && ids.has(idOf({ vhost, name: destination }))),
  );
  return transient.length > 0 ? asDefinitions({ exchanges: transient, bindings: bound }) : undefined;
}

function call(verb: 'copy' | 'restore', { to }: Hop): Paragraph['actions'] {
  return [dataCommand({ verb, name: `before-${to}`, folder: USUAL_DATA_FOLDER })];
}

const WHERE = `Run ${FILES.dataScript} as root, on the node's machine or in a container that mounts its volume.`;

const FOLDER = `While the nodes still run, look at "rabbitmq-diagnostics status" on each. Its node data directory and its Raft data directory must be inside ${USUAL_DATA_FOLDER}, and so must any folder that you have set for streams or for the write-ahead log. If they are inside another, name that one in the copy and in the way back. If no one folder has them all, take a backup of your own in place of the copy.`;

const STOP = { kind: 'stopNodes' } as const;

function start({ nodes, hasTransient }: Hop, what: string, on?: string): Paragraph[] {
  const transient = {
    text: 'Declare the non-durable exchanges and their bindings again, which a cluster can forget when its last node stops.',
    actions: [command(['rabbitmqctl', 'import_definitions', onNode(FILES.transient)])],
  };
  return [
    {
      text: `${what}${nodes > 1 ? ' Start them at the same time, since each waits for the others.' : ''}`,
      actions: [
        { kind: 'startNodes', on },
        command(['rabbitmqctl', 'await_online_nodes', String(nodes)]),
        command(['rabbitmq-diagnostics', 'check_virtual_hosts'], { on: 'every' }),
      ],
    },
    ...(hasTransient ? [transient] : []),
    { text: 'Start the applications.', actions: [{ kind: 'startAll' }] },
  ];
}

/** `checks` come before anything stops. */
export function copyStage(hop: Hop, checks: readonly Paragraph[]): Stage {
  return {
    title: `Copy the data before ${hop.to}`,
    parts: [
      {
        text: `The whole cluster is down during this stage, for a restart and the time that the copy takes. Take it just before the next stage, whose way back loses what comes in after it. If you cannot have that outage, take this stage and that way back out, and accept that the upgrade to ${hop.to} cannot be undone.`,
        actions: [],
      },
      ...(hop.isInPods ? [] : [{ text: FOLDER, actions: [] }]),
      ...checks,
      {
        text: 'Stop the publishers, let the consumers empty the queues, and stop those too. A classic queue loses its transient messages now, and what is left in the other queues would be delivered a second time after a restore. Then stop every node.',
        actions: [{ kind: 'stopAll' }, STOP],
      },
      {
        text: `Copy each node's data. The copy stays on the same disk, and takes as much room as the data.${hop.isInPods ? '' : ` ${WHERE}`}`,
        actions: call('copy', hop),
      },
      ...start(hop, 'Start the nodes, on the version that they ran.'),
    ],
    wayBack: 'It needs none: start the nodes again at any point.',
  };
}

export function restoreSummary({ from, to }: Hop): string {
  return `RabbitMQ supports no downgrade. So once a node has started on ${to}, the only way back to ${from} is to stop every node and restore the copy of the stage before. That loses whatever came in after the copy and has not been consumed: messages, but also users, queues and policies. If one node does not boot on ${to}, try to mend that first, while the others serve.`;
}

/** `hasInstalled` if the stage changes the nodes' settings. */
export function restoreWayBack(hop: Hop, hasInstalled: boolean, importsAtBoot: boolean): Paragraph[] {
  const release = isSeries(hop.from) ? `the release of ${hop.from} that they ran` : hop.from;
  const settings = {
    text: importsAtBoot
      ? 'Undo what this stage changed in the settings of the nodes. Leave the definitions that they import at boot empty.'
      : 'Undo what this stage changed in the settings of the nodes, and in the definitions that they import at boot.',
    actions: [{ kind: 'uninstall' } as const],
  };
  return [
    {
      text: 'These steps are the same however many nodes have had their turn. If the cluster still serves, stop the publishers first and let the consumers empty the queues, since what is left in them is lost. A stream loses all that was written to it since the copy. What the queues held at the copy is delivered again.',
      actions: [{ kind: 'acceptLoss' }, { kind: 'stopAll' }, STOP],
    },
    {
      text: 'Restore every node, also those that were not upgraded. The data that this replaces is kept beside the copy.',
      actions: call('restore', hop),
    },
    ...(hasInstalled ? [settings] : []),
    ...start(hop, `Give the nodes ${release} again, with its Erlang.`, hop.from),
  ];
}
