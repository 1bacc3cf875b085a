// The limits that a team has set for its service: `failOn` and `maxPause`.
import { listed, timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import { FAULTS } from '../../scenario/faults.js';
import type { ServiceFindingId } from '../../scenario/service-findings.js';
import { lagWithin } from '../result.js';
import { type Cause, happened, type Timeline } from '../timeline.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';
import type { Episode, Span, Work } from './episodes.js';
import { serviceFindings } from './findings.js';
import type { TappedService } from './service.js';

/** What a run must have for a finding to be possible. */
function lackFor(id: ServiceFindingId, { step: { args }, episodes, outputs }: TappedService): string | false {
  if (id === 'not-applied' || id === 'applied-twice' || id === 'stored-at-exit')
    return args.verify === undefined && 'a "verify" command';
  if (id === 'dropped-before-sending') {
    if (!args.http) return 'HTTP requests';
    return outputs.untraced.length > 0 && `a request's id in each of its messages to ${listed(outputs.untraced)}`;
  }
  if (id === 'shared-connection') return !episodes.some(({ fault }) => fault === 'alarm') && 'an alarm';
  if (id === 'single-node-queue')
    return !episodes.some(({ fault }) => FAULTS[fault].leaves === 'down') && 'a node that goes down';
  return false;
}

export function forbiddenFindings(service: TappedService): Finding | undefined {
  const { failOn } = service.step.args;
  if (!failOn) return undefined;
  const isAll = failOn.includes('all');
  const found = serviceFindings(service).filter(({ id }) => isAll || failOn.includes(id));
  const ids = [...new Set(found.map(({ id }) => id))];
  if (found.length > 0)
    return fail(`${service.name} must not have ${listed(ids, 'or')}. ${found.map(({ detail }) => detail).join(' ')}`);
  for (const id of failOn) {
    const lack = id !== 'all' && lackFor(id, service);
    if (lack) return inconclusive(`This run could not show ${id} for ${service.name}: that takes ${lack}.`);
  }
  return pass(`${service.name} has no finding${isAll ? '' : ` ${listed(failOn, 'or')}`}.`);
}

/** When no client could have worked, in order and without overlaps: in an alarm or a partition, or with no majority. */
function outagesIn(timeline: Timeline): Span[] {
  const harms = timeline.causes.flatMap((cause: Cause) => {
    const spec = cause.kind === 'harm' && FAULTS[cause.verb as keyof typeof FAULTS];
    return spec ? [{ ...spec, ...cause, from: cause.begin, to: timeline.servedAfter(cause) }] : [];
  });
  const deaths = harms.filter(({ leaves = 'running' }) => leaves !== 'running');
  const lacksMajority = (t: number): boolean =>
    2 * new Set(deaths.flatMap(({ from, to, nodes }) => (from <= t && t < to ? nodes : []))).size >=
    timeline.states.size;
  const blocked = harms.filter(({ verb, blocks }) => verb === 'alarm' || blocks === 'peers');
  const edges = [...new Set(harms.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
  return edges
    .slice(1)
    .map((to, index) => ({ from: edges[index] as number, to }))
    .filter(({ from: t }) => lacksMajority(t) || blocked.some(({ from, to }) => from <= t && t < to));
}

interface Pause extends Span {
  readonly episode: Episode;
  readonly what: string;
  readonly hasEnded: boolean;
}

const DID: Readonly<Record<Work, string>> = { published: 'got no message into', consumed: 'acked no message of' };

function pausesOf(service: TappedService, episode: Episode): Pause[] {
  const roles = service.rolesIn(episode);
  const { begin, end = service.record.execution.lastAt } = episode;
  return (['published', 'consumed'] as const).flatMap((work) =>
    roles[work].flatMap((queue) => {
      const { pauses = [], last = begin, isFresh = false } = episode.paces[work].get(queue) ?? {};
      const about = { episode, what: `${DID[work]} ${queue}` };
      const ended = pauses.map((span) => ({ ...span, ...about, hasEnded: true }));
      return [...ended, { from: last, to: end, ...about, hasEnded: isFresh }];
    }),
  );
}

export function longestPause(service: TappedService): Finding | undefined {
  const { name, step, episodes, record } = service;
  const { maxPause } = step.args;
  if (maxPause === undefined) return undefined;
  const outages = outagesIn(record.timeline);
  const pauses = episodes
    .flatMap((episode) => pausesOf(service, episode))
    .map((pause) => {
      const excused = lagWithin(outages, pause.from, pause.to);
      const ms = pause.to - pause.from - excused;
      return { ...pause, excused, ms, watchedMs: ms - record.timeline.lagBetween(pause.from, pause.to) };
    })
    .sort((a, b) => b.ms - a.ms);
  const said = ({ episode, what, ms, excused, hasEnded }: (typeof pauses)[number]): string =>
    `After ${happened(episode)}, ${name} ${what} for ${hasEnded ? '' : 'at least '}${timeSpan(ms)}` +
    `${excused > 0 ? `, not counting ${timeSpan(excused)} in which the cluster could not serve it` : ''}; ${maxPause} is allowed`;
  const limit = milliseconds(maxPause);
  const [longest] = pauses;
  if (!longest) return inconclusive(`No fault met ${name} at work, so its pauses are not known.`);
  const over = pauses.find(({ watchedMs }) => watchedMs > limit);
  if (over) return fail(`${said(over)}.`);
  if (longest.ms > limit) return inconclusive(`${said(longest)}, but the lab stood still for a part of that.`);
  const open = pauses.find(({ hasEnded }) => !hasEnded);
  if (open) return inconclusive(`${said(open)}, and the lab did not see that pause end.`);
  return pass(`${name} never paused for longer than ${maxPause} while the cluster could serve it.`);
}
