import { namedCauses, spareDrops, wrongCauses } from './causes.js';
import { msOf } from './clock.js';
import { longestStall, truthOfExpectation } from './service.js';
import { COUNTS } from './truth.js';

const exactly = (isTrue) => ({ mayPass: isTrue, mayFail: !isTrue });

function holds(amount, count, all) {
  if (typeof amount === 'number') return count === amount;
  return { none: count === 0, some: count > 0, all: count === all && all > 0, any: true }[amount];
}

/** A verdict on `lost` must be true of what is booked here, with and without what was dropped or strayed here. */
function truthOfLost(amount, { claimed, lost, dropped, strayed }) {
  const readings = [
    holds(amount, lost, claimed),
    holds(amount, lost + dropped, claimed),
    holds(amount, lost + strayed, claimed + strayed),
  ];
  return { mayPass: readings.every(Boolean), mayFail: !readings.some(Boolean) };
}

/** For each check's id, the verdicts that would be true. `isDue` if leaving the check out would hide something. */
function truthsOf({ scenario, run, truth }) {
  const truths = new Map([
    ['run', { mayPass: !run.isAbandoned, mayFail: false, isDue: true }],
    ['unexpected', exactly(true)],
  ]);
  const add = (id, verdicts, isDue = true) => truths.set(id, { ...verdicts, isDue });
  for (const it of run.expectations) add(`step-${it.step}:${it.kind}:${it.queue}`, truthOfExpectation(run, it));
  for (const [label, account] of Object.entries(truth.accounts)) {
    const expected = scenario.outcome[label] ?? {};
    const { queue = 'present', lost = queue === 'gone' ? 'any' : 'none', maxStall } = expected;
    add(`queue:${label}`, exactly(run.broker.queues.get(label).isDeleted === (queue === 'gone')));
    add(
      `lost:${label}`,
      truthOfLost(lost, account),
      lost !== 'any' && (account.claimed > truth.leeway.queues[label] || 'lost' in expected),
    );
    add(`order:${label}`, exactly(true), false);
    for (const key of COUNTS.filter((key) => key !== 'lost' && key in expected))
      add(`${key}:${label}`, exactly(holds(expected[key], account[key])));
    if (maxStall === undefined) continue;
    const { least, most } = longestStall(run, label);
    add(`maxStall:${label}`, { mayPass: least <= msOf(maxStall) + 1, mayFail: most >= msOf(maxStall) - 1 });
  }
  return truths;
}

/** The queues whose counts a result does not vouch for. Every simulated queue can be read, so that is what null means. */
export const doubtedIn = (result) => Object.keys(result.queues).filter((label) => result.queues[label].lost === null);

/** The counts that a result vouches for and that are not the true ones. Its `lost` includes what a limit dropped. */
export function wrongCounts({ accounts, leeway }, result) {
  const wrong = [];
  const hold = (kind, name, expected, actual, margin = 0) => {
    if (!(Math.abs(actual - expected) <= margin))
      wrong.push({ kind: `count of ${kind}`, text: `${name} is ${expected}, not ${actual}` });
  };
  const doubted = doubtedIn(result);
  const total = { expected: 0, actual: 0 };
  for (const [label, { dropped, ...account }] of Object.entries(accounts)) {
    if (doubted.includes(label)) continue;
    account.lost += dropped;
    for (const key of COUNTS)
      hold(key, `${label}.${key}`, account[key], result.queues[label][key], leeway?.queues[label]);
    const explained = result.queues[label].losses.reduce((sum, { count }) => sum + count, 0);
    hold('causes', `the total of ${label}.losses`, result.queues[label].lost, explained);
    total.expected += account.lost;
    total.actual += result.queues[label].lost;
  }
  if (doubted.length === 0) hold('all losses', 'the total of lost copies', total.expected, total.actual, leeway?.total);
  return wrong;
}

/** Holds a result against the truth. Returns what is wrong, and each check with whether its expectation was false. */
export function compare(drawn, result) {
  const truths = truthsOf(drawn);
  const wrong = wrongCounts(drawn.truth, result);
  const { lost, leeway } = drawn.truth;
  const spare = spareDrops(drawn.run.broker, lost);
  const vouched = Object.entries(result.queues).filter(([, queue]) => queue.lost !== null);
  wrong.push(
    ...vouched.flatMap(([label, queue]) => wrongCauses(label, lost[label], queue, leeway.queues[label], spare)),
  );
  const causes = vouched.flatMap(([label, queue]) => namedCauses(lost[label], queue));
  // The simulated cluster is always whole. That check is left out of the shares, which it would only flatter.
  const health = result.checks.find(({ id }) => id === 'health');
  if (health?.verdict === 'fail') wrong.push({ kind: 'false fail of health', text: health.detail });
  const checks = result.checks
    .filter((check) => check !== health)
    .map(({ id, verdict, detail }) => {
      const kind = id.replace(/^step-\d+:/, '').split(':')[0];
      const { mayPass, mayFail } = truths.get(id) ?? {};
      if ((verdict === 'pass' && !mayPass) || (verdict === 'fail' && !mayFail))
        wrong.push({ kind: `false ${verdict} of ${kind}`, text: `${id} must not ${verdict}: ${detail}` });
      truths.delete(id);
      return { kind, verdict, detail, isFalse: mayFail && !mayPass };
    });
  for (const [id, { isDue }] of truths)
    if (isDue) wrong.push({ kind: 'missing check', text: `there is no check ${id}` });
  return { wrong, checks, causes };
}
