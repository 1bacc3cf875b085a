// The bands that every picture of a time line has.
import type { JSX } from 'preact';
import { type Band, LEFT, RIGHT, type TimeScale, WIDTH, widthOf } from './drawing.js';

const LEGEND_ROW = 21;

interface Span {
  readonly from: number;
  readonly to: number;
}

export function heading(text: string): Band {
  const content = (
    <text class="heading" x={0} y={21}>
      {text}
    </text>
  );
  return { height: 28, content };
}

export function legend(title: string, entries: readonly (readonly [kind: string, text: string])[]): Band {
  let [left, row] = [LEFT, 0];
  const swatches = entries.map(([kind, text]) => {
    if (left + widthOf(text) + 16 > WIDTH) [left, row] = [LEFT, row + 1];
    const at = left;
    left += widthOf(text) + 30;
    return (
      <g transform={`translate(0 ${LEGEND_ROW * row})`}>
        <g class={kind}>
          <rect x={at} y={4} width={12} height={12} rx={2} />
        </g>
        <text class="dim" x={at + 16} y={14}>
          {text}
        </text>
      </g>
    );
  });
  const content = (
    <>
      <text class="dim" x={0} y={14}>
        {title}
      </text>
      {swatches}
    </>
  );
  return { height: LEGEND_ROW * (row + 1), content };
}

export function axis({ from, to }: Span, x: TimeScale, stoodStill: readonly Span[] = []): Band {
  const rough = (to - from) / 10;
  const power = 10 ** Math.floor(Math.log10(rough));
  const nice =
    rough > 20_000
      ? [30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600].map((s) => s * 1000)
      : [1, 2, 5, 10].map((n) => n * power);
  const step = nice.find((each) => each >= rough) ?? rough;
  const ticks = Array.from({ length: 12 }, (_, index) => (Math.ceil(from / step) + index) * step).filter(
    (t) => x(t) < RIGHT - 12,
  );
  const lags = stoodStill.filter((lag) => lag.to - lag.from > 200).slice(0, 200);
  const content = (
    <>
      <path class="rule" d={`M${LEFT} 0H${RIGHT}${ticks.map((t) => `M${x(t)} 0v5`).join('')}`} />
      {lags.map((lag) => (
        <rect class="lag" x={x(lag.from)} y={-4} width={Math.ceil(x(lag.to) - x(lag.from))} height={4}>
          <title>The lab's own process was blocked</title>
        </rect>
      ))}
      {ticks.map((t) => (
        <text class="tick middle" x={x(t)} y={17}>
          {step >= 60_000 ? `${t / 60_000} min` : `${Number((t / 1000).toFixed(3))} s`}
        </text>
      ))}
    </>
  );
  return { height: 26, content };
}

export function stacked(bands: readonly Band[], top: number): { elements: JSX.Element[]; bottom: number } {
  let bottom = top;
  const elements = bands.map(({ height, content }) => {
    bottom += height;
    return <g transform={`translate(0 ${bottom - height})`}>{content}</g>;
  });
  return { elements, bottom };
}
