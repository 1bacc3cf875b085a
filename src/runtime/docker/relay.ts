import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { packagePath } from '../../base/package.js';
import { withDeadline } from '../../base/wait.js';
import { privateEndpoint, privateNamespace } from './private-engine.js';

/**
 * Makes ports on the private engine's loopback reachable on this machine's. The listening sockets are opened here and
 * handed to a process inside the engine's namespace, so no interface or route joins the two.
 * That process ends when the Docker network named `network` does, or with this one if `until` says so. Returns the
 * outer ports, in the order of `ports`.
 */
export async function relay(ports: readonly number[], network: string, until: 'removal' | 'exit'): Promise<number[]> {
  const script = packagePath('dist', 'runtime', 'docker', 'relay-process.js');
  const socket = privateEndpoint().host.replace('unix://', '');
  const child = spawn('nsenter', [`--net=${privateNamespace()}`, process.execPath, script, socket, network, until], {
    cwd: '/',
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: { PATH: process.env.PATH },
  });
  try {
    const outer: number[] = [];
    for (const port of ports) {
      const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
      try {
        await once(server, 'listening');
        outer.push((server.address() as AddressInfo).port);
        child.send(port, server);
        await withDeadline(once(child, 'message'), { what: 'answer from the port relay', ms: 30_000 });
      } finally {
        server.close();
      }
    }
    return outer;
  } finally {
    if (child.connected && until === 'removal') child.disconnect();
    else child.channel?.unref();
    child.unref();
  }
}
