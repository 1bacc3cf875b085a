// Engines that a test starts for itself, each in a network namespace with no route out. That takes root on Debian.
import { createHash } from 'node:crypto';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { waitFor } from '../../src/base/wait.js';
import { cachePath } from '../../src/runtime/cache.js';
import { clientFor, silenceOf } from '../../src/runtime/docker/endpoint.js';
import { docker } from './lab.js';

/** Both the user and the group. */
const ORDINARY = 54321;
const GATEWAY = '172.17.0.1';

/** A network namespace, a folder, and the programs started in them, all of which end with the test. */
export async function ownMachine() {
  const folder = mkdtempSync(join(tmpdir(), 'machine-'));
  chmodSync(folder, 0o755);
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
  const { pid } = background('unshare', ['--net', 'sh', '-c', 'ip link set lo up && exec sleep infinity']);
  await waitFor(() => readFileSync(`/proc/${pid}/comm`, 'utf8') === 'sleep\n', { what: 'namespace', ms: 30_000 });
  const enter = `--net=/proc/${pid}/ns/net`;
  const start = (...command) => background('nsenter', [enter, ...command]);
  const serve = (port, ...command) => {
    start(...command);
    const isListening = async () => (await execa('nsenter', [enter, 'ss', '-Hltn', `sport = ${port}`])).stdout !== '';
    return waitFor(isListening, { what: `server on port ${port}`, ms: 30_000 });
  };
  return { folder, enter, start, serve };
}

/** With `isInMemory`, its images and containers are on a tmpfs: writing and deleting them on a disk can take a minute. */
export async function startEngine({ folder, start }, settings, { isInMemory = false } = {}) {
  const endpoint = { host: `unix://${folder}/docker.sock`, source: 'this test' };
  const paths = { 'data-root': join(folder, 'data'), 'exec-root': join(folder, 'exec'), pidfile: join(folder, 'pid') };
  const file = join(folder, 'daemon.json');
  const access = { hosts: [endpoint.host], group: String(ORDINARY), bip: `${GATEWAY}/16` };
  writeFileSync(file, JSON.stringify({ ...paths, ...access, ...settings }));
  const mounting = [
    'unshare',
    '--mount',
    'sh',
    '-ec',
    'mkdir "$0"; mount -t tmpfs none "$0"; exec "$@"',
    paths['data-root'],
  ];
  start(...(isInMemory ? mounting : []), 'dockerd', '--config-file', file);
  await waitFor(async () => (await silenceOf(endpoint)) === undefined, { what: 'engine', ms: 120_000 });
  return { endpoint, engine: clientFor(endpoint) };
}

/** Copies an image from the engine that the other tests use. */
export async function copyImage(ref, engine) {
  await text(await engine.loadImage(await docker.getImage(ref).get()));
}

/** Debian's docker-registry, twice over the same images: open on port 5000, and behind this login on 5001. */
export async function startRegistries({ folder, serve }, { Username, Secret }) {
  // Unpacked, not installed: the package would start a registry on every address of the machine.
  const download = () => execa('apt-get', ['download', 'docker-registry'], { cwd: folder });
  await download().catch(() => execa('apt-get', ['update'], { reject: false }).then(download));
  const archive = readdirSync(folder).find((name) => name.endsWith('.deb'));
  await execa('dpkg', ['--extract', archive, 'unpacked'], { cwd: folder });

  const bcrypt = await execa('perl', ['-e', 'print crypt(shift, shift)', Secret, `$2b$04$${'.'.repeat(22)}`]);
  const path = join(folder, 'htpasswd');
  writeFileSync(path, `${Username}:${bcrypt.stdout}\n`);
  const storage = { filesystem: { rootdirectory: join(folder, 'blobs') } };
  for (const [port, auth] of [[5000], [5001, { htpasswd: { realm: 'test', path } }]]) {
    const file = join(folder, `registry-${port}.yml`);
    writeFileSync(file, JSON.stringify({ version: 0.1, storage, auth, http: { addr: `127.0.0.1:${port}` } }));
    await serve(port, join(folder, 'unpacked/usr/bin/docker-registry'), 'serve', file);
  }
}

