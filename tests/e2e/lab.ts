import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { waitFor } from '../../src/base/wait.js';
import { lackOf } from '../../src/runtime/docker/capabilities.js';
import { clientFor } from '../../src/runtime/docker/endpoint.js';
import { Images } from '../../src/runtime/docker/images.js';
import { noteExercised } from './exercised.js';

export const BIN = packagePath('dist', 'cli', 'bin.js');
export const NO_DOCKER = { DOCKER_HOST: 'unix:///nonexistent/docker.sock' };
export const docker = clientFor({ host: process.env.LAB_TEST_ENGINE, source: 'the tests' });

let current = null;
beforeEach((context) => {
  current = context;
});

/** The set-up has built it. */
export async function hostImage() {
  return (await new Images({ docker }, {}).onDebian('host')).ref;
}

/** For a test that causes a fault by other means than `run`. */
export async function skipWithout(feature) {
  const lack = await lackOf({ docker }, await hostImage(), feature);
  if (lack !== undefined) current.skip(lack);
}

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
  const child = execa(process.execPath, [BIN, ...args], { env, reject: false, stdin: 'ignore' });
  child.once('exit', (exitCode) => noteExercised(args, exitCode, env.DOCKER_HOST !== NO_DOCKER.DOCKER_HOST));
  return child;
}

export function npmStart(args) {
  return execa('npm', ['start', '-s', '--', ...args], { cwd: packagePath(), reject: false, stdin: 'ignore' });
}

/** Runs one scenario. If the engine lacks what one of its faults needs, the test is skipped. */
async function attempt(source, flags) {
  const out = scratch();
  const { exitCode, stdout, stderr } = await lab(['run', source, '--json', '--out', out, ...flags]);
  const results = JSON.parse(stdout);
  const lack = results.skipped.find(({ reason }) => reason.startsWith('it needs '));
  if (lack) current.skip(lack.reason);
  expect(results.runs, stderr).toHaveLength(1);
  return { exitCode, results, result: results.runs[0], out, stderr };
}

function passing(ran) {
  expect(ran.result.checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
  expect(ran.exitCode, ran.stderr).toBe(0);
  return ran;
}

/** Runs one scenario, and checks that nothing of its cluster is left. */
export async function run(source, ...flags) {
  const ran = await attempt(source, flags);
  expect(await remainsOf(clusterOf(ran.result))).toEqual([]);
  return ran;
}

export async function runPassing(source, ...flags) {
  return passing(await run(source, ...flags));
}

/** One boot for the tests of a file or a `describe`. The object gets what `up` printed before the first of them. */
export function standingCluster(...flags) {
  const up = {};
  beforeAll(async () => {
    const { exitCode, stdout, stderr } = await lab(['up', ...flags, '--json']);
    expect(exitCode, stderr).toBe(0);
    Object.assign(up, JSON.parse(stdout));
  });
  afterAll(() => up.cluster && lab(['down', up.cluster]));
  return up;
}

/** Runs a scenario on a standing cluster, and checks that it did not get a fresh one. */
export async function runOn({ cluster }, source, ...flags) {
  const ran = await attempt(source, ['--cluster', cluster, ...flags]);
  expect(clusterOf(ran.result), ran.stderr).toBe(cluster);
  return ran;
}

export async function runPassingOn(up, source, ...flags) {
  return passing(await runOn(up, source, ...flags));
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

/** The faults in force on each node of a cluster of the library. */
export async function faultsOf(cluster) {
  return (await cluster.status()).nodes.map(({ faults }) => faults);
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
