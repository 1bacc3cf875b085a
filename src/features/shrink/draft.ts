// A scenario on its way to being smaller. It stays valid, and each of its faults keeps its repair.

import { counted } from '../../base/formatting.js';
import { unaskedExpectations } from '../../scenario/askers.js';
import { inconsistencies } from '../../scenario/consistency.js';
import { milliseconds } from '../../scenario/duration.js';
import { FAULTS, isFault, targetsOf } from '../../scenario/faults.js';
import { type Scenario, scenarioSchema } from '../../scenario/schema.js';
import { isFaultStep, type Step, stepsOf, type WrittenStep } from '../../scenario/steps.js';

export interface Draft {
  readonly scenario: Scenario;
  /** For each step, its number in the run that failed. */
  readonly origins: readonly number[];
  /** All that has been taken away so far, each in a few words. */
  readonly cuts: ReadonlySet<string>;
}

export function draftOf(scenario: Scenario): Draft {
  return { scenario, origins: scenario.steps.map((_, index) => index + 1), cuts: new Set() };
}

export function isHarm(step: Step): boolean {
  return isFaultStep(step) && FAULTS[step.verb].harms;
}

/** The nodes that a step names outright. Undefined if only the run can tell. */
export function namedNodes(step: Step): string[] | undefined {
  const targets = isFaultStep(step) ? targetsOf(step.verb, step.args).map(({ target }) => target) : [];
  const words = targets.flat();
  const isPlain = words.length > 0 && words.every((word) => typeof word === 'string' && /^n\d$/.test(word));
  return isPlain ? (words as string[]) : undefined;
}

/** For each step, the earlier faults that it undoes. */
export function undoneBy(steps: readonly Step[]): Step[][] {
  const lasting = new Map<Step, string[] | undefined>();
  return steps.map((step) => {
    const nodes = namedNodes(step);
    const undone = [...lasting].filter(([fault, left]) => {
      if (step.verb === 'heal' && step.args !== null) return fault.as === step.args;
      const isItsRepair = isFault(fault.verb) && FAULTS[fault.verb].undoneBy === step.verb;
      return isItsRepair && (!nodes || !left || left.some((node) => nodes.includes(node)));
    });
    for (const [fault, left] of undone) {
      const rest = nodes && left?.filter((node) => !nodes.includes(node));
      if (rest?.length) lasting.set(fault, rest);
      else lasting.delete(fault);
    }
    if (isFaultStep(step) && FAULTS[step.verb].undoneBy) lasting.set(step, nodes);
    return undone.map(([fault]) => fault);
  });
}

/** A repair stays for as long as one of its faults does, or a check would fail only because a node was left down. */
function keptSteps({ scenario, origins }: Draft, isDropped: (origin: number) => boolean): (WrittenStep | undefined)[] {
  const steps = stepsOf(scenario);
  const isKept = ({ number }: Step): boolean => !isDropped(origins[number - 1] as number);
  return undoneBy(steps).map((faults, index) => {
    const [step, written] = [steps[index] as Step, scenario.steps[index] as WrittenStep];
    if (faults.length === 0) return isKept(step) ? written : undefined;
    if (!faults.some(isKept)) return undefined;
    const needless = faults.flatMap((fault) => (isKept(fault) ? [] : (namedNodes(fault) ?? [])));
    const needed = faults.filter(isKept).flatMap((fault) => namedNodes(fault) ?? needless);
    const nodes = namedNodes(step)?.filter((node) => needed.includes(node) || !needless.includes(node));
    return nodes?.length ? ({ ...written, [step.verb]: nodes } as WrittenStep) : written;
  });
}

/** Takes out what a problem is about: one name of a list, or else the whole step, binding, link or outcome. */
function remove(scenario: Scenario, path: readonly PropertyKey[]): boolean {
  const at = (parts: readonly PropertyKey[]): unknown =>
    parts.reduce<unknown>((parent, part) => (parent as Record<PropertyKey, unknown> | undefined)?.[part], scenario);
  const [section, last] = [path[0], path.at(-1)];
  const list = at(path.slice(0, -1));
  if (section === 'steps' && path.length > 3 && Array.isArray(list) && list.length > 1) list.splice(Number(last), 1);
  else if (section === 'bindings') scenario.bindings?.splice(Number(path[1]), 1);
  else if (section === 'health') scenario.health?.splice(Number(path[1]), 1);
  else if (section === 'shovels' || section === 'federation') delete scenario[section]?.[path[1] as string];
  else if (section === 'outcome') delete (list as Record<PropertyKey, unknown>)[last as string];
  else return false;
  return true;
}

/** The draft without those steps, and without whatever then names something that is gone. Undefined if nothing valid is left. */
export function withoutSteps(draft: Draft, dropped: ReadonlySet<number> = new Set()): Draft | undefined {
  const kept = keptSteps(draft, (origin) => dropped.has(origin));
  const origins = draft.origins.filter((_, index) => kept[index]);
  const cuts = new Set([
    ...draft.cuts,
    ...draft.origins.flatMap((origin, index) => (kept[index] ? [] : `step ${origin}`)),
  ]);
  const parsed = scenarioSchema.safeParse(structuredClone({ ...draft.scenario, steps: kept.filter(Boolean) }));
  if (!parsed.success) return undefined;
  const scenario = parsed.data as Scenario;
  for (;;) {
    const own = inconsistencies(scenario);
    const problems = own.length > 0 ? own : unaskedExpectations(scenario);
    if (problems.length === 0) return { scenario, origins, cuts };
    // The last goes first, so that the paths of the others stay true. Only one is taken from each step at a time.
    const apart = new Map(problems.map(({ path }) => [path.slice(0, 2).join(), path]));
    const stuck = [...apart.values()].reverse().filter((path) => !remove(scenario, path));
    if (stuck.some(([section]) => section !== 'steps')) return undefined;
    if (stuck.length === 0) continue;
    const broken = new Set(stuck.map(([, index]) => origins[Number(index)] as number));
    const rest = { scenario, origins, cuts };
    // A repair that is broken cannot be taken out while its fault stays.
    return keptSteps(rest, (origin) => broken.has(origin)).every(Boolean) ? undefined : withoutSteps(rest, broken);
  }
}

export interface Size {
  readonly faults: number;
  readonly queues: number;
  readonly clients: number;
  readonly steps: number;
  readonly waitMs: number;
}

export function isClient({ verb }: Step): boolean {
  return ['publish', 'consume', 'client', 'service'].includes(verb);
}

export function sizeOf(scenario: Scenario): Size {
  const steps = stepsOf(scenario);
  return {
    faults: steps.filter(isHarm).length,
    queues: Object.values(scenario.queues).reduce((sum, { copies = 1 }) => sum + copies, 0),
    clients: steps.filter(isClient).length,
    steps: steps.length,
    waitMs: steps.reduce((sum, step) => sum + (step.verb === 'sleep' ? milliseconds(step.args) : 0), 0),
  };
}

export function describeSize({ faults, queues, clients, steps, waitMs }: Size): string {
  const counts = [
    counted(faults, 'fault'),
    counted(queues, 'queue'),
    counted(clients, 'client'),
    counted(steps, 'step'),
  ];
  return `${counts.join(', ')}, ${Math.round(waitMs / 100) / 10} s of waits`;
}
