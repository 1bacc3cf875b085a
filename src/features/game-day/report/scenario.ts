// A game day as a scenario: its faults and repairs in their order, with the lab's own traffic, so that they are judged.

import { isDeepStrictEqual } from 'node:util';
import { standInsOf } from '../../../base/secrets/conceal.js';
import { asScenario, type ChosenQueue } from '../../../definitions/topology/scenario.js';
import { ends, type Lasting, lastingAfter, stoppedAfter } from '../../../history/lasting.js';
import { FAULTS, queueOf, targetsOf } from '../../../scenario/faults.js';
import { name as validName } from '../../../scenario/values.js';
import { scenarioText } from '../../../scenario/write.js';
import { type Day, type DayEventOf, endOfTool, eventsOf, queuesNamedBy, type SeenQueue } from '../../../store/day.js';
import { queuesOfDay } from './story.js';

const HEADER = ['"quorum-lab report" wrote this file, and will replace it. Edit a copy.'];

const MOST_QUEUES = 8;
/** The time that the room spent talking is cut to this, in seconds. */
const LONGEST_PAUSE = { broken: 300, whole: 10 };
/** Long enough for a node that boots on a busy runner. */
const PATIENCE = '3m';

type Step = Readonly<Record<string, unknown>> | 'heal';

/** A fault or a repair that took effect. */
interface Action {
  readonly effect: DayEventOf<'effect'>;
  /** Only a fault has it. */
  readonly asked: DayEventOf<'fault'> | undefined;
  /** Since the action before it was over. */
  readonly pauseMs: number;
  readonly before: readonly Lasting[];
  after: readonly Lasting[];
  /** How often it began to do harm. */
  rounds: number;
}

/** One of RabbitMQ's tools. The same command on several nodes at once is one, since each may have waited for the others. */
interface Command {
  readonly run: readonly string[];
  readonly nodes: string[];
  mayFail: boolean;
  endedAt: number;
  readonly pauseMs: number;
  readonly before: readonly Lasting[];
  readonly after: readonly Lasting[];
}

/** `stopped` counts the nodes on which a tool has left RabbitMQ stopped, before it and after it. */
type Done = (Action | Command) & { readonly at: number; readonly stopped: { before: number; after: number } };

function isFaultOrRepair(done: Action | Command): done is Action {
  return 'effect' in done;
}

function actionsOf(day: Day): Done[] {
  const actions: Done[] = [];
  let stopped: readonly string[] = [];
  let lasting: readonly Lasting[] = [];
  let [asked, overAt, pauseMs]: [DayEventOf<'fault'> | undefined, number, number] = [undefined, day[0].at, 0];
  /** The faults that are recorded as several effects, by their step. */
  const compound = new Map<number | null, Action>();
  for (const event of day) {
    const stoppedBefore = stopped.length;
    stopped = stoppedAfter([event], stopped);
    const common = { at: event.at, stopped: { before: stoppedBefore, after: stopped.length } };
    const last = actions.at(-1);
    if (event.type === 'ctl') {
      const { run, node, at } = event;
      const end = endOfTool(day, event);
      const [mayFail, endedAt] = [end?.exitCode !== 0, end?.at ?? at];
      if (
        last &&
        'run' in last &&
        at < last.endedAt &&
        isDeepStrictEqual(run, last.run) &&
        !last.nodes.includes(node)
      ) {
        last.nodes.push(node);
        last.mayFail ||= mayFail;
        last.endedAt = Math.max(last.endedAt, endedAt);
      } else
        actions.push({
          ...common,
          run,
          nodes: [node],
          mayFail,
          endedAt,
          pauseMs: at - overAt,
          before: lasting,
          after: lasting,
        });
      overAt = at;
    } else if (event.type === 'stopped' && last) last.stopped.after = stopped.length;
    else if (event.type === 'fault') asked = event;
    else if (event.type === 'begin') pauseMs = event.at - overAt;
    else if (event.type === 'ready' || event.type === 'ctlDone') overAt = event.at;
    if (event.type !== 'effect') continue;
    const { harms } = FAULTS[event.fault];
    const whole = compound.get(event.step);
    const before = lasting;
    overAt = event.at;
    if (whole) whole.rounds += Number(harms);
    else if (!harms) {
      lasting = lastingAfter([event], lasting);
      actions.push({ ...common, effect: event, asked: undefined, pauseMs, before, after: lasting, rounds: 0 });
    } else if (asked) {
      // A flap leaves nothing behind.
      if (asked.fault === event.fault) lasting = lastingAfter([asked, event], lasting);
      const action = { ...common, effect: event, asked, pauseMs, before, after: lasting, rounds: 1 };
      actions.push(action);
      if (event.step !== null) compound.set(event.step, action);
      asked = undefined;
    }
  }
  return actions;
}

