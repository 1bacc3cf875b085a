import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clientFor } from '../../../src/engine/endpoint.js';
import { importImage } from '../../../src/engine/image-store.js';
import { scratch } from '../scratch.js';
import { mockEngine } from './mock-engine.js';

async function importing(...reports) {
  const archive = join(scratch(), 'image.tar');
  writeFileSync(archive, 'an archive');
  const docker = clientFor(await mockEngine({ status: 'Importing' }, ...reports));
  return importImage({ docker }, archive, 'base', new AbortController().signal);
}

test.each([
  [{ error: 'no space left' }, 'no space left'],
  [{ errorDetail: { message: 'no space left' } }, 'no space left'],
  [{ errorDetail: { code: 28 } }, '{"code":28}'],
])('%j in the progress is a failure', async (report, cause) => {
  await expect(importing(report)).rejects.toThrow(`Docker could not import base: ${cause}`);
});

test('progress with no error in it is a success', async () => {
  await expect(importing()).resolves.toBeUndefined();
});
