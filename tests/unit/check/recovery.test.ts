// The suite `recovery` proves a repair only while it runs what the finding prints. If a repair or a scenario changes, run
// the scenario again, and replace its history with `node scripts/histories.js add recovery-NAME RUN_FOLDER`.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { catalogue } from '../../../src/load/catalogue.js';
import { loadScenario } from '../../../src/load/file.js';
import { judgeRun } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { unpack } from './recorded.js';
import { repairsRun } from './repairs-run.js';

test.each(catalogue().filter(({ suite }) => suite === 'recovery'))(
  '$name has run the printed repairs on a broker',
  async ({ name, file }) => {
    const dir = unpack(`recovery-${name}`, scratch());
    const { scenario } = JSON.parse(readFileSync(join(dir, 'history.jsonl'), 'utf8').split('\n')[0]);
    const { steps, outcome } = loadScenario(file);
    expect({ steps: scenario.steps, outcome: scenario.outcome }).toEqual({ steps, outcome });
    const result = await judgeRun(dir);
    expect(result.verdict).toBe('pass');
    expect(repairsRun(scenario, result).filter(({ wasRun }) => !wasRun)).toEqual([]);
  },
);

const FOUND = { expect: { finding: 'no-leader' } };
const WHOLE = { expect: { cluster: 'whole' } };
const ctl = (word) => ({ ctl: { run: ['rabbitmqctl', word] } });

test.each([
  ['the repair', [ctl('a'), ctl('other'), ctl('b'), WHOLE], true],
  ['its last resort', [ctl('c'), WHOLE], true],
  ['a part of it', [ctl('a'), WHOLE], false],
  ['it in another order', [ctl('b'), ctl('a'), WHOLE], false],
  ['it too late', [WHOLE, ctl('a'), ctl('b')], false],
  ['it without a look at the result', [ctl('a'), ctl('b')], false],
])('running %s counts: $2', (_, steps, wasRun) => {
  const repair = ['rabbitmqctl a', '# Then:', 'rabbitmqctl b', '# Only if that fails:', 'rabbitmqctl c'];
  const checks = [{ id: 'step-1:finding', evidence: { repair } }];
  expect(repairsRun({ steps: [FOUND, ...steps] }, { checks })).toMatchObject([{ wasRun }]);
});
