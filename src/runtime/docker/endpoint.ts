import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type Docker from 'dockerode';
import { codeOf, messageOf } from '../../base/errors.js';
import { withDeadline } from '../../base/wait.js';
import { findProgram, runProgram } from '../set-up.js';

const require = createRequire(import.meta.url);

export interface EngineEndpoint {
  /** As DOCKER_HOST would have it. */
  readonly host: string;
  readonly source: string;
}

export interface Search {
  readonly found: EngineEndpoint | undefined;
  /** Each place where no Docker engine answered, and why. */
  readonly tried: readonly string[];
  /** DOCKER_HOST is set, so no other engine may stand in for it. */
  readonly isPinned: boolean;
}

/** dockerode reads DOCKER_HOST by itself and knows no contexts, so it is told exactly what Compose will be told. */
export function clientFor({ host }: EngineEndpoint): Docker {
  // It brings gRPC and SSH with it. Loaded only now, that takes place while Compose is being looked for.
  const Client: typeof Docker = require('dockerode');
  const socketPath = /^(?:unix|npipe):\/\/(.+)/.exec(host)?.[1];
  if (socketPath) return new Client({ socketPath, host: undefined, protocol: 'http' });
  const url = new URL(host.includes('://') ? host : `tcp://${host}`);
  if (url.protocol === 'ssh:' || !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
    throw new Error("it is on another machine, and a cluster's ports are published on the engine's loopback only");
  }
  const address = { host: url.hostname, port: Number(url.port || 2375) };
  if (!process.env.DOCKER_TLS_VERIFY) return new Client({ ...address, protocol: 'http' });
  const pem = (name: string): Buffer =>
    readFileSync(join(process.env.DOCKER_CERT_PATH ?? join(homedir(), '.docker'), name));
  return new Client({ ...address, protocol: 'https', ca: pem('ca.pem'), cert: pem('cert.pem'), key: pem('key.pem') });
}

/**
 * Resolves to why no Docker engine answers there, or to undefined if one does. Podman speaks the same API, but a
 * container that joins another's network does not get its host name, so each broker would be rabbit@<container id>.
 */
export async function silenceOf(endpoint: EngineEndpoint): Promise<string | undefined> {
  const causes: Record<string, string> = {
    ENOENT: 'no such socket',
    ECONNREFUSED: 'nothing listens there',
    EACCES: 'permission denied (is this user in the docker group?)',
  };
  try {
    const { Components } = await withDeadline(clientFor(endpoint).version(), { what: 'answer', ms: 15_000 });
    const podman = Components?.find(({ Name }) => Name === 'Podman Engine');
    return podman && `it is Podman ${podman.Version}, and the lab runs only on Docker`;
  } catch (error) {
    return causes[codeOf(error) ?? ''] ?? messageOf(error);
  }
}

/** Where Docker Desktop, Colima, OrbStack and Rancher Desktop put the sockets of their VMs. */
function vmSockets(): string[] {
  return ['.docker/run', '.docker/desktop', '.colima/default', '.orbstack/run', '.rd'].map((folder) =>
    join(homedir(), folder, 'docker.sock'),
  );
}

/** Any other socket, or a port, may be a tunnel to another machine. */
export function isOwnVm({ host }: EngineEndpoint): boolean {
  if (host.startsWith('npipe:////./')) return true;
  const path = host.replace(/^unix:\/\//, '');
  return existsSync(path) && vmSockets().some((each) => existsSync(each) && realpathSync(each) === realpathSync(path));
}

async function candidates(): Promise<EngineEndpoint[]> {
  const inspect = ['docker', 'context', 'inspect', '--format', '{{.Endpoints.docker.Host}}'];
  const context = findProgram('docker') ? await runProgram(inspect, { ms: 10_000 }).catch(() => '') : '';
  const runtime = process.env.XDG_RUNTIME_DIR;
  const sockets = [
    '/var/run/docker.sock',
    ...(runtime ? [join(runtime, 'docker.sock')] : []),
    ...vmSockets(),
    // Only so that someone who has nothing else is told why it will not do.
    ...(runtime ? [join(runtime, 'podman', 'podman.sock')] : []),
  ];
  const usual =
    process.platform === 'win32' ? ['npipe:////./pipe/docker_engine'] : sockets.map((path) => `unix://${path}`);
  return [
    ...(context ? [{ host: context, source: 'the current context' }] : []),
    ...usual.filter((host) => host !== context).map((host) => ({ host, source: 'a usual socket' })),
  ];
}

/** The one engine that the user allows, if they named one. */
export function pinnedHost(): string | undefined {
  return process.env.DOCKER_HOST || undefined;
}

export async function firstDockerOf(endpoints: readonly EngineEndpoint[]): Promise<Omit<Search, 'isPinned'>> {
  const tried: string[] = [];
  for (const endpoint of endpoints) {
    const silence = await silenceOf(endpoint);
    if (silence === undefined) return { found: endpoint, tried };
    tried.push(`${endpoint.host} (${endpoint.source}): ${silence}`);
  }
  return { found: undefined, tried };
}

export async function searchForEngine(): Promise<Search> {
  const pinned = pinnedHost();
  const endpoints = pinned ? [{ host: pinned, source: 'DOCKER_HOST' }] : await candidates();
  return { ...(await firstDockerOf(endpoints)), isPinned: Boolean(pinned) };
}
