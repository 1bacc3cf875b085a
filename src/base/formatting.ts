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

/** Where an invisible character is spelling: a joiner or variant after a letter or an emoji, a keycap, a region's flag. */
const SPELLING = [
  /[^\p{ASCII}\p{DI}\p{Cc}\p{Z}\ufff9-\ufffb](?:\p{Variation_Selector}|\u034f|\u180e)?[\u200b-\u200d]?/u,
  /[\d#*]\ufe0f/u,
].map(({ source }) => source);
const REGION_FLAG = /\u{1f3f4}[\u{e0030}-\u{e0039}\u{e0061}-\u{e007a}]{3,7}\u{e007f}/u.source;
const INVISIBLE = /[^\P{Cc}\n\t]|[\p{DI}\p{Zl}\p{Zp}\ufff9-\ufffb]/u.source;
const UNSEEN = new RegExp(`${[REGION_FLAG, ...SPELLING].join('|')}|(${INVISIBLE})`, 'gu');

/** GitHub obeys `::name::` after any spaces at a line's start. It, Azure and TeamCity obey `##name[` anywhere. */
const CI_COMMAND = /:(?=:)(?<=^[^\S\n]*:)(?=:.*::)|(?<=#)#(?=\w*\[)/gm;

function spelt(character: string): string {
  const code = (character.codePointAt(0) ?? 0).toString(16);
  return code.length > 2 ? `\\u{${code}}` : `\\x${code.padStart(2, '0')}`;
}

function spellUnseen(text: string, spell: (character: string) => string): string {
  return text.replace(UNSEEN, (all, unseen?: string) => (unseen === undefined ? all : spell(unseen)));
}

/** Keeps text from files, brokers and tools from moving the cursor, recolouring, reordering or hiding anything. */
export function printable(text: string): string {
  return spellUnseen(text, spelt);
}

/** Whole lines, as they were laid out, in which a CI's runner finds no command. */
export function inert(lines: string): string {
  return lines.replace(CI_COMMAND, spelt);
}

/** Makes JSON printable and inert, with the same values. So too YAML, if all that needs it is in double quotes. */
export function escapedInQuotes(text: string): string {
  const escaped = (character: string): string =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return spellUnseen(text, escaped).replace(CI_COMMAND, escaped);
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

/** A command that can be pasted into a POSIX shell, or into zsh, where `=name` stands for the path of a program. */
export function commandLine(words: readonly string[]): string {
  return words
    .map((word) => (/^(?!=)[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}
