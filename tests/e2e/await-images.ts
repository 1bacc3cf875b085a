// Runs before each end-to-end file.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect } from 'vitest';
import { waitFor } from '../../src/base/wait.js';
import { EARLY } from './order.js';

async function provided(stage) {
  const file = join(process.env.LAB_TEST_IMAGES, stage);
  await waitFor(() => existsSync(file), { what: 'images', ms: 1_200_000, every: 500 });
  const outcome = JSON.parse(readFileSync(file, 'utf8'));
  if (outcome.error) throw new Error(`the images could not be provided: ${outcome.error}`);
  return outcome;
}

process.env.LAB_TEST_DEFAULT = (await provided('first')).version;
if (!EARLY.includes(basename(expect.getState().testPath, '.test.ts'))) await provided('rest');
