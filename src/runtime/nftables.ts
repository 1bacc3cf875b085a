/** The script that applies the rules in its first argument, whole or not at all. */
export const APPLY_RULES = 'nft -f - <<<"$1"';

/** A table that counts and drops the packets of each match. */
export function dropping(table: string, input: readonly string[], output: readonly string[] = []): string {
  const chain = (hook: string, matches: readonly string[]): string =>
    `chain ${hook} { type filter hook ${hook} priority 0; ${matches.map((match) => `${match} counter drop;`).join(' ')} }`;
  return `table inet ${table} {\n${chain('input', input)}\n${chain('output', output)}\n}`;
}

export function toPorts(ports: readonly number[]): string {
  return `tcp dport { ${ports.join(', ')} }`;
}

export function fromPorts(ports: readonly number[]): string {
  return `tcp sport { ${ports.join(', ')} }`;
}

/**
 * Narrows a match to a random share of its packets, and counts them all first. `meta random` is 32 random bits and part
 * of nftables itself, whereas `numgen` is an option that linuxkit's kernel, and so Docker Desktop's, leaves out.
 */
export function shareOf(match: string, percent: number): string {
  return `${match} counter meta random < ${Math.round((percent / 100) * 2 ** 32)}`;
}

export interface Tally {
  readonly matched: number;
  readonly dropped: number;
}

/** One for each rule in the listing of a table that `dropping` made. */
export function talliesIn(listing: string): Tally[] {
  return listing.split('\n').flatMap((line) => {
    const counts = [...line.matchAll(/counter packets (\d+)/g)].map(([, packets]) => Number(packets));
    const [matched, dropped = matched] = counts;
    return matched === undefined || dropped === undefined ? [] : [{ matched, dropped }];
  });
}
