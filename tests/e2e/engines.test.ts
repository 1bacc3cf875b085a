// These start engines of their own, each in a network namespace with no route out, which takes root on Debian.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { cachePath } from '../../src/engine/cache.js';
import { clientFor, silenceOf } from '../../src/engine/endpoint.js';
import { condaRef } from '../../src/engine/images.js';
import { privateEndpoint } from '../../src/engine/private-engine.js';
import { waitFor } from '../../src/wait.js';
import { BIN, checkOf, clusterOf, docker, lab, scenarioFile, scratch } from './lab.js';

const isPrivate = process.env.LAB_TEST_ENGINE === privateEndpoint().host;

const TINY = `
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps: [{ publish: { to: orders, count: 10 } }]
`;

test.runIf(isPrivate)(
  'a private engine installs only when allowed, starts again after kill -9, and stops on down',
  async () => {
    const env = { XDG_CACHE_HOME: scratch() };
    onTestFinished(() => lab(['down'], env));
    const cache = join(env.XDG_CACHE_HOME, 'quorum-lab');
    const args = ['run', scenarioFile(TINY), '--out', scratch()];
    const refused = await lab([...args, '--no-install'], env);
    expect(refused.exitCode).toBe(3);
    expect(refused.stdout + refused.stderr).toMatch(/installing\s+was\s+not\s+allowed/);
    expect(existsSync(join(cache, 'bin'))).toBe(false);

    if (existsSync(cachePath('bin'))) symlinkSync(cachePath('bin'), join(cache, 'bin'));
    const startEngine = async () => {
      const { exitCode, stderr } = await lab([...args, '--image', 'localhost:1/absent:1'], env);
      // An image that was named is never substituted.
      expect([exitCode, stderr]).toEqual([3, expect.stringContaining('could not pull localhost:1/absent:1')]);
      const socket = /unix:\/\/(\S+)/.exec(stderr)[1];
      return Number(readFileSync(join(dirname(socket), 'docker.pid'), 'utf8'));
    };
    const isAlive = (pid) => existsSync(`/proc/${pid}/ns/net`);

    const first = await startEngine();
    expect(readFileSync(`/proc/${first}/net/route`, 'utf8')).not.toMatch(/^\S+\t00000000\t/m);
    process.kill(first, 'SIGKILL');
    await waitFor(() => !isAlive(first), { what: 'death of the engine', ms: 30_000 });
    const second = await startEngine();
    expect(second).not.toBe(first);
    expect((await lab(['down'], env)).stdout).toContain('Stopped the private engine');
    expect(isAlive(second)).toBe(false);
    expect((await lab(['down'], env)).stderr).toBe('');

    // The containers of a killed engine run on, so `down` must ask it.
    const third = await startEngine();
    process.kill(third, 'SIGKILL');
    await waitFor(() => !isAlive(third), { what: 'death of the engine', ms: 30_000 });
    expect((await lab(['down'], env)).stdout).toContain('Stopped the private engine');
  },
);

/** An ordinary engine whose Docker Hub is Debian's docker-registry, on the loopback of their own namespace. */
async function engineWithRegistry() {
  const folder = mkdtempSync(join(tmpdir(), 'registry-'));
  const children = [];
  onTestFinished(async () => {
    for (const child of children.reverse()) {
      child.kill('SIGTERM');
      await child;
    }
    rmSync(folder, { recursive: true, force: true });
  });
  const background = (program, args) => {
    children.push(execa(program, args, { reject: false, stdio: 'ignore', forceKillAfterDelay: 60_000 }));
    return children.at(-1);
  };

  // Unpacked, not installed: the package would start a registry on every address of the machine.
  const download = () => execa('apt-get', ['download', 'docker-registry'], { cwd: folder });
  await download().catch(() => execa('apt-get', ['update'], { reject: false }).then(download));
  await execa('dpkg', ['--extract', readdirSync(folder)[0], 'unpacked'], { cwd: folder });
  const settings = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: join(folder, 'blobs') } },
    http: { addr: '127.0.0.1:5000' },
  };
  writeFileSync(join(folder, 'registry.yml'), JSON.stringify(settings));
  const registry = [join(folder, 'unpacked/usr/bin/docker-registry'), 'serve', join(folder, 'registry.yml')];
  const { pid } = background('unshare', ['--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...registry]);
  await waitFor(() => readFileSync(`/proc/${pid}/comm`, 'utf8').includes('docker-registry'), {
    what: 'registry',
    ms: 30_000,
  });

  const endpoint = { host: `unix://${folder}/docker.sock`, source: 'this test' };
  const enter = [`--net=/proc/${pid}/ns/net`];
  const paths = { 'data-root': join(folder, 'data'), 'exec-root': join(folder, 'exec'), pidfile: join(folder, 'pid') };
  writeFileSync(
    join(folder, 'daemon.json'),
    JSON.stringify({ ...paths, hosts: [endpoint.host], 'registry-mirrors': ['http://127.0.0.1:5000'] }),
  );
  background('nsenter', [...enter, 'dockerd', '--config-file', join(folder, 'daemon.json')]);
  await waitFor(async () => (await silenceOf(endpoint)) === undefined, { what: 'engine', ms: 120_000 });
  return { endpoint, enter, engine: clientFor(endpoint) };
}

/** A way to the engine that can be cut, which to the lab is the engine's death. */
function cuttableWayTo({ host }) {
  const path = join(scratch(), 'way.sock');
  const sockets = [];
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ path: host.replace('unix://', ''), allowHalfOpen: true });
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
  }).listen(path);
  const cut = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  return { host: `unix://${path}`, cut };
}

