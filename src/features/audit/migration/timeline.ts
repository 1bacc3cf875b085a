// What the brokers said of themselves while a runbook ran: each node's version, and each queue's type.
import { grouped } from '../../../base/grouped.js';
import type { Verdict } from '../../../check/verdict.js';
import type { Event, SeenType } from '../../../history/events.js';
import type { Named } from '../../../rabbitmq/resources.js';
import { Lanes } from '../../../report/story/lanes.js';

/** In milliseconds since the first step. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

export interface Timeline {
  readonly ms: number;
  /** Those that began. */
  readonly stages: readonly (Span & { title: string; verdict: Verdict; isWayBack: boolean })[];
  /** The times in which some applications were stopped. */
  readonly stopped: readonly Span[];
  /** A node is down or starting between its spans. `rabbitmq` is null if it went down again before it was asked. */
  readonly nodes: readonly { node: string; spans: readonly (Span & { rabbitmq: string | null })[] }[];
  /** Queues that changed alike are together, and the first to change come first. */
  readonly queues: readonly { queues: readonly Named[]; spans: readonly (Span & { type: SeenType })[] }[];
}

/** Is given each event of a history. */
export class Sightings {
  #lanes: Lanes | undefined;
  readonly #versions: { node: string; t: number; rabbitmq: string }[] = [];
  readonly #types = new Map<string, { t: number; type: SeenType }[]>();

  take(event: Event): void {
    const { t } = event;
    if (event.type === 'start') {
      const { nodes, rabbitmq } = event.environment;
      this.#lanes = new Lanes(nodes);
      this.#versions.push(...nodes.map((node) => ({ node, t: 0, rabbitmq })));
    } else if (event.type === 'ready' && event.rabbitmq !== undefined) {
      this.#versions.push({ node: event.node, t, rabbitmq: event.rabbitmq });
    } else if (event.type === 'queueTypes') {
      for (const [type, labels] of Object.entries(event.queues) as [SeenType, string[]][])
        for (const label of labels) this.#types.set(label, [...(this.#types.get(label) ?? []), { t, type }]);
    }
    // Following the leaders of many queues is slow, and none is drawn.
    if (event.type !== 'survey' && event.type !== 'elected') this.#lanes?.take(event);
  }

  /** `spanOf` cuts a time of the history to the time line. */
  nodes(spanOf: (from: number, to: number) => Span): Timeline['nodes'] {
    return (this.#lanes?.all ?? []).map(({ node, life }) => ({
      node,
      spans: life.flatMap(({ state, from, to }) => {
        const said = this.#versions.find((each) => each.node === node && from <= each.t && each.t < to);
        const span = { ...spanOf(from, to), rabbitmq: said?.rabbitmq ?? null };
        return state === 'up' && span.to > span.from ? span : [];
      }),
    }));
  }

  queues(
    queues: readonly (Named & { label: string })[],
    spanOf: (from: number, to: number) => Span,
  ): Timeline['queues'] {
    const seen = queues.flatMap(({ label, vhost, name }) => {
      const spans = (this.#types.get(label) ?? [])
        .map(({ t, type }, index, all) => ({ ...spanOf(t, all[index + 1]?.t ?? Infinity), type }))
        .filter(({ from, to }) => to > from);
      return spans.length > 0 ? { queue: { vhost, name }, spans } : [];
    });
    const changedAt = ({ spans }: Timeline['queues'][number]): number => spans[1]?.from ?? Number.MAX_VALUE;
    return [...grouped(seen, ({ spans }) => JSON.stringify(spans)).values()]
      .map((alike) => ({ queues: alike.map(({ queue }) => queue), spans: alike[0]?.spans ?? [] }))
      .sort((a, b) => changedAt(a) - changedAt(b));
  }
}