const FILE_SERVER = `
require('node:http').createServer(({ url }, response) =>
  require('node:fs').readFile(require('node:path').join(process.argv[1], require('node:path').basename(url)), (error, data) =>
    response.writeHead(error ? 404 : 200, { 'content-length': data?.length ?? 0 }).end(data),
  ),
).listen(8080)`;

/**
 * Makes a Debian with apt and nothing more, slimmed as debian:bookworm-slim is, and returns its archive. Its one source
 * is a mirror on the engine's bridge, which has the packages that the host image names and what they depend on.
 */
export async function plainDebian({ folder, serve }) {
  const [, packages] = /^ARG PACKAGES="(.*)"/m.exec(
    readFileSync(packagePath('cluster/images/host/Dockerfile'), 'utf8'),
  );
  const [mirror, archive] = [join(folder, 'mirror'), join(folder, 'debian.tar')];
  mkdirSync(mirror);
  const hook = `APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only --no-install-recommends \
      -o Dir::Cache::Archives="$MIRROR" ${packages} &&
    echo 'deb [trusted=yes] http://${GATEWAY}:8080/ ./' >"$1/etc/apt/sources.list"`;
  const slim = ['man', 'doc', 'locale'].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`);
  await execa('mmdebstrap', ['--quiet', '--variant=apt', ...slim, `--customize-hook=${hook}`, 'bookworm', archive], {
    env: { MIRROR: mirror },
  });

  const index = [];
  for (const [number, name] of readdirSync(mirror).entries()) {
    if (!name.endsWith('.deb')) continue;
    const data = readFileSync(join(mirror, name));
    writeFileSync(join(mirror, `${number}.deb`), data);
    const { stdout } = await execa('dpkg', ['--field', join(mirror, name)]);
    const sum = createHash('sha256').update(data).digest('hex');
    index.push(`${stdout}\nFilename: ${number}.deb\nSize: ${data.length}\nSHA256: ${sum}\n`);
  }
  writeFileSync(join(mirror, 'Packages'), index.join('\n'));
  await serve(8080, process.execPath, '-e', FILE_SERVER, mirror);
  return archive;
}

/** In a mount namespace of its own, shows the user the lab and Node, and closes the folders that anyone may write to. */
const CONFINE = `
home=$1 package=$2 node=$3
shift 3
mount --bind -o ro "$package" "$home/lab"
mount --bind -o ro "$node" "$home/bin/node"
for own in "$home/.cache" "$home/quorum-lab-runs"; do mount --bind "$own" "$own"; done
for open in /tmp /var/tmp /dev/shm; do mount --rbind $open $open; mount -o remount,bind,ro $open; done
cd "$home"
exec setpriv --reuid ${ORDINARY} --regid ${ORDINARY} --clear-groups --no-new-privs "$@"`;

/** A user who can reach the engine's socket, and can write only to ~/.cache and to the default output folder. */
export function ordinaryUser({ folder, enter }) {
  const home = join(folder, 'home');
  const write = (path, content) => {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content, { mode: 0o755 });
    return join(home, path);
  };
  write('bin/node', '');
  for (const name of ['lab', '.cache', 'quorum-lab-runs']) mkdirSync(join(home, name));
  for (const name of ['.cache', 'quorum-lab-runs']) chownSync(join(home, name), ORDINARY, ORDINARY);
  const compose = cachePath('bin', 'docker-compose');
  if (existsSync(compose)) copyFileSync(compose, join(home, 'bin', 'docker-compose'));

  const confined = ['unshare', '--mount', 'sh', '-ec', CONFINE, 'sh', home, packagePath(), process.execPath];
  const execute = (command, env = {}) =>
    execa('nsenter', [enter, ...confined, ...command], {
      reject: false,
      stdin: 'ignore',
      extendEnv: false,
      env: { HOME: home, PATH: `${home}/bin:/usr/local/bin:/usr/bin:/bin`, ...env },
    });
  const lab = (host, ...args) => execute(['node', 'lab/dist/cli/bin.js', ...args], { DOCKER_HOST: host });
  return { write, execute, lab };
}