test.runIf(isPrivate)(
  'an ordinary engine pulls the official names from its registry, and its death in mid-run blames no broker',
  async () => {
    const { endpoint, enter, engine } = await engineWithRegistry();
    const broker = await docker.getImage(condaRef('4.2.5')).inspect();
    const bases = await docker.listImages({ filters: { reference: ['quorum-lab/debian'] } });
    const [base] = bases.toSorted((a, b) => b.Created - a.Created);
    for (const [id, repo, tag] of [
      [base.Id, '127.0.0.1:5000/library/debian', 'bookworm-slim'],
      [broker.Id, '127.0.0.1:5000/library/rabbitmq', '4.2.5-management'],
    ]) {
      await text(await engine.loadImage(await docker.getImage(id).get()));
      await engine.getImage(id).tag({ repo, tag });
      expect(await text(await engine.getImage(repo).push({ tag, authconfig: {} }))).not.toContain('"error"');
    }
    for (const id of [broker.Id, base.Id]) await engine.getImage(id).remove({ force: true });
    expect(await engine.listImages()).toEqual([]);

    const cache = join(scratch(), 'quorum-lab');
    mkdirSync(cache);
    if (existsSync(cachePath('bin'))) symlinkSync(cachePath('bin'), join(cache, 'bin'));
    const inside = (host, ...args) =>
      execa('nsenter', [...enter, process.execPath, BIN, ...args], {
        reject: false,
        env: { DOCKER_HOST: host, XDG_CACHE_HOME: dirname(cache) },
      });
    const runThrough = (host, yaml) =>
      inside(host, 'run', scenarioFile(yaml), '--json', '--no-install', '--out', scratch());
    const { exitCode, stdout, stderr } = await runThrough(endpoint.host, TINY);
    expect(exitCode, stdout + stderr).toBe(0);
    expect(stderr).toMatch(/Pulling rabbitmq:4.2.5-management.*Pulling debian:bookworm-slim.*Building the host image/s);
    expect(JSON.parse(stdout).runs[0].environment).toMatchObject({
      images: { broker: { ref: 'rabbitmq:4.2.5-management', id: broker.Id, origin: 'official' } },
      engine: { private: false },
    });
    expect(await engine.listContainers({ all: true })).toEqual([]);

    const way = cuttableWayTo(endpoint);
    const doomed = runThrough(way.host, TINY.replace('}]', '}, { sleep: 5m }]'));
    doomed.stderr.on('data', (chunk) => String(chunk).includes('Step 2/2') && way.cut());
    const orphaned = await doomed;
    expect(orphaned.exitCode, orphaned.stderr).toBe(3);
    const [result] = JSON.parse(orphaned.stdout).runs;
    expect(checkOf(result, 'run').detail).toMatch(/^The run broke off: the Docker engine no longer answers/);
    expect(result.queues.orders).toMatchObject({ confirmed: 10, lost: null });
    expect((await inside(endpoint.host, 'down')).stdout).toContain(`Removed ${clusterOf(result)}`);
    expect(await engine.listContainers({ all: true })).toEqual([]);
  },
);
