// What the broker drops by itself while a vhost's applications are stopped, or a node is.
import { timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { command, type Stage } from './runbook.js';

/** `queues` are those of `vhost`. The part comes before the stop, since only their consumers can empty them. */
export function checkOfExpiry(
  vhost: string,
  queues: readonly ResolvedQueue[],
  { deadLetters }: Audited,
): Stage['parts'] {
  const risks = new Map<ResolvedQueue, string>();
  for (const queue of queues) {
    const { expiresMs, messageTtlMs } = queue;
    const paths = deadLetters.get(queue);
    const isDropped = paths === undefined || paths.deadEnd !== undefined;
    const own = [
      ...(expiresMs === undefined ? [] : [`deleted after ${timeSpan(expiresMs)} without use`]),
      ...(messageTtlMs !== undefined && isDropped ? [`drops messages that are ${timeSpan(messageTtlMs)} old`] : []),
    ];
    if (own.length > 0) risks.set(queue, own.join(', and '));
  }
  // A delay queue would fill such a queue again after the check.
  const delays = queues.filter(({ messageTtlMs }) => messageTtlMs !== undefined);
  const feeding = grouped(
    delays.flatMap((source) => (deadLetters.get(source)?.targets ?? []).map((target) => ({ source, target }))),
    ({ target }) => target.name,
  );
  for (const { name } of risks.keys())
    for (const { source } of feeding.get(name) ?? [])
      if (!risks.has(source)) risks.set(source, `its messages expire into ${name}`);
  if (risks.size === 0) return [];

  const named = [...risks].map(([{ name }, risk]) => `${name} (${risk})`).join(', ');
  return [
    {
      text: `These queues can lose their messages while the applications are stopped: ${named}. Stop the publishers of this vhost now, and leave its consumers running. Repeat this command, and go on only when each of these queues has 0 messages or is no longer listed. If one does not run empty, first save the messages that you need elsewhere. A queue that expires takes its bindings along, so have it declared and bound again before its publishers start.`,
      // It has no "until", which counts lines: a queue that has expired already has none.
      actions: [command(['rabbitmqctl', 'list_queues', `--vhost=${vhost}`, 'name', 'messages', '--silent'])],
    },
  ];
}

/** Those whose messages expire into another queue, and are dropped if that is down just then. */
export function delayQueuesOf({ deadLetters }: Audited): ResolvedQueue[] {
  return [...deadLetters].flatMap(([queue, { targets }]) =>
    queue.messageTtlMs !== undefined && queue.deadLettering?.strategy === 'at-most-once' && targets.length > 0
      ? queue
      : [],
  );
}

/** Comes before a node stops. */
export function checkOfDelays(audited: Audited): Stage['parts'] {
  return [...grouped(delayQueuesOf(audited), ({ vhost }) => vhost)].map(([vhost, queues]) => ({
    text: `A message in these queues of the vhost ${vhost} is lost if it falls due while the queue that it goes to is down: ${queues.map(({ name }) => name).join(', ')}. Send them nothing until this stage is over. Repeat this command, and go on only when each has 0 messages.`,
    actions: [command(['rabbitmqctl', 'list_queues', `--vhost=${vhost}`, 'name', 'messages', '--silent'])],
  }));
}
