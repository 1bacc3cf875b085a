// A run that does not show a bug of chance is no sign that the bug is gone.
import type { Scenario } from '../scenario/schema.js';
import { parseCheckId } from './id.js';
import type { Result } from './result.js';
import { type Check, inconclusive } from './verdict.js';

/** If the cluster is whole, the checks that fail only for want of the bug get no verdict. Any other failure stands. */
export function checksByChance({ bug, health: expected = [] }: Scenario, result: Result): readonly Check[] {
  const { checks, health = [], queues } = result;
  const isMissed = health.length === 0 && checks.some(({ id, verdict }) => id === 'health' && verdict === 'fail');
  if (!bug?.byChance || !isMissed) return checks;
  const lacksBug = ({ id, evidence }: Check): boolean => {
    const { kind, subject = '' } = parseCheckId(id);
    if (kind === 'queue')
      return expected.some(({ queue }) => queue === subject) && queues[subject]?.state === 'present';
    // A refusal with another text has that as its evidence.
    return kind === 'health' || (kind === 'refused' && evidence === undefined);
  };
  const why = 'This bug comes by chance, so a run without it does not show that it is gone.';
  return checks.map((check) =>
    check.verdict === 'fail' && lacksBug(check) ? { id: check.id, ...inconclusive(`${check.detail} ${why}`) } : check,
  );
}
