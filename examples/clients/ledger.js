import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Stands in for a database table that outlives its process. Each row is one effect of one message, and the lab hears
 * of it with its row number as the receipt. So old rows can be told again at each start, in case a crash came between
 * writing one and telling it.
 */
export function openLedger(name) {
  const file = join(process.env.QUORUM_LAB_STATE, name);
  const rows = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
  const tell = (id, index) => console.log(`processed ${id} row-${index + 1}`);
  rows.forEach(tell);
  const ids = new Set(rows);
  return {
    has: (id) => ids.has(id),
    add(id) {
      appendFileSync(file, `${id}\n`, { flush: true });
      ids.add(id);
      tell(id, rows.push(id) - 1);
    },
  };
}
