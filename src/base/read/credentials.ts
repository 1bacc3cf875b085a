import { UsageError } from '../errors.js';

/** Each URI is searched to the end of the text. */
const MOST_URIS = 100;
/** The user and password of a URI. A password may hold spaces and "@", and the whole URI may be percent-encoded. */
const USER_INFO = /(?<=:\/\/)(?:[^\s:/@]*:.*|\S*)(?=@)|(?<=%3A%2F%2F)\S*(?=%40)/gis;
const SECRET_PARAMETER = /(?<=[?&;][\w.-]{0,40}(?:pass|pwd|secret|token|key|sig)\w{0,20}=)[^&;\s]+/gi;
const STAND_IN = /^redacted(-\d{1,6})?$/;

/**
 * Takes the credentials out of any URI in a text, since names are shown and loaded, and some tools name things after a
 * URI. Each different credential gets a different stand-in, so that two names never become one. A
 * stand-in stays as it is, so that the names in what the lab has written are the same when it reads them back.
 */
export function redactor(): (text: string) => string {
  const standIns = new Map<string, string>();
  const given = new Set<string>();
  let count = 0;
  const standIn = (secret: string): string => {
    const known = standIns.get(secret);
    if (known !== undefined) return known;
    let word = STAND_IN.test(secret) ? secret : undefined;
    while (word === undefined || given.has(word)) word = ++count === 1 ? 'redacted' : `redacted-${count}`;
    standIns.set(secret, word);
    given.add(word);
    return word;
  };
  return (text) => {
    const uris = text.match(/:\/\/|%3A%2F%2F/gi)?.length ?? 0;
    if (uris > MOST_URIS)
      throw new UsageError(`a name, pattern or value holds ${uris} URIs: the limit is ${MOST_URIS}`);
    return uris > 0 ? text.replace(USER_INFO, standIn).replace(SECRET_PARAMETER, standIn) : text;
  };
}
