// Keeps the histories that the unit tests judge again. `add NAME RUN_FOLDER` packs a run's history and writes what the
// judge makes of it. `refresh` writes that again for all of them.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync, crc32 } from 'node:zlib';
import { expectedFile, factsOf, packedFile, recordedNames, unpack } from '../tests/unit/check/recorded.js';

/** The folders of a path that may be on the machine that recorded the run. */
const LOCAL_FOLDERS = /(?<![\w./-])(file:\/\/)?\/(home|Users|root|tmp|work|private)\/([\w.@+-]+\/)*/g;

const [verb, ...words] = process.argv.slice(2);
const isAdding = verb === 'add' && words.length === 2 && /^[a-z0-9][a-z0-9.-]*$/.test(words[0]);
if (!isAdding && !(verb === 'refresh' && words.length === 0))
  refuse('usage: node scripts/histories.js add NAME RUN_FOLDER | refresh (a name is in lower case, with hyphens)');

await import('./set-up.js');
const { readHistory } = await import('../dist/history/reader.js');
const { sealOf } = await import('../dist/history/seal.js');
const { judgeRun } = await import('../dist/store/saved.js');

function refuse(why) {
  console.error(why);
  process.exit(2);
}

/** The same history without this machine's folders, and so with a new checksum. */
function portable(text) {
  const lines = text.replaceAll(LOCAL_FOLDERS, '/lab/').trimEnd().split('\n');
  const end = JSON.parse(lines.at(-1));
  if (end.type !== 'end') return `${lines.join('\n')}\n`;
  const before = `${lines.slice(0, -1).join('\n')}\n`;
  return `${before}${JSON.stringify({ ...end, sum: sealOf(crc32(before), end) })}\n`;
}

async function add(name, dir) {
  const file = join(dir, 'history.jsonl');
  let events = 0;
  // A new checksum would hide the damage.
  const damage = await readHistory(file, () => events++);
  if (damage !== undefined || events === 0) refuse(`${file}: ${damage ?? 'it is empty'}`);
  if (recordedNames().includes(name)) refuse(`${packedFile(name)} exists: choose another name, or delete it`);
  writeFileSync(packedFile(name), brotliCompressSync(portable(readFileSync(file, 'utf8'))));
}

async function refresh(name) {
  const dir = mkdtempSync(join(tmpdir(), 'quorum-lab-history-'));
  try {
    const facts = factsOf(await judgeRun(unpack(name, dir)));
    writeFileSync(expectedFile(name), `${JSON.stringify(facts, null, 2)}\n`);
    console.log(`${name}: ${facts.verdict}`);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

if (isAdding) await add(...words);
for (const name of isAdding ? [words[0]] : recordedNames()) await refresh(name);
