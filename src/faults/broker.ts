// Faults that the broker is told to bring on itself.

import { EnvironmentError } from '../base/errors.js';
import { counted } from '../base/formatting.js';
import { settleAll } from '../base/wait.js';
import { evaluate } from '../cluster/evaluate.js';
import type { Node } from '../cluster/node.js';
import { type FaultHandlers, onOrOff } from './handler.js';

/** Closes every client connection of the node from the broker's side, and returns how many it saw go. */
export function closeConnections(node: Node, signal?: AbortSignal): Promise<number> {
  const expression = `Why = "closed by a quorum-lab scenario",
    {Amqp, Others} = {rabbit_networking:local_connections(), rabbit_networking:local_non_amqp_connections()},
    Watches = [{Pid, monitor(process, Pid)} || Pid <- Amqp ++ Others],
    [Try(fun() -> rabbit_reader:shutdown(Pid, Why) end) || Pid <- Amqp],
    [Pid ! {shutdown, Why} || Pid <- Others],
    length([receive {'DOWN', Watch, _, _, _} -> gone after 35000 -> error(still_open) end || {_, Watch} <- Watches])`;
  return evaluate(node, expression, signal, 60);
}

const IS_DRAINED = 'rabbit_maintenance:is_being_drained_local_read(node())';
/**
 * Without a majority a node cannot write down that it is drained, and yet turns its clients away. So it also keeps a mark
 * in its own memory.
 */
const MARK = 'quorum_lab_drained';
/** A node that is booting is not asked for its metadata. */
const HAS_BEEN_DRAINED = `persistent_term:get(${MARK}, false) orelse (rabbit:is_running() andalso ${IS_DRAINED})`;
/** A node hands over each queue that it leads before it is drained. */
const DRAIN_SECONDS = 180;

export const brokerFaults: FaultHandlers<'disconnect' | 'drain'> = {
  disconnect: {
    async inject({ nodes }, { signal }) {
      const counts = await settleAll(nodes.map((node) => closeConnections(node, signal)));
      const closed = counts.reduce((sum, count) => sum + count, 0);
      if (closed === 0) throw new EnvironmentError('there was no connection to close');
      return `${counted(closed, 'connection')} closed`;
    },
  },

  // What "rabbitmq-upgrade drain" and "revive" call.
  drain: {
    async isActive(node, { signal }, only) {
      if (node.state !== 'running') return false;
      const answer = evaluate<boolean>(node, HAS_BEEN_DRAINED, signal);
      // Whoever undoes one drain must not take a broker's silence for its end.
      return only ? answer : answer.catch(() => false);
    },
    ...onOrOff({
      async on(node, { signal }) {
        const isDrained = await evaluate(
          node,
          `persistent_term:put(${MARK}, true), ok = rabbit_maintenance:drain(), ${IS_DRAINED}`,
          signal,
          DRAIN_SECONDS,
        );
        if (!isDrained)
          throw new EnvironmentError(
            `${node.name} reported success, but did not record that it is in maintenance mode`,
          );
        return 'in maintenance mode';
      },
      async off(node, { signal }) {
        const isDrained = await evaluate(
          node,
          `ok = rabbit_maintenance:revive(), persistent_term:erase(${MARK}), ${IS_DRAINED}`,
          signal,
          DRAIN_SECONDS,
        );
        if (isDrained) throw new EnvironmentError(`${node.name} is still in maintenance mode`);
        return 'out of maintenance mode';
      },
    }),
  },
};
