// What a node is told to do, through RabbitMQ's internals as they are from 3.13 to 4.3.
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';

/** Closes every client connection of the node from the broker's side, and returns how many it saw go. */
export function closeConnections(node: Node, signal?: AbortSignal): Promise<number> {
  const expression = `Watches = [{Pid, monitor(process, Pid)} || Pid <- rabbit_networking:local_connections()],
    [Try(fun() -> rabbit_reader:shutdown(Pid, "closed by a quorum-lab scenario") end) || {Pid, _} <- Watches],
    length([receive {'DOWN', Watch, _, _, _} -> gone after 35000 -> error(still_open) end || {_, Watch} <- Watches])`;
  return evaluate(node, expression, signal, 60);
}

/**
 * Writes out the tables in which the node notes its quorum queue members. Ra saves them only after half a second of
 * quiet, and a node killed before that comes back without the member and its confirmed messages (see ra_directory).
 */
export async function saveRegistry(node: Node, signal?: AbortSignal): Promise<void> {
  await evaluate(node, '[ok = dets:sync(Table) || Table <- dets:all()], ok', signal);
}

/** Deletes every vhost, and with it its queues, messages, exchanges, bindings, policies and connections. */
export async function deleteVhosts(node: Node, signal?: AbortSignal): Promise<void> {
  const expression =
    '[ok = rabbit_vhost:delete(Name, <<"lab">>) || Name <- rabbit_vhost:list_names()], [] = rabbit_vhost:list_names(), ok';
  await evaluate(node, expression, signal, 120);
}
