import type { JSX } from 'preact';
import { counted } from '../../../base/formatting.js';
import type { Result } from '../../../check/result.js';
import { Bar, Caption, LEFT, RIGHT, scaleOf, WIDTH } from '../../../report/html/drawing.js';
import { TimelineChart } from '../../../report/html/timeline.js';
import type { Story } from '../../../report/story/story.js';
import { queueId } from '../../../store/day.js';
import { type DayStory, queueLabel } from './story.js';

const ROW = 24;

/** The day as a run in which the lab had no client, and so judged nothing. */
function asRun({ cluster, date, to, lanes, faults }: DayStory): Story {
  const result: Result = {
    format: 1,
    scenario: cluster,
    variant: {},
    question: null,
    seed: null,
    verdict: 'inconclusive',
    dir: '',
    date,
    environment: { queues: {} },
    steps: [],
    checks: [],
    notJudged: [],
    queues: {},
    elections: [],
    stalls: [],
    faults,
    recovery: {},
    traffic: [],
    footprints: [],
    lag: { spans: [], totalMs: 0, missedTicks: 0 },
  };
  return {
    result,
    description: undefined,
    from: 0,
    to,
    lanes: lanes.map((lane) => ({ ...lane, leads: [] })),
    flows: [],
    flowsLeftOut: 0,
    homes: new Map(),
    zones: new Map(),
    diagnostics: [],
  };
}

/** A row for each queue, on the timeline's scale. */
function Leaders({ story: { to, lanes, queues } }: { story: DayStory }): JSX.Element {
  const x = scaleOf({ from: 0, to });
  return (
    <svg viewBox={`0 0 ${WIDTH} ${20 + ROW * queues.length}`} role="img" aria-label="The leader of each quorum queue">
      <text class="heading" x={0} y={12}>
        LEADERS
      </text>
      {queues.map((queue, row) => (
        <g transform={`translate(0 ${20 + ROW * row})`}>
          <Caption y={15} title={queueLabel(queue)} lines={[]} />
          <path class="grid" d={`M${LEFT} 10H${RIGHT}`} />
          {lanes.flatMap(({ node, leads }) =>
            leads
              .filter(({ state }) => state.queue === queueId(queue))
              .map(({ from, to: until, state }) => (
                <Bar
                  left={x(from)}
                  right={x(until) - 1}
                  y={0}
                  height={ROW - 4}
                  kind="leads"
                  labels={[`${node}, term ${state.term}`, node]}
                />
              )),
          )}
        </g>
      ))}
    </svg>
  );
}

export function DayPicture({ story }: { story: DayStory }): JSX.Element {
  return (
    <figure>
      <TimelineChart story={asRun(story)} />
      {story.queues.length > 0 && <Leaders story={story} />}
      {story.queuesLeftOut > 0 && <p class="note">Not drawn: {counted(story.queuesLeftOut, 'more quorum queue')}.</p>}
    </figure>
  );
}
