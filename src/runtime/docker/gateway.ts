// The lab's end of cluster/helper/gateway.pl. The lab dials in, so nothing of its own listens beyond loopback, and an
// engine in a VM needs no way back to this machine.
import { connect, type Socket } from 'node:net';
import { LOOPBACK } from '../../scenario/endpoint.js';

const IDLE_CONNECTIONS = 16;
const REDIAL_MS = 50;
const PORT_BYTES = 2;

/** `ports` leads from each of the gateway's ports to one of this machine's loopback. Returns what ends it all. */
export function serveGateway(published: number, ports: ReadonlyMap<number, number>): () => void {
  const sockets = new Set<Socket>();
  let isOver = false;
  const dial = (port: number): Socket => {
    const socket = connect({ host: LOOPBACK, port, noDelay: true }).on('error', () => {});
    sockets.add(socket);
    return socket.on('close', () => sockets.delete(socket));
  };
  const join = (from: Socket, to: Socket): void => {
    from.allowHalfOpen = true;
    from.pipe(to);
    from.on('close', () => to.destroySoon());
  };
  const offer = (): void => {
    if (isOver) return;
    const idle = dial(published);
    const redial = (): unknown => setTimeout(offer, REDIAL_MS).unref();
    const taken = (): void => {
      const head: Buffer | null = idle.read(PORT_BYTES);
      const port = head?.length === PORT_BYTES ? ports.get(head.readUInt16BE()) : undefined;
      if (head !== null && port === undefined) idle.destroy();
      if (port === undefined) return;
      idle.off('readable', taken).off('close', redial);
      offer();
      const target = dial(port);
      join(idle, target);
      join(target, idle);
    };
    idle.on('readable', taken).on('close', redial);
  };
  for (let count = 0; count < IDLE_CONNECTIONS; count++) offer();
  return () => {
    isOver = true;
    for (const socket of sockets) socket.destroy();
  };
}
