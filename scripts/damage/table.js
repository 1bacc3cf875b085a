// The measured cells as a Markdown table.

const BOOTS = { yes: 'Yes', exits: 'No, it exits', hangs: 'No, it hangs' };

const isFull = (read) => read?.missing === 0;

function bootsOf({ boots }) {
  const outcomes = [...new Set(boots)];
  if (outcomes.length === 1) return BOOTS[outcomes[0]];
  return outcomes.includes('yes') ? 'One of the two' : 'No';
}

function servesOf({ confirms, onSound, onDamaged, owed }) {
  const got = (read) => (read ? owed - read.missing : 0);
  if (!confirms) return got(onSound) > 0 ? 'It only delivers' : 'No';
  if (!isFull(onSound)) return `It confirms, and delivers ${got(onSound)}`;
  return onDamaged === undefined || isFull(onDamaged) ? 'Yes' : `Yes, but ${got(onDamaged)} through the damaged node`;
}

/** A message is lost if no node delivers it after the repair. */
function lostOf({ afterRepair }) {
  const reads = afterRepair.filter(Boolean);
  if (reads.length === 0) return 'Not readable';
  const least = Math.min(...reads.map(({ missing }) => missing));
  const short = afterRepair.flatMap((read, index) => (read?.missing === least ? [] : `n${index + 1}`));
  return short.length === 0 ? String(least) : `${least}, and ${short.join(' and ')} gave fewer`;
}

function mostOf({ onSound, onDamaged, afterRepair }, count) {
  return Math.max(0, ...[onSound, onDamaged, ...afterRepair].map((read) => read?.[count] ?? 0));
}

/** The metadata store has files of several kinds, and the draw says which is hit. */
function fileOf({ file, damage }) {
  const kinds = new Set(damage.match(/(?<=\.)(wal|segment)\b|snapshot(?=\.dat)/g));
  return file === 'metadata' ? `metadata (${[...kinds].join(', ')})` : file;
}

export function tableOf(cells) {
  const rows = cells.map((cell) => [
    fileOf(cell),
    cell.how,
    cell.where,
    bootsOf(cell),
    servesOf(cell),
    lostOf(cell),
    mostOf(cell, 'changed'),
    mostOf(cell, 'again'),
    cell.repair === null ? 'None of these' : cell.repair.replace(/^./, (letter) => letter.toUpperCase()),
  ]);
  const head = ['File', 'How', 'On', 'Boots', 'Serves', 'Lost', 'Changed', 'Back', 'Repair'];
  return [
    `| ${head.join(' | ')} |`,
    `|${'---|'.repeat(head.length)}`,
    ...rows.map((row) => `| ${row.join(' | ')} |`),
  ].join('\n');
}
