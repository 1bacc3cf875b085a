import type { JSX } from 'preact';
import { FAULTS } from '../../scenario/faults.js';
import { FATES, type Fate, LATE_MS } from '../story/flow.js';
import { eventOf, noticeableStalls } from '../story/narrative.js';
import type { Story } from '../story/story.js';
import { alertBand } from './alert-band.js';
import { axis, heading, legend, stacked } from './bands.js';
import { type Band, boldWidthOf, RIGHT, scaleOf, stagger, WIDTH } from './drawing.js';
import { nodeBand } from './node-band.js';
import { queueBand } from './queue-band.js';

const FAULT_ROW = 21;
const LEGEND: Readonly<Record<Fate, string>> = {
  confirmed: 'confirmed',
  late: `confirmed after over ${LATE_MS / 1000} s`,
  claimed: 'written: no confirm seen',
  lost: 'lost',
  unanswered: 'indeterminate: no answer',
  refused: 'refused by the broker',
  unsent: 'refused: no connection',
};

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
  const foot = stacked([axis(story, x, story.result.lag.spans), ...legends(story)], body.bottom);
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
