import { wordsOf } from './routing.js';

/** Whether some routing key fits both a topic binding and another binding, which has wildcards too if `isTopic`. */
export function shareAKey(pattern: string, other: string, isTopic: boolean): boolean {
  const [ours, theirs] = [wordsOf(pattern), wordsOf(other)];
  const tried = new Set<number>();
  const from = (i: number, j: number): boolean => {
    if (tried.size === tried.add(i * (theirs.length + 1) + j).size) return false;
    const [a, b] = [ours[i], theirs[j]];
    if (a === undefined && b === undefined) return true;
    if (a === '#' || (isTopic && b === '#'))
      return (a !== undefined && from(i + 1, j)) || (b !== undefined && from(i, j + 1));
    if (a === undefined || b === undefined) return false;
    return (a === b || a === '*' || (isTopic && b === '*')) && from(i + 1, j + 1);
  };
  return from(0, 0);
}
