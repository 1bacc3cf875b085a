import { isFrom } from './versions.js';

/** The first release with a change, in each series that got it in its own time. 4.3.0 is older than 4.2.7. */
export type Since = readonly [string, ...string[]];

/** The release that this version must reach to have the change. */
export function firstFor(version: string, since: Since): string {
  return since.findLast((first) => isFrom(version, seriesNameOf(first))) ?? since[0];
}

export function hasChange(version: string, since: Since): boolean {
  return isFrom(version, firstFor(version, since));
}

export function seriesNameOf(version: string): string {
  return version.split('.', 2).join('.');
}

/** The series whose rules the audit knows. Others are judged as the nearest of these. */
export const OLDEST_KNOWN = '3.12';
export const NEWEST_KNOWN = '4.3';

/** The series that an upgrade cannot skip. */
const STOPS = ['3.7', '3.8', '3.9', '3.10', '3.11', '3.12', '3.13', '4.2'];

export function stopsBetween(from: string, to: string): string[] {
  return STOPS.filter((stop) => !isFrom(from, stop) && isFrom(to, stop) && seriesNameOf(to) !== stop);
}
