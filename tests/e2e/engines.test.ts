// Most of these start engines of their own, each in a network namespace with no route out, which takes root on Debian.
import { chmodSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor } from '../../src/base/wait.js';
import { cachePath } from '../../src/runtime/cache.js';
import { buildOf } from '../../src/runtime/docker/broker-build.js';
import { lackOf } from '../../src/runtime/docker/capabilities.js';
import { privateEndpoint } from '../../src/runtime/docker/private-engine.js';
import { checkOf, clusterOf, docker, hostImage, lab, scenarioFile, scratch } from './lab.js';
import { copyImage, ordinaryUser, ownMachine, plainDebian, startEngine, startRegistries } from './own-engine.js';

const isPrivate = process.env.LAB_TEST_ENGINE === privateEndpoint().host;

const TINY = `
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps: [{ publish: { to: orders, count: 10 } }]
`;

test('doctor finds the engine that the tests use', async () => {
  const { exitCode, stdout } = await lab(['doctor', '--json']);
  expect(exitCode).toBe(0);
  expect(JSON.parse(stdout).observations).toContainEqual({
    topic: 'engine',
    status: 'ok',
    detail: expect.stringContaining(process.env.LAB_TEST_ENGINE),
  });
});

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
    const startPrivate = async () => {
      const { exitCode, stderr } = await lab([...args, '--image', 'localhost:1/absent:1'], env);
      // An image that was named is never substituted.
      expect([exitCode, stderr]).toEqual([3, expect.stringContaining('could not pull localhost:1/absent:1')]);
      const socket = /unix:\/\/(\S+)/.exec(stderr)[1];
      return Number(readFileSync(join(dirname(socket), 'docker.pid'), 'utf8'));
    };
    const isAlive = (pid) => existsSync(`/proc/${pid}/ns/net`);

    const first = await startPrivate();
    expect(readFileSync(`/proc/${first}/net/route`, 'utf8')).not.toMatch(/^\S+\t00000000\t/m);
    process.kill(first, 'SIGKILL');
    await waitFor(() => !isAlive(first), { what: 'death of the engine', ms: 30_000 });
    const second = await startPrivate();
    expect(second).not.toBe(first);
    expect((await lab(['down'], env)).stdout).toContain('Stopped the private engine');
    expect(isAlive(second)).toBe(false);
    expect((await lab(['down'], env)).stderr).toBe('');

    // The containers of a killed engine run on, so `down` must ask it.
    const third = await startPrivate();
    process.kill(third, 'SIGKILL');
    await waitFor(() => !isAlive(third), { what: 'death of the engine', ms: 30_000 });
    expect((await lab(['down'], env)).stdout).toContain('Stopped the private engine');
  },
);

/** A way to the engine that can be cut, which to the lab is the engine's death. */
function cuttableWayTo({ host }, path) {
  const sockets = [];
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ path: host.replace('unix://', ''), allowHalfOpen: true });
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
  }).listen(path);
  chmodSync(path, 0o666);
  const cut = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  return { host: `unix://${path}`, cut };
}

