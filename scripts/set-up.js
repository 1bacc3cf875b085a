// Makes a checkout runnable: installs the dependencies and compiles, each only when its inputs changed.
// It uses nothing but Node, and leaves stdout to the command that follows.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = readdirSync(join(root, 'src'), { recursive: true }).filter((file) => /\.tsx?$/.test(file));

const stages = [
  {
    doing: 'Installing dependencies',
    inputs: ['package-lock.json'],
    stamp: 'node_modules/.installed',
    command: 'npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error',
  },
  {
    doing: 'Compiling',
    inputs: ['package-lock.json', 'tsconfig.json', ...sources.sort().map((file) => join('src', file))],
    stamp: 'dist/.compiled',
    command: 'node node_modules/typescript/bin/tsc --noCheck',
    after: removeStaleOutput,
  },
];

// The compiler leaves what it made of a source that is gone, and that would be packed.
function removeStaleOutput() {
  const stem = (file) => file.replace(/\.(d\.ts|js|tsx?)$/, '');
  const wanted = new Set(sources.map(stem));
  for (const file of readdirSync(join(root, 'dist'), { recursive: true })) {
    if (stem(file) !== file && !wanted.has(stem(file))) rmSync(join(root, 'dist', file));
  }
}

function digest(files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(file).update(readFileSync(join(root, file)));
  return hash.digest('hex');
}

function isDone({ stamp, inputs }) {
  return existsSync(join(root, stamp)) && readFileSync(join(root, stamp), 'utf8') === digest(inputs);
}

function isAbandoned(lock) {
  try {
    process.kill(Number(readFileSync(join(lock, 'pid'), 'utf8')), 0);
    return false;
  } catch (error) {
    const age = Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    return error.code === 'ESRCH' || (error.code === 'ENOENT' && age > 5000);
  }
}

// Two first runs in one checkout would otherwise install over each other.
async function acquire(lock) {
  for (const deadline = Date.now() + 600_000; Date.now() < deadline; await setTimeout(200)) {
    try {
      mkdirSync(lock);
      writeFileSync(join(lock, 'pid'), String(process.pid));
      return;
    } catch (error) {
      if (error.code !== 'EEXIST') throw error;
      if (isAbandoned(lock)) rmSync(lock, { recursive: true, force: true });
    }
  }
  throw new Error(`another set-up has held ${lock} for ten minutes`);
}

// npm runs "prepare" after it has installed the dependencies itself, as it does for a package from git.
if (process.argv.includes('--installed') && existsSync(join(root, 'node_modules/typescript'))) stages.shift();

if (!stages.every(isDone)) {
  const lock = join(root, '.set-up.lock');
  try {
    await acquire(lock);
    try {
      for (const stage of stages) {
        if (isDone(stage)) continue;
        console.error(`${stage.doing}...`);
        const wanted = digest(stage.inputs);
        const { status } = spawnSync(stage.command, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
        if (status !== 0) throw new Error(`"${stage.command}" failed`);
        stage.after?.();
        writeFileSync(join(root, stage.stamp), wanted);
      }
    } finally {
      rmSync(lock, { recursive: true, force: true });
    }
  } catch (error) {
    console.error(`quorum-lab: ${error.message}`);
    process.exit(3);
  }
}
