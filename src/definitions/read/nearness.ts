// Which of several files another one lies closest to.
import { resolve, sep } from 'node:path';

/** Words that say what kind of file it is, and not whose. */
const COMMON = /^(rabbit(mq)?|rmq|definitions?|defs|values|compose|docker|cluster|config|conf|json|ya?ml|d|)$/;

export function wordsIn(text: string): string[] {
  return text
    .toLowerCase()
    .split(/[^\p{L}\p{N}]+/u)
    .filter(Boolean);
}

/** The folders that two paths share count first, and then the words in the rest, such as "prod". */
function nearness(one: string, other: string): number {
  const [a, b] = [resolve(one).split(sep), resolve(other).split(sep)];
  const shared = a.findIndex((part, index) => part !== b[index]);
  if (shared < 0) return Infinity;
  const words = new Set(wordsIn(b.slice(shared).join()).filter((word) => !COMMON.test(word)));
  return shared * 1000 + wordsIn(a.slice(shared).join()).filter((word) => words.has(word)).length;
}

/** Several, if they are equally near. */
export function nearest<T>(file: string, among: readonly T[], fileOf: (each: T) => string): T[] {
  if (among.length < 2) return [...among];
  const scores = among.map((each) => nearness(file, fileOf(each)));
  const best = scores.reduce((most, score) => Math.max(most, score));
  return among.filter((_, index) => scores[index] === best);
}
