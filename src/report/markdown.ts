import { printable } from '../base/formatting.js';

/** Users' text as one line of Markdown that shows just that text: no markup, link, mention or table cell. */
export function plain(text: string): string {
  return printable(text)
    .replace(/\s*\n\s*/g, ' ')
    .replace(/[\\`*[\]<>|~&$@#!]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|:(?=\/\/|\w+:)|(?<=\bwww)\./gu, '\\$&')
    .replace(/^\s*(\d*)([-+=.)])(?=\s|$|[-=])/, '$1\\$2')
    .trim();
}

/** A fenced block that nothing in `text` can close. */
export function fenced(text: string, language = ''): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}${language}\n${printable(text)}\n${fence}`;
}

/** The first row is the heading. The cells are Markdown already: pass users' text through `plain`. */
export function table([heading = [], ...rows]: readonly (readonly string[])[]): string {
  return [heading, heading.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
