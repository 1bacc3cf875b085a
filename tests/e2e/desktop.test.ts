// The real engine and Compose, behind a proxy that misbehaves as Docker Desktop has been reported to.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor } from '../../src/base/wait.js';
import { ComposeDeployment } from '../../src/runtime/docker/deployment.js';
import { clientFor } from '../../src/runtime/docker/endpoint.js';
import { findEngine } from '../../src/runtime/docker/engine.js';
import { Images } from '../../src/runtime/docker/images.js';
import { docker, remainsOf, scratch } from './lab.js';

const SOCKET = /^unix:\/\/(.+)/.exec(process.env.LAB_TEST_ENGINE)?.[1];

async function desktop() {
  const seen = { refusals: [], cuts: 0, looks: new Map() };
  let isTaken = true;
  const hide = (container) => {
    const looks = (seen.looks.get(container.Id) ?? 0) + 1;
    seen.looks.set(container.Id, looks);
    for (const [port, [{ HostPort }]] of Object.entries(container.HostConfig.PortBindings ?? {}))
      if (looks <= 5 || !Number(HostPort)) container.NetworkSettings.Ports[port] = [];
    return container;
  };
  const server = createServer(async (near, response) => {
    const { method, url: path } = near;
    let body = await buffer(near);
    if (isTaken && /\/containers\/create.*host1/.test(path)) {
      isTaken = false;
      const created = JSON.parse(body);
      created.HostConfig.PortBindings['15672/tcp'] = created.HostConfig.PortBindings['5672/tcp'];
      body = Buffer.from(JSON.stringify(created));
    }
    const headers = { host: 'engine', 'content-type': 'application/json', 'content-length': body.length };
    const sent = request({ socketPath: SOCKET, method, path, headers, agent: false }).end(body);
    const [far] = await once(sent, 'response');
    response.on('close', () => far.destroy());
    far.on('error', () => {});
    if (/\/logs.*follow=true/.test(path)) {
      response.writeHead(far.statusCode).flushHeaders();
      // Each stream ends somewhere within a line, and carries a little more than the last.
      let room = 3000 * (seen.cuts + 1);
      for await (const chunk of far) {
        response.write(chunk.subarray(0, room));
        room -= chunk.length;
        if (room > 0) continue;
        seen.cuts++;
        break;
      }
      return response.end();
    }
    let answer = await buffer(far);
    if (far.statusCode === 500) seen.refusals.push(String(answer));
    if (far.statusCode === 200 && /\/containers\/[^/]+\/json/.test(path))
      answer = JSON.stringify(hide(JSON.parse(answer)));
    const { 'content-length': _, 'transfer-encoding': __, ...rest } = far.headers;
    return response.writeHead(far.statusCode, rest).end(answer);
  }).listen(join(scratch(), 'desktop.sock'));
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { endpoint: { host: `unix://${server.address()}`, source: 'this test' }, seen };
}

test.runIf(SOCKET)('ports that are late, never chosen or taken, and a log that keeps ending, do no harm', async () => {
  const real = await findEngine();
  const { endpoint, seen } = await desktop();
  const engine = { ...real, endpoint, docker: clientFor(endpoint) };
  const images = new Images(real, { signal: new AbortController().signal, note() {} });
  const [host, broker] = [await images.onDebian('host'), await images.broker('4.2.5')];
  const id = `quorum-lab-${randomBytes(4).toString('hex')}`;
  const made = new ComposeDeployment(engine, id);
  try {
    // Prometheus's container only idles, so any image will do.
    const plan = { nodes: ['n1'], images: { host, broker, prometheus: host }, capabilities: [], keep: false };
    const variables = { QUORUM_LAB_CONF: 'log.console = true', QUORUM_LAB_PLUGINS: '[rabbitmq_management].' };
    await made.up({ ...plan, hasPluginPorts: true, variables });
    expect(seen.refusals).toContainEqual(expect.stringMatching(/port is already allocated|address already in use/));

    const [machine] = made.machines;
    const lines = [];
    const log = await machine.readLog({ since: 0, follow: true }, (line) => lines.push(line));
    await waitFor(() => lines.some((line) => line.includes('Server startup complete')), { what: 'boot', ms: 180_000 });

    seen.looks.clear();
    const attached = new ComposeDeployment(engine, id);
    await attached.attach();
    for (const { machines, sidecars } of [made, attached]) {
      expect(Object.keys(machines[0].ports)).toEqual(['amqp091', 'amqp10', 'mqtt', 'stream', 'management']);
      expect(sidecars.prometheus.port).toBeGreaterThan(0);
      const page = await fetch(`http://127.0.0.1:${machines[0].ports.management}/`);
      expect(await page.text()).toContain('RabbitMQ');
    }

    await machine.stop(60);
    await log.ended;
    const whole = [];
    const frames = await docker.getContainer(`${id}-n1-1`).logs({ stdout: true, stderr: true });
    for (let at = 0; at < frames.length; at += 8 + frames.readUInt32BE(at + 4))
      whole.push(frames.toString('utf8', at + 8, at + 8 + frames.readUInt32BE(at + 4)));
    expect(lines).toEqual(whole.join('').split(/\r?\n/).slice(0, -1));
    expect(seen.cuts).toBeGreaterThan(1);
  } finally {
    await made.remove(async () => {});
  }
  expect(await remainsOf(id)).toEqual([]);
});
