// Whether something that a service did now and then before the first fault has become more frequent than chance explains.

import { figure } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { ENOUGH, isWorse, tallyOf } from './tally.js';

/** For all the runs of one service's jobs, and for all their shares. */
const [RUN_CHANCE, SHARE_CHANCE] = [0.01, 0.005];

export interface Sample {
  /** Before the first fault, well after one, or else the index of the fault that it met. */
  readonly period: 'before' | 'calm' | number;
  /** It was delivered again. */
  readonly isRedone: boolean;
  /** The run went on for long enough to show all that it leads to. */
  readonly isDue: boolean;
}

interface Unusual<T> {
  readonly cases: T[];
  /** When it did that, and why that is too often. */
  readonly how: string;
}

function isHit({ period }: Sample): boolean {
  return typeof period === 'number';
}

/** The longest run around a fault, if neither habit nor chance explains it. */
function longRun<T extends Sample>(all: readonly T[], has: (each: T) => boolean, chance: number): T[] | undefined {
  const early = all.filter(({ period }) => period === 'before');
  if (early.filter((each) => !has(each)).length < 2) return undefined;
  const runs: T[][] = [[]];
  for (const each of all)
    if (has(each)) runs.at(-1)?.push(each);
    else runs.push([]);
  const [hit, calm] = [runs.filter((run) => run.some(isHit)), runs.slice(0, -1).filter((run) => !run.some(isHit))];
  const lengths = calm.flatMap(({ length }) => length || []).sort((a, b) => a - b);
  const [middle = 0, long = 0] = [0.5, 0.9].map((part) => lengths[Math.floor(part * (lengths.length - 1))]);
  // Short runs are often equal by chance.
  const isRegular = lengths.length >= ENOUGH / 3 && middle >= 3 && long <= 1.25 * middle;
  const usual = isRegular ? long : (lengths.at(-1) ?? 0);
  const { good, of } = tallyOf(
    all.filter((each) => !isHit(each)),
    has,
  );
  const starts = all.filter(isHit).length * (1 - good / of);
  return hit
    .filter(({ length }) => length > 1.5 * usual + 1 && (isRegular || starts * (good / of) ** length < chance))
    .sort((a, b) => b.length - a.length)[0];
}

/** `all` are in their order. `tests` is how many such questions are asked of them, half of which mirror the others. */
export function unusualAmong<T extends Sample>(
  all: readonly T[],
  has: (each: T) => boolean,
  tests: number,
): Unusual<T> | undefined {
  const due = all.filter(({ isDue }) => isDue);
  const run = longRun(due, has, RUN_CHANCE / Math.max(1, tests / 2));
  if (run) return { cases: run, how: 'in a row around a fault, which its usual share does not explain' };

  const [before, calm] = (['before', 'calm'] as const).map((name) => due.filter(({ period }) => period === name)) as [
    T[],
    T[],
  ];
  const [healthy, hit] = [[...before, ...calm], due.filter(isHit)];
  const faults = [...grouped(hit, ({ period }) => period).values()];
  const contrasts = [
    { when: 'once it had recovered', usual: before, cases: calm, among: 1 },
    {
      when: 'among the redelivered ones',
      usual: healthy.filter((each) => !each.isRedone),
      cases: due.filter((each) => each.isRedone),
      among: 1,
    },
    { when: 'around the faults', usual: healthy, cases: hit, among: 1 },
    ...faults.map((cases) => ({ when: 'around one fault', usual: healthy, cases, among: faults.length })),
  ];
  const lacks = (each: T): boolean => !has(each);
  const found = contrasts.find(({ usual, cases, among }) =>
    isWorse(tallyOf(usual, lacks), tallyOf(cases, lacks), SHARE_CHANCE / tests / among),
  );
  if (!found) return undefined;
  const { when, usual, cases } = found;
  const expected = Math.round((cases.length * usual.filter(has).length) / usual.length);
  return { cases: cases.filter(has), how: `${when}, where its usual share explains about ${figure(expected)}` };
}
