// The judge against the truth of tests/ledger, on histories from a real broker.
import { beforeAll, expect, test } from 'vitest';
import { Judge } from '../../../../src/check/judge.js';
import { upgrading } from '../../../../src/history/upgrade.js';
import { recording } from '../../../ledger/recordings.js';
import { FAULTS } from '../../../ledger/scenario.js';
import { compared, isWrong } from '../../../ledger/truth.js';
import { BY_CHANCE, UNDECIDABLE, WAYS } from '../../../ledger/ways.js';

const [DEFECTS, SOUND] = [false, true].map((isSound) => WAYS.filter((way) => way.isSound === isSound));
let runs = [];
const runsOf = (name) => runs.filter((run) => run.name === name);

beforeAll(() => {
  runs = Object.keys(FAULTS).flatMap((fault) => {
    const { history, ledgers } = recording(fault);
    const events = history
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    const judge = new Judge();
    events.forEach(upgrading((event) => judge.take(event)));
    return compared(judge.result('run'), events, ledgers).map((each) => ({ ...each, fault }));
  });
}, 120_000);

test('each way was recorded under each fault', () => {
  expect([DEFECTS.length >= 20, SOUND.length >= 10]).toEqual([true, true]);
  expect(runs).toHaveLength(WAYS.length * Object.keys(FAULTS).length);
});

test.each(DEFECTS)(
  'the defect $name does harm, never passes when it does, and gets its finding',
  ({ name, finding }) => {
    const harmful = runsOf(name).filter(({ truth }) => truth.isHarmed);
    expect(harmful).not.toEqual([]);
    expect(runsOf(name).filter(isWrong)).toEqual([]);
    if (finding) for (const { findings } of harmful) expect(findings).toContain(finding);
  },
);

test.each(SOUND)('the sound way $name does no harm, and passes', ({ name, finding }) => {
  for (const { truth, verdict, said, findings } of runsOf(name)) {
    expect([truth.isHarmed, verdict, said]).toEqual([false, 'pass', []]);
    expect(findings.filter((id) => id !== finding && id !== BY_CHANCE[name])).toEqual([]);
  }
  if (finding) expect(runsOf(name).flatMap(({ findings }) => findings)).toContain(finding);
});

test.each(UNDECIDABLE)('the harm of %s raises a doubt', (name) => {
  for (const { said } of runsOf(name).filter(({ truth }) => truth.isHarmed))
    expect(said).toContainEqual(expect.stringMatching(/:(doubts|unanswered): /));
});

test('of the others, at most one in ten is inconclusive', () => {
  const others = runs.filter(({ name }) => !UNDECIDABLE.includes(name));
  expect(others.filter(({ verdict }) => verdict === 'inconclusive').length).toBeLessThanOrEqual(others.length / 10);
});

test('wherever the lab gives a verdict and a number of losses, that is the true number', () => {
  const counted = runs.filter(({ verdict, lost }) => verdict !== 'inconclusive' && lost !== null);
  expect(counted.filter(({ lost, truth }) => lost !== truth.lost)).toEqual([]);
  expect(counted.filter(({ lost }) => lost > 0).length).toBeGreaterThan(20);
});
