// Plans and rehearses the upgrade of a random cluster for each seed, and prints one line for each. It runs the built lab.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { randomCluster } from '../tests/unit/features/audit/migration/random-cluster.js';

const LAB = fileURLToPath(new URL('../dist/cli/bin.js', import.meta.url));
const MOST_SEEDS = 1000;

function refuse(cause) {
  console.error(`${cause}\nusage: node scripts/rehearse-seeds.js FIRST [LAST] [--out DIR] [--plan-only]`);
  process.exit(2);
}

function readArguments() {
  const options = { out: { type: 'string', default: 'quorum-lab-runs' }, 'plan-only': { type: 'boolean' } };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

/** What the lab says besides its JSON is kept in the seed's folder. */
function lab(dir, words) {
  const { stdout, stderr } = spawnSync(process.execPath, [LAB, ...words, '--json'], {
    encoding: 'utf8',
    maxBuffer: 1 << 30,
  });
  writeFileSync(join(dir, `${words[0]}.log`), stderr);
  return { json: stdout.startsWith('{') ? JSON.parse(stdout) : undefined, lastWords: stderr.trim().split('\n').at(-1) };
}

function planAndRehearse({ definitions, conf, plugins, nodes, upgradeTo, batch }, dir, isPlanOnly) {
  const files = {
    'definitions.json': `${JSON.stringify(definitions, null, 2)}\n`,
    'rabbitmq.conf': conf,
    ...(plugins && { enabled_plugins: `[${plugins.join(',')}].\n` }),
  };
  mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const [plan, waivers] = ['plan', 'waivers.yaml'].map((name) => join(dir, name));
  const reason = 'Only what a run can show is in question here.';
  writeFileSync(waivers, JSON.stringify({ waivers: [{ finding: 'plan-needs-decision', reason }] }));
  const flags = [
    '--nodes',
    nodes,
    '--upgrade-to',
    upgradeTo,
    '--waivers',
    waivers,
    '--plan',
    plan,
    ...(batch ? ['--batch', batch] : []),
  ];
  const audit = lab(dir, ['audit', ...Object.keys(files).map((name) => join(dir, name)), ...flags.map(String)]);
  if (!existsSync(join(plan, 'scenario.yaml'))) return ['no plan', audit.lastWords];
  if (isPlanOnly) return ['planned', plan];
  const { json, lastWords } = lab(dir, ['rehearse', '--plan', plan, '--out', dir]);
  if (!json?.stages) return ['no run', lastWords];
  const { verdict, stages, lost, confirmed, problems } = json;
  const stopped = Math.round(Math.max(0, ...stages.map(({ stoppedMs }) => stoppedMs)) / 1000);
  const figures = `${stages.length} stages, ${lost ?? '?'} of ${confirmed} lost, stopped for ${stopped} s`;
  return [verdict, [figures, ...problems.slice(0, 1)].join(': ')];
}

const { positionals, values } = readArguments();
const [first, last = first, ...rest] = positionals.map(Number);
if (rest.length > 0 || ![first, last].every((seed) => Number.isInteger(seed) && seed > 0 && seed < 1e9))
  refuse('a seed is a whole number from 1 to under a billion');
if (last < first || last - first >= MOST_SEEDS) refuse(`give from 1 to ${MOST_SEEDS} seeds, the lowest first`);
if (!existsSync(LAB)) refuse('the lab is not built: run "npm install"');
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const folderOf = (seed) => join(values.out, `seed-${seed}`);
const taken = seeds.map(folderOf).find((dir) => existsSync(dir));
if (taken) refuse(`${taken} exists already: remove it, or choose another --out`);

for (const seed of seeds) {
  const cluster = randomCluster(seed);
  const { rabbitmq, upgradeTo, nodes, definitions, batch = 'default', patterns } = cluster;
  const began = Date.now();
  const [verdict, detail] = planAndRehearse(cluster, folderOf(seed), values['plan-only']);
  const seconds = Math.round((Date.now() - began) / 1000);
  const vhosts = JSON.stringify(definitions.vhosts.map(({ name }) => name));
  const about = `${rabbitmq} to ${upgradeTo}, nodes ${nodes}, queues ${definitions.queues.length} in ${vhosts}, batch ${batch}`;
  console.log(`seed ${seed}: ${verdict} in ${seconds} s | ${detail} | ${about} | ${patterns.join(', ')}`);
  if (!['pass', 'planned'].includes(verdict)) process.exitCode = 1;
}
