function partsOf(version: string): [number, number, number] {
  // A version with no patch level is the newest of its series.
  const [major = 0, minor = 0, patch = 9999] = version.split('.').map((part) => Number.parseInt(part, 10));
  return [major, minor, patch];
}

/** Whether `version` is `first` or later. A `first` of `4.1` is 4.1.0. */
export function isFrom(version: string, first: string): boolean {
  const [have, need] = [partsOf(version), partsOf(`${first}.0`)];
  return (have[0] - need[0] || have[1] - need[1] || have[2] - need[2]) >= 0;
}

/** The first release with a change, in each series that got it in its own time. 4.3.0 is older than 4.2.7. */
export type Since = readonly [string, ...string[]];

/** The release that this version must reach to have the change. */
export function firstFor(version: string, since: Since): string {
  return since.findLast((first) => isFrom(version, seriesOf(first))) ?? since[0];
}

export function hasChange(version: string, since: Since): boolean {
  return isFrom(version, firstFor(version, since));
}

export function seriesOf(version: string): string {
  return partsOf(version).slice(0, 2).join('.');
}

/** The series whose rules the audit knows. Others are judged as the nearest of these. */
export const OLDEST_KNOWN = '3.12';
export const NEWEST_KNOWN = '4.3';

/** The series that an upgrade cannot skip. */
const STOPS = ['3.7', '3.8', '3.9', '3.10', '3.11', '3.12', '3.13', '4.2'];

export function stopsBetween(from: string, to: string): string[] {
  return STOPS.filter((stop) => !isFrom(from, stop) && isFrom(to, stop) && seriesOf(to) !== stop);
}
