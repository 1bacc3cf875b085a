import { printable } from '../../base/formatting.js';
import type { AlertSpan } from '../../check/result.js';
import { type Band, Bar, clipped, LEFT, RIGHT, type TimeScale } from './drawing.js';

const ROW = 19;
const MOST_ROWS = 12;

/** A row for each alert that was pending or firing at some time, with those that fired first. */
export function alertBand(spans: readonly AlertSpan[], x: TimeScale): Band {
  const firing = spans.filter(({ state }) => state === 'firing');
  const all = [...new Set([...firing, ...spans].map(({ name }) => name))];
  const names = all.slice(0, MOST_ROWS);
  const note =
    all.length === 0 ? 'No alert was pending or fired.' : all.length > MOST_ROWS && 'More alerts are listed below.';
  const content = (
    <>
      {names.map((name, row) => (
        <g transform={`translate(0 ${row * ROW})`}>
          <text class="dim" x={0} y={13}>
            <title>{printable(name)}</title>
            {clipped(name.replace(/^rabbitmq_?(?=.)/i, ''), 20)}
          </text>
          <path class="rule" d={`M${LEFT} ${ROW / 2 - 1}H${RIGHT}`} />
          {[...spans.filter(({ state }) => state === 'pending'), ...firing]
            .filter((span) => span.name === name)
            .map(({ state, from, to }) => (
              <Bar
                left={x(from)}
                right={x(to)}
                y={0}
                height={ROW - 2}
                kind={state}
                labels={[`${printable(name)} ${state}`, state]}
              />
            ))}
        </g>
      ))}
      {note && (
        <text class="dim" x={LEFT} y={names.length * ROW + 13}>
          {note}
        </text>
      )}
    </>
  );
  return { height: (names.length + Number(Boolean(note))) * ROW + 4, content };
}
