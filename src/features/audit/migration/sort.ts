// What becomes of each queue, after RabbitMQ's guide "Migrate your Mirrored Classic Queues to Quorum Queues".

import type { FieldTable } from '../../../base/field-table.js';
import { listed, printable } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { ownerOf } from '../../../definitions/model/frameworks.js';
import { keyOf } from '../../../definitions/model/keys.js';
import { without } from '../../../definitions/model/policies.js';
import { isMirrored, type ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { name as scenarioName } from '../../../scenario/values.js';
import { queuesAfterDelay } from './delayed.js';

export interface SortedQueue {
  readonly queue: ResolvedQueue;
  readonly group: 'convert' | 'change' | 'leave';
  /** The runbook makes a quorum queue of it, and moves its messages. */
  readonly moves: boolean;
  /** Why it is in its group, and what its application must do. */
  readonly reason: string;
  /** Its arguments in the corrected definitions. Undefined if it is left out of them. */
  readonly arguments: FieldTable | undefined;
}

/** A queue that expires sooner than this could do so while its applications are stopped. */
export const TEMPORARY_MS = 3_600_000;

/** Whether a runbook can show the name as it is. One from which a URI's credentials were taken is not the real one. */
export function canBeWritten(name: string): boolean {
  return printable(name) === name && !/[\n\t]|:\/\/.*redacted/.test(name);
}

function hasPlainName({ name, vhost }: ResolvedQueue): boolean {
  return [name, vhost].every((each) => canBeWritten(each) && scenarioName.safeParse(each).success);
}

/** Whether a queue that stays is sure to be there, when a move has emptied it, to take its messages back. */
export function canBeHeld({ queue, arguments: args }: SortedQueue): boolean {
  return args !== undefined && (queue.expiresMs ?? Infinity) >= TEMPORARY_MS && hasPlainName(queue);
}

function quoted(keys: readonly string[]): string {
  return listed(keys.map((key) => `"${key}"`));
}

/** The arguments that a queue of this type does not take on this version, or takes only as a deprecated feature. */
function unfitArguments({ arguments: args }: ResolvedQueue, type: ResolvedQueue['type'], version: string): string[] {
  return Object.keys(args).filter((argument) => {
    const key = argument.startsWith('x-') ? keyOf(argument.slice(2), version) : undefined;
    if (!key?.argument) return false;
    if (!key.argument.includes(type)) return !key.isIgnoredByOthers;
    return key.feature !== undefined || !(key.argumentValues ?? key.values).accepts(args[argument]);
  });
}

function obstacleTo(queue: ResolvedQueue, isAfterDelay: boolean): string | undefined {
  const { arguments: args, overflow, expiresMs } = queue;
  if ('x-max-priority' in args)
    return 'A quorum queue does not take "x-max-priority". Use a quorum queue for each priority, or the priorities that quorum queues have of their own from 4.0 on.';
  if (overflow === 'reject-publish-dlx')
    return 'A quorum queue has no "reject-publish-dlx". Use "reject-publish", and have the publisher send a refused message elsewhere.';
  if ((expiresMs ?? Infinity) < TEMPORARY_MS)
    return 'It expires within an hour of its last use, so it could vanish in the middle of a move. Have its application declare it as a quorum queue, if it must be replicated.';
  if (isAfterDelay)
    return 'An "x-delayed-message" exchange leads to it, and would drop a message that falls due while the queue is deleted. Bind a new quorum queue in its place, and let this one run empty.';
  if (!hasPlainName(queue))
    return 'Its name, or that of its vhost, cannot be written in a command. Move its application to a quorum queue with a plain name.';
  return undefined;
}

function sortOne(
  queue: ResolvedQueue,
  { isExclusive, isAfterDelay }: Record<'isExclusive' | 'isAfterDelay', boolean>,
  from: Broker,
  to: Broker,
): Omit<SortedQueue, 'queue'> {
  const leftOut = (group: SortedQueue['group'], reason: string): Omit<SortedQueue, 'queue'> => ({
    group,
    moves: false,
    reason,
    arguments: undefined,
  });
  if (queue.refusal !== undefined) return leftOut('change', `RabbitMQ ${from.version} refuses it: ${queue.refusal}.`);
  if (isExclusive)
    return leftOut(
      'change',
      'An exclusive queue ends with its connection, and cannot be a quorum queue. If its messages must outlast an upgrade of its node, declare it shared and durable.',
    );
  const owner = ownerOf(queue);
  if (owner !== undefined)
    return leftOut(
      'leave',
      `It ${owner === 'replies' ? 'carries replies' : `belongs to ${owner}`}, is temporary on purpose, and is declared again when its owner reconnects.`,
    );
  const obstacle = isMirrored(queue) ? obstacleTo(queue, isAfterDelay) : undefined;
  const isMovable = isMirrored(queue) && !queue.autoDelete && obstacle === undefined;
  if (!queue.durable && !isMovable)
    return leftOut(
      'change',
      'A shared non-durable queue is gone when its node is upgraded, and 4.3 refuses it by default. Declare it durable, or exclusive.',
    );
  if (queue.autoDelete)
    return isMirrored(queue)
      ? leftOut('change', 'A quorum queue cannot be auto-delete. If it must stay replicated, use "x-expires" instead.')
      : leftOut('leave', 'It is an auto-delete queue, which its application declares when it needs it.');

  const type = isMovable ? 'quorum' : queue.type;
  const isRefused = to.queues.get(idOf(queue))?.refusal !== undefined;
  const unfit = isMovable || isRefused ? unfitArguments(queue, type, to.version) : [];
  const args = {
    ...without(queue.arguments, (key) => unfit.includes(key)),
    ...(type !== 'classic' && { 'x-queue-type': type }),
  };
  // The relaxed check of a declaration compares neither the type, nor durability, nor such arguments.
  if (isMovable) {
    const changes = [
      ...(queue.durable ? [] : ['becomes durable']),
      ...(unfit.length > 0 ? [`loses ${quoted(unfit)}`] : []),
    ];
    const reason =
      changes.length > 0 ? `It is mirrored, and as a quorum queue it ${listed(changes)}.` : 'It is mirrored.';
    return { group: 'convert', moves: true, reason, arguments: args };
  }
  const reasons = [obstacle, unfit.length > 0 && `Its application must declare it without ${quoted(unfit)}.`];
  const reason = reasons.filter(Boolean).join(' ');
  if (reason !== '') return { group: 'change', moves: false, reason, arguments: args };
  if (type === 'classic' && from.nodes === 1 && 'ha-mode' in (queue.policy.policy?.definition ?? {}))
    return {
      group: 'leave',
      moves: false,
      reason:
        'Its policy asks for mirrors, but a cluster of one node has none, so it stays a classic queue and is not moved. If your cluster has more nodes, write the plan again with --nodes.',
      arguments: args,
    };
  const kind = { quorum: 'a quorum queue already', stream: 'a stream', classic: 'a classic queue on one node' }[type];
  return { group: 'leave', moves: false, reason: `It is ${kind}.`, arguments: args };
}

export function sortQueues({ broker, definitions }: Audited, target: Broker): SortedQueue[] {
  const written = new Map(definitions.queues.toReversed().map((each) => [idOf(each), each]));
  const afterDelay = queuesAfterDelay(broker);
  return [...broker.queues].map(([id, queue]) => ({
    queue,
    ...sortOne(
      queue,
      { isExclusive: written.get(id)?.exclusive ?? false, isAfterDelay: afterDelay.has(queue) },
      broker,
      target,
    ),
  }));
}
