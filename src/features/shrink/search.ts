// Looks for the smallest scenario that still fails in the same way. It only writes scenarios and reads results.
import type { Result } from '../../check/result.js';
import type { Check } from '../../check/verdict.js';
import type { Scenario } from '../../scenario/schema.js';
import { type Draft, draftOf, sizeOf } from './draft.js';
import type { Failure } from './failure.js';
import { movesFrom, type Reduction } from './moves.js';

/** After this many tries in a row that did not fail, the best so far is run again, to see whether it always does. */
const MISSES_BEFORE_CONTROL = 4;
/** A cut is tried so often that a failure which is still there would be missed less often than this. */
const MISS_RATE = 0.1;
const MOST_TRIES = 8;
/** The most of the budget that is kept back for measuring the result. */
const MEASURING_SHARE = 1 / 3;

export interface Lab {
  /** How many scenarios `run` may be given at once. */
  readonly jobs: number;
  readonly mayReuse: boolean;
  /** Runs each within that time, on a fresh cluster unless `mayReuse`. A run that was cut short has no result. */
  run(scenarios: readonly Scenario[], ms: number, mayReuse: boolean): Promise<readonly (Result | undefined)[]>;
  /** What is left of the budget. It is nothing once the user has had enough. */
  msLeft(): number;
  onTry(move: Reduction, isRepeat: boolean): void;
  onResult(move: Reduction, hasFailed: boolean): void;
  onSmaller(): void;
  /** `best` may have gone back to an earlier one. */
  onNoReuse(why: string): void;
}

interface Outcome {
  /** Undefined if the run did not fail in that way. */
  readonly check: Check | undefined;
  readonly dir: string;
  readonly ms: number;
  readonly isReused: boolean;
}

/**
 * Cuts are tried on reused clusters, which keep their terms, logs and processes. That can bring a failure about or hide it,
 * so only fresh clusters measure the best so far, and reuse ends as soon as the two kinds disagree.
 */
export class ShrinkSearch {
  best: Draft;
  /** The check as it last failed in a run of `best`. */
  check: Check;
  /** The folder of that run. */
  dir: string;
  /** How often `best` has failed, in the runs after the one for which it was chosen. */
  reproduced = { times: 0, of: 0 };
  runs = 0;
  /** How many of those were on a reused cluster. */
  reused = 0;
  /** Nothing was left to try. */
  isComplete = false;
  /** The same as `reproduced`, over every best so far. The run that failed at first is one of them. */
  readonly #controls = { times: 1, of: 1 };
  readonly #misses = new Map<string, { readonly cuts: Draft['cuts']; count: number; isReused: boolean }>();
  #missesInARow = 0;
  #bestMs = 0;
  #isSecondPass = false;
  #mayReuse: boolean;
  #hasFailedOnReused = false;
  /** The shortest run on a fresh cluster, which is no less than a boot. */
  #freshMs = Infinity;
  /** The last best that has failed on a fresh cluster, if that is not the present one. */
  #fallback: Pick<ShrinkSearch, 'best' | 'check' | 'dir' | 'reproduced'> | undefined;

  constructor(
    scenario: Scenario,
    result: Result,
    private readonly failure: Failure,
    private readonly lab: Lab,
    /** How many runs say how often the result reproduces. */
    private readonly repeat: number,
  ) {
    this.best = draftOf(scenario);
    this.check = failure.check;
    this.dir = result.dir;
    this.#mayReuse = lab.mayReuse;
  }

  /** `best` has failed on a fresh cluster, or is the scenario as it was. */
  get isConfirmed(): boolean {
    return this.#fallback === undefined;
  }

  /** How often a cut is tried before the failure is taken to need what it removes. */
  get tries(): number {
    const rate = this.#controls.times / this.#controls.of;
    return rate === 1 ? 1 : Math.min(MOST_TRIES, Math.ceil(Math.log(MISS_RATE) / Math.log(1 - rate)));
  }

  /** Neither the scenario as it was nor any part of it has failed again. */
  get isHopeless(): boolean {
    return this.best.cuts.size === 0 && this.reproduced.times === 0 && this.reproduced.of >= this.repeat;
  }

