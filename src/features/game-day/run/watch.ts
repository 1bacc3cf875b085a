import { messageOf } from '../../../base/errors.js';
import { hidden } from '../../../base/secrets/hide.js';
import { hold } from '../../../base/wait.js';
import { undisturbed } from '../../../cluster/pausing.js';
import { connectionNames, depths } from '../../../cluster/probes.js';
import { ANSWER_MS } from '../../../cluster/within.js';
import type { Attached } from '../../../run/attach.js';
import { requireUnleased } from '../../../run/locks.js';
import { type DayEvent, merged, queueId } from '../../../store/day.js';
import { renderLivePage, renderLiveView } from '../report/pages.js';
import { storyOfDay } from '../report/story.js';
import type { LiveView } from '../report/view.js';
import { lookAt } from './day.js';
import { servePages } from './serve.js';

/** Between two looks. Each takes CPU from the brokers. */
const REST_MS = 1500;

/** Looks at a cluster again and again, and takes no turn, so it sees other commands at work. What it sees stays in its memory. */
class Watcher {
  view: LiveView | undefined;
  #seen: readonly DayEvent[] = [];

  constructor(private readonly attached: Attached) {}

  async look(signal: AbortSignal): Promise<void> {
    const { cluster, record } = this.attached;
    const at = Date.now();
    const status = await lookAt(this.attached, signal);
    const [counts, clients] = await Promise.all([
      cluster.askAll(depths, signal, ANSWER_MS),
      cluster.askAll(connectionNames, signal, ANSWER_MS),
    ]);
    const saved = record.read();
    const serving = status.nodes.filter(({ answers }) => answers).map(({ node }) => node);
    const news = await record.newsOf(merged(saved, this.#seen), status.queues, serving, at);
    // A look that found no queue changed is of use only until the next one.
    const kept = this.#seen.filter((event) => event.type !== 'seen' || event.queues.length > 0);
    this.#seen = [...kept, ...news];
    const messages = new Map(
      [...counts.answers].flatMap(([{ name }, all]) => all.map((each) => [name + queueId(each), each.messages])),
    );
    this.view = {
      at,
      nodes: status.nodes.map((node) => ({
        ...node,
        connections: clients.answers.get(cluster.node(node.node))?.map(hidden) ?? null,
      })),
      queues: status.queues.map((queue) => ({
        ...queue,
        messages: messages.get(queue.leader + queueId(queue)) ?? null,
      })),
      story: storyOfDay(merged(saved, this.#seen), at),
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
