// The accounts follow a copy only where its route is certain. This works from the other side: it takes the widest reach
// of every move that a message made, and names each queue there for which the accounts have nothing to say.
import type { Routing } from '../history/readings.js';
import type { Router } from '../rabbitmq/routing.js';
import type { Copy } from './copy.js';
import { notJudgedFor } from './not-judged.js';
import type { PublishLog } from './publish-log.js';
import { federatedExchanges, widestRouter } from './reach.js';
import type { RunRecord } from './record.js';
import type { NotJudged } from './result.js';

type Move = 'publish' | 'deadLetter' | 'shovel';
/** Undefined stands for any key. */
type Key = string | undefined;

const MOVED: Record<Move, string> = {
  publish: 'Copies that a publish may have put in',
  deadLetter: 'Copies that may have been dead-lettered to',
  shovel: 'Copies that a shovel may have put in',
};
/** Nothing else in a report points to these queues, so the list is longer than others. */
const MOST_NAMED = 50;
const UNSEEN = "the lab does not see every key of a program's messages, such as those in CC and BCC";
const UNCERTAIN = 'their route depends on headers, a plugin, a key that is not known or a binding that changed';
const UNOWED = `${UNCERTAIN}, or "to" does not name the queue`;
const UNNAMED = 'the scenario has no such queue';
const FEDERATED = 'the lab does not follow a link that is not in the scenario\'s "federation"';
const STRAY = 'messages came there by a route that the lab does not know, such as federation';

/** `noted` are the queues that another entry already names. */
export function unfollowedCopies(record: RunRecord, noted: readonly string[]): NotJudged[] {
  const routers = new Map<Routing, Router<string>>();
  const routerOf = (routing: Routing): Router<string> => {
    const router = routers.get(routing) ?? widestRouter(routing, record.scenario, record.labels);
    routers.set(routing, router);
    return router;
  };
  const labels = new Set(record.labels.queues.map(({ label }) => label));
  const { routes } = record;
  const linked = routes
    .routingsSince(0)
    .flatMap((routing) =>
      federatedExchanges(routing).flatMap(({ vhost, name }) => routerOf(routing).route(vhost, name, undefined).queues),
    );
  const federated = linked.filter((queue) => !routes.isFederated(queue)).flatMap((queue) => routes.downstreamOf(queue));
  const strays: string[] = [];
  const found = record.publishLogs.flatMap((log) => {
    const reach = new Reach(record, log, record.routes.routingsSince(log.startedAt).map(routerOf));
    strays.push(...strayQueues(record, log, reach).filter((queue) => !federated.includes(queue)));
    return [...silentQueues(record, log, reach, labels)].flatMap(([queue, move]) => {
      const doubt = move === 'publish' ? UNOWED : UNCERTAIN;
      const why = log.furtherKeys.includes(undefined) ? UNSEEN : doubt;
      return move === 'publish' && noted.includes(queue)
        ? []
        : [{ queue, move, why: labels.has(queue) ? why : UNNAMED }];
    });
  });
  const uncertain = Object.entries(MOVED).flatMap(([move, what]) =>
    [UNSEEN, UNCERTAIN, UNOWED, UNNAMED].flatMap((why) => {
      const queues = found.filter((each) => each.move === move && each.why === why).map(({ queue }) => queue);
      return notJudgedFor(what, queues, why, MOST_NAMED);
    }),
  );
  return [
    ...uncertain,
    ...notJudgedFor('Copies that federation may have put in', federated, FEDERATED, MOST_NAMED),
    ...notJudgedFor('Copies that may be missing from', strays, STRAY, MOST_NAMED),
  ];
}

/** The queues that had a message of the publisher although no known route leads there, and those behind them. */
function strayQueues(record: RunRecord, log: PublishLog, reach: Reach): string[] {
  const unnamed = [...record.copiesOf(log).byOrigin.keys()].filter((origin) => !log.queues.includes(origin));
  if (log.queues.length === 0 || unnamed.length === 0) return [];
  const { routes } = record;
  const first = [...routes.originsOf(log.step.args, log.queues), ...reach.ofPublish()];
  const known = new Set(first.flatMap((queue) => routes.downstreamOf(queue)));
  return unnamed.filter((origin) => !known.has(origin)).flatMap((origin) => routes.downstreamOf(origin));
}

