import type { JSX } from 'preact';
import { FAULTS } from '../../scenario/faults.js';
import { FATES, type Fate, LATE_MS } from '../story/flow.js';
import { eventOf, noticeableStalls } from '../story/narrative.js';
import type { Story } from '../story/story.js';
import { alertBand } from './alert-band.js';
import { type Band, boldWidthOf, LEFT, RIGHT, scaleOf, stagger, type TimeScale, WIDTH, widthOf } from './drawing.js';
import { nodeBand } from './node-band.js';
import { queueBand } from './queue-band.js';

const FAULT_ROW = 21;
const LEGEND_ROW = 21;
const LEGEND: Readonly<Record<Fate, string>> = {
  confirmed: 'confirmed',
  late: `confirmed after over ${LATE_MS / 1000} s`,
  claimed: 'written: no confirm seen',
  lost: 'lost',
  unanswered: 'indeterminate: no answer',
  refused: 'refused by the broker',
  unsent: 'refused: no connection',
};

function heading(text: string): Band {
  const content = (
    <text class="heading" x={0} y={21}>
      {text}
    </text>
  );
  return { height: 28, content };
}

function legend(title: string, entries: readonly (readonly [kind: string, text: string])[]): Band {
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

function legends(story: Story): Band[] {
  const { lanes, flows, result } = story;
  const states = [...new Set(lanes.flatMap(({ life }) => life.map(({ state }) => state)))];
  const ofNodes = [
    ...states.map((state) => [state, state] as const),
    ...(lanes.some(({ leads }) => leads.length > 0)
      ? [['leads', "a quorum queue's leader; each election begins a new term"] as const]
      : []),
    ...(result.lag.spans.some(({ from, to }) => to - from > 200)
      ? [['lag', 'the lab itself stood still'] as const]
      : []),
  ];
  const fates = FATES.filter((fate) => flows.some(({ counts }) => counts[fate].some(Boolean)));
  const ofPublishes = fates.map((fate) => [fate, LEGEND[fate]] as const);
  const stalls = flows.flatMap(({ key }) => noticeableStalls(story, key));
  const ofStalls = [
    ...(stalls.some(({ nodes }) => !nodes) ? [['stall', 'a time with no confirm for any client'] as const] : []),
    ...(stalls.some(({ nodes }) => nodes) ? [['stall local', 'the same, for the clients of some nodes'] as const] : []),
  ];
  return Object.entries({ Node: ofNodes, 'Publish, when sent': ofPublishes, Stall: ofStalls })
    .filter(([, entries]) => entries.length > 0)
    .map(([title, entries]) => legend(title, entries));
}

function axis({ from, to, result }: Story, x: TimeScale): Band {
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
  const lags = result.lag.spans.filter((lag) => lag.to - lag.from > 200).slice(0, 200);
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

function stacked(bands: readonly Band[], top: number): { elements: JSX.Element[]; bottom: number } {
  let bottom = top;
  const elements = bands.map(({ height, content }) => {
    bottom += height;
    return <g transform={`translate(0 ${bottom - height})`}>{content}</g>;
  });
  return { elements, bottom };
}

/** The whole run in one picture. The faults have the numbers of the list that follows it. */
export function TimelineChart({ story, describe = eventOf }: { story: Story; describe?: typeof eventOf }): JSX.Element {
  const x = scaleOf(story);
  const { faults, alerts } = story.result;
  const flags = faults.map((fault) => {
    const text =
      faults.length > 12
        ? ''
        : describe(fault)
            .replace(/ (was|were) /, ' ')
            .replace('The network', 'network');
    const width = boldWidthOf(text) + 22;
    const isFlipped = x(fault.begin) + width > RIGHT + 10;
    return { fault, text, width, isFlipped, left: x(fault.begin) - (isFlipped ? width - 9 : 9) };
  });
  const rows = stagger(flags, 4);
  const top = FAULT_ROW * (Math.max(-1, ...rows.map((row) => row ?? 0)) + 1) + 6;
  const body = stacked(
    [
      ...story.lanes.map((lane) => nodeBand(story, lane, x)),
      ...(story.flows.length > 0 ? [heading('WHAT CLIENTS SAW')] : []),
      ...story.flows.map((flow) => queueBand(story, flow, x)),
      ...(alerts ? [heading('ALERTS'), alertBand(alerts.spans, x)] : []),
    ],
    top,
  );
  const foot = stacked([axis(story, x), ...legends(story)], body.bottom);
  const rowY = (index: number): number => 11 + FAULT_ROW * (rows[index] ?? 0);
  const kindOf = ({ fault }: (typeof flags)[number]): string => (FAULTS[fault.fault].harms ? 'fault' : 'fault repair');
  return (
    <svg
      viewBox={`0 0 ${WIDTH} ${foot.bottom}`}
      role="img"
      aria-label="Timeline of the nodes, the faults and the queues"
    >
      {flags.map((flag, index) => (
        <path class={kindOf(flag)} d={`M${x(flag.fault.begin)} ${rowY(index)}V${body.bottom}`} />
      ))}
      <text class="heading" x={0} y={top - 10}>
        {top > FAULT_ROW ? 'NODES' : ''}
      </text>
      {body.elements}
      {foot.elements}
      {flags.map(
        (flag, index) =>
          rows[index] !== undefined && (
            <g class={kindOf(flag)} transform={`translate(${x(flag.fault.begin)} ${rowY(index)})`}>
              <title>{describe(flag.fault)}</title>
              <circle r={9} />
              <text class="number middle" y={4}>
                {index + 1}
              </text>
              <text class={flag.isFlipped ? 'end' : undefined} x={flag.isFlipped ? -13 : 13} y={4}>
                {flag.text}
              </text>
            </g>
          ),
      )}
    </svg>
  );
}
