import type { JSX } from 'preact';
import { figure, listed } from '../../base/formatting.js';
import { labelsByKey } from '../../check/result.js';
import { lossesOf } from '../../stats/measures.js';
import { FATES, type Flow } from '../story/flow.js';
import { explainStall, noticeableStalls, stallLength } from '../story/narrative.js';
import type { Story } from '../story/story.js';
import { describeQueue } from '../tables.js';
import { type Band, boldWidthOf, Caption, LEFT, RIGHT, rounded, stagger, type TimeScale } from './drawing.js';

const STALL_ROW = 17;
const PUBLISHES = 58;
const LATENCY = 44;
/** The latency axis runs from 1 ms over this many powers of ten. */
const DECADES = 4.6;

/** A staircase through one height for each slice, with no point that it does not need. */
function stairs(heights: readonly number[]): string {
  const edge = (index: number): number => rounded(LEFT + ((RIGHT - LEFT) * index) / heights.length);
  return `${heights.map((y, index) => (y === heights[index - 1] ? '' : `H${edge(index)}V${y}`)).join('')}H${RIGHT}`;
}

/** The tallest layer is drawn first, so each is simply the area under its own running total. */
function Publishes({ counts, story }: { counts: Flow['counts']; story: Story }): JSX.Element {
  let totals = Array.from(counts.confirmed, () => 0);
  const layers = FATES.filter((fate) => counts[fate].some(Boolean)).map((fate) => {
    totals = totals.map((sum, slice) => sum + (counts[fate][slice] ?? 0));
    return { fate, totals };
  });
  const busy = totals.filter(Boolean).sort((a, b) => a - b);
  // A slice or two that caught up after a lag would otherwise squash all the rest.
  const usual = busy[Math.floor(busy.length * 0.75)] ?? 1;
  const most = busy.length > 20 && (busy.at(-1) ?? 0) < 4 * usual ? usual : (busy.at(-1) ?? 1);
  const perSecond = (most * totals.length * 1000) / (story.to - story.from);
  return (
    <>
      {layers.toReversed().map((layer) => {
        const heights = layer.totals.map((sum) => Math.round(PUBLISHES * (1 - Math.min(1, sum / most))));
        return <path class={layer.fate} d={`M${LEFT} ${PUBLISHES}${stairs(heights)}V${PUBLISHES}Z`} />;
      })}
      <path class="rule" d={`M${LEFT} ${PUBLISHES}H${RIGHT}`} />
      <text class="tick end" x={LEFT - 6} y={PUBLISHES - 4}>
        {`height: ${figure(Number(perSecond.toPrecision(2)))}/s`}
      </text>
    </>
  );
}

function Latency({ slowestMs }: Pick<Flow, 'slowestMs'>): JSX.Element {
  const y = (ms: number): number => rounded(LATENCY * (1 - Math.min(1, Math.log10(Math.max(1, ms)) / DECADES)));
  const step = (RIGHT - LEFT) / slowestMs.length;
  const points = [...slowestMs].map((ms, slice) => {
    const at = `${Math.round(LEFT + (slice + 0.5) * step)} ${Math.round(y(ms))}`;
    return ms === 0 ? '' : slowestMs[slice - 1] ? `L${at}` : `M${at}h.1`;
  });
  return (
    <>
      <text class="dim" x={0} y={LATENCY / 2}>
        slowest
      </text>
      <text class="dim" x={0} y={LATENCY / 2 + 14}>
        confirm
      </text>
      {Object.entries({ '1 ms': 1, '100 ms': 100, '10 s': 10_000 }).map(([label, ms]) => (
        <>
          <path class="grid" d={`M${LEFT} ${y(ms)}H${RIGHT}`} />
          <text class="tick end" x={LEFT - 6} y={y(ms) + 3}>
            {label}
          </text>
        </>
      ))}
      <path class="latency" d={points.join('')} />
    </>
  );
}

/** One queue: its stalls, what became of its publishes, and how long their confirms took. */
export function queueBand(story: Story, { key, counts, slowestMs }: Flow, x: TimeScale): Band {
  const { result } = story;
  const labels = labelsByKey(result).get(key) ?? [];
  const stalls = noticeableStalls(story, key).map((stall) => {
    const cause = explainStall(story, stall);
    const text = stall.nodes
      ? `clients of ${listed(stall.nodes)} stalled ${stallLength(stall)}`
      : `stalled ${stallLength(stall)}${cause ? `: ${cause}` : ''}`;
    return { stall, text, left: Math.min(x(stall.from), RIGHT - boldWidthOf(text)), width: boldWidthOf(text) };
  });
  const rows = stagger(stalls, 3);
  const top = STALL_ROW * (Math.max(-1, ...rows.map((row) => row ?? 0)) + 1) + 10;
  const lost = lossesOf(result).find(({ queue }) => queue === key)?.lost;
  const { type, members = [] } = result.environment.queues[labels[0] ?? ''] ?? {};
  // Which nodes a queue is on decides what it survives, unless it is on all of them.
  const isPlaced =
    type !== 'classic' && labels.length === 1 && members.length > 0 && members.length < Math.min(4, story.lanes.length);
  const kind = isPlaced ? `${type}: ${members.toSorted().join(' ')}` : describeQueue(result, labels[0] ?? '');
  const lines = [
    `${labels.length > 1 ? `${labels.length} x ` : ''}${kind}`,
    ...(lost === undefined
      ? []
      : [lost === null ? 'loss unknown' : lost === 0 ? 'nothing lost' : `${figure(lost)} lost`]),
  ];
  const content = (
    <>
      <Caption y={top + 8} title={key} lines={lines} />
      {stalls.map(({ stall, text, left }, index) => (
        <g class={stall.nodes ? 'stall local' : 'stall'}>
          <rect
            x={x(stall.from)}
            y={top - (stall.nodes ? 3.5 : 9)}
            width={rounded(Math.max(2, x(stall.to) - x(stall.from)))}
            height={stall.nodes ? 2 : 5}
          >
            <title>{text}</title>
          </rect>
          {rows[index] !== undefined && (
            <text x={left} y={top - 13 - STALL_ROW * rows[index]}>
              {text}
            </text>
          )}
        </g>
      ))}
      <g transform={`translate(0 ${top})`}>
        <Publishes counts={counts} story={story} />
      </g>
      <g transform={`translate(0 ${top + PUBLISHES + 8})`}>
        <Latency slowestMs={slowestMs} />
      </g>
    </>
  );
  return { height: top + PUBLISHES + LATENCY + 22, content };
}
