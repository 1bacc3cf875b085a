// The stage that makes quorum queues of one vhost's mirrored queues. A queue cannot change its type or its name, so
// its messages wait in another queue while it is deleted and declared again.
import { counted } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { asDefinitions } from '../../../definitions/topology/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import type { CorrectedDefinitions } from './definitions.js';
import { evalCommand } from './erlang.js';
import { checkOfExpiry } from './expiry.js';
import { feedersOf, holdingOf } from './holding.js';
import { type Command, command, listing, operands, type Stage } from './runbook.js';
import { canBeHeld } from './sort.js';

export interface Move {
  readonly stage: Stage;
  /** The definitions that its commands import, by the name of the file. */
  readonly files: Readonly<Record<string, object>>;
}

const namesOf = (queues: readonly ResolvedQueue[]): string => queues.map(({ name }) => name).join(', ');

export function moveOf(
  vhost: string,
  number: number,
  audited: Audited,
  { sorted, topology }: CorrectedDefinitions,
  policyCommands: readonly Command[],
): Move {
  const { broker, definitions } = audited;
  const own = sorted.filter(({ queue }) => queue.vhost === vhost);
  const moving = own.filter(({ moves }) => moves).map(({ queue }) => queue);
  const staying = own.filter(({ moves, queue }) => !moves && !queue.refusal);
  const feeders = feedersOf(
    moving,
    staying.map(({ queue }) => queue),
    broker,
  );
  const holdable = new Set(staying.filter(canBeHeld).map(({ queue }) => queue));
  const heldFeeders = feeders.filter((queue) => holdable.has(queue));
  const otherFeeders = feeders.filter((queue) => !holdable.has(queue));
  const held = [...moving, ...heldFeeders];
  const { vhosts, key, prefix, expiring, files: holding } = holdingOf(vhost, held, broker, topology);
  const ownShovels = definitions.links.filter(({ kind, mayUse }) => kind === 'shovel' && mayUse(vhost));

  const ids = new Set(moving.map(idOf));
  // An auto-delete exchange goes with its last binding, and takes the bindings that lead to it along.
  const fleeting = topology.exchanges.filter((each) => each.vhost === vhost && each.autoDelete);
  const declare = asDefinitions({
    exchanges: fleeting,
    queues: topology.queues.filter((queue) => ids.has(idOf(queue))),
    bindings: broker.bindings.filter(({ vhost: its, destination: name, to }) =>
      to === 'queue'
        ? ids.has(idOf({ vhost: its, name }))
        : its === vhost && fleeting.some((each) => each.name === name),
    ),
  });

  const files: Record<string, object> = {};
  const ctl = (...words: string[]): Command => command(['rabbitmqctl', ...words]);
  const importing = (step: keyof typeof holding | 'declare'): Command => {
    const name = `move-${number}-${step}.json`;
    files[name] = { ...holding, declare }[step];
    return ctl('import_definitions', name);
  };
  const emptied = (where: string, queues: number): Command =>
    listing(['list_queues', `--vhost=${where}`, 'consumers', 'messages'], queues, '1 0');
  const bound = (where: string, bindings: number): Command =>
    listing(['list_bindings', `--vhost=${where}`, 'routing_key'], bindings, key);
  const quorumQueues = own.filter(({ queue, moves }) => moves || (queue.type === 'quorum' && !queue.refusal)).length;
  const sentences = (...all: (string | false)[]): string => all.filter((each) => each !== false).join(' ');

  const parts: Stage['parts'] = [
    ...checkOfExpiry(vhost, [...moving, ...staying.map(({ queue }) => queue)], audited),
    {
      text: sentences(
        'Stop every publisher and consumer of this vhost, with any federation link that uses it, and any shovel that the audited files do not have. A message that is published while its queue is deleted is dropped. Stop the publishers first: the less there is left in the queues, the less there is to move.',
        otherFeeders.length > 0 &&
          `Let these queues run empty first, since a shovel cannot hold their messages, and what expires in them goes to a queue that will be missing for a while: ${namesOf(otherFeeders)}.`,
      ),
      actions: [{ kind: 'stop', vhost }],
    },
    {
      text: 'Stop your own shovels that may use this vhost. The cluster keeps their definitions, and a node that restarts would start them again.',
      actions: ownShovels.map((shovel) => evalCommand('stopShovel', shovel.vhost, shovel.name)),
    },
    {
      text: 'Check that no client comes back. A federation link or a shovel inside the broker has no connection to list, so check the channels too.',
      actions: [
        command(['rabbitmqctl', 'close_all_connections', `--vhost=${vhost}`, 'migration'], { on: 'every' }),
        listing(['list_connections', 'vhost'], 0, vhost),
        listing(['list_channels', 'vhost'], 0, vhost),
      ],
    },
    {
      text: `Declare mirrored queues of the same names in the vhost ${vhosts.queues}. Each has a fanout exchange, through which a message keeps its routing key. Check that all are bound: an exchange with no binding drops what it gets.`,
      actions: [importing('hold'), bound(vhosts.queues, held.length + expiring)],
    },
    {
      text: sentences(
        'Shovel the messages there. Check that each old queue has its shovel as its one consumer and is empty, and only then remove the shovels.',
        heldFeeders.length > 0 &&
          `These queues stay as they are, but their messages are held too, since their dead letters may go to a queue that will be missing for a while: ${namesOf(heldFeeders)}.`,
      ),
      actions: [importing('out'), emptied(vhost, held.length), ctl('delete_vhost', vhosts.shovels)],
    },
    {
      text: 'Delete the old queues. The broker refuses to delete one that holds a message or has a consumer. If it does, repeat the step above. To save time, you can run up to eight of these commands at once, as the lab does.',
      actions: moving.map(({ name }) =>
        ctl('delete_queue', `--vhost=${vhost}`, '--if-empty', '--if-unused', ...operands(name)),
      ),
    },
    {
      text: 'Correct the policies, and declare the quorum queues with their bindings. Check that they are all there.',
      actions: [
        ...policyCommands,
        importing('declare'),
        listing(['list_queues', `--vhost=${vhost}`, 'type'], quorumQueues, 'quorum'),
      ],
    },
    {
      text: 'Give each queue a temporary fanout exchange for its messages to return through, and check that all are bound.',
      actions: [importing('routes'), bound(vhost, held.length)],
    },
    {
      text: 'First return the messages whose own expiration ran out while they were held. Their queues dead-letter them at once.',
      actions: expiring > 0 ? [importing('expired'), emptied(vhosts.queues, expiring)] : [],
    },
    {
      text: `Shovel the messages back. Check that every queue in ${vhosts.queues} is empty before you delete that vhost, since nothing else does.`,
      actions: [
        importing('back'),
        emptied(vhosts.queues, held.length + expiring),
        ctl('delete_vhost', vhosts.shovels),
        ctl('delete_vhost', vhosts.queues),
      ],
    },
    {
      text: 'Start your own shovels again.',
      actions: ownShovels.map((shovel) => evalCommand('startShovel', shovel.vhost, shovel.name)),
    },
    {
      text: 'Start the applications. One that declares a moved queue itself must now do so with "x-queue-type": "quorum", or the broker closes its channel with PRECONDITION_FAILED.',
      actions: [{ kind: 'start', vhost }],
    },
    {
      text: 'Delete the temporary exchanges. If a consumer retries a message by publishing it to the exchange that it came through, first let it work off the messages that were moved.',
      actions: [evalCommand('deleteExchanges', vhost, prefix), bound(vhost, 0)],
    },
  ];
  const wayBack = `Until you declare the quorum queues, you can delete the vhost ${vhosts.shovels} if it is there, and import backup.json, which brings back the old queues and policies and starts your own shovels. Then go on from the import of move-${number}-routes.json. After that, going back is a move like this one in the other direction.`;
  const title = `Move ${counted(moving.length, 'queue')} of the vhost ${vhost}`;
  return { stage: { title, parts: parts.filter(({ actions }) => actions.length > 0), wayBack }, files };
}
