import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { Judge } from '../../../src/check/judge.js';
import { dateOf, nightRunOf } from '../../../src/features/nightly/night.js';
import { comparisonOf } from '../../../src/features/nightly/report/comparison.js';
import { compareNights } from '../../../src/features/nightly/trend.js';
import { sealOf } from '../../../src/history/seal.js';
import { History } from '../check/history.js';

export const ENGINE = {
  version: '27',
  compose: '2',
  os: 'Linux',
  kernel: '6.1',
  architecture: 'x86_64',
  memoryBytes: 2 ** 33,
};
let seeds = 0;

/** A history's events with an end, and with a seed of their own so that no two runs are taken for copies. */
export function eventsOf(history, { how = 'finished', variant, ...environment } = {}) {
  const [start, ...rest] = history.events;
  const seed = ++seeds;
  const ground = { cpus: 2, cpuModel: 'A', engine: ENGINE, command: `quorum-lab run tiny.yaml --seed ${seed}` };
  return [
    { ...start, seed, variant, environment: { ...start.environment, ...ground, ...environment } },
    ...rest,
    { t: history.now + 1, type: 'end', how, sum: 0 },
  ];
}

export function judged(history, options = {}) {
  const judge = new Judge();
  for (const event of eventsOf(history, options)) judge.take(event);
  return judge.result(`run-${seeds}`);
}

/** Writes a run's folder, with the history's own times. */
export function save(dir, history, options = {}) {
  const events = eventsOf(history, options);
  const end = events.pop();
  const text = events.map((event) => `${JSON.stringify(event)}\n`).join('');
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'history.jsonl'), `${text}${JSON.stringify({ ...end, sum: sealOf(crc32(text), end) })}\n`);
  return dir;
}

/** Ten confirms, a fault, no confirm for `stall` ms of which the lab stands still for `lag`, and ten more confirms. */
export function failover({ stall = 300, lag = 0, lose = 0, fault = 'kill', victim = 'n1', ...scenario } = {}) {
  const history = new History(scenario);
  const [queue] = Object.keys(history.written.queues);
  const publisher = history.publish({ to: queue, via: 'n2' });
  const ids = publisher.confirmed(10);
  history.fault(fault, victim);
  const waiting = publisher.send();
  if (lag > 0) history.lag(lag);
  history.wait(stall - lag);
  ids.push(publisher.answer(waiting), ...publisher.confirmed(9));
  return history.drain({ [queue]: ids.slice(lose) });
}

/** Two kills `between` ms apart, and one gap from the first until `after` ms past the second. */
export function twoKills(between, after) {
  const history = new History();
  const publisher = history.publish({ via: 'n3' });
  const ids = publisher.confirmed(2);
  history.kill('n1', () => ids.push(...publisher.confirmed(1)));
  const waiting = publisher.send();
  history.wait(between).kill('n2').wait(after);
  return history.drain({ orders: [...ids, publisher.answer(waiting)] });
}

/** What `compare` makes of two sides, each one result or a list. `errors` say what each side lacks. */
export function compared(before, now, errors = []) {
  const [baseline, current] = [before, now].map((side, index) => {
    const runs = [side].flat().map((result) => nightRunOf(result, undefined));
    return { source: `side-${index}`, date: dateOf(runs), isKept: false, runs, skipped: [], error: errors[index] };
  });
  return comparisonOf(compareNights(baseline, current));
}

export function times(count, make) {
  return Array.from({ length: count }, (_, index) => make(index));
}
