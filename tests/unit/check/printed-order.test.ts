import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { check } from '../../../src/cli/offline.js';
import { print } from '../../../src/cli/output.js';
import { scratch } from '../scratch.js';
import { failover, save } from '../stats/runs.js';

vi.mock('../../../src/cli/output.js', async (real) => ({ ...(await real()), print: vi.fn() }));
vi.mock('../../../src/cli/conclude.js', () => ({ conclude: vi.fn() }));

test('check prints the runs that failed first', async () => {
  const top = scratch();
  for (const [name, lose] of Object.entries({ a: 0, b: 1, c: 0 })) save(join(top, name), failover({ lose }));
  await check(top, {});
  expect(print.mock.calls[0][0].match(/^(PASS|FAIL)/gm)).toEqual(['FAIL', 'PASS', 'PASS']);
});
