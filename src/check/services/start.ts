import { listed } from '../../base/formatting.js';
import type { TappedService } from './service.js';

/** What it has yet to do, in this life, before a fault would test it. */
export function notStarted(service: TappedService): string | undefined {
  const { name, connections, roles, requests } = service;
  if (!service.isRunning) return service.crash ?? `${name} is not running`;
  const unread = roles.consumed.filter((queue) => connections.consumersOf(queue) === 0);
  const unfed = roles.published.filter((queue) => (service.sending.get(queue)?.latest.t ?? -1) < service.startedAt);
  const lacks = [
    connections.opened === 0 && 'it never connected to the URL that it was given',
    connections.opened > 0 && unread.length > 0 && `it has not subscribed to ${listed(unread)}`,
    connections.opened > 0 && unfed.length > 0 && `it has not published to ${listed(unfed)}`,
    connections.opened > 0 &&
      roles.consumed.length + roles.published.length === 0 &&
      "it has used none of the scenario's queues",
    service.step.args.http &&
      !requests.all.some(({ outcome }) => outcome === 'accepted') &&
      `it has accepted no HTTP request (${requests.lastError ?? 'nothing listens at the URL'})`,
    ...new Set(service.calls.unanswered().map((queues) => `it has replied to no request in ${queues}`)),
  ].filter(Boolean);
  if (lacks.length === 0) return undefined;
  const trouble = service.unreadable
    ? `. The tap cannot read its traffic: ${service.unreadable}`
    : connections.refusal && `. The broker said: ${connections.refusal}`;
  return `${name} did not get to work: ${lacks.join(', and ')}${trouble ?? ''}`;
}
