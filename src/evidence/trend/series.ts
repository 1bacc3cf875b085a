// Follows each scenario, and each of its figures, from night to night.
import { median } from 'simple-statistics';
import { collect } from '../measures.js';
import { machineOf } from './environment.js';
import type { Night, NightRun, NightStall } from './night.js';
import type { Reading } from './rule.js';

/** A scenario's runs on one version in one night. `night` is a place among the nights, from 0. */
export interface Visit {
  readonly night: number;
  readonly rabbitmq: string;
  readonly runs: readonly NightRun[];
}

/** A scenario on one version, or on one version after another. */
export interface Track {
  readonly scenario: string;
  readonly visits: Visit[];
}

/** One night's figure: the median of its repeats for a stall, and a share of them all otherwise. */
export interface Point extends Reading {
  readonly night: number;
  readonly value: number;
  readonly low: number;
  readonly high: number;
  readonly runs: number;
  /** For a stall. `over` had not ended, and `under` was too short to be listed. */
  readonly bound?: 'over' | 'under';
  /** For a share: messages lost of those claimed, or runs failed of those made. */
  readonly count?: number;
  readonly of?: number;
}

export interface Series {
  readonly topic: 'stall' | 'loss' | 'verdict';
  readonly subject: string;
  readonly isErratic: boolean;
  readonly points: readonly Point[];
}

export function lastOf({ visits }: Track): Visit {
  return visits.at(-1) as Visit;
}

function seriesOfVersion(version: string): string {
  return version.split('.').slice(0, 2).join('.');
}

/** A run whose cluster never formed has the version that was asked for, which may be only a series. */
function visitsOf(runs: readonly NightRun[], night: number): Visit[] {
  const versionOf = ({ rabbitmq }: NightRun): string =>
    runs.find((other) => other.rabbitmq.startsWith(`${rabbitmq}.`))?.rabbitmq ?? rabbitmq;
  return collect(runs, versionOf).map((alike) => ({ night, rabbitmq: versionOf(alike[0]), runs: alike }));
}

/** A version goes on from itself, or else from another of its series, or else from the only one that it replaced. */
function extend(tracks: Track[], scenario: string, visits: readonly Visit[]): void {
  const previous = Math.max(...tracks.map((track) => lastOf(track).night));
  const [free, waiting] = [new Set(tracks.toSorted((a, b) => lastOf(b).night - lastOf(a).night)), new Set(visits)];
  const pair = (fits: (last: Visit, next: Visit) => boolean): void => {
    for (const visit of waiting) {
      const track = [...free].find((each) => fits(lastOf(each), visit));
      if (!track) continue;
      track.visits.push(visit);
      free.delete(track);
      waiting.delete(visit);
    }
  };
  pair((last, next) => last.rabbitmq === next.rabbitmq);
  pair((last, next) => seriesOfVersion(last.rabbitmq) === seriesOfVersion(next.rabbitmq));
  if (waiting.size === 1 && [...free].filter((track) => lastOf(track).night === previous).length === 1)
    pair((last) => last.night === previous);
  tracks.push(...[...waiting].map((visit) => ({ scenario, visits: [visit] })));
}

export function tracksOf(nights: readonly Night[]): Track[] {
  const byScenario = new Map<string, Track[]>();
  for (const [night, { runs }] of nights.entries()) {
    // A run with no beginning is of no known scenario.
    for (const alike of collect(
      runs.filter(({ date }) => date !== null),
      ({ scenario }) => scenario,
    )) {
      const { scenario } = alike[0];
      const tracks = byScenario.get(scenario) ?? [];
      extend(tracks, scenario, visitsOf(alike, night));
      byScenario.set(scenario, tracks);
    }
  }
  return [...byScenario.values()].flat();
}

type Measured = Pick<NightStall, 'ms' | 'doubtMs' | 'ended'> & { readonly isUnlisted?: true };

function stallPoint(night: number, stalls: readonly Measured[]): Point {
  const all = stalls.map(({ ms }) => ms);
  const most = median(stalls.map(({ ms, ended }) => (ended ? ms : Number.MAX_SAFE_INTEGER)));
  const value = median(all);
  return {
    night,
    value,
    low: Math.min(...all),
    high: Math.max(...all),
    runs: stalls.length,
    most: most > Math.max(...all) ? Number.POSITIVE_INFINITY : most,
    least: median(stalls.map(({ ms, doubtMs }) => ms - doubtMs)),
    ...(most > value ? { bound: 'over' } : stalls.every(({ isUnlisted }) => isUnlisted) && { bound: 'under' }),
  };
}

