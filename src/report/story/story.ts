import { queueKeyOf } from '../../check/id.js';
import type { RunRecord } from '../../check/record.js';
import { gather, type Result, type Results } from '../../check/result.js';
import type { Event } from '../../history/events.js';
import { nodeNames } from '../../scenario/schema.js';
import { judgeRun, type Saved } from '../../store/saved.js';
import { type Diagnostic, diagnosticsOf } from './diagnostics.js';
import { type Flow, Flows } from './flow.js';
import { type Lane, Lanes } from './lanes.js';

/** However many messages a run has, its picture has this many slices, or fewer if they would be too thin to count in. */
const MOST_SLICES = 200;
const MOST_FLOWS = 8;

/** A run's result, with what its history adds for a reader. It does not grow with the number of messages. */
export interface Story {
  readonly result: Result;
  readonly description: string | undefined;
  /** From the first step until the last repair, on the history's clock. */
  readonly from: number;
  readonly to: number;
  readonly lanes: readonly Lane[];
  /** The queues with the most to tell first, if there are too many for all. */
  readonly flows: readonly Flow[];
  readonly flowsLeftOut: number;
  /** The node of each classic queue. */
  readonly homes: ReadonlyMap<string, string>;
  /** The zone of each node, if there are zones. */
  readonly zones: ReadonlyMap<string, string>;
  readonly diagnostics: readonly Diagnostic[];
}

/** Slices hold a whole number of turns of the slowest publishers, or their steady rate would be drawn as a saw. */
function sliceMsFor(span: number, record: RunRecord): number {
  const turn = record.publishLogs.reduce((slowest, { everyMs }) => Math.max(slowest, everyMs ?? 0), 0);
  const finest = span / MOST_SLICES;
  return turn > 0 && turn < span / 10 ? Math.ceil(finest / turn) * turn : finest;
}

export async function storyOf(dir: string): Promise<Story> {
  const flows = new Flows();
  const steps = new Map<number, number>();
  const seen: { record?: RunRecord; lanes?: Lanes; last: number; failedAt?: number; isEnding?: true } = { last: 0 };
  const event = (each: Event, record: RunRecord): void => {
    seen.record = record;
    seen.lanes ??= new Lanes(nodeNames(record.scenario.cluster.nodes));
    seen.lanes.take(each);
    flows.take(each, record);
    if (each.type === 'step') steps.set(each.step, each.t);
    if (each.type === 'abandoned' || each.type === 'crashed') seen.failedAt ??= each.t;
    if (!seen.isEnding || each.type === 'effect' || each.type === 'ready') seen.last = each.t;
    if (each.type === 'ending') seen.isEnding = true;
  };
  const result = await judgeRun(dir, {
    event,
    missing: (queue, publishLog, seq) => flows.missing(queue, publishLog, seq),
  });
  const { record, lanes } = seen;
  const from = steps.get(1) ?? 0;
  const end = result.stalls.reduce((latest, { to }) => Math.max(latest, to), Math.max(seen.last, from + 10));
  const diagnostics = await diagnosticsOf(result, { labels: record?.labels, steps, end: seen.failedAt ?? seen.last });
  const bare = {
    result,
    description: record?.scenario.description,
    from,
    to: end,
    lanes: [],
    flows: [],
    flowsLeftOut: 0,
    homes: new Map(),
    zones: new Map(
      Object.entries(record?.scenario.cluster.zones ?? {}).flatMap(([zone, nodes]) =>
        nodes.map((node) => [node, zone] as const),
      ),
    ),
    diagnostics,
  };
  if (!record || !lanes || steps.size === 0) return bare;

  const sliceMs = sliceMsFor(end - from, record);
  const slices = Math.ceil((end - from) / sliceMs);
  const axis = { from, to: from + slices * sliceMs, slices };
  const busy = record.labels.keys.filter((key) =>
    record.labels.select(key).some(({ label }) => result.queues[label]?.attempted || result.queues[label]?.lost),
  );
  const isNotable = (key: string): boolean =>
    result.checks.some(({ id, verdict }) => verdict === 'fail' && queueKeyOf(id, record.labels.keys) === key) ||
    record.labels.select(key).some(({ label }) => result.queues[label]?.lost !== 0);
  const shown = [...new Set([...busy.filter(isNotable), ...busy])].slice(0, MOST_FLOWS);
  const classic = record.labels.queues.filter(({ type, copies }) => type === 'classic' && copies === undefined);
  return {
    ...bare,
    to: axis.to,
    lanes: lanes.all,
    flows: busy.filter((key) => shown.includes(key)).map((key) => flows.slice(key, record, result, axis)),
    flowsLeftOut: busy.length - shown.length,
    homes: new Map(classic.map(({ label, node }) => [label, record.queue(label).declared?.leader ?? node])),
  };
}

export async function storiesOf({ dirs, skipped, error }: Saved): Promise<{ results: Results; stories: Story[] }> {
  const stories: Story[] = [];
  for (const dir of dirs) stories.push(await storyOf(dir));
  return {
    results: gather(
      stories.map(({ result }) => result),
      skipped,
      error,
    ),
    stories,
  };
}
