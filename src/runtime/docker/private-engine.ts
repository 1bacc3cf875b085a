import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EnvironmentError } from '../../base/errors.js';
import { AbortError, waitFor } from '../../base/wait.js';
import { cachePath, exclusively } from '../cache.js';
import { livenessOf, ownerToken } from '../owner.js';
import type { SetUp } from '../set-up.js';
import { type EngineEndpoint, silenceOf } from './endpoint.js';

/** The programs that a private engine takes, each with its Debian package. */
export const ENGINE_PACKAGES = {
  dockerd: 'docker.io',
  iptables: 'iptables',
  ip: 'iproute2',
  unshare: 'util-linux',
  nsenter: 'util-linux',
};

/** Sockets cannot live in the cache, whose path may be longer than a socket's can be. Each cache has its own engine. */
function runPath(...parts: string[]): string {
  return join('/run/quorum-lab', createHash('sha256').update(cachePath()).digest('hex').slice(0, 8), ...parts);
}

export function privateEndpoint(): EngineEndpoint {
  return { host: `unix://${runPath('docker.sock')}`, source: "the lab's private engine" };
}

function readOrEmpty(file: string): string {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}

export function privateEnginePid(): number | undefined {
  const token = readOrEmpty(runPath('engine.json'));
  return livenessOf(token) === 'alive' ? (JSON.parse(token) as { pid: number }).pid : undefined;
}

/** An engine that is stopped removes its pid file. One that is killed leaves that, and its containers running. */
export function wasPrivateEngineKilled(): boolean {
  return privateEnginePid() === undefined && existsSync(runPath('docker.pid'));
}

/**
 * The engine gets a network namespace of its own with no route out. So it leaves the machine's firewall alone, and no
 * packet for a dead container can leave. With no userland proxy, the relay is the only hop between client and broker.
 * Its mounts are its own too, so that none stays in the cache if it is killed.
 */
function launch(): void {
  mkdirSync(runPath(), { recursive: true, mode: 0o700 });
  for (const stale of ['docker.pid', 'exec/containerd/containerd.pid']) rmSync(runPath(stale), { force: true });
  writeFileSync(runPath('daemon.json'), '{}');
  const dockerd = [
    ['--host', privateEndpoint().host],
    ['--config-file', runPath('daemon.json')],
    ['--pidfile', runPath('docker.pid')],
    ['--exec-root', runPath('exec')],
    ['--data-root', cachePath('engine')],
    ['--userland-proxy=false'],
  ].flat();
  const log = openSync(cachePath('engine.log'), 'w');
  const child = spawn(
    'unshare',
    [
      '--net',
      '--mount',
      '--propagation',
      'slave',
      'sh',
      '-c',
      'ip link set lo up && exec dockerd "$@"',
      'sh',
      ...dockerd,
    ],
    {
      cwd: '/',
      detached: true,
      stdio: ['ignore', log, log],
      env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    },
  );
  child.on('error', () => {}).unref();
  closeSync(log);
  if (child.pid !== undefined) writeFileSync(runPath('engine.json'), ownerToken(child.pid));
}

/** Starts the private engine unless it runs, and marks this process as its user. Returns whether it had to start. */
export function startPrivateEngine(setUp: SetUp): Promise<boolean> {
  return exclusively(setUp, async () => {
    const isStarting = privateEnginePid() === undefined;
    if (isStarting) {
      setUp.note('Starting a private Docker engine, in a network namespace with no route out');
      launch();
    }
    await waitFor(
      async () => {
        const silence = await silenceOf(privateEndpoint());
        if (silence === undefined) return true;
        if (privateEnginePid() !== undefined) throw new Error(silence);
        const lastWords = readOrEmpty(cachePath('engine.log')).trim().split('\n').slice(-3).join('\n');
        throw new AbortError(`the private engine did not start (see ${cachePath('engine.log')}):\n${lastWords}`);
      },
      { what: `answer from the private engine (see ${cachePath('engine.log')})`, ms: 120_000, signal: setUp.signal },
    );
    mkdirSync(runPath('users'), { recursive: true });
    otherUsers();
    writeFileSync(runPath('users', String(process.pid)), ownerToken());
    return isStarting;
  });
}

/** Counts the other labs that are using the engine, and forgets those that have ended. */
function otherUsers(): number {
  const files = existsSync(runPath('users')) ? readdirSync(runPath('users')) : [];
  return files.filter((file) => {
    const isAlive = livenessOf(readOrEmpty(runPath('users', file))) === 'alive';
    if (!isAlive) rmSync(runPath('users', file), { force: true });
    return isAlive && file !== String(process.pid);
  }).length;
}

export function stopPrivateEngine(setUp: SetUp): Promise<'stopped' | 'in use' | 'not running'> {
  return exclusively(setUp, async () => {
    const pid = privateEnginePid();
    if (pid === undefined) return 'not running';
    if (otherUsers() > 0) return 'in use';
    process.kill(pid, 'SIGTERM');
    // An engine that is still closing would delete its successor's socket.
    await waitFor(() => privateEnginePid() === undefined, { what: 'exit of the private engine', ms: 60_000 });
    return 'stopped';
  });
}

export function privateNamespace(): string {
  const pid = privateEnginePid();
  if (pid === undefined) throw new EnvironmentError('the private engine is no longer running');
  return `/proc/${pid}/ns/net`;
}