function nameOf({ fault, step }: Pick<Lasting, 'fault' | 'step'>): string {
  return `${fault}-${step}`;
}

function labelOf(
  name: string | undefined,
  asked: DayEventOf<'fault'>,
  queues: ReadonlyMap<string, SeenQueue>,
): string | undefined {
  const alike = [...queues].filter(([, queue]) => queue.name === name);
  return (alike.find(([, { vhost }]) => vhost === (asked.vhost ?? '/')) ?? (asked.vhost ? [] : alike[0]))?.[0];
}

/**
 * Another run has other leaders. So a fault keeps its role as its target only if it was alone: beside another one, it
 * could hit a node that is down already.
 */
function roleOf(
  { asked, before, after }: Action,
  next: Action | undefined,
  queues: ReadonlyMap<string, SeenQueue>,
): unknown {
  if (asked?.groups.length !== 1 || asked.step === null || FAULTS[asked.fault].isPermanent) return undefined;
  const isAlone = before.length === 0 && (after.length === 0 || !next || (!next.asked && next.after.length === 0));
  const label = labelOf(queuesNamedBy(asked.fault, asked.args)[0], asked, queues);
  const [role = ''] = Object.keys(targetsOf(asked.fault, asked.args)[0]?.target ?? {});
  return isAlone && label !== undefined ? { [role]: label } : undefined;
}

function faultStep(
  asked: DayEventOf<'fault'>,
  rounds: number,
  role: unknown,
  queues: ReadonlyMap<string, SeenQueue>,
): Step {
  const { fault, args, groups, step } = asked;
  let written = structuredClone(args) as Record<string | number, unknown>;
  for (const [index, { path }] of targetsOf(fault, args).entries()) {
    const target = role ?? groups[index];
    if (path[0] === undefined) written = target as typeof written;
    else written[path[0]] = target;
  }
  const queue = queueOf(fault, args)?.key;
  if (queue !== undefined) written.queue = labelOf(queue, asked, queues) ?? queue;
  // A flap may have been interrupted.
  if ('times' in written) written.times = rounds;
  return { [fault]: written, ...(FAULTS[fault].undoneBy && step !== null && { as: nameOf({ fault, step }) }) };
}

/** A repair of what no fault did, such as the start of a broker that crashed, is left out. */
function repairStep({ effect, before, after }: Action): Step | undefined {
  const ended = before.filter((each) => ends(effect, each) && each.nodes.some((node) => effect.nodes.includes(node)));
  const [only, second] = ended;
  if (!only) return undefined;
  if (!second && only.step !== null && !after.some(({ step }) => step === only.step)) return { heal: nameOf(only) };
  if (effect.fault === 'heal') return 'heal';
  // The start of a broker that crashed ends its alarms, and in the scenario that broker still runs.
  const repair =
    FAULTS[only.fault].diesWithBroker && ended.every(({ fault }) => !FAULTS[fault].leaves) ? 'relieve' : effect.fault;
  return { [repair]: effect.nodes.filter((node) => ended.some(({ nodes }) => nodes.includes(node))) };
}

