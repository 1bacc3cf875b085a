// What was measured for a decision, in words.
import { median } from 'simple-statistics';
import { counted, figure, timeSpan } from '../../../base/formatting.js';
import type { Decision, RequirementResult } from '../decision.js';
import type { Measurement } from '../measurement.js';

export const FEWEST_RUNS = 3;

export function stallText(stall: Measurement['stall']): string {
  return stall ? `${stall.ended ? '' : 'over '}${timeSpan(stall.ms)}` : 'not seen';
}

/** The worst of the runs that count, since a requirement is about every time. */
export function measuredIn({ measurements, requirement, trial: { upgrade, obstacle } }: RequirementResult): string {
  if (obstacle?.error === null) return `${obstacle.words}; by the audit's rules, with no run`;
  const sound = measurements.filter(({ flaw }) => flaw === undefined);
  const lossiest = sound.toSorted((a, b) => (b.lost ?? 0) - (a.lost ?? 0)).find(({ lost }) => lost !== 0) ?? sound[0];
  if (!lossiest) return 'no run that counts';
  const stalls = sound.flatMap(({ stall }) => stall ?? []).sort((a, b) => b.ms - a.ms);
  const confirmed = sound.reduce((sum, each) => sum + each.confirmed, 0);
  const loss =
    lossiest.lost === 0
      ? `none of ${figure(confirmed)} lost`
      : `${lossiest.lost === null ? 'an unknown number' : figure(lossiest.lost)} of ${figure(lossiest.confirmed)} lost`;
  const usual = stalls.length >= FEWEST_RUNS ? ` at worst, median ${timeSpan(median(stalls.map(({ ms }) => ms)))}` : '';
  const unexpected = sound.reduce((sum, each) => sum + each.unexpected, 0);
  const leftOut = measurements.length - sound.length;
  const runs = `${counted(sound.length, 'run')}${leftOut > 0 ? `, and ${figure(leftOut)} that did not count` : ''}`;
  const blocked = sound.find((each) => each.blocked)?.blocked;
  if (blocked) return `${blocked}; ${runs}`;
  const waits = sound.flatMap(({ waitMs }) => waitMs ?? []);
  return [
    upgrade && [upgrade.from, ...upgrade.hops].join(' to '),
    loss,
    unexpected > 0 && `${counted(unexpected, 'delivery', 'deliveries')} of what was never published`,
    requirement.maxStall === undefined
      ? stalls[0]?.ended === false && 'not served again while the fault lasted'
      : `stall ${stallText(stalls[0] ?? null)}${usual}`,
    requirement.maxStall !== undefined && waits.length > 0 && `consumers ${timeSpan(Math.max(...waits))} behind`,
    runs,
  ]
    .filter(Boolean)
    .join('; ');
}

/** Why runs that a requirement still needs did not count. */
export function flawLines({ candidates }: Decision): string[] {
  const lines = candidates.flatMap(({ name, cells }) =>
    cells
      .filter(({ standing }) => standing === 'too thin')
      .flatMap(({ requirement, measurements }) =>
        measurements.flatMap(({ flaw }) =>
          flaw ? `A run of ${name} for ${requirement.survive} did not count: ${flaw}` : [],
        ),
      ),
  );
  return [...new Set(lines)];
}

/** The decision for a terminal, as plain text. */
export function decisionRows({ candidates }: Decision): string[][] {
  return [
    ['option', 'must survive', '', 'measured'],
    ...candidates.flatMap(({ name, current, cells }) =>
      cells.map((cell, index) => [
        index === 0 ? `${name}${current ? ' (current)' : ''}` : '',
        cell.requirement.survive,
        cell.standing,
        measuredIn(cell),
      ]),
    ),
  ];
}
