// Damages each kind of file in each way on real brokers, and prints the table of docs/reference/damage.md. It runs the built lab.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startCluster } from '../dist/index.js';
import { hitsNode, runRound } from './damage/round.js';
import { tableOf } from './damage/table.js';

const CELLS = ['wal', 'segment', 'snapshot', 'metadata'].flatMap((file) =>
  ['flip', 'truncate', 'delete'].flatMap((how) =>
    ['follower', 'leader', 'majority'].map((where) => ({ file, how, where })),
  ),
);
const idOf = ({ file, how, where }) => `${file}/${how}/${where}`;

function refuse(cause) {
  console.error(`${cause}\nusage: node scripts/damage-table.js [FILE[/HOW[/WHERE]]...] [--out DIR] [--for SECONDS]`);
  process.exit(2);
}

function readArguments() {
  const options = { out: { type: 'string', default: 'quorum-lab-runs/damage' }, for: { type: 'string' } };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

/** The cells that can share one boot. One node can lead one queue and follow another, but the metadata store has one leader. */
function roundOf(cell) {
  if (cell.file === 'metadata') return idOf(cell);
  return `${cell.file}/${hitsNode(cell) ? cell.how : 'all'}/${cell.where === 'majority' ? 'majority' : 'one'}`;
}

const { values, positionals } = readArguments();
const isMeant = (cell, word) => `${idOf(cell)}/`.startsWith(`${word}/`);
for (const word of positionals) if (!CELLS.some((cell) => isMeant(cell, word))) refuse(`no cell is called ${word}`);
if (!/^\d+$/.test(values.for ?? '0')) refuse('--for takes a whole number of seconds');

mkdirSync(values.out, { recursive: true });
const file = join(values.out, 'cells.json');
const { measured, alone } = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : { measured: {}, alone: [] };
const wanted = CELLS.filter((cell) => positionals.length === 0 || positionals.some((word) => isMeant(cell, word)));
const left = () => wanted.filter((cell) => !measured[idOf(cell)]);
const note = (text) => console.error(`${(performance.now() / 1000).toFixed(0).padStart(4)} s  ${text}`);

let cluster;
try {
  while (left().length > 0 && performance.now() < 1000 * Number(values.for ?? Number.POSITIVE_INFINITY)) {
    const [next] = left();
    const cells = alone.includes(roundOf(next)) ? [next] : left().filter((cell) => roundOf(cell) === roundOf(next));
    note(cells.map(idOf).join(', '));
    cluster ??= await startCluster();
    const round = await runRound(cluster, cells, note);
    if (round.isConfounded) alone.push(roundOf(next));
    for (const cell of round.cells) measured[idOf(cell)] = cell;
    writeFileSync(`${file}.new`, `${JSON.stringify({ measured, alone }, null, 2)}\n`);
    renameSync(`${file}.new`, file);
    writeFileSync(join(values.out, `${idOf(next).replaceAll('/', '-')}.log`), await cluster.logs());
    if (round.isFit) continue;
    await cluster.dispose();
    cluster = undefined;
  }
} finally {
  await cluster?.dispose();
}

console.log(tableOf(CELLS.flatMap((cell) => measured[idOf(cell)] ?? [])));
if (left().length > 0) note(`${left().length} cells are left: run this again`);
// A start that hangs is still being waited for.
process.exit(left().length > 0 ? 3 : 0);
