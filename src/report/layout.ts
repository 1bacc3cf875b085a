import Table from 'cli-table3';
import { inert, printable } from '../base/formatting.js';

export interface Style {
  readonly width: number;
  readonly colour: boolean;
  /** What to type for `quorum-lab`. */
  readonly program?: string;
}

const NO_BORDERS = Object.fromEntries(
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid'
    .split(' ')
    .map((part) => [part, '']),
);

/** Plain aligned columns, which survive being pasted. The first `textColumns` are flush left, the rest flush right. */
export function columns(rows: readonly (readonly string[])[], textColumns: number): string {
  const table = new Table({
    chars: { ...NO_BORDERS, middle: '  ' },
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
    colAligns: rows[0]?.map((_, index) => (index < textColumns ? 'left' : 'right')) ?? [],
  });
  table.push(...rows.map((row) => row.map((cell) => inert(printable(cell)))));
  return inert(table.toString().replace(/ +$/gm, ''));
}

/** Wraps between words, hanging under the prefix. `indent` is the prefix's width as it is seen. */
export function hanging(prefix: string, text: string, width: number, indent = prefix.length): string {
  const lines = printable(text)
    .split('\n')
    .flatMap(
      (paragraph) =>
        paragraph.match(new RegExp(`\\s*\\S.{0,${Math.max(20, width - indent) - 1}}(?=\\s|$)|\\s*\\S+`, 'gu')) ?? [''],
    )
    .map((line) => line.replace(/^ (?=\S)/, ''));
  return inert(prefix + lines.join(`\n${' '.repeat(indent)}`));
}

/** Columns that do not fit in `width` go on in another table below, under the same first column. */
export function fitted(rows: readonly (readonly string[])[], textColumns: number, width: number): string {
  const count = rows[0]?.length ?? 0;
  const upTo = (end: number): string =>
    columns(
      rows.map((row) => row.slice(0, end)),
      textColumns,
    );
  let end = count;
  while (
    end > textColumns + 1 &&
    upTo(end)
      .split('\n')
      .some((line) => line.length > width)
  )
    end--;
  if (end === count) return upTo(count);
  return `${upTo(end)}\n\n${fitted(
    rows.map((row) => [row[0] ?? '', ...row.slice(end)]),
    1,
    width,
  )}`;
}