/** A leader's loss says nothing of a follower's, nor one kind of machine of another. */
function stallSeries({ visits }: Track): Series[] {
  const seen = visits.flatMap(({ night, runs }) =>
    runs.flatMap(({ stalls, facts }) => stalls.map((stall) => ({ night, machine: machineOf(facts), stall }))),
  );
  const kinds = collect(seen, ({ machine, stall }) => `${stall.key} ${stall.isStream} ${stall.hitLeader} ${machine}`);
  return kinds.map((alike) => {
    const { machine, stall } = alike.at(-1) ?? alike[0];
    const orUnlisted = (run: NightRun): Measured[] => {
      const own = run.stalls.find(({ key }) => key === stall.key);
      const bounds = run.unlisted.filter(({ queue }) => queue === stall.queue);
      return own ? [own] : bounds.map(({ ms }) => ({ ms, doubtMs: ms, ended: true, isUnlisted: true }));
    };
    const nights: [number, Measured[]][] = stall.isFaultless
      ? visits.map(({ night, runs }) => [
          night,
          runs.filter((run) => machineOf(run.facts) === machine).flatMap(orUnlisted),
        ])
      : collect(alike, ({ night }) => String(night)).map((each) => [each[0].night, each.map((one) => one.stall)]);
    const isMixed = kinds.some(([other]) => other.stall.key === stall.key && other.stall.hitLeader !== stall.hitLeader);
    const marks = [
      isMixed && (stall.hitLeader ? 'leader hit' : 'leader spared'),
      seen.some((other) => other.machine !== machine) && `on ${machine}`,
    ];
    return {
      topic: 'stall',
      subject: [stall.subject, ...marks].filter(Boolean).join(', '),
      isErratic: stall.isStream,
      points: nights.filter(([, stalls]) => stalls.length > 0).map(([night, stalls]) => stallPoint(night, stalls)),
    };
  });
}

function sharePoint(night: number, parts: readonly { count: number; of: number }[]): Point {
  const count = parts.reduce((sum, part) => sum + part.count, 0);
  const of = parts.reduce((sum, part) => sum + part.of, 0);
  const [value, shares] = [count / of, parts.map((part) => part.count / part.of)];
  const [low, high] = [Math.min(...shares), Math.max(...shares)];
  return { night, value, low, high, runs: parts.length, most: value, least: value, count, of };
}

function lossSeries({ visits }: Track): Series[] {
  const seen = visits.flatMap(({ night, runs }) =>
    runs.flatMap(({ losses }) =>
      losses.flatMap(({ queue, lost, claimed, isBlind }) =>
        lost === null ? [] : [{ night, queue, isBlind, count: lost, of: claimed }],
      ),
    ),
  );
  return collect(seen, ({ queue }) => queue).map((alike) => ({
    topic: 'loss',
    subject: alike[0].queue,
    isErratic: alike.at(-1)?.isBlind === true,
    points: collect(alike, ({ night }) => String(night)).map((each) => sharePoint(each[0].night, each)),
  }));
}

/** The checks that have ever failed. A run that broke off before a check says nothing of it. */
function checkSeries({ visits }: Track): Series[] {
  const failuresOf = ({ troubles }: NightRun): string[] =>
    troubles.filter(({ verdict }) => verdict === 'fail').map(({ id }) => id);
  return [...new Set(visits.flatMap(({ runs }) => runs.flatMap(failuresOf)))].map((id) => ({
    topic: 'verdict',
    subject: id,
    isErratic: false,
    points: visits.flatMap(({ night, runs }) => {
      const parts = runs.flatMap((run) => {
        const count = Number(failuresOf(run).includes(id));
        return count > 0 || run.isWhole || run.passed.includes(id) ? [{ count, of: 1 }] : [];
      });
      return parts.length > 0 ? [sharePoint(night, parts)] : [];
    }),
  }));
}

export function seriesOf(track: Track): Series[] {
  return [...stallSeries(track), ...lossSeries(track), ...checkSeries(track)];
}
