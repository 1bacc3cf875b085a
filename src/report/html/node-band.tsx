import type { Lane } from '../story/lanes.js';
import type { Story } from '../story/story.js';
import { type Band, Bar, Caption, clipped, LEFT, type TimeScale } from './drawing.js';

const ROW = 19;
const MOST_QUEUES_LED = 3;

/** The quorum queues whose leaders are drawn. Of copies, the first stands for all. */
function ledQueues({ result, flows }: Story): string[] {
  const quorum = Object.entries(result.environment.queues).filter(([, { type }]) => type === 'quorum');
  const firsts = flows.flatMap((flow) => quorum.find(([, { key }]) => key === flow.key)?.[0] ?? []);
  return firsts.slice(0, MOST_QUEUES_LED);
}

/** One node: whether it runs, what it leads, and what ails its links or its resources. */
export function nodeBand(story: Story, { node, life, troubles, leads }: Lane, x: TimeScale): Band {
  const led = ledQueues(story);
  const ailments = [...new Set(troubles.map(({ state }) => state))];
  const rows = Math.max(1, led.length) + ailments.length;
  const height = Math.max(34, rows * ROW + 7);
  const top = (height - rows * ROW) / 2 + 1;
  const zone = story.zones.get(node);
  const housed = [...story.homes].filter(([, home]) => home === node).map(([queue]) => queue);
  const lines =
    housed.length > 0 ? [housed.length === 1 ? `home of ${housed[0]}` : `home of ${housed.length} classic`] : [];
  const placed = ({ from, to }: { from: number; to: number }): { left: number; right: number } => ({
    left: x(from),
    right: x(to),
  });
  const isShown = (span: { from: number; to: number }): boolean => x(span.to) > x(span.from);
  const content = (
    <>
      <Caption y={lines.length > 0 ? 14 : height / 2 + 5} title={node} lines={lines} />
      {zone !== undefined && (
        <text class="dim end" x={LEFT - 8} y={lines.length > 0 ? 14 : height / 2 + 5}>
          {`zone ${clipped(zone, 9)}`}
        </text>
      )}
      {life.filter(isShown).map((span) => {
        const isCovered = [...troubles, ...leads.filter(({ state }) => led.includes(state.queue))].some(
          (other) => x(other.from) < x(span.from) + 70 && x(other.to) > x(span.from) + 3,
        );
        return (
          <Bar
            {...placed(span)}
            y={0}
            height={height}
            kind={`life ${span.state}`}
            labels={isCovered ? [] : [span.state]}
          />
        );
      })}
      {leads
        .filter((span) => led.includes(span.state.queue) && isShown(span))
        .map((span) => {
          const { queue, term } = span.state;
          const name = clipped(queue, 24);
          const labels = [`leads ${name}, term ${term}`, `leads, term ${term}`, `term ${term}`, String(term)];
          return (
            <Bar {...placed(span)} y={top + led.indexOf(queue) * ROW} height={ROW - 2} kind="leads" labels={labels} />
          );
        })}
      {troubles.filter(isShown).map((span) => {
        const row = Math.max(1, led.length) + ailments.indexOf(span.state);
        return <Bar {...placed(span)} y={top + row * ROW} height={ROW - 2} kind="trouble" labels={[span.state]} />;
      })}
    </>
  );
  return { height: height + 4, content };
}
