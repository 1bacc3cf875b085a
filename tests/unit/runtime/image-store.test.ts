import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clientFor } from '../../../src/runtime/docker/endpoint.js';
import { findImage, importImage, pullImage } from '../../../src/runtime/docker/image-store.js';
import { scratch } from '../scratch.js';
import { engineAnswering, mockEngine } from './mock-engine.js';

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

async function pullingAfter(composeError, report) {
  const endpoint = await mockEngine(report);
  const compose = { command: ['sh', '-c', 'echo "$0" >&2; exit 1', composeError] };
  return pullImage({ docker: clientFor(endpoint), endpoint, compose }, 'broker:1', new AbortController().signal);
}

test("a registry's refusal is quoted, and not tried again without credentials", async () => {
  const output = ' image Pulling\n image Error unauthorized\nError response from daemon: unauthorized';
  await expect(pullingAfter(output, { status: 'Done' })).rejects.toThrow(
    /^Docker could not pull broker:1: unauthorized$/,
  );
});

test('a credential helper that fails does not stop the pull of a public image', async () => {
  const output = 'error getting credentials - err: exit status 1, out: `the keychain is locked`';
  await expect(pullingAfter(output, { status: 'Done' })).resolves.toBeUndefined();
  await expect(pullingAfter(output, { errorDetail: { message: 'denied' } })).rejects.toThrow(
    'without credentials, since their helper failed: denied',
  );
});

async function armEngineWith(Architecture) {
  const endpoint = await engineAnswering(({ pathname }, response) =>
    response.end(JSON.stringify(pathname === '/version' ? { Arch: 'arm64' } : { Id: 'cached', Architecture })),
  );
  return { docker: clientFor(endpoint), endpoint, compose: { command: ['true'] } };
}

test.each([
  ['arm64', 'cached'],
  ['aarch64', 'cached'],
  ['amd64', undefined],
  ['', undefined],
])('on Arm, the image for "%s" that is found is %s', async (architecture, id) => {
  expect((await findImage(await armEngineWith(architecture), 'broker:1'))?.id).toBe(id);
});

test('an image that the registry has only for another architecture is refused', async () => {
  await expect(pullImage(await armEngineWith('amd64'), 'broker:1', new AbortController().signal)).rejects.toThrow(
    'broker:1 is built for amd64, and the engine runs on arm64',
  );
});
