import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { decide } from '../../../../src/features/decide/cli/decide.js';
import { savedEvidence } from '../../../../src/features/decide/gather.js';
import { loadRequirements } from '../../../../src/features/decide/requirements.js';
import { faultTrial } from '../../../../src/features/decide/trials.js';
import { scratch } from '../../scratch.js';
import { failover, judged } from '../../stats/runs.js';

vi.mock('../../../../src/features/decide/gather.js');
vi.mock('../../../../src/cli/output.js');

test('with --no-run, the saved runs of an image count, whichever RabbitMQ it holds', async () => {
  const source = join(scratch(), 'needs.yaml');
  writeFileSync(source, 'title: T\nruns: 1\nrequirements: [{ survive: crash }]\noptions: { it: {} }\n');
  const file = loadRequirements(source, undefined, '4.3.6');
  const { scenario } = faultTrial(file, 'it', file.requirements[0]);
  vi.mocked(savedEvidence).mockResolvedValue([{ scenario, result: judged(failover({ lose: 1 })) }]);
  expect(await decide(source, { run: false, image: 'ours:1', out: scratch(), json: true })).toBe(1);
});
