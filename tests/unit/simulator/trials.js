import { drawCase, historyOf } from './case.js';
import { compare, doubtedIn } from './compare.js';
import { featuresOf } from './features.js';

/** Judges one seed's history. The lab is passed in, as `{ Judge, scenarioSchema }`: the simulator imports none of it. */
export function trial(seed, { Judge, scenarioSchema }) {
  const drawn = drawCase(seed);
  const history = historyOf(drawn, (scenario) => scenarioSchema.parse(scenario));
  const judge = new Judge();
  for (const event of history) judge.take(event);
  const result = judge.result('');
  return { drawn, history, result, ...compare(drawn, result) };
}

/** Tries `count` seeds from `first` on. `wrong` has the seeds of each kind of mistake, with the shortest history first. */
export function trials(first, count, lab) {
  const summary = {
    events: 0,
    wrongSeeds: 0,
    undecidedSeeds: 0,
    blurredSeeds: 0,
    wrong: {},
    checks: {},
    causes: {},
    features: {},
  };
  for (let seed = first; seed < first + count; seed++) {
    const { drawn, history, result, wrong, checks, causes } = trial(seed, lab);
    summary.events += history.length;
    if (doubtedIn(result).length > 0 || Object.values(drawn.truth.leeway.queues).some(Boolean)) summary.blurredSeeds++;
    if (wrong.length > 0) summary.wrongSeeds++;
    if (checks.some(({ verdict }) => verdict === 'inconclusive')) summary.undecidedSeeds++;
    for (const [kind, text] of new Map(wrong.map(({ kind, text }) => [kind, text]))) {
      summary.wrong[kind] ??= [];
      summary.wrong[kind].push({ seed, events: history.length, text });
    }
    for (const { kind, verdict, isFalse } of checks) {
      summary.checks[kind] ??= { pass: 0, fail: 0, inconclusive: 0, false: 0, caught: 0 };
      summary.checks[kind][verdict]++;
      if (isFalse) summary.checks[kind].false++;
      if (isFalse && verdict === 'fail') summary.checks[kind].caught++;
    }
    for (const { cause, copies, named } of causes) {
      summary.causes[cause] ??= { copies: 0, named: 0 };
      summary.causes[cause].copies += copies;
      summary.causes[cause].named += named;
    }
    for (const feature of featuresOf(drawn)) summary.features[feature] = (summary.features[feature] ?? 0) + 1;
  }
  for (const seeds of Object.values(summary.wrong)) seeds.sort((a, b) => a.events - b.events);
  return summary;
}

export function inconclusiveShare(tallies) {
  const sum = (key) => tallies.reduce((total, tally) => total + tally[key], 0);
  return sum('inconclusive') / (sum('pass') + sum('fail') + sum('inconclusive'));
}
