import { isDeepStrictEqual } from 'node:util';
import { counted, figure, listed, timeSpan } from '../../base/formatting.js';
import { globMatcher } from '../../base/glob.js';
import type { ReadingOf } from '../../history/readings.js';
import type { ExpectationOf, Things } from '../../scenario/expectations.js';
import type { Labels } from '../../scenario/labels.js';
import type { Diagnosis } from '../health/diagnosis.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';
import { byDeadline, unanswered } from './deadline.js';
import { objectionTo } from './whole.js';

function lookUp(things: Things, labels: Labels, topology: ReadingOf<'topology'>): { what: string; isThere: boolean }[] {
  const queues = labels.select(...(things.queues ?? [])).map(({ label, vhost, name }) => ({
    what: `queue ${label}`,
    isThere: topology.queues.some((queue) => queue.vhost === vhost && queue.name === name),
  }));
  const exchanges = (things.exchanges ?? []).map((label) => {
    const { vhost, name } = labels.exchange(label);
    return { what: `exchange ${label}`, isThere: topology.exchanges.some((x) => x.vhost === vhost && x.name === name) };
  });
  const bindings = (things.bindings ?? []).flatMap(({ exchange, queue, routingKey, arguments: args = {} }) =>
    labels.select(queue).map(({ label, vhost, name }) => ({
      what: `binding ${exchange} -> ${label}${Object.keys(args).length > 0 ? ` with ${JSON.stringify(args)}` : ''}`,
      isThere: topology.bindings.some(
        (b) =>
          b.vhost === vhost &&
          b.exchange === labels.exchange(exchange).name &&
          b.queue === name &&
          b.routingKey === routingKey &&
          isDeepStrictEqual(b.arguments, args),
      ),
    })),
  );
  return [...queues, ...exchanges, ...bindings];
}

export function presence(things: Things, wanted: boolean, allowed: string, context: Context): Assessment {
  return byDeadline('topology', allowed, context, (topology) => {
    const found = lookUp(things, context.record.labels, topology);
    const wrong = found.filter(({ isThere }) => isThere !== wanted).map(({ what }) => what);
    if (wrong.length > 0) return fail(`${wanted ? 'Missing' : 'Still there'}: ${listed(wrong)}.`, { wrong });
    return pass(
      `The broker ${wanted ? 'has' : 'does not have'} ${listed(
        found.map(({ what }) => what),
        wanted ? 'and' : 'or',
      )}.`,
    );
  });
}

export function depth(queue: string, it: ExpectationOf<'depth'>, context: Context): Assessment {
  return byDeadline('depths', it.within, context, ({ depths }) => {
    const held = Object.hasOwn(depths, queue) ? depths[queue] : undefined;
    if (held === undefined)
      return inconclusive(`${queue} could not be counted: it is gone, or no node that answered leads it.`);
    const holds = `${queue} holds ${counted(held, 'message')}`;
    return held === it.is
      ? pass(`${holds}.`, { depth: held })
      : fail(`${holds}, not ${figure(it.is)}.`, { depth: held });
  });
}

export function members(queue: string, it: ExpectationOf<'members'>, context: Context): Assessment {
  return byDeadline('members', it.within, context, (reading) => {
    const nodes = Object.hasOwn(reading.members, queue) ? reading.members[queue] : undefined;
    if (!nodes) return fail(`${queue} does not exist.`);
    const has = `${queue} has ${counted(nodes.length, 'member')} (${nodes.join(', ')})`;
    if (nodes.length !== it.are) return fail(`${has}, not ${it.are}.`, { members: nodes });
    const { vhost, name } = context.record.labels.queue(queue);
    const isOfMembers = (found: Diagnosis): boolean =>
      ['member-down', 'membership-differs'].includes(found.id) && found.vhost === vhost && found.queue === name;
    return objectionTo(context, `${has} only by name.`, isOfMembers) ?? pass(`${has}.`, { members: nodes });
  });
}

/** The goal is what was committed at the step's first reading, so that it can be reached under traffic. */
export function caughtUp(queue: string, it: ExpectationOf<'caughtUp'>, context: Context): Assessment {
  const { goals, record, now } = context;
  return byDeadline('replicas', it.within, context, ({ replicas }) => {
    const state = Object.hasOwn(replicas, queue) ? replicas[queue] : undefined;
    if (!state) return fail(`${queue} has no leader.`);
    const goal = goals.get(queue) ?? state.committed;
    const evidence = { goal, applied: state.applied };
    const behind = Object.entries(state.applied).filter(([, index]) => index === null || index < goal);
    if (behind.length > 0) {
      const each = behind.map(
        ([node, index]) => `${node} ${index === null ? 'does not answer' : `is at entry ${figure(index)}`}`,
      );
      return fail(`${queue} has committed ${figure(goal)} log entries, and ${listed(each)}.`, evidence);
    }
    const reached = `Every member of ${queue} has its ${figure(goal)} log entries`;
    const repair = record.timeline.lastRepair;
    if (!repair || repair.ready === null) return pass(`${reached}.`, evidence);
    const restartMs = Math.round(repair.ready - repair.begin);
    const catchUpMs = Math.round((context.reading?.t ?? now) - repair.ready);
    const times = `${listed(repair.nodes)} took ${timeSpan(restartMs)} to serve again, and at most ${timeSpan(catchUpMs)} more to catch up`;
    return pass(`${reached}: ${times}.`, { ...evidence, restartMs, catchUpMs });
  });
}

function matches(pattern: string, path: string): boolean {
  return [pattern, `*/${pattern}`].some((glob) => globMatcher(glob)(path));
}

export function onDisk(queue: string, it: ExpectationOf<'onDisk'>, context: Context): Assessment {
  return byDeadline('files', it.within, context, ({ id, files }) => {
    const subject = `The bytes of message ${id} of ${queue} are`;
    if (files.length === 0) return fail(`${subject} in no file of any node's data folder.`, { id });
    const where = `${subject} in ${listed(files.map(({ node, path }) => `${node}:${path}`))}`;
    if (files.every(({ path }) => it.in.some((pattern) => matches(pattern, path))))
      return pass(`${where}.`, { id, files });
    return fail(`${where}; ${listed(it.in, 'or')} was expected.`, { id, files });
  });
}

export function redeclare(queue: string, it: ExpectationOf<'redeclare'>, { reading: latest }: Context): Assessment {
  if (!latest) return pending(inconclusive(`${queue} was not declared again.`));
  if (latest.reading.kind !== 'declare') return unanswered(latest.reading);
  const { answer, text, channelOpen } = latest.reading;
  const changes = Object.entries(it.with).map(([key, value]) => `${key} ${JSON.stringify(value)}`);
  const tried = `Declaring ${queue} again${changes.length > 0 ? ` with ${listed(changes)}` : ''}`;
  const result =
    answer === 'ok'
      ? 'succeeded'
      : `gave ${answer} and ${channelOpen ? 'left the channel open' : 'closed the channel'}`;
  const evidence = { answer, text, channelOpen };
  if (answer === it.gives && channelOpen === (answer === 'ok')) return pass(`${tried} ${result}.`, evidence);
  return fail(`${tried} ${result}; ${it.gives} was expected.`, evidence);
}
