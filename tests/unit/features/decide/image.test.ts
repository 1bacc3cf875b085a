import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { machineDefault } from '../../../../src/cli/default-version.js';
import { decide } from '../../../../src/features/decide/cli/decide.js';
import { runTrials, savedEvidence } from '../../../../src/features/decide/gather.js';
import { loadRequirements } from '../../../../src/features/decide/requirements.js';
import { faultTrial } from '../../../../src/features/decide/trials.js';
import { scratch } from '../../scratch.js';
import { failover, judged } from '../../stats/runs.js';

vi.mock('../../../../src/features/decide/gather.js');
vi.mock('../../../../src/cli/output.js');
vi.mock('../../../../src/cli/default-version.js');

test('with --no-run, the saved runs of an image count, whichever RabbitMQ it holds', async () => {
  const source = join(scratch(), 'needs.yaml');
  writeFileSync(source, 'title: T\nruns: 1\nrequirements: [{ survive: crash }]\noptions: { it: {} }\n');
  const file = loadRequirements(source, undefined, '4.3.6');
  const { scenario } = faultTrial(file, 'it', file.requirements[0]);
  vi.mocked(savedEvidence).mockResolvedValue([{ scenario, result: judged(failover({ lose: 1 })) }]);
  expect(await decide(source, { run: false, image: 'ours:1', out: scratch(), json: true })).toBe(1);
});

test('with --no-run, the runs count that decide made on the older series which its machine fell back to', async () => {
  const [source, out] = [join(scratch(), 'needs.yaml'), scratch()];
  writeFileSync(source, 'title: T\nruns: 1\nrequirements: [{ survive: crash }]\noptions: { it: {} }\n');
  const file = loadRequirements(source, undefined, '4.2.5');
  const runs = [{ ...faultTrial(file, 'it', file.requirements[0]), result: judged(failover({ lose: 1 })) }];
  vi.mocked(savedEvidence).mockResolvedValue(runs);
  // These could be from a time when the file named that version.
  expect(await decide(source, { run: false, out, json: true })).toBe(3);

  vi.mocked(machineDefault).mockResolvedValue('4.2.5');
  vi.mocked(runTrials).mockResolvedValue(runs);
  expect(await decide(source, { run: true, out, json: true })).toBe(1);
  expect(await decide(source, { run: false, out, json: true })).toBe(1);
  expect(await decide(source, { run: false, out: scratch(), from: [out], json: true })).toBe(1);

  vi.mocked(machineDefault).mockResolvedValue('4.3');
  expect(await decide(source, { run: true, out, json: true })).toBe(3);
  expect(await decide(source, { run: false, out, json: true })).toBe(3);
});
