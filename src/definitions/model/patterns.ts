// The regular expressions of a user's file: reading them as the broker does, and matching them in a bounded time.
import { setFlagsFromString } from 'node:v8';
import { type Context, createContext, Script } from 'node:vm';
import { UsageError } from '../../base/errors.js';
import { figure } from '../../base/formatting.js';

const POSIX = new Map(
  Object.entries({ alpha: 'A-Za-z', digit: '0-9', alnum: 'A-Za-z0-9', lower: 'a-z', upper: 'A-Z', space: '\\s' }),
);
const ANCHORS = new Map(Object.entries({ '\\A': '^', '\\z': '$', '\\Z': '$' }));

/** The broker's patterns are PCRE. `foreign` is one that JavaScript would refuse or, worse, read as something else. */
export function compile(pattern: string): RegExp | 'foreign' | 'invalid' {
  const [, flags = '', body = ''] = /^(?:\(\?([is]+)\))?(.*)$/s.exec(pattern) ?? [];
  let isForeign = false;
  const source = body.replace(/\\.|\[:(\w+):\]|\(\?[^:=!<]|\(\*|[*+?}]\+|\[\^?\]/gs, (piece, posix?: string) => {
    const translated = ANCHORS.get(piece) ?? POSIX.get(posix ?? '');
    if (translated === undefined && !/^\\([^A-Za-z]|[bBdDsSwWfnrt])$/s.test(piece)) isForeign = true;
    return translated ?? piece;
  });
  if (isForeign) return 'foreign';
  try {
    // A leading `.*` changes no answer, and makes each miss slow.
    return new RegExp(source.replace(/^\.\*\??/, ''), flags);
  } catch {
    return 'invalid';
  }
}

export interface PatternSearch {
  readonly regex: RegExp;
  readonly names: readonly string[];
  /** Whose pattern it is, such as `the policy "ttl"`. */
  readonly owner: string;
}

const SLICE_MS = 50;
/** How much processor time the matching may take beyond its allowances. */
const OVERDRAFT_MS = 200;
/** These grow with the input, so that no file is refused for its size. `.*a` takes time by the square of the length. */
const ALLOWANCE_MS = { pattern: 0.5, name: 0.005, lengthSquared: 0.000_01 };
const LONGEST_NAME = 255;
/** No timeout stops V8 while it compiles, which takes time by the cube of a pattern's groups and repeats. */
const MOST = { characters: 32_768, groupsAndRepeats: 500 };

/** Only a script's timeout can stop a regular expression that is running. */
const WORK = new Script('work()');
/** Making one takes longer than most searches do, so they share it. */
let context: Context | undefined;

/** A pattern with one group or repeat at most takes up to its length times the square of the name's, in steps. */
const MOST_UNWATCHED = { characters: 200, steps: 1_000_000 };

function groupsAndRepeatsIn(source: string): number {
  return source.split(/[(*+?{]/).length - 1;
}

/** A timeout starts a thread and waits for its end, which on a busy machine takes far longer than such searches do. */
function areSureToBeShort(searches: readonly PatternSearch[]): boolean {
  let steps = 0;
  return searches.every(({ regex, names }) => {
    for (const name of names) steps += regex.source.length * (name.length + 1) ** 2;
    // An escaped sign is neither, and the empty pattern reads as "(?:)".
    const signs = regex.source.replace(/\\./gs, 'x').replaceAll('(?:', '(');
    const isPlain = regex.source.length <= MOST_UNWATCHED.characters && groupsAndRepeatsIn(signs) <= 1;
    return isPlain && steps <= MOST_UNWATCHED.steps;
  });
}

function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * The names that each search matches. One that backtracks without end is refused. An engine that never backtracks
 * would give an answer, but not the broker's, which is "no match" once PCRE has reached its limit of steps.
 * The time counted is the processor's, so a busy machine refuses nothing that an idle one takes.
 */
export function searchAll(searches: readonly PatternSearch[]): Set<string>[] {
  for (const { regex, owner } of searches) {
    if (regex.source.length > MOST.characters || groupsAndRepeatsIn(regex.source) > MOST.groupsAndRepeats)
      throw new UsageError(
        `the pattern of ${owner} is too large: the limit is ${figure(MOST.characters)} characters, and ${MOST.groupsAndRepeats} groups and repeats`,
      );
  }
  if (areSureToBeShort(searches))
    return searches.map(({ regex, names }) => new Set(names.filter((name) => regex.test(name))));
  const found = searches.map(() => new Set<string>());
  // The work can be stopped between any two statements, and then at worst repeats itself.
  let [current, next, earnedMs] = [0, 0, 0];
  const work = (): void => {
    while (current < searches.length) {
      const { regex, names } = searches[current] as PatternSearch;
      for (; next < names.length; next++) {
        const name = names[next] as string;
        if (regex.test(name)) found[current]?.add(name);
        earnedMs += ALLOWANCE_MS.name + ALLOWANCE_MS.lengthSquared * Math.min(name.length, LONGEST_NAME) ** 2;
      }
      next = 0;
      current++;
      earnedMs += ALLOWANCE_MS.pattern;
    }
  };
  context ??= createContext();
  context.work = work;
  for (let debtMs = 0; current < searches.length; earnedMs = 0) {
    if (debtMs > OVERDRAFT_MS) throw tooCostly(searches[current] as PatternSearch, next);
    const before = processorMs();
    // V8's optimiser cannot be stopped either, and takes exponential time over a pattern such as (a?|b?)(a?|b?)...
    setFlagsFromString('--no-regexp-optimization');
    try {
      WORK.runInContext(context, { timeout: SLICE_MS });
    } catch (error) {
      // V8 finds out at the first match that a pattern is too large for it.
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT')
        throw tooCostly(searches[current] as PatternSearch, next);
    } finally {
      setFlagsFromString('--regexp-optimization');
    }
    debtMs = Math.max(0, debtMs + processorMs() - before - earnedMs);
  }
  return found;
}

function tooCostly({ owner, names }: PatternSearch, at: number): UsageError {
  return new UsageError(
    `the pattern of ${owner} takes too long to match against "${names[at] ?? names.at(-1)}". RabbitMQ gives up on a match that takes too many steps, and counts it as no match. Shorten the pattern, or write it with no repeat inside a repeat: "[a-z.]+" for "([a-z]+\\.?)+"`,
  );
}
