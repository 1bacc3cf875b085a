// How a plan differs from what was written. A run can fail an edit, but it cannot show that one is harmless.
import { counted, printable } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { concealed } from '../../../base/secrets/conceal.js';
import type { Verdict } from '../../../check/verdict.js';
import type { Entry } from './entries.js';

export interface Edit {
  readonly file: string;
  /** For what was removed, the line that it had when the plan was written. Null if there is none to name. */
  readonly line: number | null;
  readonly change: 'added' | 'removed' | 'changed' | 'moved' | 'missing';
  readonly what: string;
}

/** Beyond this many pairs, all that lies between the first and the last difference in order counts as moved. */
const MOST_PAIRS = 16_000_000;

/** The entries of both lists that are in their longest common subsequence. */
function commonTo(before: readonly Entry[], after: readonly Entry[]): Set<Entry> {
  const shared = (own: readonly Entry[], other: readonly Entry[]): Entry[] => {
    const digests = new Set(other.map(([, digest]) => digest));
    return own.filter(([, digest]) => digests.has(digest));
  };
  const [a, b] = [shared(before, after), shared(after, before)];
  const common = new Set<Entry>();
  const isSame = (i: number, j: number): boolean => a[i] !== undefined && a[i][1] === b[j]?.[1];
  const keep = (i: number, j: number): unknown => common.add(a[i] as Entry).add(b[j] as Entry);
  let [start, endA, endB] = [0, a.length, b.length];
  for (; isSame(start, start); start++) keep(start, start);
  while (endA > start && endB > start && isSame(endA - 1, endB - 1)) keep(--endA, --endB);
  const [rows, columns] = [endA - start + 1, endB - start + 1];
  if (rows * columns > MOST_PAIRS) return common;
  const lengths = new Uint16Array(rows * columns);
  const cell = (i: number, j: number): number => (i - start) * columns + j - start;
  const from = (i: number, j: number): number => lengths[cell(i, j)] ?? 0;
  for (let i = endA - 1; i >= start; i--)
    for (let j = endB - 1; j >= start; j--)
      lengths[cell(i, j)] = isSame(i, j) ? from(i + 1, j + 1) + 1 : Math.max(from(i + 1, j), from(i, j + 1));
  for (let [i, j] = [start, start]; i < endA && j < endB; ) {
    if (isSame(i, j)) keep(i++, j++);
    else if (from(i + 1, j) >= from(i, j + 1)) i++;
    else j++;
  }
  return common;
}

export function editsBetween(file: string, before: readonly Entry[], after: readonly Entry[]): Edit[] {
  const common = commonTo(before, after);
  // An entry was changed if another that begins with the same words has taken its place.
  const places = new Map<Entry, string>();
  for (const entries of [before, after]) {
    let kept = 0;
    for (const entry of entries) {
      if (common.has(entry)) kept++;
      else places.set(entry, `${kept} ${entry[0].split(' ', 2).join(' ')}`);
    }
  }
  const [gone, come] = [
    new Set(before.filter((each) => places.has(each))),
    new Set(after.filter((each) => places.has(each))),
  ];
  const edits: Edit[] = [];
  const note = (change: Edit['change'], [what, , line]: Entry): unknown =>
    edits.push({ file, line: line || null, change, what: printable(concealed(what)) });
  const pair = (change: Edit['change'], keyOf: (entry: Entry) => string): void => {
    const candidates = grouped([...gone], keyOf);
    for (const entry of come) {
      const old = candidates.get(keyOf(entry))?.shift();
      if (!old) continue;
      gone.delete(old);
      come.delete(entry);
      note(change, entry);
    }
  };
  pair('moved', ([, digest]) => digest);
  pair('changed', (entry) => places.get(entry) as string);
  for (const entry of come) note('added', entry);
  for (const entry of gone) note('removed', entry);
  return edits.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

export function editText({ file, line, change, what }: Edit): string {
  if (line === null) return `${file}: ${change}: ${what}`;
  return `${file}:${line}${change === 'removed' ? ' as it was written' : ''}: ${change}: ${what}`;
}

/** A run that did not pass keeps its verdict and its own causes. */
export function withEdits<Outcome extends { readonly verdict: Verdict; readonly problems: readonly string[] }>(
  outcome: Outcome,
  edits: readonly Edit[],
  areAccepted: boolean,
): Outcome {
  if (outcome.verdict !== 'pass' || edits.length === 0 || areAccepted) return outcome;
  const advice = `Nothing failed, but the plan has ${counted(edits.length, 'edit')}, and a run cannot show that an edit is harmless. Change the files that you audited and write the plan again, or vouch for the edits with --accept-edits.`;
  return { ...outcome, verdict: 'inconclusive', problems: [advice, ...outcome.problems] };
}
