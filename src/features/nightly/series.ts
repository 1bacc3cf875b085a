// Follows each scenario, and each of its figures, from night to night.
import { median } from 'simple-statistics';
import { collect } from '../../stats/measures.js';
import { describeMachine } from './environment.js';
import type { Night, NightRun, NightStall } from './night.js';
import type { NightFigure, Scale } from './rule.js';

/** A scenario's runs on one version in one night. `night` is a place among the nights, from 0. */
export interface Batch {
  readonly night: number;
  readonly rabbitmq: string;
  readonly runs: readonly NightRun[];
}

/** A scenario on one version, or on one version after another. */
export interface Track {
  readonly scenario: string;
  readonly batches: Batch[];
}

/** One night's figure: the median of its repeats for a stall, and a share of them all otherwise. */
export interface Point extends NightFigure {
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

export interface NightlySeries extends Scale {
  readonly topic: 'stall' | 'loss' | 'verdict';
  readonly subject: string;
  /** What is measured. A stall has one series for each machine, with the leader hit and spared, and all share a key. */
  readonly key: string;
  readonly machine?: string;
  readonly hitLeader?: boolean;
  readonly points: readonly Point[];
}

/** What chance can add: a second to a stall, 5 % of the messages to a loss, and a quarter of the repeats to a failure. */
const UNITS = { stall: 1000, loss: 0.05, verdict: 0.25 } as const;

export function lastBatch({ batches }: Track): Batch {
  return batches.at(-1) as Batch;
}

function seriesOfVersion(version: string): string {
  return version.split('.').slice(0, 2).join('.');
}

/** A run whose cluster never formed has the version that was asked for, which may be only a series. */
function batchesOf(runs: readonly NightRun[], night: number): Batch[] {
  const versionOf = ({ rabbitmq }: NightRun): string =>
    runs.find((other) => other.rabbitmq.startsWith(`${rabbitmq}.`))?.rabbitmq ?? rabbitmq;
  return collect(runs, versionOf).map((alike) => ({ night, rabbitmq: versionOf(alike[0]), runs: alike }));
}

/** A version goes on from itself, or else from another of its series, or else from the only one that it replaced. */
function extend(tracks: Track[], scenario: string, batches: readonly Batch[]): void {
  const previous = Math.max(...tracks.map((track) => lastBatch(track).night));
  const [free, waiting] = [
    new Set(tracks.toSorted((a, b) => lastBatch(b).night - lastBatch(a).night)),
    new Set(batches),
  ];
  const pair = (fits: (last: Batch, next: Batch) => boolean): void => {
    for (const batch of waiting) {
      const track = [...free].find((each) => fits(lastBatch(each), batch));
      if (!track) continue;
      track.batches.push(batch);
      free.delete(track);
      waiting.delete(batch);
    }
  };
  pair((last, next) => last.rabbitmq === next.rabbitmq);
  pair((last, next) => seriesOfVersion(last.rabbitmq) === seriesOfVersion(next.rabbitmq));
  if (waiting.size === 1 && [...free].filter((track) => lastBatch(track).night === previous).length === 1)
    pair((last) => last.night === previous);
  tracks.push(...[...waiting].map((batch) => ({ scenario, batches: [batch] })));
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
      extend(tracks, scenario, batchesOf(alike, night));
      byScenario.set(scenario, tracks);
    }
  }
  return [...byScenario.values()].flat();
}

type Measured = Pick<NightStall, 'ms' | 'doubtMs' | 'ended'> & { readonly isUnlisted?: boolean };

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
    repeats: stalls.map(({ ms, doubtMs, ended }) => ({
      most: ended ? ms : Number.POSITIVE_INFINITY,
      least: ms - doubtMs,
    })),
    ...(most > value ? { bound: 'over' } : stalls.every(({ isUnlisted }) => isUnlisted) && { bound: 'under' }),
  };
}

