// How many publishes a node has taken in and not answered.
import { loadDriver } from '../clients/connect.js';
import type { ClientProtocol } from '../scenario/protocols.js';
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';
import { unconfirmed } from './probes.js';

/** `isHeldBack` if the node's flow control lets no more in on that connection. */
type Arrivals = { connection: string; count: number; isHeldBack?: boolean }[];

/** A connection that does not say, or that is no publisher's, is left out. It then proves nothing. */
export async function arrivals(node: Node, protocol: ClientProtocol, signal: AbortSignal): Promise<Arrivals> {
  const query = (await loadDriver(protocol)).arrivals;
  if (!query) return unconfirmed(node, signal);
  const { all, each } = query;
  const expression = `Watches = [spawn_monitor(fun() -> exit(try {answer, begin ${each} end} catch _:_ -> none end) end) || Pid <- ${all}],
    [timer:kill_after(3000, Asker) || {Asker, _} <- Watches],
    [#{connection => Connection, count => Count, isHeldBack => IsHeldBack} || {_, Watch} <- Watches,
      {answer, {Connection, Count, IsHeldBack}} <- [receive {'DOWN', Watch, _, _, Answer} -> Answer end], is_binary(Connection), is_integer(Count)]`;
  return evaluate(node, expression, signal);
}
