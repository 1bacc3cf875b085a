// The rehearsal of a plan for those who decide on it: the verdict, the picture, and then all that backs them.
import { counted, figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { type Document, oneLine, type Section } from '../../../report/document.js';
import { Blocks, Sections } from '../../../report/html/document.js';
import { htmlDocument } from '../../../report/html/frame.js';
import { Badge } from '../../../report/html/parts.js';
import type { PlanOutcome } from '../migration/outcome.js';
import type { Timeline } from '../migration/timeline.js';
import { MigrationChart } from './migration-chart.js';
import { clock } from './migration-course.js';

function keyFigures({ stages, confirmed, lost }: PlanOutcome, { ms, queues, nodes }: Timeline): [string, string][] {
  const forward = stages.filter(({ wayBack }) => wayBack === null);
  const waysBack = [
    ...grouped(
      stages.filter(({ wayBack }) => wayBack !== null),
      ({ wayBack }) => String(wayBack),
    ).values(),
  ];
  const stops = forward.flatMap(({ stoppedMs }) => stoppedMs ?? []);
  const becameQuorum = queues.filter(({ spans }) => spans[0]?.type !== 'quorum' && spans.at(-1)?.type === 'quorum');
  const atEnd = nodes.map(({ spans }) => spans.find(({ to }) => to === ms));
  const passed = waysBack.filter((parts) => parts.every(({ verdict }) => verdict === 'pass'));
  return [
    [lost === null ? 'unknown' : figure(lost), `lost, of ${counted(confirmed, 'confirmed message')}`],
    stops.length > 0
      ? [
          clock(Math.max(...stops)),
          stops.length > 1
            ? `the longest of ${figure(stops.length)} stops of applications`
            : 'the stop of applications',
        ]
      : ['none', 'of the finished stages stopped applications'],
    [figure(becameQuorum.reduce((sum, each) => sum + each.queues.length, 0)), 'queues became quorum queues'],
    [
      listed([...new Set(atEnd.map((span) => (span ? (span.rabbitmq ?? 'unknown') : 'down')))]),
      'on the nodes at the end',
    ],
    waysBack.length > 0
      ? [`${figure(passed.length)} of ${figure(waysBack.length)}`, 'ways back passed']
      : ['none', 'of the ways back was rehearsed'],
  ];
}

/** `page` begins with the table of stages, and ends with the verdict. */
export function rehearsedPlanHtml(page: Document, outcome: PlanOutcome): string {
  const { verdict, timeline, problems } = outcome;
  const [opening, closing] = [page[0], page.at(-1)] as [Section, Section];
  const [problem] = problems;
  const body = (
    <>
      <h1>
        <Badge verdict={verdict} /> {oneLine(opening.heading)}
      </h1>
      <p class="headline">{oneLine(closing.heading)}.</p>
      {problem !== undefined && <p class="warning">{oneLine(problem)}</p>}
      {timeline && (
        <>
          <div class="key-figures">
            {keyFigures(outcome, timeline).map(([value, meaning]) => (
              <p>
                <strong>{oneLine(value)}</strong> {meaning}
              </p>
            ))}
          </div>
          <h3>What happened</h3>
          <figure>
            <MigrationChart timeline={timeline} />
          </figure>
        </>
      )}
      <Sections sections={[{ ...opening, heading: 'The stages' }, ...page.slice(1, -1)]} />
      <h3>The evidence</h3>
      <Blocks blocks={closing.body} />
      <footer>Made by quorum-lab from the recorded history. A pass is one run, of a stand-in for your cluster.</footer>
    </>
  );
  return htmlDocument(`${verdict}: ${opening.heading}`, ['report.css', 'rehearsal.css'], body);
}
