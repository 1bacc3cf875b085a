import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { clientFor } from '../../src/engine/endpoint.js';
import { packagePath } from '../../src/package.js';
import { waitFor } from '../../src/wait.js';

export const BIN = packagePath('dist', 'cli', 'bin.js');
export const NO_DOCKER = { DOCKER_HOST: 'unix:///nonexistent/docker.sock' };
export const docker = clientFor({ host: process.env.LAB_TEST_ENGINE, source: 'the tests' });

/** A folder for this test. It stays after a failure, with the evidence in it. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'quorum lab '));
  onTestFinished(({ task }) => {
    if (task.result?.state !== 'fail') rmSync(folder, { recursive: true, force: true });
  });
  return folder;
}

export function scenarioFile(yaml) {
  const file = join(scratch(), 'scenario.yaml');
  writeFileSync(file, yaml);
  return file;
}

/** Spawns the built command, as a user would. */
export function lab(args, env = {}) {
  return execa(process.execPath, [BIN, ...args], { env, reject: false, stdin: 'ignore' });
}

export function npmStart(args) {
  return execa('npm', ['start', '-s', '--', ...args], { cwd: packagePath(), reject: false, stdin: 'ignore' });
}

async function attempt(source, flags) {
  const out = scratch();
  const { exitCode, stdout, stderr } = await lab(['run', source, '--json', '--out', out, ...flags]);
  const results = JSON.parse(stdout);
  return { exitCode, results, result: results.runs[0], out, stderr };
}

async function cleanedUp(ran) {
  expect(ran.results.runs, ran.stderr).toHaveLength(1);
  expect(await remainsOf(clusterOf(ran.result))).toEqual([]);
  return ran;
}

function passing(ran) {
  expect(ran.result.checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
  expect(ran.exitCode, ran.stderr).toBe(0);
  return ran;
}

/** Runs one scenario, and checks that nothing of its cluster is left. */
export async function run(source, ...flags) {
  return cleanedUp(await attempt(source, flags));
}

export async function runPassing(source, ...flags) {
  return passing(await run(source, ...flags));
}

/** For a scenario that must pass, unless the engine lacks what it needs. */
export async function runWhereItCan(source, context) {
  const ran = await attempt(source, []);
  const [skipped] = ran.results.skipped;
  if (skipped) context.skip(skipped.reason);
  return passing(await cleanedUp(ran));
}

/** Starts a run, and resolves once its progress shows `sign`. */
export async function runUntil(source, sign, launch = lab) {
  const out = scratch();
  const child = launch(['run', source, '--out', out]);
  onTestFinished(async () => {
    child.kill('SIGTERM');
    await child;
  });
  let progress = '';
  child.stderr.on('data', (chunk) => {
    progress += chunk;
  });
  await waitFor(() => sign.test(progress) || child.exitCode !== null, { what: String(sign), ms: 180_000, every: 20 });
  expect(progress).toMatch(sign);
  const dir = join(out, readdirSync(out, { withFileTypes: true }).find((entry) => entry.isDirectory()).name);
  return { child, out, dir };
}

export function eventsOf(dir) {
  return readFileSync(join(dir, 'history.jsonl'), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export function clusterOf({ environment }) {
  return environment.volumes.n1.replace(/_data1$/, '');
}

export function verdicts({ checks }) {
  return Object.fromEntries(checks.map(({ id, verdict }) => [id, verdict]));
}

export function checkOf({ checks }, id) {
  return checks.find((check) => check.id === id);
}

/** Goes by name, not by the label that the lab itself goes by. */
export async function remainsOf(cluster) {
  const names = [
    ...(await docker.listContainers({ all: true })).flatMap(({ Names }) => Names),
    ...(await docker.listNetworks()).map(({ Name }) => Name),
    ...((await docker.listVolumes()).Volumes ?? []).map(({ Name }) => Name),
  ];
  return names.filter((name) => name.includes(cluster));
}
