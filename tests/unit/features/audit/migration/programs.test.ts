import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { packagePath } from '../../../../../src/base/package.js';
import { isKnownProgram } from '../../../../../src/features/audit/migration/programs.js';
import { rehearsalOf } from './plans.js';

// The rehearsal is that of a later version, whose program is another.
vi.mock('../../../../../src/features/audit/migration/erlang.js', async (original) => ({
  ...(await original()),
  MOVE_PROGRAM: '%% Another program',
}));

/** The text of each file of the first plan that had a move.erl. It is never written again. */
const KEPT = JSON.parse(
  brotliDecompressSync(readFileSync(packagePath('tests', 'fixtures', 'first-move-plan.json.br'))),
);

test('a later version rehearses a kept plan whole, with the program that the plan has', () => {
  const { scenario, lines, runbook, removed, edits } = rehearsalOf(KEPT);
  const programs = scenario.steps.flatMap(({ ctl }) => ctl?.files?.['move.erl'] ?? []);
  expect([...new Set(programs)]).toEqual([KEPT['move.erl']]);
  const verbs = lines.flatMap((line) => /move\.erl (\w+) /.exec(line)?.[1] ?? []);
  expect([...new Set(verbs)]).toEqual(['check', 'prepare', 'move', 'tidy', 'undo', 'verify']);
  expect([runbook.flaws.length, removed, edits]).toEqual([0, [], []]);
});

test('the programs that this version writes are listed for later ones', async () => {
  const { MOVE_PROGRAM } = await vi.importActual('../../../../../src/features/audit/migration/erlang.js');
  const { DATA_SCRIPT } = await import('../../../../../src/features/audit/migration/data-folder.js');
  for (const [name, text] of Object.entries({ 'move.erl': MOVE_PROGRAM, 'data-folder.sh': DATA_SCRIPT })) {
    const digest = createHash('sha256').update(text).digest('hex');
    expect(isKnownProgram(name, text), `add ${digest} to programs.ts for ${name}`).toBe(true);
  }
  expect(isKnownProgram('move.erl', DATA_SCRIPT)).toBe(false);
});
