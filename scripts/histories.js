// Keeps the histories that the unit tests judge again. `add NAME RUN_FOLDER` packs a run's history and writes what the
// judge makes of it. `refresh` writes that again for all of them.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync } from 'node:zlib';
import { expectedFile, factsOf, packedFile, recordedNames, unpack } from '../tests/unit/check/recorded.js';

const [verb, ...words] = process.argv.slice(2);
const isAdding = verb === 'add' && words.length === 2 && /^[a-z0-9][a-z0-9.-]*$/.test(words[0]);
if (!isAdding && !(verb === 'refresh' && words.length === 0))
  refuse('usage: node scripts/histories.js add NAME RUN_FOLDER | refresh (a name is in lower case, with hyphens)');

await import('./set-up.js');
const { readHistory } = await import('../dist/history/reader.js');
const { portable } = await import('./portable.js');
const { judgeRun } = await import('../dist/store/saved.js');

function refuse(why) {
  console.error(why);
  process.exit(2);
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