/** The queues that may have had a copy of a claimed message, and neither owe nor delivered it, with the move that leads there. */
function silentQueues(
  record: RunRecord,
  log: PublishLog,
  reach: Reach,
  labels: ReadonlySet<string>,
): Map<string, Move> {
  const silent = new Map<string, Move>();
  // What a service sends to none of the scenario's queues has an entry of its own.
  if (log.queues.length === 0) return silent;
  const { routes } = record;
  const copies = [...record.copiesOf(log).byOrigin.values()];
  const isAccounted = (copy: Copy, queue: string, seq: number): boolean => {
    const inQueue = copy.byQueue.get(queue);
    if (!inQueue) return false;
    return log.queues.includes(copy.origin)
      ? inQueue.arrivals(seq) > 0
      : inQueue.deliveries.get(seq) + inQueue.departures(seq) > 0;
  };
  // If `to` names a queue behind a delay queue, then a loss on the way counts there.
  const isOnTheWay = (queue: string): boolean =>
    routes.downstreamOf(queue).some((each) => log.queues.includes(each) && !routes.isBound(log.step.args, each));
  const passed = new Set<string>();
  const visit = (queue: string, move: Move, seq: number, among: readonly Copy[]): void => {
    if (passed.has(queue) || among.some((copy) => isAccounted(copy, queue, seq))) return;
    passed.add(queue);
    if (!isOnTheWay(queue)) silent.set(queue, move);
    if (!labels.has(queue)) return;
    for (const next of ['deadLetter', 'shovel'] as const)
      for (const to of reach.from(queue, next)) visit(to, next, seq, among);
  };

  const first = reach.ofPublish().filter((queue) => !log.queues.includes(queue));
  const claimed = function* (): Generator<number> {
    for (let seq = 0; seq < log.sentLength; seq++) if (log.isClaimed(seq)) yield seq;
  };
  for (const copy of copies) {
    for (const [queue, inQueue] of copy.byQueue) {
      for (const move of ['deadLetter', 'shovel'] as const) {
        for (const to of reach.from(queue, move)) {
          // A missing copy that is owed already widens the count of each queue to which a hop leads.
          const isWidened = log.queues.includes(copy.origin) && routes.hopsFrom(queue).some((hop) => hop.to === to);
          for (const seq of claimed()) {
            const left = move === 'shovel' ? inQueue.shovelledOut.get(seq) : inQueue.discards(seq);
            if (left > 0 || (!isWidened && inQueue.holds(seq))) visit(to, move, seq, [copy]);
          }
        }
      }
    }
  }
  // This comes last, so that a queue is named for a move that was seen, if there is one.
  for (const queue of first) for (const seq of claimed()) visit(queue, 'publish', seq, copies);
  return silent;
}

/** Everywhere that one move could take a publisher's messages, by any of the bindings since it began. */
class Reach {
  /** The keys in its `CC` and `BCC` headers. */
  readonly #further: readonly Key[];

  constructor(
    private readonly record: RunRecord,
    private readonly log: PublishLog,
    private readonly routers: readonly Router<string>[],
  ) {
    this.#further = log.furtherKeys;
  }

  ofPublish(): string[] {
    const { routes } = this.record;
    const { args } = this.log.step;
    // A publish to an exchange takes one route, however many queues it names.
    const addressed = args.exchange === undefined ? this.log.queues : this.log.queues.slice(0, 1);
    const reached = addressed.flatMap((queue) => {
      const { vhost, name } = routes.exchangeOf(args, queue);
      return this.#route(vhost, name, [routes.keyOf(args, queue), ...this.#further]);
    });
    // Such a shovel may read from this exchange.
    const tapped = routes.shovels.flatMap(({ from, to }) => (from === undefined && args.exchange ? (to ?? []) : []));
    return [...new Set([...reached, ...tapped])];
  }

  from(queue: string, move: Exclude<Move, 'publish'>): string[] {
    const { labels, routes } = this.record;
    if (move === 'deadLetter') {
      // A queue that sets the key of its dead letters also removes their CC and BCC.
      return routes
        .deadLetteringsSince(queue, this.log.startedAt)
        .flatMap(({ exchange, routingKey }) =>
          exchange === null
            ? []
            : this.#route(
                labels.queue(queue).vhost,
                exchange,
                routingKey === null ? this.#keysIn(queue) : [routingKey],
              ),
        );
    }
    return routes.shovels.flatMap(({ from, to, exchange }) => {
      if (from !== queue) return [];
      if (exchange) {
        const keys = exchange.key === undefined ? this.#keysIn(queue) : [exchange.key, ...this.#further];
        return this.#route(exchange.vhost, exchange.name, keys);
      }
      return to === undefined ? [] : [to, ...this.#route(labels.queue(to).vhost, '', this.#further)];
    });
  }

  /** The keys with which a message can have come to the queue. */
  #keysIn(queue: string): Key[] {
    const { labels, routes } = this.record;
    const before = labels.queues.map(({ label }) => label).filter((label) => routes.pathsFrom(label).has(queue));
    if ([queue, ...before].some((each) => routes.isFedByShovel(each))) return [undefined];
    const given = before.flatMap((each) =>
      routes.deadLetteringsSince(each, this.log.startedAt).flatMap(({ routingKey }) => routingKey ?? []),
    );
    const own = this.log.queues.includes(queue) ? [queue] : this.log.queues;
    return [...own.map((origin) => routes.keyOf(this.log.step.args, origin)), ...given, ...this.#further];
  }

  #route(vhost: string, exchange: string, keys: readonly Key[]): string[] {
    // The default exchange has no bindings to list, and a key can name any queue.
    if (exchange === '' && keys.includes(undefined)) return this.record.labels.queues.map(({ label }) => label);
    return [...new Set(this.routers.flatMap((each) => keys.flatMap((key) => each.route(vhost, exchange, key).queues)))];
  }
}
