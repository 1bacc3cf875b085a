// Many runs that did not pass, as the few things that went wrong.
import { grouped } from '../../base/grouped.js';
import type { Result } from '../../check/result.js';
import { isOfMessages, type Symptom, symptomsOf } from '../../check/symptoms.js';
import { type Verdict, worst } from '../../check/verdict.js';
import { type KnownBug, knownBugs } from '../../load/known-bugs.js';
import type { Fault } from '../../scenario/faults.js';
import { episodesOf, harmsOf } from './episodes.js';
import { bugFinder } from './known.js';

/** docs/reference/causes.md defines the keys. */
export interface FailureGroup {
  readonly verdict: Verdict;
  readonly bug: { readonly name: string; readonly report: string | null } | null;
  readonly symptoms: readonly { readonly what: string; readonly runs: number }[];
  readonly faults: readonly { readonly fault: Fault; readonly runs: number }[];
  readonly rabbitmq: readonly string[];
  readonly runs: readonly string[];
  readonly shortest: {
    readonly dir: string;
    readonly check: string;
    readonly detail: string;
    readonly faults: number;
  };
}

/** One run's part in one group. The first symptom decides the group. */
interface Case {
  readonly result: Result;
  readonly bug?: KnownBug;
  readonly symptoms: readonly [Symptom, ...Symptom[]];
}

/**
 * A symptom that no known bug explains never joins that bug. A broken cluster has many at once, so those go together,
 * under the most telling.
 */
function casesOf(result: Result, bugs: readonly KnownBug[]): Case[] {
  const byBug = grouped(symptomsOf(result), bugFinder(result, bugs));
  return [...byBug].flatMap(([bug, all]): Case[] => {
    if (bug) return [{ result, bug, symptoms: all as [Symptom] }];
    const apart = grouped(all, (symptom) => (isOfMessages(symptom) ? symptom.what : ''));
    return [...apart.values()].map((symptoms) => ({ result, symptoms: symptoms as [Symptom] }));
  });
}

/** How many runs have each value, the commonest first. */
function tally<T>(cases: readonly Case[], valuesOf: (each: Case) => T[]): [T, number][] {
  const pairs = cases.flatMap((each) => valuesOf(each).map((value) => ({ value, result: each.result })));
  return [...grouped(pairs, ({ value }) => value)]
    .map(([value, alike]): [T, number] => [value, new Set(alike.map(({ result }) => result)).size])
    .sort((a, b) => b[1] - a[1]);
}

function faultsBefore({ result, symptoms: [first] }: Case): number {
  const { to = Infinity } = episodesOf(result, first)[0] ?? {};
  return harmsOf(result).filter(({ begin }) => begin < to).length;
}

function groupOf(cases: readonly Case[]): FailureGroup {
  const lengths = cases.map((each) => ({ ...each, faults: faultsBefore(each) }));
  const [shortest] = lengths.sort((a, b) => a.faults - b.faults || a.result.steps.length - b.result.steps.length);
  const { result, bug, symptoms, faults } = shortest as (typeof lengths)[number];
  const lastFaults = ({ result, symptoms: [first] }: Case): Fault[] =>
    first.when ? (episodesOf(result, first)[0]?.faults ?? []).map(({ fault }) => fault) : [];
  return {
    verdict: worst(cases.flatMap((each) => each.symptoms.map(({ check }) => check.verdict))),
    bug: bug ? { name: bug.name, report: bug.bug.report ?? null } : null,
    symptoms: tally(cases, (each) => each.symptoms.map(({ what }) => what)).map(([what, runs]) => ({ what, runs })),
    faults: tally(cases, lastFaults).map(([fault, runs]) => ({ fault, runs })),
    rabbitmq: tally(cases, (each) => [each.result.environment.rabbitmq ?? []].flat()).map(([version]) => version),
    runs: [...new Set(cases.map((each) => each.result.dir))],
    shortest: { dir: result.dir, check: symptoms[0].check.id, detail: symptoms[0].detail, faults },
  };
}

/** The unknown come first, and of those the failures and the commonest. A run with several causes is in several groups. */
export function failureGroups(runs: readonly Result[], bugs: () => readonly KnownBug[] = knownBugs): FailureGroup[] {
  const cases = runs.filter(({ verdict }) => verdict !== 'pass').flatMap((result) => casesOf(result, bugs()));
  const alike = grouped(cases, ({ bug, symptoms: [first] }) => bug ?? first.what);
  // Unknown symptoms that always come together, and do so more than once, are taken for one cause.
  const together = grouped(alike.values(), (each) =>
    each[0]?.bug || each.length === 1 ? each : JSON.stringify(each.map(({ result }) => result.dir)),
  );
  const rank = ({ bug, verdict }: FailureGroup): number => (bug ? 2 : verdict === 'fail' ? 0 : 1);
  return [...together.values()]
    .map((some) => groupOf(some.flat()))
    .sort((a, b) => rank(a) - rank(b) || b.runs.length - a.runs.length);
}
