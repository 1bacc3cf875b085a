// The secrets that this process has met. A secret from one run is hidden in all later output too.

import { UsageError } from '../errors.js';
import { isSecretName, secretsIn, type TextSpan, URI_CREDENTIALS } from './find.js';
import { isStandIn, numberedStandIns, replaced } from './stand-ins.js';

/** A secret of this length is not met by chance in a name or a message's id. */
export const UNMISTAKABLE = 16;
/** A shorter secret is looked for only as a whole word. */
const DISTINCT = 8;
/** A shorter one is not looked for at all: it is hidden only where its place shows what it is. */
const SHORTEST = 4;
/** The lab cuts a tool's output and a broker's last words, and never to less than this. */
const SHORTEST_CUT = 250;

/** Each URI is searched to the end of the text. */
const MOST_URIS = 100;

/** Each secret, with the ways in which it may be written. */
const known = new Map<string, readonly string[]>();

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

/** Free text without the secrets that are remembered, or that show by their form. */
export function hidden(text: string): string {
  return replaced(text, [...secretsIn(text), ...knownIn(text), ...cutIn(text)], () => '<redacted>');
}

/**
 * For the names and values in a team's files, which are shown and loaded. Some tools name things after a URI, so a text
 * with one loses its credentials and all that free text would. Any other stays, since the broker routes by it.
 */
export function redactor(): (text: string) => string {
  const standIn = numberedStandIns();
  return (text) => {
    const uris = text.match(/:\/\/|%3A%2F%2F/gi)?.length ?? 0;
    if (uris > MOST_URIS)
      throw new UsageError(`a name, pattern or value holds ${uris} URIs: the limit is ${MOST_URIS}`);
    if (uris === 0) return text;
    const rest = URI_CREDENTIALS.reduce((each, place) => each.replace(place, standIn), text);
    return replaced(rest, secretsIn(rest), standIn);
  };
}
