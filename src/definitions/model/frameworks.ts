// Queues that a library declares for one of its own processes, and declares again when that reconnects.
import type { ResolvedQueue } from './queue.js';

const CELERY = /\.pidbox$|^celeryev(\.|$)/;
/** Each is named after one process, and so has another name after every start. */
const MOLECULER = /^MOL(-[^.]*)?\.(REQ|RES|EVENT|DISCOVER|INFO|DISCONNECT|HEARTBEAT|PING|PONG)(\.|$)/;
const UUID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/;

const OWNERS: readonly (readonly [owner: string, name: RegExp])[] = [
  ['Celery', CELERY],
  ['MassTransit', /_bus_[a-z\d]{26}$/],
  ['Moleculer', MOLECULER],
  ['Spring', /^spring\.gen-|\.anonymous\.[\w-]{22}$/],
  ['OpenStack', /(^reply|_fanout)_[\da-f]{32}$/],
  ['Nameko', /^rpc\.reply-/],
  ['EasyNetQ', /^easynetq\.response\./],
  ['STOMP', /^stomp-subscription-/],
];

/** A name alone proves nothing: the queue must also be one that goes by itself. */
export function ownerOf({
  name,
  durable,
  autoDelete,
  arguments: args,
}: Pick<ResolvedQueue, 'name' | 'durable' | 'autoDelete' | 'arguments'>): string | undefined {
  const isFleeting = autoDelete || 'x-expires' in args;
  if (durable && !isFleeting) return undefined;
  const [owner] = OWNERS.find(([, pattern]) => pattern.test(name)) ?? [];
  const isForReplies = /(^|[._-])reply([._-]|$)/i.test(name) || (autoDelete && UUID.test(name));
  return owner ?? (isForReplies && (isFleeting || /[\da-f]{8}/.test(name)) ? 'replies' : undefined);
}

export function isFrameworksExchange(name: string): boolean {
  return CELERY.test(name) || MOLECULER.test(name);
}

/** Those that their name alone gives away. */
export function isFrameworksQueue(name: string): boolean {
  return MOLECULER.test(name);
}
