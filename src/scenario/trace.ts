// The `trace` step, which sends marked messages, so that what the broker does with them at two times can be compared.
import { z } from 'zod';
import { amqpTable, duration, keyed, line, mapping, name, names, wholeNumber } from './values.js';

export const MOST_ROUTES = 5000;

/** By the broker's own names. */
const route = mapping({
  exchange: line.default(''),
  routingKey: line.default(''),
  headers: amqpTable.optional(),
  expiration: duration.optional(),
});
export type TraceRoute = z.output<typeof route>;

const first = mapping({
  routes: z
    .array(route)
    .min(1, 'give at least one route')
    .max(MOST_ROUTES, `too many routes: the limit is ${MOST_ROUTES}`),
  vhost: name.default('/'),
  count: wholeNumber(1, 100).default(3),
  /** The queues whose deliveries are compared. */
  compare: names,
  /** The other queues on their way, which `collect` also waits for. */
  through: names.optional(),
  /** The queues in which consumers reject them, so that they go on as dead letters. */
  reject: names.optional(),
});
export type Trace = z.output<typeof first>;

export const traceSchema = keyed('trace', { routes: first, like: mapping({ like: name }) });

/** A trace's messages count from 0, route by route. */
export function routeOfTracer({ routes, count }: Trace, n: number): TraceRoute | undefined {
  return routes[Math.floor(n / count)];
}