// It builds a Debian and fills two registries, which is too slow for every change.
test.runIf(isPrivate && process.env.LAB_TEST_ENGINES === 'all')(
  "an ordinary user pulls with their login, builds the host image with apt-get and runs, and the engine's death blames no broker",
  async () => {
    const machine = await ownMachine();
    const login = { Username: 'tester', Secret: 'a test password' };
    await startRegistries(machine, login);
    const { endpoint, engine } = await startEngine(machine, { 'registry-mirrors': ['http://127.0.0.1:5000'] });
    const broker = await docker.getImage(buildOf('4.2.5').ref).inspect();
    await text(await engine.importImage(await plainDebian(machine), { repo: 'plain' }));
    await copyImage(broker.Id, engine);
    for (const [image, repo, tag] of [
      ['plain', '127.0.0.1:5000/library/debian', 'bookworm-slim'],
      [broker.Id, '127.0.0.1:5000/library/rabbitmq', '4.2.5-management'],
    ]) {
      await engine.getImage(image).tag({ repo, tag });
      expect(await text(await engine.getImage(repo).push({ tag, authconfig: {} }))).not.toContain('"error');
    }
    for (const { Id } of await engine.listImages()) await engine.getImage(Id).remove({ force: true });
    expect(await engine.listImages()).toEqual([]);

    const user = ordinaryUser(machine);
    const writable =
      'id -u; for dir in . .cache quorum-lab-runs lab /tmp /var/tmp /run; do [ ! -w $dir ] || echo $dir; done';
    expect((await user.execute(['sh', '-c', writable])).stdout).toBe('54321\n.cache\nquorum-lab-runs');
    const runThrough = (host, steps, ...flags) => {
      const file = user.write('scenario.yaml', TINY.replace('}]', `}, ${steps}]`));
      return user.lab(host, 'run', file, '--rabbitmq', '4.2.5', '--json', '--no-install', ...flags);
    };
    const { exitCode, stdout, stderr } = await runThrough(endpoint.host, '{ kill: n1 }');
    expect(exitCode, stdout + stderr).toBe(0);
    expect(stderr).toMatch(/Pulling rabbitmq:4.2.5-management.*Pulling debian:bookworm-slim.*Building the host image/s);
    const [passed] = JSON.parse(stdout).runs;
    expect(passed.queues.orders).toMatchObject({ confirmed: 10, processed: 10 });
    expect(passed.faults[0].fault).toBe('kill');
    expect(passed.environment).toMatchObject({
      images: { broker: { ref: 'rabbitmq:4.2.5-management', id: broker.Id, origin: 'official' } },
      engine: { private: false },
    });
    const expectNothingLeft = async () => {
      expect(await engine.listContainers({ all: true })).toEqual([]);
      expect((await engine.listVolumes()).Volumes ?? []).toEqual([]);
      expect(await engine.listNetworks({ filters: { type: ['custom'] } })).toEqual([]);
    };
    await expectNothingLeft();

    // What apt-get installed can do whatever the other tests' host image can.
    const [built, usual] = [passed.environment.images.host.ref, await hostImage()];
    for (const feature of ['nftables', 'delay', 'disks']) {
      expect(await lackOf({ docker: engine }, built, feature)).toBe(await lackOf({ docker }, usual, feature));
    }

    const guarded = ['--image', '127.0.0.1:5001/library/rabbitmq:4.2.5-management'];
    expect(await runThrough(endpoint.host, '{ kill: n1 }', ...guarded)).toMatchObject({
      exitCode: 3,
      stderr: expect.stringMatching(/could not pull 127.0.0.1:5001.*no\s+basic\s+auth\s+credentials/s),
    });
    user.write('bin/docker-credential-test', `#!/bin/sh\necho '${JSON.stringify(login)}'`);
    user.write('.docker/config.json', JSON.stringify({ credHelpers: { '127.0.0.1:5001': 'test' } }));

    const way = cuttableWayTo(endpoint, join(machine.folder, 'way.sock'));
    const doomed = runThrough(way.host, '{ sleep: 5m }', ...guarded);
    doomed.stderr.on('data', (chunk) => String(chunk).includes('Step 2/2') && way.cut());
    const orphaned = await doomed;
    expect(orphaned.exitCode, orphaned.stderr).toBe(3);
    const [result] = JSON.parse(orphaned.stdout).runs;
    expect(result?.environment.images.broker, orphaned.stderr).toMatchObject({ ref: guarded[1], origin: 'named' });
    expect(checkOf(result, 'run').detail).toMatch(/^The run broke off: the Docker engine no longer answers/);
    expect(result.queues.orders).toMatchObject({ confirmed: 10, lost: null });
    expect((await user.lab(endpoint.host, 'down')).stdout).toContain(`Removed ${clusterOf(result)}`);
    await expectNothingLeft();
  },
  900_000,
);

const [AF_NETLINK, NETLINK_NETFILTER, TUNSETIFF] = [16, 12, 0x400454ca];

test.runIf(isPrivate)('each fault that the kernel refuses is skipped with its reason', async () => {
  const refusing = (name, values) => ({
    names: [name],
    action: 'SCMP_ACT_ERRNO',
    args: Object.entries(values).map(([index, value]) => ({ index: Number(index), value, op: 'SCMP_CMP_EQ' })),
  });
  const syscalls = [refusing('socket', { 0: AF_NETLINK, 2: NETLINK_NETFILTER }), refusing('ioctl', { 1: TUNSETIFF })];
  const machine = await ownMachine();
  const profile = join(machine.folder, 'seccomp.json');
  writeFileSync(profile, JSON.stringify({ defaultAction: 'SCMP_ACT_ALLOW', syscalls }));
  const { endpoint, engine } = await startEngine(machine, { 'seccomp-profile': profile }, { isInMemory: true });
  await copyImage(await hostImage(), engine);

  const lacks = {
    'isolate: n1': 'nftables',
    'loseMachine: n1': 'nftables',
    'packetLoss: { node: n1, percent: 5 }': 'nftables',
    'delay: { from: n1, to: n2, by: 5ms }': '/dev/net/tun',
  };
  const files = Object.keys(lacks).map((step, index) =>
    scenarioFile(`name: s${index}\nqueues: { orders: {} }\nsteps:\n  - publish: { to: orders, count: 1 }\n  - ${step}`),
  );
  // To find the default version, the lab would first build a broker's image on this engine.
  const flags = ['--rabbitmq', process.env.LAB_TEST_DEFAULT, '--json', '--out', scratch()];
  const { exitCode, stdout, stderr } = await lab(['run', ...files, ...flags], { DOCKER_HOST: endpoint.host });
  expect(exitCode, stderr).toBe(3);
  const { runs, skipped } = JSON.parse(stdout);
  expect(runs).toEqual([]);
  expect(skipped.map(({ reason }) => reason)).toEqual(
    Object.values(lacks).map((lack) => expect.stringMatching(`^it needs ${lack} .*\\(.*not permitted.*\\)$`)),
  );
  expect(await engine.listContainers({ all: true })).toEqual([]);
});
