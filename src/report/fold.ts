// Shortens a list of passed checks, so that what a run shows is not buried in what it shows again and again.

import { counted, listed } from '../base/formatting.js';
import { checkId, parseCheckId } from '../check/id.js';
import type { Check } from '../check/verdict.js';
import { collect } from '../stats/measures.js';

/** Up to this many passes of one expectation are the story of the run. More are a loop, as in a soak. */
const MOST_REPEATS = 4;
/** Checks of these kinds are folded by their subject. Other checks are folded only if their sentences match too. */
const ALWAYS_ALIKE = ['available', 'newLeader', 'sameLeader', 'caughtUp', 'working'];

/** The number of the step that made this check. The checks of the outcome have none. */
export function stepOf({ id }: Pick<Check, 'id'>): number | undefined {
  return parseCheckId(id).step;
}

/** What the check is about, as its sentence names that, and the sentence without it. */
function split(check: Check): { subject: string; rest: string } {
  const about = parseCheckId(check.id).subject;
  const words = ` ${check.detail.replace(/[:,.](?= |$)/g, ' $&')}`;
  const colon = about.lastIndexOf(':');
  const subject = [about, `${about.slice(0, colon)} (from ${about.slice(colon + 1)})`].find((name) =>
    words.includes(` ${name} `),
  );
  return subject ? { subject, rest: words.replace(` ${subject} `, ' \0 ') } : { subject: '', rest: check.id };
}

function foldSteps(passes: readonly Check[]): Check[] {
  const kept = new Map<Check, Check>();
  const keyOf = ({ id, detail }: Check): string => {
    const { kind, subject } = parseCheckId(id);
    return `${checkId({ kind, subject })} ${ALWAYS_ALIKE.includes(kind) || detail}`;
  };
  for (const alike of collect(passes, keyOf)) {
    const [first] = alike;
    const more = `The same check passed in ${counted(alike.length - 1, 'later step')}.`;
    if (alike.length > MOST_REPEATS) kept.set(first, { ...first, detail: `${first.detail} ${more}` });
    else for (const check of alike) kept.set(check, check);
  }
  return passes.flatMap((check) => kept.get(check) ?? []);
}

/** Sentences that differ only in their queue become one, unless some other step came between them. */
function foldQueues(passes: readonly Check[]): Check[] {
  let moment = 0;
  const parts = passes.map((check, index) => {
    const [step, before] = [check, passes[index - 1] ?? check].map(stepOf);
    if (step !== before && step !== (before ?? Number.NaN) + 1) moment++;
    return { check, moment, ...split(check) };
  });
  return collect(parts, ({ moment, rest }) => `${moment} ${rest}`).map(([{ check, subject }, ...alike]) => {
    const others = [...new Set(alike.map((each) => each.subject))].filter((each) => each !== subject);
    return others.length > 0 ? { ...check, detail: `${check.detail} The same goes for ${listed(others)}.` } : check;
  });
}

export function foldPasses(passes: readonly Check[]): Check[] {
  return foldQueues(foldSteps(passes));
}
