import type { JSX } from 'preact';
import { commandLine, counted, printable } from '../../../base/formatting.js';
import type { Result } from '../../../check/result.js';
import { Bar, Caption, clipped, LEFT, RIGHT, scaleOf, stagger, WIDTH, widthOf } from '../../../report/html/drawing.js';
import { TimelineChart } from '../../../report/html/timeline.js';
import type { Story } from '../../../report/story/story.js';
import { commandOf } from '../../../scenario/ctl.js';
import type { Service } from './service.js';
import { type DayStory, faultText, queueLabel } from './story.js';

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
    lanes,
    flows: [],
    flowsLeftOut: 0,
    homes: new Map(),
    zones: new Map(),
    diagnostics: [],
  };
}

const KINDS = { served: 'leads', outage: 'outage', unknown: 'starting' } as const;

function labelsOf(service: Service): string[] {
  if (service.kind === 'served')
    return [service.term > 0 ? `${service.node}, term ${service.term}` : service.node, service.node];
  return [`${service.kind}: ${service.why}`, service.why, service.kind];
}

/** A row for each queue, on the timeline's scale. */
function Queues({ story: { to, queues } }: { story: DayStory }): JSX.Element {
  const x = scaleOf({ from: 0, to });
  return (
    <svg viewBox={`0 0 ${WIDTH} ${20 + ROW * queues.length}`} role="img" aria-label="Each queue's leaders and outages">
      <text class="heading" x={0} y={12}>
        LEADERS AND OUTAGES
      </text>
      {queues.map((queue, row) => (
        <g transform={`translate(0 ${20 + ROW * row})`}>
          <Caption y={15} title={queueLabel(queue)} lines={[]} />
          <path class="grid" d={`M${LEFT} 10H${RIGHT}`} />
          {queue.service.map(({ from, to: until, state }) => (
            <Bar
              left={x(from)}
              right={x(until)}
              y={0}
              height={ROW - 4}
              kind={KINDS[state.kind]}
              labels={labelsOf(state)}
            />
          ))}
        </g>
      ))}
    </svg>
  );
}

/** A mark for each of RabbitMQ's tools that was run, with its verb where there is room. */
function Commands({ story: { to, commands } }: { story: DayStory }): JSX.Element {
  const x = scaleOf({ from: 0, to });
  const marks = commands.map((command) => {
    const text = clipped(`${command.node}: ${commandOf(command.run) || command.run[0]}`, 28);
    const [at, width] = [x(command.begin), widthOf(text) + 14];
    const isFlipped = at + width > WIDTH;
    return { ...command, text, at, width, isFlipped, left: isFlipped ? at - width : at };
  });
  const rows = stagger(marks, 3);
  const height = 18 * (1 + Math.max(0, ...rows.map((row) => row ?? 0))) + 6;
  return (
    <svg viewBox={`0 0 ${WIDTH} ${height}`} role="img" aria-label="The commands that were run">
      <text class="heading" x={0} y={15}>
        COMMANDS
      </text>
      {marks.map(({ at, run, text, exitCode, isFlipped }, index) => (
        <g
          class={`command ${exitCode === 0 ? 'skipped' : 'fail'}`}
          transform={`translate(${at} ${11 + 18 * (rows[index] ?? 0)})`}
        >
          <title>{printable(commandLine(run))}</title>
          <circle r={4} />
          {rows[index] !== undefined && (
            <text class={isFlipped ? 'end' : undefined} x={isFlipped ? -8 : 8} y={4}>
              {text}
            </text>
          )}
        </g>
      ))}
    </svg>
  );
}

export function DayPicture({ story }: { story: DayStory }): JSX.Element {
  return (
    <figure>
      <TimelineChart story={asRun(story)} describe={(fault) => faultText(story, fault)} />
      {story.commands.length > 0 && <Commands story={story} />}
      {story.queues.length > 0 && <Queues story={story} />}
      {story.queuesLeftOut > 0 && <p class="note">Not drawn: {counted(story.queuesLeftOut, 'more queue')}.</p>}
    </figure>
  );
}
