const UNITS = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const PART = String.raw`(\d+(?:\.\d+)?) ?(ms|s|m|h)`;

export const DURATION = new RegExp(`^${PART}(?: ?${PART})*$`);

/** The length of a text that matches `DURATION`, such as `500ms`, `5 s` or `1m30s`. */
export function milliseconds(duration: string): number {
  let total = 0;
  for (const [, amount, unit] of duration.matchAll(new RegExp(PART, 'g'))) {
    total += Number(amount) * UNITS[unit as keyof typeof UNITS];
  }
  return Math.round(total);
}
