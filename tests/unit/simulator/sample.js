import { isDeepStrictEqual } from 'node:util';
import { drawCase } from './case.js';
import { diceOf } from './dice.js';
import { featuresOf } from './features.js';
import { Run } from './run.js';
import { truthOf } from './truth.js';

/** From an idle machine to one on which a step takes seconds. */
const PACES = [1, 10, 60].flatMap((latencyMs) => [2, 50, 500, 5000].map((stepMs) => ({ latencyMs, stepMs })));
const TRIES = 4;

/** How many deliveries a history shows to be acked or rejected, by queue and x-death header. No judge is needed for this. */
export function repliesIn(events) {
  const queues = new Map();
  const replies = {};
  for (const { type, client, queue, reply, deaths } of events) {
    if (type === 'consumer') queues.set(client, queue);
    if (reply !== 'ack' && reply !== 'reject') continue;
    const past = deaths
      ? `, first dead in ${deaths.first}, deaths ${Object.entries(deaths.counts).sort().join(' ')}`
      : '';
    const key = `${reply} in ${queues.get(client)}${past}`;
    replies[key] = (replies[key] ?? 0) + 1;
  }
  return replies;
}

/** The true accounts of a scenario and its replies, if they are the same at every pace. */
export function settledTruth({ steps, ...topology }) {
  let settled;
  for (let attempt = 0; attempt < PACES.length * TRIES; attempt++) {
    const run = new Run(topology, diceOf(attempt, 0), PACES[attempt % PACES.length]).play(steps);
    const truth = { accounts: truthOf(run).accounts, replies: repliesIn(run.clock.events) };
    settled ??= truth;
    if (run.isAbandoned || !isDeepStrictEqual(truth, settled)) return undefined;
  }
  return settled;
}

/** One scenario that runs the cases one after another, each on its own queues. */
function merge(cases) {
  const all = (key) => cases.map(({ scenario }) => scenario[key] ?? []);
  return {
    name: `seeds-${cases.map(({ seed }) => seed).join('-')}`,
    cluster: { nodes: 1, plugins: ['rabbitmq_shovel'] },
    queues: Object.assign({}, ...all('queues')),
    exchanges: Object.assign({}, ...all('exchanges')),
    bindings: all('bindings').flat(),
    steps: all('steps').flat(),
  };
}

/**
 * Takes `count` calm cases whose truth does not depend on timing from the 3,000 seeds from `first` on, each time the one
 * that adds most of what is rare in the sample so far. Returns them as scenarios of up to `size` cases.
 */
export function sample(first, count, size) {
  const candidates = Array.from({ length: 3000 }, (_, index) => drawCase(first + index, `s${first + index}`))
    .filter(({ isCalm, truth }) => isCalm && !Object.values(truth.leeway.queues).some(Boolean))
    .map((drawn) => ({ ...drawn, features: [...featuresOf(drawn)] }));
  const seen = {};
  const worth = ({ features }) => features.reduce((sum, feature) => sum + 4 ** -(seen[feature] ?? 0), 0);
  const groups = [[]];
  while (groups.flat().length < count && candidates.length > 0) {
    const best = candidates.sort((a, b) => worth(a) - worth(b)).pop();
    if (!isDeepStrictEqual(settledTruth(best.scenario)?.accounts, best.truth.accounts)) continue;
    const fits = (group) => group.length < size && settledTruth(merge([...group, best]));
    const group = groups.find(fits);
    if (group) group.push(best);
    else groups.push([best]);
    for (const feature of best.features) seen[feature] = (seen[feature] ?? 0) + 1;
  }
  return { scenarios: groups.map(merge), features: seen };
}
