// Runs before each end-to-end file.
import { existsSync, readFileSync } from 'node:fs';
import { waitFor } from '../../src/base/wait.js';

await waitFor(() => existsSync(process.env.LAB_TEST_IMAGES), { what: 'images', ms: 1_200_000, every: 500 });
const { version, error } = JSON.parse(readFileSync(process.env.LAB_TEST_IMAGES, 'utf8'));
if (error) throw new Error(`the images could not be provided: ${error}`);
process.env.LAB_TEST_DEFAULT = version;