/** A leader's loss says nothing of a follower's, nor one kind of machine of another. */
function stallSeries({ batches }: Track): NightlySeries[] {
  const runs = batches.flatMap(({ night, runs }) =>
    runs.map((run) => ({ night, run, machine: describeMachine(run.facts) })),
  );
  const seen = runs.flatMap(({ night, run, machine }) => run.stalls.map((stall) => ({ night, machine, stall })));
  return collect(seen, ({ stall }) => stall.key).flatMap((listed) => {
    const { stall: latest } = listed.at(-1) ?? listed[0];
    // A stall of no fault is listed only if it is long, so a run without it shows that it was short.
    const unlisted = runs
      .filter(({ run }) => latest.isFaultless && !run.stalls.some(({ key }) => key === latest.key))
      .flatMap(({ night, run, machine }) =>
        run.unlisted
          .filter(({ queue }) => queue === latest.queue)
          .map(({ ms }) => ({ night, machine, stall: { ...latest, ms, doubtMs: ms, ended: true, isUnlisted: true } })),
      );
    const all = [...listed, ...unlisted].sort((a, b) => a.night - b.night);
    return collect(all, ({ machine, stall }) => `${stall.isStream} ${stall.hitLeader} ${machine}`).map(
      (alike): NightlySeries => {
        const { machine, stall } = alike.at(-1) ?? alike[0];
        const { key, isStream, hitLeader } = stall;
        const marks = [
          all.some((other) => other.stall.isStream !== isStream) && isStream && 'as a stream',
          all.some((other) => other.stall.hitLeader !== hitLeader) && (hitLeader ? 'leader hit' : 'leader spared'),
          all.some((other) => other.machine !== machine) && `on ${machine}`,
        ];
        return {
          topic: 'stall',
          subject: [stall.subject, ...marks].filter(Boolean).join(', '),
          key: `stall ${key}`,
          machine,
          hitLeader,
          unit: UNITS.stall,
          isNoisy: isStream,
          points: collect(alike, ({ night }) => String(night)).map((each) =>
            stallPoint(
              each[0].night,
              each.map((one) => one.stall),
            ),
          ),
        };
      },
    );
  });
}

function sharePoint(night: number, parts: readonly { count: number; of: number }[]): Point {
  const count = parts.reduce((sum, part) => sum + part.count, 0);
  const of = parts.reduce((sum, part) => sum + part.of, 0);
  const [value, shares] = [count / of, parts.map((part) => part.count / part.of)];
  const [low, high] = [Math.min(...shares), Math.max(...shares)];
  const repeats = shares.map((share) => ({ most: share, least: share }));
  return { night, value, low, high, runs: parts.length, most: value, least: value, repeats, count, of };
}

function lossSeries({ batches }: Track): NightlySeries[] {
  const seen = batches.flatMap(({ night, runs }) =>
    runs.flatMap(({ losses }) =>
      losses.flatMap(({ queue, lost, claimed, isBlind }) =>
        lost === null ? [] : [{ night, queue, isBlind, count: lost, of: claimed }],
      ),
    ),
  );
  return collect(seen, ({ queue }) => queue).map((alike) => ({
    topic: 'loss',
    subject: alike[0].queue,
    key: `loss ${alike[0].queue}`,
    unit: UNITS.loss,
    isNoisy: alike.at(-1)?.isBlind === true,
    points: collect(alike, ({ night }) => String(night)).map((each) => sharePoint(each[0].night, each)),
  }));
}

/** The checks that have ever failed. A run that broke off before a check says nothing of it. */
function checkSeries({ batches }: Track): NightlySeries[] {
  const failuresOf = ({ troubles }: NightRun): string[] =>
    troubles.filter(({ verdict }) => verdict === 'fail').map(({ id }) => id);
  return [...new Set(batches.flatMap(({ runs }) => runs.flatMap(failuresOf)))].map((id) => ({
    topic: 'verdict',
    subject: id,
    key: `verdict ${id}`,
    unit: UNITS.verdict,
    isNoisy: false,
    points: batches.flatMap(({ night, runs }) => {
      const parts = runs.flatMap((run) => {
        const count = Number(failuresOf(run).includes(id));
        return count > 0 || run.isWhole || run.passed.includes(id) ? [{ count, of: 1 }] : [];
      });
      return parts.length > 0 ? [sharePoint(night, parts)] : [];
    }),
  }));
}

export function nightlySeries(track: Track): NightlySeries[] {
  return [...stallSeries(track), ...lossSeries(track), ...checkSeries(track)];
}
