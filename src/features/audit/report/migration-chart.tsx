// The rehearsal of a plan in one picture.
import type { JSX } from 'preact';
import { counted, printable } from '../../../base/formatting.js';
import type { SeenType } from '../../../history/events.js';
import { axis, heading, legend, stacked } from '../../../report/html/bands.js';
import { type Band, Bar, clipped, LEFT, RIGHT, rounded, scaleOf, WIDTH } from '../../../report/html/drawing.js';
import type { Span, Timeline } from '../migration/timeline.js';
import { clock, shortTitle, TYPE_WORDS } from './migration-course.js';
import { namesOf } from './names.js';

const ROW = 24;
/** With more groups of queues than this, each gets a strip as high as its share of the queues, and no name. */
const MOST_ROWS = 14;
const STRIPS = 240;
const VERSION_SHADES = 4;

type Placed = (span: Span) => { left: number; right: number };

function row(caption: string, tooltip: string, bars: JSX.Element[], height = ROW): Band {
  const content = (
    <>
      <text x={0} y={Math.min(height, ROW + 8) / 2 + 3}>
        <title>{printable(tooltip)}</title>
        {clipped(caption, 18)}
      </text>
      {bars}
    </>
  );
  return { height, content };
}

function stageBand({ stages }: Timeline, placed: Placed): Band {
  const bars = stages.map((stage) => {
    const [title, short] = [printable(stage.title), shortTitle(stage.title)];
    const kind = stage.verdict === 'pass' ? (stage.isWayBack ? 'way-back' : 'forward') : `not-passed ${stage.verdict}`;
    const number = /\d+\w?$/.exec(short)?.[0];
    const labels = [title, printable(short), ...(number ? [stage.isWayBack ? `↩${number}` : number] : [])];
    return <Bar {...placed(stage)} y={0} height={ROW + 4} kind={`stage ${kind}`} labels={labels} />;
  });
  return row('Stages', 'The stages, in the order in which they ran', bars, ROW + 8);
}

function applicationBand({ ms, stopped }: Timeline, placed: Placed): Band {
  const bars = stopped.map((span) => {
    const length = clock(span.to - span.from);
    const labels = [`stopped for ${length}`, length];
    return <Bar {...placed(span)} y={0} height={ROW - 4} kind="outage" labels={labels} />;
  });
  const running = <Bar {...placed({ from: 0, to: ms })} y={0} height={ROW - 4} kind="up" labels={[]} />;
  return row('Applications', 'When the runbook had applications stopped', [running, ...bars]);
}

function queueBands({ queues: groups }: Timeline, placed: Placed): Band[] {
  if (groups.length <= MOST_ROWS) {
    return groups.map(({ queues, spans }) => {
      const bars = spans.map((span) => (
        <Bar
          {...placed(span)}
          y={0}
          height={ROW - 4}
          kind={`seen-${span.type}`}
          labels={[TYPE_WORDS[span.type], span.type]}
        />
      ));
      const names = namesOf(queues, 20);
      return row(queues.length === 1 ? names : counted(queues.length, 'queue'), names, bars);
    });
  }
  const total = groups.reduce((sum, { queues }) => sum + queues.length, 0);
  let above = 0;
  const strips = groups.map(({ queues, spans }) => {
    const [y, height] = [above, queues.length].map((count) => Math.round((100 * STRIPS * count) / total) / 100);
    above += queues.length;
    const rectangles = spans.map((span) => {
      const { left, right } = placed(span);
      return (
        <rect class={`seen-${span.type}`} x={left} y={y} width={rounded(Math.max(1, right - left))} height={height} />
      );
    });
    return (
      <g shape-rendering="crispEdges">
        <title>{printable(namesOf(queues, 5))}</title>
        {rectangles}
      </g>
    );
  });
  return [
    row(counted(total, 'queue'), 'One line for each queue, with the first to change at the top', strips, STRIPS + 4),
  ];
}

export function MigrationChart({ timeline }: { timeline: Timeline }): JSX.Element {
  const { ms, stages, stopped, nodes, queues } = timeline;
  const whole = { from: 0, to: ms };
  const x = scaleOf(whole);
  const placed: Placed = ({ from, to }) => ({ left: x(from), right: x(to) });
  const versions = [...new Set(nodes.flatMap(({ spans }) => spans.flatMap(({ rabbitmq }) => rabbitmq ?? [])))];
  const kindOf = (version: string | null): string =>
    version === null ? 'starting' : `version-${versions.indexOf(version) % VERSION_SHADES}`;
  const nodeBands = nodes.map(({ node, spans }) =>
    row(node, node, [
      <Bar left={LEFT} right={RIGHT} y={0} height={ROW - 4} kind="down" labels={[]} />,
      ...spans.map(({ rabbitmq, ...span }) => (
        <Bar
          {...placed(span)}
          y={0}
          height={ROW - 4}
          kind={kindOf(rabbitmq)}
          labels={[printable(rabbitmq ?? 'unknown')]}
        />
      )),
    ]),
  );
  const body = stacked(
    [
      stageBand(timeline, placed),
      applicationBand(timeline, placed),
      heading('NODES'),
      ...nodeBands,
      ...(queues.length > 0 ? [heading('QUEUES'), ...queueBands(timeline, placed)] : []),
    ],
    0,
  );
  const types = (Object.keys(TYPE_WORDS) as SeenType[]).filter((wanted) =>
    queues.some(({ spans }) => spans.some(({ type }) => type === wanted)),
  );
  const entries = (all: readonly (readonly [isShown: boolean, kind: string, text: string])[]): [string, string][] =>
    all.filter(([isShown]) => isShown).map(([, kind, text]) => [kind, text]);
  const legends = {
    Stage: entries([
      [true, 'forward', 'a step forward'],
      [stages.some(({ isWayBack }) => isWayBack), 'way-back', 'tried and undone, by its way back'],
      [stages.some(({ verdict }) => verdict === 'fail'), 'not-passed fail', 'failed'],
      [stages.some(({ verdict }) => verdict === 'inconclusive'), 'not-passed inconclusive', 'inconclusive'],
    ]),
    Applications: entries([
      [true, 'up', 'running'],
      [stopped.length > 0, 'outage', 'stopped by the runbook, all or some'],
    ]),
    Node: [...versions.map((each) => [kindOf(each), printable(each)] as const), ['down', 'down or starting'] as const],
    Queue: types.map((type) => [`seen-${type}`, TYPE_WORDS[type]] as const),
  };
  const foot = stacked(
    [
      axis(whole, x),
      ...Object.entries(legends).flatMap(([title, each]) => (each.length > 0 ? legend(title, each) : [])),
    ],
    body.bottom,
  );
  return (
    <svg
      viewBox={`0 0 ${WIDTH} ${foot.bottom}`}
      role="img"
      aria-label="Timeline of the stages, the nodes and the queues"
    >
      <path class="grid" d={stages.map(({ from }) => `M${x(from)} 0V${body.bottom}`).join('')} />
      {body.elements}
      {foot.elements}
    </svg>
  );
}