/** By label. A day with no queue gets one. */
function queuesFor(day: Day): Map<string, SeenQueue> {
  const fit = queuesOfDay(day).filter(
    ({ name, vhost }) => !name.startsWith('amq.') && [name, vhost].every((each) => validName.safeParse(each).success),
  );
  const standIn: SeenQueue = { vhost: '/', name: 'orders', type: 'quorum', members: [], leader: null, term: 0 };
  const queues = new Map<string, SeenQueue>();
  for (const [index, queue] of (fit.length > 0 ? fit.slice(0, MOST_QUEUES) : [standIn]).entries()) {
    const isPlain = /^[a-z][\w.-]*$/i.test(queue.name) && !/^queue-\d$/.test(queue.name) && !queues.has(queue.name);
    queues.set(isPlain ? queue.name : `queue-${index + 1}`, queue);
  }
  return queues;
}

function placedAsSeen({ members, leader, ...queue }: SeenQueue): ChosenQueue {
  return { ...queue, node: leader ?? members[0], members: members.length > 0 ? [...members] : undefined };
}

/** The text of the scenario, unless the day had no fault and no command. */
export function scenarioOfDay(day: Day): string | undefined {
  const actions = actionsOf(day);
  const faults = actions.filter((each) => isFaultOrRepair(each));
  const hasCommands = faults.length < actions.length;
  if (!hasCommands && !faults.some(({ asked }) => asked)) return undefined;
  const queues = queuesFor(day);
  const labels = [...queues.keys()];
  const consumed = labels.filter((label) => queues.get(label)?.type !== 'stream');
  const steps: Step[] = [
    { publish: { to: labels, rate: 60 } },
    ...(consumed.length > 0 ? [{ consume: { from: consumed } }] : []),
  ];
  const pause = (ms: number, isBroken: boolean): void => {
    const seconds = Math.min(Math.round(ms / 1000), LONGEST_PAUSE[isBroken ? 'broken' : 'whole']);
    if (seconds > 0) steps.push({ sleep: `${seconds}s` });
  };
  const stepOf = (done: Action | Command, index: number): Step | undefined => {
    if (!isFaultOrRepair(done)) {
      const { nodes, run, mayFail } = done;
      return { ctl: { node: nodes.length > 1 ? nodes : nodes[0], run, ...(mayFail && { mayFail }) } };
    }
    if (!done.asked) return repairStep(done);
    // A command names nodes, so the faults must hit the same ones again.
    return faultStep(
      done.asked,
      done.rounds,
      hasCommands ? undefined : roleOf(done, faults[index + 1], queues),
      queues,
    );
  };
  for (const [index, action] of actions.entries()) {
    const { before, after, pauseMs, stopped } = action;
    const step = stepOf(action, index);
    if (step === undefined) continue;
    pause(index === 0 ? 2000 : pauseMs, before.length + stopped.before > 0);
    steps.push(step);
    const isRepaired = after.length + stopped.after === 0 && (isFaultOrRepair(action) || stopped.before > 0);
    if (isRepaired) steps.push({ expect: { available: labels, within: PATIENCE } });
  }
  const last = actions.at(-1) as Done;
  if (last.after.length + last.stopped.after > 0) pause((eventsOf(day, 'seen').at(-1)?.at ?? 0) - last.at, true);
  const [{ at, settings }] = day;
  // The scenario declares its own queues, and must run where the team's files are not. `config` has their settings.
  const { like: _, pick: __, ...cluster } = settings;
  const scenario = {
    name: `game-day-${new Date(at).toISOString().slice(0, 10)}`,
    question:
      "Does every confirmed message outlive the game day's faults, and does the cluster serve again after them?",
    cluster,
    queues: asScenario({ queues: [...queues].map(([label, queue]) => [placedAsSeen(queue), label]) }).queues,
    steps,
  };
  const secrets = standInsOf({ steps }).map((path) => `Give the secret at ${JSON.stringify(path)} to run this.`);
  return scenarioText(scenario, { header: [...HEADER, ...secrets] });
}
