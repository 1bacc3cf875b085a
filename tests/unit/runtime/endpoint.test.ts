import { expect, onTestFinished, test, vi } from 'vitest';
import { diagnoseDocker } from '../../../src/runtime/docker/diagnose.js';
import { firstDockerOf } from '../../../src/runtime/docker/endpoint.js';
import { openEngine } from '../../../src/runtime/docker/engine.js';
import { mockEngine } from './mock-engine.js';

// The parts of GET /version that tell them apart, as Debian 12's two engines answer it.
const PODMAN = {
  Components: [
    { Name: 'Podman Engine', Version: '4.3.1' },
    { Name: 'Conmon', Version: 'conmon version 2.1.6, commit: unknown' },
  ],
  Version: '4.3.1',
};
const DOCKER = { Components: [{ Name: 'Engine', Version: '20.10.24+dfsg1' }], Version: '20.10.24+dfsg1' };
const REFUSAL = 'it is Podman 4.3.1, and the lab runs only on Docker';

test('the search passes over Podman to a Docker', async () => {
  const [podman, docker] = [await mockEngine(PODMAN), await mockEngine(DOCKER)];
  expect(await firstDockerOf([podman, docker])).toEqual({
    found: docker,
    tried: [`${podman.host} (a test): ${REFUSAL}`],
  });
});

test('a Podman that DOCKER_HOST names is refused by name, and the doctor says so', async () => {
  vi.stubEnv('DOCKER_HOST', (await mockEngine(PODMAN)).host);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(openEngine({})).rejects.toThrow(REFUSAL);
  expect(await diagnoseDocker([])).toContainEqual({
    topic: 'engine',
    status: 'problem',
    detail: expect.stringContaining(REFUSAL),
  });
});