  async run(): Promise<void> {
    const most = this.lab.msLeft() * MEASURING_SHARE;
    const searchMs = (): number =>
      this.lab.msLeft() - Math.min(most, this.#bestMs * Math.ceil((this.repeat - this.reproduced.of) / this.lab.jobs));
    while (searchMs() > 0 && !this.isHopeless) {
      const moves = this.#nextMoves();
      if ((moves.length === 0 || this.#missesInARow >= MISSES_BEFORE_CONTROL) && this.#isReuseUnproven) {
        await this.#probe(searchMs());
        continue;
      }
      // Of the many cuts that were given up on an uncertain failure, some missed it by chance.
      if (moves.length === 0 && this.tries > 1 && !this.#isSecondPass) {
        this.#isSecondPass = true;
        this.#misses.clear();
        continue;
      }
      const isMeasured = this.reproduced.of >= this.repeat;
      this.isComplete = moves.length === 0;
      if (this.isComplete && isMeasured) return;
      const isInDoubt =
        this.#missesInARow >= MISSES_BEFORE_CONTROL || (this.reproduced.of > 0 && this.reproduced.times === 0);
      // A control that does not fail raises `tries`, which opens the cuts again that were given up.
      if (this.isComplete || (isInDoubt && !isMeasured)) await this.#control(this.isComplete ? this.lab.jobs : 1);
      else await this.#attempt(moves, searchMs());
    }
    while (this.lab.msLeft() > 0 && this.reproduced.of < this.repeat) await this.#control(this.lab.jobs);
    if (this.reproduced.of > 0) this.#fallBack();
  }

  /** Cuts have been given up on reused clusters, though the failure may never come on one. */
  get #isReuseUnproven(): boolean {
    return this.#mayReuse && !this.#hasFailedOnReused && [...this.#misses.values()].some(({ isReused }) => isReused);
  }

  async #probe(ms: number): Promise<void> {
    const [outcome] = await this.#run([{ what: 'as it now is, on a reused cluster', draft: this.best }], ms, true);
    if (outcome && !this.#hasFailedOnReused) this.#endReuse('the failure has not come on a reused one');
  }

  /** Gives up a best that no fresh cluster has confirmed. Its runs say nothing of how often the real failure comes. */
  #fallBack(): void {
    if (!this.#fallback) return;
    this.#controls.of -= this.reproduced.of;
    Object.assign(this, this.#fallback);
    [this.#fallback, this.isComplete] = [undefined, false];
    this.#misses.clear();
    this.#endReuse('a scenario that failed on a reused one did not fail on a fresh one');
  }

  #endReuse(why: string): void {
    [this.#mayReuse, this.#missesInARow] = [false, 0];
    for (const [key, { isReused }] of this.#misses) if (isReused) this.#misses.delete(key);
    this.lab.onNoReuse(why);
  }

  /** If the failure needs one of some things, then it is no use to take away all of those and more. */
  #nextMoves(): Reduction[] {
    const closed = [...this.#misses.values()].filter(({ count }) => count >= this.tries);
    const moves = new Map<string, Reduction>();
    for (const move of movesFrom(this.best, this.failure)) {
      if (!closed.some(({ cuts }) => [...cuts].every((cut) => move.draft.cuts.has(cut)))) moves.set(keyOf(move), move);
      if (moves.size === this.lab.jobs) break;
    }
    return [...moves.values()];
  }

  /** Undefined for a run that was cut short. */
  async #run(moves: readonly Reduction[], ms: number, mayReuse: boolean): Promise<(Outcome | undefined)[]> {
    for (const move of moves) this.lab.onTry(move, this.#misses.has(keyOf(move)));
    const left = this.lab.msLeft();
    const results = await this.lab.run(
      moves.map(({ draft }) => draft.scenario),
      ms,
      mayReuse,
    );
    const spent = left - this.lab.msLeft();
    return moves.map((move, index) => {
      const result = results[index];
      if (!result) return undefined;
      const check = this.failure.in(move.draft, result);
      const isReused = result.environment.reused === true;
      this.runs++;
      if (isReused) this.reused++;
      else this.#freshMs = Math.min(this.#freshMs, spent);
      this.#hasFailedOnReused ||= isReused && check !== undefined;
      this.lab.onResult(move, check !== undefined);
      return { check, dir: result.dir, ms: spent + (isReused ? this.#freshMs : 0), isReused };
    });
  }

  async #control(most: number): Promise<void> {
    const count = Math.max(1, Math.min(most, this.repeat - this.reproduced.of));
    const moves = Array.from({ length: count }, () => ({ what: 'as it now is', draft: this.best }));
    this.#missesInARow = 0;
    for (const outcome of await this.#run(moves, this.lab.msLeft(), false)) {
      if (!outcome) continue;
      const { check, dir, ms } = outcome;
      for (const tally of [this.reproduced, this.#controls]) {
        tally.of++;
        if (check) tally.times++;
      }
      if (check) [this.check, this.dir, this.#bestMs, this.#fallback] = [check, dir, ms, undefined];
    }
    if (this.reproduced.of >= this.repeat) this.#fallBack();
  }

  async #attempt(moves: readonly Reduction[], ms: number): Promise<void> {
    const outcomes = await this.#run(moves, ms, this.#mayReuse);
    for (const [index, move] of moves.entries()) {
      const outcome = outcomes[index];
      if (!outcome || outcome.check) continue;
      const { count = 0, isReused = false } = this.#misses.get(keyOf(move)) ?? {};
      this.#misses.set(keyOf(move), {
        cuts: move.draft.cuts,
        count: count + 1,
        isReused: isReused || outcome.isReused,
      });
      this.#missesInARow++;
    }
    const [smallest] = moves
      .flatMap(({ draft }, index) => {
        const outcome = outcomes[index];
        return outcome?.check ? [{ ...outcome, check: outcome.check, draft }] : [];
      })
      .sort((a, b) => sizeOf(a.draft.scenario).steps - sizeOf(b.draft.scenario).steps);
    if (!smallest) return;
    const { best, check, dir, reproduced } = this;
    this.#fallback = smallest.isReused ? (this.#fallback ?? { best, check, dir, reproduced }) : undefined;
    [this.best, this.check, this.dir, this.#bestMs] = [smallest.draft, smallest.check, smallest.dir, smallest.ms];
    this.reproduced = { times: 0, of: 0 };
    this.#missesInARow = 0;
    this.lab.onSmaller();
  }
}

function keyOf({ draft }: Reduction): string {
  return JSON.stringify([...draft.cuts].sort());
}
