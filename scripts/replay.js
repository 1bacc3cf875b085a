// Holds the simulated broker against a real one: `node scripts/replay.js [FIRST_SEED [CASES]]` runs drawn cases whose
// answer does not depend on timing as ordinary scenarios on one node, and compares the counts with the simulator's.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { doubtedIn, wrongCounts } from '../tests/unit/simulator/compare.js';
import { repliesIn, sample, settledTruth } from '../tests/unit/simulator/sample.js';

const CASES_PER_SCENARIO = 6;

const [first = 1, count = 18, ...rest] = process.argv.slice(2).map(Number);
if (
  rest.length > 0 ||
  ![first, count].every((number) => Number.isInteger(number) && number > 0) ||
  first >= 1e9 ||
  count > 100
) {
  console.error('usage: node scripts/replay.js [FIRST_SEED [CASES]] (a seed under a billion, and 1 to 100 cases)');
  process.exit(2);
}

await import('./set-up.js');
const { runScenario } = await import('../dist/index.js');

const out = join('quorum-lab-runs', `replay-${Date.now()}`);
mkdirSync(out, { recursive: true });
const { scenarios, features } = sample(first, count, CASES_PER_SCENARIO);
console.table(Object.fromEntries(Object.entries(features).sort()));
// An interrupted run removes its cluster before it rejects.
const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort());
for (const scenario of scenarios) {
  const file = join(out, `${scenario.name}.yaml`);
  writeFileSync(file, stringify(scenario, { aliasDuplicateObjects: false }));
  const result = await runScenario(file, { out, signal: interrupt.signal });
  const truth = settledTruth(scenario);
  const run = result.checks.find(({ id }) => id === 'run');
  const wrong = run.verdict === 'pass' ? wrongCounts(truth, result).map(({ text }) => text) : [run.detail];
  const lines = readFileSync(join(result.dir, 'history.jsonl'), 'utf8').trim().split('\n');
  const replies = repliesIn(lines.map((line) => JSON.parse(line)));
  for (const key of Object.keys({ ...truth.replies, ...replies }))
    if (truth.replies[key] !== replies[key]) wrong.push(`${key}: ${truth.replies[key] ?? 0}, not ${replies[key] ?? 0}`);
  const sum = (key) => Object.values(truth.accounts).reduce((total, account) => total + account[key], 0);
  const size = `${Object.keys(scenario.queues).length} queues, ${sum('claimed')} copies, ${sum('lost') + sum('dropped')} lost`;
  console.log(
    `${result.dir} (${size}): ${wrong.length === 0 ? 'every count agrees' : 'it differs from the simulator'}`,
  );
  for (const label of doubtedIn(result))
    console.log(`  the judge is in doubt about ${label}, so only its replies were compared`);
  for (const text of wrong) console.log(`  ${text}`);
  if (wrong.length > 0) process.exitCode = 1;
}
