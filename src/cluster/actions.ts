// What a node is told to do, through RabbitMQ's internals as they are from 3.13 to 4.3.
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';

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
