// The secrets that this process has met. A secret from one run is hidden in all later output too.
import { isSecretName, secretsIn, type TextSpan } from './find.js';

export const STAND_IN = /<redacted(-\d+)?>/;
/** A secret of this length is not met by chance in a name or a message's id. */
export const UNMISTAKABLE = 16;
/** A shorter secret is looked for only as a whole word. */
const DISTINCT = 8;
/** A shorter one is not looked for at all: it is hidden only where its place shows what it is. */
const SHORTEST = 4;
/** The lab cuts a tool's output and a broker's last words, and never to less than this. */
const SHORTEST_CUT = 250;

/** Each secret, with the ways in which it may be written. */
const known = new Map<string, readonly string[]>();

/** The audit has a stand-in of its own, which its rehearsals hold. */
function isStandIn(text: string): boolean {
  return /^<?redacted(-\d+)?>?$/.test(text);
}

function formsOf(secret: string): string[] {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  const bytes = Buffer.from(secret);
  const decoded = new URLSearchParams(`_=${secret.replace(/[+&]/g, encodeURIComponent)}`).get('_') ?? secret;
  const quoted = [secret, escaped(secret), escaped(escaped(secret))];
  return [
    ...quoted,
    ...quoted.map((form) => form.replaceAll("'", `'\\''`)),
    decoded,
    encodeURIComponent(bytes.toString()),
    secret.replace(/\s+/g, ' ').trim(),
    ...[bytes.toString('base64'), ...secret.split(/\r?\n/)].filter(({ length }) => length >= DISTINCT),
  ].filter(({ length }) => length >= SHORTEST);
}

export function remember(secret: string): void {
  if (secret.length >= SHORTEST && !known.has(secret) && !isStandIn(secret))
    known.set(secret, [...new Set(formsOf(secret))]);
}

/** For the password of a cluster that is gone, so that a thousand repeats do not slow the search. */
export function forget(secret: string): void {
  known.delete(secret);
}

/** A user's program inherits these, and may print them. Short values are more often switches than secrets. */
export function rememberVariables(variables: NodeJS.ProcessEnv): void {
  for (const [name, value = ''] of Object.entries(variables)) {
    const found = [...(isSecretName(name) ? [value] : []), ...secretsIn(value).map((span) => value.slice(...span))];
    for (const secret of found) if (!/^(true|false|none|null|\d{0,5})$/i.test(secret)) remember(secret);
  }
}

/** Where the remembered secrets of at least this length are. */
export function knownIn(text: string, shortest = SHORTEST): TextSpan[] {
  const spans: TextSpan[] = [];
  for (const [secret, forms] of known) {
    for (const form of secret.length >= shortest ? forms : []) {
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + form.length)) {
        const around = `${text[at - 1] ?? ''}${text[at + form.length] ?? ''}`;
        if (form.length >= DISTINCT || !/[a-z\d]/i.test(around)) spans.push([at, at + form.length]);
      }
    }
  }
  return spans;
}

/** A text that was cut short, by the lab or by Erlang, may end in the first part of a secret. */
function cutIn(text: string): TextSpan[] {
  const cuts = [...text.matchAll(/…|"?\.\.\./g)].map(({ index }) => index);
  if (text.length >= SHORTEST_CUT) cuts.push(text.length);
  return cuts.flatMap((cut) =>
    [...known.values()].flat().flatMap((form): TextSpan[] => {
      const from = Math.max(0, cut - form.length);
      const [tail, head] = [text.slice(from, cut), form.slice(0, SHORTEST)];
      for (let at = tail.indexOf(head); at >= 0; at = tail.indexOf(head, at + 1))
        if (form.startsWith(tail.slice(at))) return [[from + at, cut]];
      return [];
    }),
  );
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

/** Free text without the secrets that are remembered, or that show by their form. */
export function hidden(text: string): string {
  return replaced(text, [...secretsIn(text), ...knownIn(text), ...cutIn(text)], () => '<redacted>');
}
