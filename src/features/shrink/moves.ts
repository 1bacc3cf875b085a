// The smaller scenarios that are worth a run, the boldest first.
import { isDeepStrictEqual } from 'node:util';
import { counted } from '../../base/formatting.js';
import { describeStep } from '../../scenario/describe.js';
import { milliseconds } from '../../scenario/duration.js';
import { nodeNames, type Scenario } from '../../scenario/schema.js';
import { type Step, stepsOf, type WrittenStep } from '../../scenario/steps.js';
import { type Draft, isClient, isHarm, namedNodes, undoneBy, withoutSteps } from './draft.js';
import type { Failure } from './failure.js';

/** Shorter runs of steps are not worth a try of their own, since each step gets one. */
const SHORTEST_RUN = 6;
const SHORTEST_WAIT_MS = 1000;

export interface Reduction {
  /** Completes "Trying it ...". */
  readonly what: string;
  readonly draft: Draft;
}

type Sketch = { readonly what: string; readonly draft: Draft | undefined };

function isBackground(step: Step): boolean {
  return step.background !== undefined || (isClient(step) && (step.args as { count?: number }).count === undefined);
}

/** Where the steps after an `examine` begin to prepare the next fault: past its checks, and one wait. */
function pastExamination(steps: readonly Step[], examined: number): number {
  const next = steps.findIndex(({ verb }, at) => at > examined && verb !== 'expect');
  return steps[next]?.verb === 'sleep' ? next + 1 : next;
}

/** Each fault with its repair, what is done in between, the steps that prepare it and the waits that follow. */
function episodesOf(steps: readonly Step[]): Step[][] {
  const repairs = undoneBy(steps);
  const starts = steps.flatMap((step, index) => {
    const isOverlapping = repairs.slice(index).some((faults) => faults.some(({ number }) => number <= index));
    if (!isHarm(step) || isOverlapping) return [];
    const examined = steps.slice(0, index).findLastIndex(({ verb }) => verb === 'examine');
    if (examined >= 0 && !steps.slice(examined, index).some(isHarm)) return [pastExamination(steps, examined)];
    const isBoundary = (each: Step, at: number): boolean =>
      ['sleep', 'expect'].includes(each.verb) || isBackground(each) || isHarm(each) || Boolean(repairs[at]?.length);
    const boundary = steps.slice(0, index).findLastIndex(isBoundary);
    return [boundary < 0 ? index : boundary + 1];
  });
  return starts.map((start, index) => steps.slice(start, starts[index + 1]));
}

/** Halves, then quarters, and so on, each from the end. */
function* chunksOf<T>(items: readonly T[], shortest: number): Generator<T[]> {
  for (let size = Math.ceil(items.length / 2); size >= shortest; size = size === 1 ? 0 : Math.ceil(size / 2))
    for (let end = items.length; end > 0; end -= size) yield items.slice(Math.max(0, end - size), end);
}

class Moves {
  readonly #steps: readonly Step[];

  constructor(
    private readonly best: Draft,
    private readonly failure: Failure,
  ) {
    this.#steps = stepsOf(best.scenario);
  }

