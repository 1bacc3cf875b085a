import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../base/errors.js';
import { hidden } from '../../../base/secrets/hide.js';
import { hold } from '../../../base/wait.js';
import { undisturbed } from '../../../cluster/pausing.js';
import { connectionNames } from '../../../cluster/probes.js';
import { ANSWER_MS } from '../../../cluster/within.js';
import type { LastLook } from '../../../faults/status.js';
import type { Attached } from '../../../run/attach.js';
import { requireUnleased } from '../../../run/locks.js';
import { type DayEvent, eventsOf, merged } from '../../../store/day.js';
import { renderLivePage, renderLiveView } from '../report/pages.js';
import { storyOfDay } from '../report/story.js';
import type { LiveView } from '../report/view.js';
import { lookAt, readWhileAtWork } from './day.js';
import { servePages } from './serve.js';

/** Between two looks. Each takes CPU from the brokers. */
const REST_MS = 1500;
/** A member has caught up if it has what its leader had at the look before, unless that is older than this. */
const RECENT_MS = 10_000;

/** Looks at a cluster again and again, and takes no turn, so it sees other commands at work. What it sees stays in its memory. */
class Watcher {
  view: LiveView | undefined;
  #seen: readonly DayEvent[] = [];
  #last: LastLook = {};
  /** The look that found nothing changed, which is of use only until the next one. */
  #idle: DayEvent | undefined;

  constructor(private readonly attached: Attached) {}

  async look(signal: AbortSignal): Promise<void> {
    const { cluster, record } = this.attached;
    const at = Date.now();
    if (at - (this.view?.at ?? 0) > RECENT_MS) this.#last = {};
    const [status, clients] = await Promise.all([
      lookAt(this.attached, signal, this.#last),
      cluster.refresh().then(() => cluster.askAll(connectionNames, signal, ANSWER_MS)),
    ]);
    const { day: saved, isAtWork } = await readWhileAtWork(cluster.id, () => record.read());
    const serving = status.nodes.filter(({ answers }) => answers).map(({ node }) => node);
    const before = merged(saved, this.#seen);
    const news = await record.newsOf(before, status.queues, serving, at);
    const last = before.findLast(({ type }) => type !== 'elected');
    this.#seen = [...this.#seen.filter((event) => event !== this.#idle), ...news];
    this.#idle = eventsOf(news, 'seen').find(
      ({ queues, states }) =>
        queues.length === 0 &&
        last?.type === 'seen' &&
        isDeepStrictEqual([states, serving], [last.states, last.serving]),
    );
    this.view = {
      ...status,
      at,
      nodes: status.nodes.map((node) => ({
        ...node,
        connections: clients.answers.get(cluster.node(node.node))?.map(hidden) ?? null,
      })),
      story: storyOfDay(merged(saved, this.#seen), at, isAtWork),
    };
  }
}

/** Serves the live page until the cluster is removed. */
export async function watchCluster(
  attached: Attached,
  port: number,
  signal: AbortSignal,
  onServing: (url: string) => void,
): Promise<void> {
  const { id, runtime } = attached.cluster;
  const watcher = new Watcher(attached);
  let trouble: string | undefined;
  const view = (): string => renderLiveView(watcher.view, { now: Date.now(), trouble });
  const server = await servePages(port, { '/': () => renderLivePage(id, view()), '/view': view });
  try {
    onServing(server.url);
    for (;;) {
      try {
        if (!(await runtime.standing(id)).includes(id)) return;
        await requireUnleased(id);
        await undisturbed(attached.cluster, signal, () => watcher.look(signal));
        trouble = undefined;
      } catch (error) {
        trouble = hidden(messageOf(error));
      }
      await hold(REST_MS, signal);
    }
  } finally {
    server.close();
  }
}
