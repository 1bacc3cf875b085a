// What is written in a secret's place.
import type { TextSpan } from './find.js';

export const STAND_IN = /<redacted(-\d+)?>/;

/** In a queue's name or a URI it has no brackets. */
export function isStandIn(text: string): boolean {
  return /^<?redacted(-\d+)?>?$/.test(text);
}

/**
 * Gives each different secret its own word, so that two names never become one. A word that it could have given stays
 * as it is, so that the names in a file that the lab wrote are the same when it reads them back.
 */
export function numberedStandIns(): (secret: string) => string {
  const words = new Map<string, string>();
  const given = new Set<string>();
  let count = 0;
  return (secret) => {
    const known = words.get(secret);
    if (known !== undefined) return known;
    let word = /^redacted(-\d{1,6})?$/.test(secret) ? secret : undefined;
    while (word === undefined || given.has(word)) word = ++count === 1 ? 'redacted' : `redacted-${count}`;
    words.set(secret, word);
    given.add(word);
    return word;
  };
}

/** Puts a stand-in for each span. Spans that overlap get one between them. */
export function replaced(text: string, spans: readonly TextSpan[], standIn: (secret: string) => string): string {
  const merged: [number, number][] = [];
  for (const [from, to] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from < last[1]) last[1] = Math.max(last[1], to);
    else if (from < to) merged.push([from, to]);
  }
  const parts = merged.map(([from, to], index) => {
    const secret = text.slice(from, to);
    return text.slice(merged[index - 1]?.[1] ?? 0, from) + (isStandIn(secret) ? secret : standIn(secret));
  });
  return parts.join('') + text.slice(merged.at(-1)?.[1] ?? 0);
}
