import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { median } from 'simple-statistics';

export const ROUNDS = Number(process.env.ROUNDS ?? 3);
export const scratch = mkdtempSync(join(tmpdir(), 'quorum-lab-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export function scenarioFile(name, fields) {
  const file = join(scratch, `${name}.yaml`);
  writeFileSync(file, JSON.stringify(fields));
  return file;
}

export async function timed(work) {
  const started = performance.now();
  const value = await work();
  return { seconds: (performance.now() - started) / 1000, value };
}

/** The built command, as a user spawns it. It throws unless the exit code is 0. */
export function lab(...args) {
  return execa(process.execPath, [here('../dist/cli/bin.js'), ...args], { stdin: 'ignore' });
}

export async function run(...args) {
  const running = lab('run', ...args, '--json', '--out', mkdtempSync(join(scratch, 'out-')));
  const { stdout, stderr, failed } = await running.catch((failure) => failure);
  const result = stdout && JSON.parse(stdout).runs[0];
  if (!failed) return { result, progress: stderr };
  const unmet = (result?.checks ?? []).filter(({ verdict }) => verdict !== 'pass').slice(0, 5);
  throw new Error([`${args[0]} did not pass`, stderr, ...unmet.map(({ id, detail }) => `${id}: ${detail}`)].join('\n'));
}

export async function withStandingCluster(work, ...flags) {
  const standing = JSON.parse((await lab('up', '--json', ...flags)).stdout);
  try {
    return await work(standing);
  } finally {
    await lab('down', standing.cluster, '--keep-engine');
  }
}

export function eventsOf({ dir }) {
  return readFileSync(join(dir, 'history.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** What the ending's two examinations took, from the first look of each to its last. */
export function examiningSeconds(result) {
  const events = eventsOf(result);
  const looks = events
    .slice(events.findIndex(({ type }) => type === 'ending'))
    .filter(({ type }) => type === 'examined');
  const spanOf = (some) => (some.at(-1).t - some[0].asked) / 1000;
  return spanOf(looks.filter(({ isDrained }) => !isDrained)) + spanOf(looks.filter(({ isDrained }) => isDrained));
}

/** One row of the table. Each pair was measured back to back, so that the machine's drift is in both. */
export function ratio(what, pairs, unit, target, isMet) {
  const ratios = pairs.map(([own, other]) => own / other);
  const shown = (value) => `${Number(value.toPrecision(value >= 1000 ? 4 : 3))} ${unit}`;
  const range = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
  const [own, other] = [0, 1].map((side) => shown(median(pairs.map((pair) => pair[side]))));
  return [
    what,
    own,
    other,
    `${median(ratios).toFixed(2)} (${range})`,
    ...(isMet ? [target, isMet(median(ratios)) ? 'met' : 'MISSED'] : ['none', '']),
  ];
}
