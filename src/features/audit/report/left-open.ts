// The last lines of `audit --plan`. They follow the audit's verdict, which is of the files and not of the plan.
import { counted } from '../../../base/formatting.js';
import { isMirrored } from '../../../definitions/model/queue.js';
import type { Section } from '../../../report/document.js';
import { isOpen, lineOf } from '../migration/decisions.js';
import type { Migration } from '../migration/plan.js';
import { FILES } from '../migration/runbook.js';
import type { SortedQueue } from '../migration/sort.js';
import { namesOf } from './names.js';
import { unresolvedOf } from './runbook.js';

const MOST_NAMED = 3;

/** `obstacle` is why the plan cannot be rehearsed. */
export function leftOpenSection(migration: Migration, obstacle?: string): Section {
  const { sorted, settings, audited } = migration;
  const queues = (what: string, test: (each: SortedQueue) => boolean): string | false => {
    const found = sorted.filter(test).map(({ queue }) => queue);
    return found.length > 0 && `${counted(found.length, 'queue')} ${what}: ${namesOf(found, MOST_NAMED)}.`;
  };
  const unresolved = unresolvedOf(migration).length;
  const items = [
    ...migration.decisions
      .filter(isOpen)
      .map((each) => `A decision, without which no move begins and no rehearsal passes: ${lineOf(each)}.`),
    queues('to lose mirroring and not move', ({ queue, moves }) => isMirrored(queue) && !moves),
    queues('for a change in the application', ({ group }) => group === 'change'),
    settings.withheld.length > 0 && `${counted(settings.withheld.length, 'setting')} to put back into ${FILES.conf}.`,
    unresolved > 0 && `${counted(unresolved, 'point')} that no plan can mend, under "To do" above.`,
    obstacle !== undefined && 'A rehearsal, which the lab cannot run for this cluster.',
  ].filter((each) => each !== false);
  const code = audited.audit.verdict === 'pass' ? '' : ', although the audit of your files does not pass';
  return items.length > 0
    ? { heading: `The plan was written${code}. It leaves open:`, body: [{ items }] }
    : { heading: `The plan was written${code}. It leaves nothing open.` };
}
