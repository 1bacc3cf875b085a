// Holds the judge against the simulated broker. `node scripts/simulate.js FIRST COUNT` tries that many seeds, and
// `node scripts/simulate.js SEED` shows one: its script, its history, the truth and what the judge got wrong.
import { stringify } from 'yaml';
import { inconclusiveShare, trial, trials } from '../tests/unit/simulator/trials.js';

const [first, count, ...rest] = process.argv.slice(2).map(Number);
if (rest.length > 0 || ![first, count ?? 1].every((number) => Number.isInteger(number) && number > 0 && number < 1e9)) {
  console.error('usage: node scripts/simulate.js SEED | FIRST COUNT (whole numbers from 1 to under a billion)');
  process.exit(2);
}

await import('./set-up.js');
const { Judge } = await import('../dist/check/judge.js');
const { scenarioSchema } = await import('../dist/scenario/schema.js');

if (count === undefined) {
  const { drawn, history, wrong } = trial(first, { Judge, scenarioSchema });
  console.log(stringify({ ...drawn.scenario, steps: drawn.run.script }, { aliasDuplicateObjects: false }));
  for (const { t, ...event } of history.slice(1)) console.log(t.toFixed(3), JSON.stringify(event));
  console.table(drawn.truth.accounts);
  for (const { text } of wrong) console.log(text);
  process.exitCode = wrong.length > 0 ? 1 : 0;
} else {
  const { events, wrongSeeds, undecidedSeeds, blurredSeeds, wrong, checks, causes, features } = trials(first, count, {
    Judge,
    scenarioSchema,
  });
  console.table(Object.fromEntries(Object.entries(features).sort()));
  console.table(checks);
  console.table(causes);
  for (const [kind, seeds] of Object.entries(wrong)) {
    console.log(`${kind}: ${seeds.length} seeds`);
    for (const { seed, events, text } of seeds.slice(0, 3)) console.log(`  seed ${seed}, ${events} events: ${text}`);
  }
  const share = (100 * inconclusiveShare(Object.values(checks))).toFixed(1);
  console.log(`${count} seeds, ${events} events: ${wrongSeeds} seeds were judged wrongly.`);
  console.log(`${share} % of the checks were inconclusive, in ${undecidedSeeds} seeds.`);
  console.log(
    `In ${blurredSeeds} seeds some counts were in doubt, or had leeway for copies that a shovel made look alike.`,
  );
  process.exitCode = wrongSeeds > 0 ? 1 : 0;
}
