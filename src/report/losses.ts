import { counted, figure } from '../base/formatting.js';
import { labelsByKey, type Result } from '../check/result.js';
import { collect } from '../stats/measures.js';
import type { Table } from './table.js';

/** A sentence for each queue and cause. Of a queue's copies, the first speaks for all that lost messages in that way. */
export function lossesTable(result: Result): Table | undefined {
  const notes = [...labelsByKey(result)].flatMap(([key, labels]) => {
    const losses = labels.flatMap((label) => (result.queues[label]?.losses ?? []).map((loss) => ({ label, ...loss })));
    return collect(losses, ({ cause }) => cause).map((alike) => {
      const [{ label, cause, detail }] = alike;
      const all = alike.reduce((sum, { count }) => sum + count, 0);
      const others =
        alike.length > 1 ? ` In all, ${counted(alike.length, 'copy', 'copies')} of ${key} lost ${figure(all)} so.` : '';
      return `Lost from ${label} (${cause}): ${detail}${others}`;
    });
  });
  return notes.length === 0 ? undefined : { title: 'Why messages were lost', rows: [], textColumns: 0, notes };
}
