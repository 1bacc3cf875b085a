import { styleText } from 'node:util';
import { figure, listed, printable } from '../../formatting.js';
import { columns, hanging } from '../../report/layout.js';
import { plain, table } from '../../report/markdown.js';
import type { Style } from '../../report/terminal.js';

/** One report, which is laid out for a terminal or as Markdown. All of its text is plain. */
export type Page = readonly Section[];

export interface Section {
  /** A word before the heading, such as ERROR. */
  readonly mark?: readonly [word: string, colour: 'red' | 'yellow' | 'green' | 'cyan'];
  readonly heading: string;
  readonly text?: readonly string[];
  readonly items?: readonly string[];
  /** The first row is the heading. */
  readonly table?: readonly (readonly string[])[];
  readonly facts?: readonly (readonly [label: string, text: string])[];
}

/** A name with a line break or a change of direction in it could pass for a line of the report. */
function oneLine(text: string): string {
  return printable(text).replace(
    /[\n\t\u2028-\u202e\u2066-\u2069]/g,
    (odd) => `\\u{${odd.charCodeAt(0).toString(16)}}`,
  );
}

export function toTerminal(page: Page, { width, colour }: Style): string {
  const render = ({ mark, heading, text = [], items = [], table: rows, facts = [] }: Section): string => {
    const word = mark && (colour ? styleText(mark[1], mark[0], { validateStream: false }) : mark[0]);
    const widest = Math.max(0, ...facts.map(([label]) => label.length));
    return [
      hanging(word ? `${word}  ` : '', oneLine(heading), width, mark ? mark[0].length + 2 : 0),
      ...text.map((each) => hanging('  ', oneLine(each), width)),
      ...items.map((each) => hanging('  - ', oneLine(each), width)),
      ...(rows
        ? [
            columns(
              rows.map((row) => row.map(oneLine)),
              Infinity,
            ).replace(/^/gm, '  '),
          ]
        : []),
      ...facts.map(([label, each]) => hanging(`  ${label.padEnd(widest)}  `, oneLine(each), width)),
    ].join('\n');
  };
  return page.map(render).join('\n\n');
}

export function toMarkdown(page: Page): string {
  const safe = (text: string): string => plain(oneLine(text));
  const render = (
    { mark, heading, text = [], items = [], table: rows, facts = [] }: Section,
    index: number,
  ): string[] => [
    `${index === 0 ? '#' : '##'} ${mark ? `${mark[0]}: ` : ''}${safe(heading)}`,
    ...text.map(safe),
    items.map((each) => `- ${safe(each)}`).join('\n'),
    rows ? table(rows.map((row) => row.map(safe))) : '',
    ...facts.map(([label, each]) => `**${label}:** ${safe(each)}`),
  ];
  return page.flatMap(render).filter(Boolean).join('\n\n');
}

/** The first `most` of the things by name, and how many more there are. */
export function namesOf(things: readonly { vhost: string | null; name: string }[], most: number): string {
  const places = new Set(things.map(({ vhost }) => vhost));
  const placeOf = ({ vhost, name }: (typeof things)[number]): string =>
    vhost === null || vhost === '/' || vhost === name ? '' : ` (in ${vhost})`;
  const shown = things.slice(0, most);
  const names = shown.map((thing) => thing.name + (places.size > 1 ? placeOf(thing) : ''));
  const last = things.length > most ? `${figure(things.length - most)} more` : names.pop();
  const place = places.size === 1 ? (shown.map(placeOf).find(Boolean) ?? '') : '';
  return listed([names.join(', '), last ?? ''].filter(Boolean)) + place;
}
