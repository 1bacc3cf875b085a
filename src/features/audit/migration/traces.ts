// The tracers of a rehearsal: for each vhost, messages through every binding, and on through dead letters and shovels.
import type { Audited } from '../../../definitions/audit.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { MOST_ROUTES, type Trace, type TraceRoute } from '../../../scenario/trace.js';
import { line } from '../../../scenario/values.js';
import type { Visit, Ways } from './ways.js';

const COUNT = 3;
/** About as long as a move takes to begin, so that some messages fall due in the middle of it. */
const EXPIRATION = '2s';

/** What is known of a queue over the whole rehearsal. */
export interface Nature {
  readonly label: string;
  /** It outlasts a restart and a pause. */
  readonly lasts: boolean;
  /** It keeps a message for as long as a move takes. */
  readonly waits: boolean;
  /** In messages. */
  readonly room: number;
  /** It keeps a dead letter until some queue has taken it, now or after its move. */
  readonly insists: boolean;
  /** A team's service would get what comes to it, or loses it to the lab's consumers. */
  readonly isServices: boolean;
}

export interface Traces {
  readonly byVhost: ReadonlyMap<string, Trace>;
  /** How many tracers of one trace each queue gets. */
  readonly loads: ReadonlyMap<ResolvedQueue, number>;
  /** The ways in that get no tracer, and by its name each queue of which no tracer shows anything. */
  readonly untraced: readonly { readonly vhost: string; readonly route: TraceRoute; readonly why: string }[];
}

interface Candidate {
  readonly vhost: string;
  readonly route: TraceRoute;
  readonly visits: readonly Visit[];
}

function loadsOf(candidates: readonly Candidate[]): Map<ResolvedQueue, number> {
  const loads = new Map<ResolvedQueue, number>();
  for (const { queue } of candidates.flatMap(({ visits }) => visits)) loads.set(queue, (loads.get(queue) ?? 0) + COUNT);
  return loads;
}

function candidatesOf(vhost: string, ways: Ways, { broker }: Audited): Candidate[] {
  const expiring = new Set<ResolvedQueue>();
  return ways.into(vhost).flatMap((route) => {
    const { exchange, routingKey: key, headers } = route;
    const first = ways.route(vhost, exchange, key, headers).queues.map((queue) => ({ queue, key }));
    const visits = ways.onward(first, headers);
    // A name is no way in for a queue whose dead letters need the key of a binding.
    const [only] = first;
    const isBound = (): boolean => broker.bindings.some((each) => each.vhost === vhost && each.destination === key);
    const endsThere = visits.length === 1 && only && ways.deadLettered(only, headers).length === 0;
    if (exchange === '' && only?.queue.deadLettering && endsThere && isBound()) return [];
    // The broker drops a message that goes round by expiry alone, so only the plainest way gets an expiration.
    const isPlain = visits.length > 1 && visits.slice(1).every(({ queue }) => !queue.deadLettering);
    if (!only?.queue.deadLettering || !isPlain || expiring.has(only.queue)) return { vhost, route, visits };
    expiring.add(only.queue);
    return [route, { ...route, expiration: EXPIRATION }].map((each) => ({ vhost, route: each, visits }));
  });
}

export function tracesOf(model: Audited, ways: Ways, natures: ReadonlyMap<ResolvedQueue, Nature>): Traces {
  const natureOf = (queue: ResolvedQueue): Nature => natures.get(queue) as Nature;
  const isShovelled = (queue: ResolvedQueue): boolean => ways.shovels.has(idOf(queue));
  const vhosts = [...new Set([...natures.keys()].map(({ vhost }) => vhost))];
  const candidates = vhosts.map((vhost) => candidatesOf(vhost, ways, model));
  const mostLoads = loadsOf(candidates.flat());
  const isCrowded = (queue: ResolvedQueue): boolean => natureOf(queue).room < (mostLoads.get(queue) ?? 0);

  /** Each of these would make the tracers fare differently from one time to the next, whatever the runbook does. */
  const obstacleAt = (visit: Visit, { headers }: TraceRoute): string | undefined => {
    const { queue } = visit;
    const { lasts, insists, isServices } = natureOf(queue);
    const leadsOn = queue.deadLettering !== undefined || isShovelled(queue);
    if (isServices) return 'they would reach the service';
    if (leadsOn && !lasts) return 'a queue on their way is not meant to outlast a restart or a pause';
    if (leadsOn && isCrowded(queue)) return 'a queue on their way has no room for them';
    const isStuck = insists && ways.deadLettered(visit, headers).every((next) => next.queue === queue);
    return leadsOn && isStuck ? 'a queue would keep their dead letters for ever, since those have no route' : undefined;
  };
  const obstacleTo = ({ route, visits }: Candidate, index: number): string | undefined => {
    if (visits.length === 0) return 'they reach no queue that the lab has';
    if (index >= MOST_ROUTES) return `a vhost gets tracers for ${MOST_ROUTES} routes`;
    if (!line.safeParse(route.routingKey).success) return 'their key is too long';
    return visits.map((visit) => obstacleAt(visit, route)).find(Boolean);
  };
  const judged = candidates.map((own) => own.map((each, index) => ({ ...each, why: obstacleTo(each, index) })));
  const taken = judged.map((own) => own.filter(({ why }) => why === undefined));

  const isCompared = (queue: ResolvedQueue): boolean =>
    natureOf(queue).waits && !isShovelled(queue) && !isCrowded(queue);
  const byVhost = vhosts.flatMap((vhost, index): [string, Trace][] => {
    const own = taken[index] ?? [];
    const queues = [...loadsOf(own).keys()].filter((queue) => natureOf(queue).lasts);
    const labelsOf = (test: (queue: ResolvedQueue) => unknown): string[] =>
      queues.filter(test).map((queue) => natureOf(queue).label);
    const [compare, through] = [labelsOf(isCompared), labelsOf((queue) => !isCompared(queue))];
    const reject = labelsOf((queue) => queue.deadLettering);
    const lists = { compare, ...(through.length > 0 && { through }), ...(reject.length > 0 && { reject }) };
    return compare.length > 0
      ? [[vhost, { vhost, count: COUNT, routes: own.map(({ route }) => route), ...lists }]]
      : [];
  });
  const untraced = judged.flat().flatMap(({ vhost, route, why }) => (why === undefined ? [] : { vhost, route, why }));

  // A tracer shows something of a queue only if it is compared there, or further on.
  const traced = new Set(byVhost.map(([vhost]) => vhost));
  const isSeen = ({ queue }: Visit): boolean => natureOf(queue).lasts && isCompared(queue);
  const followed = new Set<ResolvedQueue>();
  for (const { route, visits } of taken.flat().filter(({ vhost }) => traced.has(vhost)))
    for (const visit of visits)
      if (!followed.has(visit.queue) && ways.onward([visit], route.headers).some(isSeen)) followed.add(visit.queue);
  const named = new Set(
    untraced.flatMap(({ vhost, route }) => (route.exchange === '' ? idOf({ vhost, name: route.routingKey }) : [])),
  );
  const skipped = [...natures.keys()]
    .filter((queue) => !followed.has(queue) && !named.has(idOf(queue)))
    .map(({ vhost, name }) => ({
      vhost,
      route: { exchange: '', routingKey: name },
      why: 'no tracer is compared in that queue, or in one that it leads to',
    }));
  return {
    byVhost: new Map(byVhost),
    loads: loadsOf(taken.flat()),
    untraced: [...untraced, ...skipped],
  };
}
