// What a report says, apart from how it is laid out. No text in it is markup: each renderer escapes it.
import { styleText } from 'node:util';
import { inert, printable } from '../base/formatting.js';
import { columns, hanging, type Style } from './layout.js';
import { fenced, plain, table } from './markdown.js';
import type { Table } from './table.js';

export type Document = readonly Section[];

export interface Section {
  /** The first section's heading is the title, and the others are at level 2 unless they say otherwise. */
  readonly level?: 2 | 3;
  /** A word before the heading, such as ERROR. */
  readonly mark?: readonly [word: string, colour: 'red' | 'yellow' | 'green' | 'cyan'];
  readonly heading: string;
  readonly body?: readonly Block[];
}

/** A block that is empty is left out. The first row of a table is its heading. */
export type Block =
  | { readonly paragraphs: readonly Text[] }
  | { readonly items: readonly Text[] }
  | { readonly table: readonly (readonly Text[])[] }
  | { readonly facts: readonly (readonly [label: string, text: string])[] }
  /** Each is shown as it is, unwrapped. */
  | { readonly lines: readonly string[] }
  | { readonly command: string };

export type Text = string | readonly Span[];
/** `verbatim` is for the lab's own signs, never for a user's text. */
type Span = string | { readonly strong: string } | { readonly code: string } | { readonly verbatim: string };

/** A table with its notes under it. One with no rows below its heading is left out. */
export function tableBlocks({ rows, notes = [] }: Table): Block[] {
  return [{ table: rows.length > 1 ? rows : [] }, { paragraphs: notes }];
}

/** A name with a line break or a change of direction in it could pass for a line of the report. */
export function oneLine(text: string): string {
  return printable(text).replace(
    /[\n\t\u2028-\u202e\u2066-\u2069]/g,
    (odd) => `\\u{${odd.charCodeAt(0).toString(16)}}`,
  );
}

export function toTerminal(document: Document, { width, colour }: Style): string {
  const bare = (text: Text): string =>
    oneLine(
      [text].flat().reduce<string>((all, span) => all + (typeof span === 'string' ? span : Object.values(span)[0]), ''),
    );
  const linesOf = (block: Block): string[] => {
    if ('paragraphs' in block) return block.paragraphs.map((each) => hanging('  ', bare(each), width));
    if ('items' in block) return block.items.map((each) => hanging('  - ', bare(each), width));
    if ('lines' in block) return block.lines.map((line) => inert(`    ${bare(line)}`));
    if ('command' in block) return [`  ${bare(block.command)}`];
    if ('table' in block) {
      const rows = block.table.map((row) => row.map(bare));
      return rows.length > 0 ? [columns(rows, Infinity).replace(/^/gm, '  ')] : [];
    }
    const widest = Math.max(0, ...block.facts.map(([label]) => label.length));
    return block.facts.map(([label, each]) => hanging(`  ${label.padEnd(widest)}  `, bare(each), width));
  };
  const render = ({ mark, heading, body = [] }: Section): string => {
    const word = mark && (colour ? styleText(mark[1], mark[0], { validateStream: false }) : mark[0]);
    const title = hanging(word ? `${word}  ` : '', bare(heading), width, mark ? mark[0].length + 2 : 0);
    return [title, ...body.flatMap(linesOf)].join('\n');
  };
  return document.map(render).join('\n\n');
}

/** In prose a line break is a space. Elsewhere it is part of a name, and is shown as an escape. */
interface MarkdownOptions {
  readonly isProse?: boolean;
}

export function toMarkdown(document: Document, options: MarkdownOptions = {}): string {
  return markdownSections(document, options).join('\n\n');
}

/** Each section on its own, for a caller that has room for only some. */
export function markdownSections(document: Document, { isProse = false }: MarkdownOptions): string[] {
  const safe = (text: string): string => plain(isProse ? text : oneLine(text));
  const spanOf = (span: Span): string => {
    if (typeof span === 'string')
      return `${span.startsWith(' ') ? ' ' : ''}${safe(span)}${span.endsWith(' ') ? ' ' : ''}`;
    if ('strong' in span) return `**${safe(span.strong)}**`;
    return 'code' in span ? `\`${span.code}\`` : span.verbatim;
  };
  const inline = (text: Text): string => [text].flat().map(spanOf).join('').trim();
  const partsOf = (block: Block): string[] => {
    if ('paragraphs' in block) return block.paragraphs.map(inline);
    if ('items' in block) return [block.items.map((each) => `- ${inline(each)}`).join('\n')];
    if ('lines' in block) return block.lines.length > 0 ? [fenced(block.lines.map(oneLine).join('\n'))] : [];
    if ('command' in block) return [fenced(block.command, 'sh')];
    if ('table' in block) return block.table.length > 0 ? [table(block.table.map((row) => row.map(inline)))] : [];
    return block.facts.map(([label, each]) => inline([{ strong: `${label}:` }, ` ${each}`]));
  };
  return document.map(({ level, mark, heading, body = [] }, index) =>
    [
      `${'#'.repeat(level ?? (index === 0 ? 1 : 2))} ${mark ? `${mark[0]}: ` : ''}${safe(heading)}`,
      ...body.flatMap(partsOf),
    ]
      .filter(Boolean)
      .join('\n\n'),
  );
}
