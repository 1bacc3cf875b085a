import { type Result, type Results, titleOf } from '../check/result.js';
import { type Verdict, worst } from '../check/verdict.js';
import { isVersion } from '../rabbitmq/versions.js';
import { collect, versionOf } from '../stats/measures.js';

export interface Cell {
  readonly verdict: Verdict | 'skipped' | undefined;
  /** `pass`, or `fail (1 of 5)`. */
  readonly text: string;
  readonly reason?: string;
  /** The first run with that verdict. */
  readonly run?: Result | undefined;
}

export interface Grid {
  readonly versions: readonly string[];
  readonly rows: readonly { readonly title: string; readonly question: string; readonly cells: readonly Cell[] }[];
}

/** Scenario by version. */
export function gridOf({ runs, skipped }: Results): Grid {
  const ran = runs.map(versionOf);
  // A skip has the series that was asked for, and belongs under the release that this turned out to be.
  const unrun = skipped.map(({ rabbitmq }) => rabbitmq).filter((asked) => !ran.some((each) => isVersion(each, asked)));
  const versions = [...new Set([...ran, ...unrun])].sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  const cellOf = (scenario: string, all: readonly Result[], version: string): Cell => {
    const own = all.filter((run) => versionOf(run) === version);
    const skip = skipped.find((each) => each.scenario === scenario && isVersion(version, each.rabbitmq));
    if (own.length === 0)
      return skip ? { verdict: 'skipped', text: 'skipped', reason: skip.reason } : { verdict: undefined, text: '' };
    const verdict = worst(own.map((run) => run.verdict));
    const alike = own.filter((run) => run.verdict === verdict);
    return { verdict, text: own.length > 1 ? `${verdict} (${alike.length} of ${own.length})` : verdict, run: alike[0] };
  };
  const neverRan = new Set(
    skipped.map(({ scenario }) => scenario).filter((name) => !runs.some(({ scenario }) => scenario === name)),
  );
  const rows = [
    ...collect(runs, titleOf).map((alike) => ({ title: titleOf(alike[0]), scenario: alike[0].scenario, alike })),
    ...[...neverRan].map((scenario) => ({ title: scenario, scenario, alike: [] as Result[] })),
  ].map(({ title, scenario, alike }) => ({
    title,
    question: alike[0]?.question ?? '',
    cells: versions.map((version) => cellOf(scenario, alike, version)),
  }));
  return { versions, rows: rows.sort((a, b) => a.title.localeCompare(b.title, 'en', { numeric: true })) };
}
