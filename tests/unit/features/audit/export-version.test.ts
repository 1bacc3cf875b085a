import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { complain } from '../../../../src/cli/output.js';
import { rehearse } from '../../../../src/features/audit/cli/rehearse.js';
import { QUORUM, queue } from '../../definitions/definitions.js';
import { scratch } from '../../scratch.js';

vi.mock('../../../../src/cli/output.js');

test.each([
  ['4.4.1', '4.4', false],
  ['4.3.2', '4.3', false],
  ['4.2.9', '4.2.5', true],
  ['3.12.4', '3.13.7', true],
])('an export of %s is rehearsed on %s', async (exported, version, isNoted) => {
  vi.mocked(complain).mockClear();
  const [file, writeOnly] = ['export.json', 'rehearsal.yaml'].map((name) => join(scratch(), name));
  writeFileSync(file, JSON.stringify({ rabbitmq_version: exported, queues: [queue('a', QUORUM)] }));
  await rehearse([file], [], { writeOnly, json: true });
  expect(parse(readFileSync(writeOnly, 'utf8')).cluster.rabbitmq).toBe(version);
  expect(vi.mocked(complain).mock.calls.join().includes(`The export is of RabbitMQ ${exported}`)).toBe(isNoted);
});
