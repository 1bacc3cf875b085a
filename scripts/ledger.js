// Runs every way of tests/ledger/service.js on a broker, once for each fault that is named or else for all, and keeps the
// history and the ledgers for the unit tests.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { keep, shortened } from '../tests/ledger/recordings.js';
import { FAULTS, ledgerScenario } from '../tests/ledger/scenario.js';
import { ledgersIn } from '../tests/ledger/truth.js';

const BIN = fileURLToPath(new URL('../dist/cli/bin.js', import.meta.url));
const faults = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(FAULTS);
if (!faults.every((fault) => Object.hasOwn(FAULTS, fault))) {
  console.error(`usage: node scripts/ledger.js [${Object.keys(FAULTS).join('] [')}]`);
  process.exit(2);
}

await import('./set-up.js');
const { portable } = await import('./portable.js');

for (const fault of faults) {
  const folder = mkdtempSync(join(tmpdir(), 'quorum-lab-ledger-'));
  const file = join(folder, 'scenario.yaml');
  writeFileSync(file, JSON.stringify(await ledgerScenario(fault, folder)));
  const options = { stdio: ['ignore', 'pipe', 'inherit'], encoding: 'utf8', maxBuffer: 1e8 };
  const { stdout } = spawnSync(process.execPath, [BIN, 'run', file, '--json', '--out', join(folder, 'out')], options);
  const [result] = JSON.parse(stdout).runs;
  if (result?.checks.find(({ id }) => id === 'run')?.verdict !== 'pass')
    throw new Error(`the scenario did not run as written: see ${folder}`);
  keep(fault, portable(shortened(readFileSync(join(result.dir, 'history.jsonl'), 'utf8'))), ledgersIn(folder));
  rmSync(folder, { recursive: true, force: true });
  console.log(`${fault}: recorded`);
}