  #originOf({ number }: Step): number {
    return this.best.origins[number - 1] as number;
  }

  #drop(steps: readonly Step[], what?: string): Sketch {
    const dropped = steps.filter((step) => !this.failure.pinned.has(this.#originOf(step)));
    const faults = dropped.filter(isHarm).length;
    const some = faults > 0 ? counted(faults, 'fault') : counted(dropped.length, 'step');
    return {
      what: `without ${what ?? (dropped.length === 1 ? `"${describeStep(dropped[0] as Step)}"` : some)}`,
      draft:
        dropped.length > 0 ? withoutSteps(this.best, new Set(dropped.map((step) => this.#originOf(step)))) : undefined,
    };
  }

  #change(what: string, cuts: readonly string[], changes: Partial<Scenario>): Sketch {
    const { scenario, origins } = this.best;
    const draft = { scenario: { ...scenario, ...changes }, origins, cuts: new Set([...this.best.cuts, ...cuts]) };
    return { what, draft: withoutSteps(draft) };
  }

  /** `changes` gives a step's new arguments. The same change to two steps is two cuts. */
  #rewrite(what: string, changes: ReadonlyMap<Step, unknown>): Sketch {
    const steps = this.#steps.map((step, index) => {
      const written = this.best.scenario.steps[index] as WrittenStep;
      return changes.has(step) ? ({ ...written, [step.verb]: changes.get(step) } as WrittenStep) : written;
    });
    const cuts = [...changes].map(([step, args]) => `step ${this.#originOf(step)} as ${JSON.stringify(args)}`);
    return this.#change(what, cuts, { steps });
  }

  *faults(): Generator<Sketch> {
    const episodes = episodesOf(this.#steps);
    const isSuspect = (episode: readonly Step[]): boolean =>
      episode.some((step) => this.failure.suspects.includes(this.#originOf(step)));
    yield this.#drop(
      episodes.filter((episode) => !isSuspect(episode)).flat(),
      'the faults that the evidence does not point at',
    );
    yield this.#drop(episodes.slice(episodes.findLastIndex(isSuspect) + 1).flat(), 'the later faults');
    for (const chunk of chunksOf(episodes, 1)) yield this.#drop(chunk.flat());
  }

  *queues(): Generator<Sketch> {
    const { queues } = this.best.scenario;
    const others = Object.keys(queues).filter((key) => key !== this.failure.queue);
    for (const keys of [others, ...chunksOf(others, 1)]) {
      const left = Object.entries(queues).filter(([key]) => !keys.includes(key));
      const what = `without ${keys.length === 1 ? `the queue ${keys[0]}` : counted(keys.length, 'queue')}`;
      yield this.#change(
        what,
        keys.map((key) => `queue ${key}`),
        { queues: Object.fromEntries(left) },
      );
    }
    for (const [key, queue] of Object.entries(queues)) {
      for (const copies of (queue.copies ?? 1) > 1 ? [1, Math.ceil((queue.copies ?? 1) / 2)] : [])
        yield this.#change(`with ${counted(copies, 'copy', 'copies')} of ${key}`, [`${copies} of ${key}`], {
          queues: { ...queues, [key]: { ...queue, copies } },
        });
    }
  }

  *steps(): Generator<Sketch> {
    yield this.#drop(
      this.#steps.filter(({ verb }) => verb === 'sleep'),
      'waits',
    );
    for (const chunk of chunksOf(this.#steps, SHORTEST_RUN)) yield this.#drop(chunk);
    for (const step of this.#steps.toReversed()) yield this.#drop([step]);
  }

  *waits(): Generator<Sketch> {
    for (const step of this.#steps) {
      if (step.verb !== 'sleep') continue;
      const seconds = Math.ceil(milliseconds(step.args) / 2000);
      for (const shorter of milliseconds(step.args) > SHORTEST_WAIT_MS ? new Set([1, seconds]) : [])
        yield this.#rewrite(`with a wait of ${shorter}s for ${step.args}`, new Map([[step, `${shorter}s`]]));
    }
  }

  /** A step without `via` has a client on every node. */
  *clients(): Generator<Sketch> {
    const { nodes } = this.best.scenario.cluster;
    const hit = this.#steps.flatMap((step) => namedNodes(step) ?? []);
    const node = nodeNames(nodes).find((each) => !hit.includes(each)) ?? 'n1';
    const wide = this.#steps.filter((step) => (step.verb === 'publish' || step.verb === 'consume') && !step.args.via);
    if (nodes > 1)
      yield this.#rewrite(
        `with clients on ${node} alone`,
        new Map(wide.map((step) => [step, { ...(step.args as object), via: [node] }])),
      );
    for (const step of this.#steps)
      if (step.verb === 'flap')
        yield this.#rewrite(
          'with half as many flaps',
          new Map([[step, { ...step.args, times: Math.ceil(step.args.times / 2) }]]),
        );
  }

  *settings(): Generator<Sketch> {
    const { scenario } = this.best;
    for (const key of ['alerts', 'policies', 'bindings', 'exchanges'] as const)
      if (scenario[key]) yield this.#change(`without its ${key}`, [key], { [key]: undefined });
    const { cluster } = scenario;
    if (cluster.config)
      yield this.#change('without its settings', ['config'], { cluster: { ...cluster, config: undefined } });
    if (cluster.logs) yield this.#change('with the usual logs', ['logs'], { cluster: { ...cluster, logs: undefined } });
    if (cluster.nodes > 3) yield this.#change('on 3 nodes', ['3 nodes'], { cluster: { ...cluster, nodes: 3 } });
  }
}

function senders({ scenario }: Draft, queue: string | undefined): number {
  const sent = stepsOf(scenario).flatMap((step) => (isClient(step) ? ((step.args as { to?: string[] }).to ?? []) : []));
  return sent.filter((key) => key === queue).length;
}

/** Damage that is left unrepaired breaks a cluster by design, which could pass for the failure. */
function keepsWipes(best: Draft, { origins }: Draft): boolean {
  const steps = stepsOf(best.scenario);
  const isKept = (step: Step | undefined): boolean =>
    !step || origins.includes(best.origins[step.number - 1] as number);
  return steps
    .filter((step) => step.verb === 'corrupt' && isKept(step))
    .every(({ number }) => isKept(steps.slice(number).find(({ verb }) => verb === 'wipeMember')));
}

/** Whether the check would still be made, and would have something to judge. */
function isWorthRunning(best: Draft, draft: Draft, { pinned, queue }: Failure): boolean {
  const expectsAlert = stepsOf(draft.scenario).some((step) => step.verb === 'expect' && 'alert' in step.args);
  return (
    draft.cuts.size > best.cuts.size &&
    !isDeepStrictEqual(draft.scenario, best.scenario) &&
    [...pinned].every((origin) => draft.origins.includes(origin)) &&
    keepsWipes(best, draft) &&
    (senders(draft, queue) > 0 || senders(best, queue) === 0) &&
    (draft.scenario.alerts !== undefined || !expectsAlert)
  );
}

export function* movesFrom(best: Draft, failure: Failure): Generator<Reduction> {
  const moves = new Moves(best, failure);
  for (const kind of [moves.faults(), moves.queues(), moves.steps(), moves.clients(), moves.waits(), moves.settings()])
    for (const { what, draft } of kind) if (draft && isWorthRunning(best, draft, failure)) yield { what, draft };
}
