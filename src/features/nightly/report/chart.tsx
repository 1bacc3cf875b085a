// One scenario's nights: its verdicts, and under them each figure, over the same dates.
import type { JSX } from 'preact';
import { printable } from '../../../base/formatting.js';
import { type Band, clipped, rounded, WIDTH, widthOf } from '../../../report/html/drawing.js';
import type { JudgedSeries, JudgedTrack } from '../findings.js';
import type { Point } from '../series.js';
import type { Trend } from '../trend.js';
import { amountOf, changeText, pointText } from './text.js';

const LEFT = 84;
const RIGHT = WIDTH - 12;
const TITLE = 26;
const SIGNS = { pass: '✓', fail: '✗', inconclusive: '?' } as const;

/** The nights are evenly spaced, so that a baseline of last year leaves room for the rest. */
interface Axis {
  readonly dates: readonly string[];
  readonly slot: number;
  x(night: number): number;
}

function dateBand({ dates, slot, x }: Axis): Band {
  const every = Math.ceil((Math.max(...dates.map(widthOf)) + 14) / slot);
  const content = (
    <g class="tick middle">
      {dates.map((date, night) => {
        const at = Math.min(x(night), WIDTH - widthOf(date) / 2);
        return (
          (dates.length - 1 - night) % every === 0 && (
            <text class="tick" x={at} y={12}>
              {date}
            </text>
          )
        );
      })}
    </g>
  );
  return { height: 20, content };
}

function verdictBand({ batches }: JudgedTrack, { dates, slot, x }: Axis): Band {
  const width = rounded(Math.min(28, slot * 0.85));
  const content = (
    <>
      <text class="tick end" x={LEFT - 8} y={13}>
        verdict
      </text>
      {batches.map(({ night, verdict, rabbitmq }) => (
        <g class={`night ${verdict}`}>
          <title>{printable(`${dates[night]}: ${verdict} on ${rabbitmq}`)}</title>
          <rect x={rounded(x(night) - width / 2)} width={width} height={18} rx={2} />
          {width >= 9 && (
            <text x={x(night)} y={13}>
              {SIGNS[verdict]}
            </text>
          )}
        </g>
      ))}
    </>
  );
  return { height: 22, content };
}

function changeBand({ batches }: JudgedTrack, { dates, x }: Axis): Band[] {
  const changed = batches.filter(({ changes }) => changes.length > 0);
  const content = (
    <>
      <text class="tick end" x={LEFT - 8} y={12}>
        changed
      </text>
      {changed.map(({ night, changes }) => (
        <path class="changed" d={`M${x(night)} 2l6 6l-6 6l-6 -6z`}>
          <title>{[dates[night], ...changes.map((change) => printable(changeText(change)))].join('\n')}</title>
        </path>
      ))}
    </>
  );
  return changed.length > 0 ? [{ height: 18, content }] : [];
}

/** A round number that is at least `value`. */
function ceilingOf(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.5, 2, 3, 4, 6, 8].find((each) => each * power >= value) ?? 10);
}

function seriesBand({ topic, subject, points, findings }: JudgedSeries, axis: Axis, isDetailed: boolean): Band {
  const { dates, slot, x } = axis;
  const [finding] = findings;
  const limit = finding?.basis && 'limit' in finding.basis ? finding.basis.limit : undefined;
  const highest = Math.max(limit ?? 0, ...points.map(({ high }) => high));
  const tall = highest === 0 ? 0 : finding ? 110 : 56;
  const top = highest === 0 ? 1 : ceilingOf(highest);
  const y = (value: number): number => rounded(TITLE + 6 + tall * (1 - value / top));
  const place = ({ night, value }: Point): string => `${x(night)} ${y(value)}`;
  const latest = points.at(-1) as Point;
  const name = { stall: 'Stall of', loss: 'Lost from', verdict: 'Failures of' }[topic];
  const content = (
    <g class={finding ? 'series risen' : 'series'}>
      <text class="title" x={LEFT} y={TITLE - 6}>
        {name} {clipped(subject, 80)}
      </text>
      <text class="dim end" x={RIGHT} y={TITLE - 6}>
        {pointText(topic, latest)} on {dates[latest.night]}
      </text>
      {finding && (
        <rect
          class="since"
          x={rounded(x(finding.night) - slot / 2)}
          y={y(top)}
          width={rounded(RIGHT - x(finding.night) + slot / 2)}
          height={tall}
        />
      )}
      {(tall > 0 ? [0, top / 2, top] : [0]).map((value) => (
        <>
          <path class="grid" d={`M${LEFT} ${y(value)}H${RIGHT}`} />
          <text class="tick end" x={LEFT - 8} y={y(value) + 4}>
            {amountOf(topic, value)}
          </text>
        </>
      ))}
      {limit !== undefined && (
        <>
          <path class="limit" d={`M${LEFT} ${y(limit)}H${RIGHT}`} />
          <text class="limit" x={LEFT + 4} y={y(limit) + 13}>
            limit {amountOf(topic, limit)}
          </text>
        </>
      )}
      <path
        class="range"
        d={points.map(({ night, low, high }) => (high > low ? `M${x(night)} ${y(low)}V${y(high)}` : '')).join('')}
      />
      <path
        class="line"
        d={points.map((point, at) => (points[at - 1]?.night === point.night - 1 ? 'L' : 'M') + place(point)).join('')}
      />
      {!isDetailed && (
        <path class="dots" d={points.map((point) => (point.bound ? '' : `M${place(point)}h0`)).join('')} />
      )}
      {points
        .filter(({ bound }) => isDetailed || bound)
        .map((point) => (
          <circle class={point.bound && 'bound'} cx={x(point.night)} cy={y(point.value)} r={slot < 14 ? 2.5 : 3.5}>
            {isDetailed && <title>{`${dates[point.night]}: ${pointText(topic, point)}`}</title>}
          </circle>
        ))}
    </g>
  );
  return { height: TITLE + tall + 16, content };
}

interface ChartProps {
  readonly track: JudgedTrack;
  readonly trend: Trend;
  readonly dates: readonly string[];
  /** Each point tells its figure when it is pointed at, which takes ten times the room. */
  readonly isDetailed: boolean;
}

export function Chart({ track, trend: { from, pinned }, dates, isDetailed }: ChartProps): JSX.Element {
  const slot = (RIGHT - LEFT) / dates.length;
  const axis: Axis = {
    dates,
    slot,
    x: (night) => rounded(LEFT + slot * (night + 0.5)),
  };
  const bands = [
    dateBand(axis),
    verdictBand(track, axis),
    ...changeBand(track, axis),
    ...track.series
      .toSorted((a, b) => Math.sign(b.findings.length) - Math.sign(a.findings.length))
      .map((series) => seriesBand(series, axis, isDetailed)),
  ];
  const topOf = (index: number): number => bands.slice(0, index).reduce((sum, { height }) => sum + height, 0);
  const height = topOf(bands.length);
  return (
    <figure>
      <svg viewBox={`0 0 ${WIDTH} ${height}`} role="img" aria-label={printable(`${track.scenario}, night by night`)}>
        {pinned > 0 && (
          <rect
            class="pinned"
            x={rounded(LEFT + slot * from)}
            y={18}
            width={rounded(slot * pinned)}
            height={height - 18}
          />
        )}
        {bands.map(({ content }, index) => (
          <g transform={`translate(0 ${topOf(index)})`}>{content}</g>
        ))}
      </svg>
    </figure>
  );
}
