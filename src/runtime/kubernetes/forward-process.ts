// The process that forward.ts starts. Each connection finds its pod by name, so a port outlives a pod's replacement.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { PortForward } from '@kubernetes/client-node';
import { LOOPBACK } from '../../scenario/endpoint.js';
import { CLUSTER } from '../standing.js';
import { Api, call, type KubernetesError, unlessNotFound } from './api.js';
import { BEAT_MS, type Forwarding, type Word } from './forward.js';
import { HEADLESS_SERVICE } from './manifests.js';

const LOOK_MS = 5000;
/** A cluster that has been out of reach for an hour is taken to be gone. */
const MOST_SILENT_LOOKS = 720;
/** Proxies before an API server end a connection that is idle for a minute. */
const PING_MS = 20_000;

const { context, namespace, cluster, targets, outlives } = JSON.parse(process.argv[2] ?? '') as Forwarding;
const api = new Api(context);

/** Whether a tunnel failed because its pod is not there, or not running. Otherwise it was the API server, or the network. */
async function isPodsFault(name: string, reason: string): Promise<boolean> {
  if (/server response: (400|404)$/.test(reason)) return true;
  // A proxy on the way gives these answers too.
  if (!/server response: (500|503)$/.test(reason)) return false;
  const pod = await call('read a pod', api.core.readNamespacedPod({ namespace, name })).catch(unlessNotFound);
  return pod?.status?.phase !== 'Running' || pod.metadata?.deletionTimestamp !== undefined;
}

function say(word: Word): void {
  if (process.connected) process.send?.(word, () => {});
}

async function carry(client: Socket, pod: string, port: number): Promise<void> {
  const tunnel = await new PortForward(api.config).portForward(namespace, pod, [port], client, null, client);
  if (typeof tunnel === 'function') return;
  const pings = setInterval(() => tunnel.ping(), PING_MS);
  tunnel.on('close', () => {
    clearInterval(pings);
    client.end();
  });
  if (client.destroyed) tunnel.close();
  client.on('close', () => tunnel.close());
}

const ports = targets.map(async ({ pod, port }) => {
  const server = createServer({ noDelay: true }, (client) => {
    client.on('error', () => {});
    call('forward a port', carry(client, pod, port)).catch(async ({ reason }: KubernetesError) => {
      if (!(await isPodsFault(pod, reason).catch(() => false))) say({ failure: reason });
      client.destroy();
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
});
say({ ports: await Promise.all(ports) });

async function beat(): Promise<void> {
  await api.version().then(
    () => say({ beat: true }),
    () => undefined,
  );
  if (process.connected) setTimeout(beat, BEAT_MS);
}
void beat();

let silentLooks = 0;
async function look(): Promise<void> {
  const asked = api.core.readNamespacedService({ namespace, name: HEADLESS_SERVICE });
  const service = await call('look for the cluster', asked).catch(unlessNotFound);
  if (service?.metadata?.labels?.[CLUSTER] !== cluster) process.exit();
  silentLooks = 0;
}

if (outlives) setInterval(() => look().catch(() => ++silentLooks >= MOST_SILENT_LOOKS && process.exit()), LOOK_MS);
else if (process.connected) process.on('disconnect', () => process.exit());
else process.exit();
