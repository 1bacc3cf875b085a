import type { JSX } from 'preact';
import { printable } from '../../base/formatting.js';

export const WIDTH = 1120;
export const LEFT = 132;
export const RIGHT = WIDTH - 12;
/** A generous width for one character of the picture's text, since nothing here can measure a font. */
const CHARACTER = 6.6;

/** From the history's clock to the picture. */
export type TimeScale = (t: number) => number;

/** A band of the picture, drawn from its own top. */
export interface Band {
  readonly height: number;
  readonly content: JSX.Element;
}

export function scaleOf({ from, to }: { from: number; to: number }): TimeScale {
  return (t) => rounded(LEFT + (RIGHT - LEFT) * Math.max(0, Math.min(1, (t - from) / (to - from))));
}

export function rounded(value: number): number {
  return Math.round(value * 10) / 10;
}

export function widthOf(text: string): number {
  return Math.ceil([...text].length * CHARACTER);
}

export function boldWidthOf(text: string): number {
  return Math.ceil(widthOf(text) * 1.1);
}

export function clipped(text: string, characters: number): string {
  const all = [...printable(text)];
  return all.length > characters ? `${all.slice(0, characters - 1).join('')}…` : all.join('');
}

/** Gives each label the first of `rows` rows in which it overlaps no other, or undefined. */
export function stagger(labels: readonly { left: number; width: number }[], rows: number): (number | undefined)[] {
  const taken: { left: number; width: number }[][] = Array.from({ length: rows }, () => []);
  return labels.map((label) => {
    const isClear = (other: typeof label): boolean =>
      other.left + other.width + 6 < label.left || label.left + label.width + 6 < other.left;
    const row = taken.findIndex((others) => others.every(isClear));
    taken[row]?.push(label);
    return row < 0 ? undefined : row;
  });
}

interface BarProps {
  readonly left: number;
  readonly right: number;
  readonly y: number;
  readonly height: number;
  readonly kind: string;
  /** The first that fits is shown. The longest comes first, and is also the tooltip. */
  readonly labels: readonly string[];
}

export function Bar({ left, right, y, height, kind, labels }: BarProps): JSX.Element {
  const width = rounded(Math.max(1, right - left));
  const label = labels.find((each) => widthOf(each) + 6 <= width);
  return (
    <g class={kind}>
      <rect x={left} y={y} width={width} height={height} rx={2}>
        {labels[0] && <title>{labels[0]}</title>}
      </rect>
      {label && (
        <text x={left + 6} y={y + height / 2 + 4}>
          {label}
        </text>
      )}
    </g>
  );
}

export function Caption({ y, title, lines }: { y: number; title: string; lines: readonly string[] }): JSX.Element {
  return (
    <>
      <text class="name" x={0} y={y}>
        <title>{printable(title)}</title>
        {clipped(title, 15)}
      </text>
      {lines.map((line, index) => (
        <text class="dim" x={0} y={y + 15 * (index + 1)}>
          {clipped(line, 19)}
        </text>
      ))}
    </>
  );
}
