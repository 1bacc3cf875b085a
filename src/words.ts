import { distance } from 'fastest-levenshtein';
import prettyMs from 'pretty-ms';

export function figure(value: number): string {
  return value.toLocaleString('en-US');
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${figure(count)} ${count === 1 ? noun : plural}`;
}

/** Milliseconds up to ten seconds, since that is where stalls are compared. */
export function timeSpan(ms: number): string {
  if (ms < 10_000) return `${figure(Math.round(ms))} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : prettyMs(ms, { secondsDecimalDigits: 0 });
}

export function byteSize(bytes: number): string {
  if (Math.abs(bytes) < 1000) return `${bytes} B`;
  return Math.abs(bytes) < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function listed(items: readonly string[], conjunction: 'and' | 'or' = 'and'): string {
  const shown = items.length > 12 ? [...items.slice(0, 10), `${items.length - 10} more`] : items;
  return shown.length < 2 ? shown.join('') : `${shown.slice(0, -1).join(', ')} ${conjunction} ${shown.at(-1)}`;
}

/** `unknown step "kil" (did you mean "kill"?)`, or the choices when none is close. */
export function unknownName(noun: string, name: string, known: readonly string[]): string {
  const away = (candidate: string): number => distance(name.toLowerCase(), candidate.toLowerCase());
  const [closest] = known.toSorted((a, b) => away(a) - away(b));
  const subject = `unknown ${noun} ${JSON.stringify(name)}`;
  if (closest === undefined) return `${subject} (none is defined)`;
  if (away(closest) <= Math.max(name.length < 3 ? 0 : 1, Math.floor(name.length / 3), name.length > 3 ? 2 : 0)) {
    return `${subject} (did you mean ${JSON.stringify(closest)}?)`;
  }
  return `${subject} (choose from ${known.length > 40 ? listed(known, 'or') : known.join(', ')})`;
}

/** Keeps text from files, brokers and tools from moving the cursor or recolouring the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Whatever a thing is called, this is one plain path segment. */
export function slugOf(name: string): string {
  const plain = name.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return (
    plain
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 60)
      .replace(/^-|-$/g, '') || 'scenario'
  );
}

/** A command that can be pasted into a POSIX shell. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ');
}
