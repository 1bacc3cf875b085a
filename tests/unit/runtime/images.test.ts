import { expect, test, vi } from 'vitest';
import { Images } from '../../../src/runtime/docker/images.js';

vi.mock('../../../src/runtime/docker/image-store.js', async (original) => ({
  ...(await original()),
  pullImage: ({ docker }, ref) => docker.pull(ref),
}));

/** An engine that has an old image under every name, and whose pulls end as `progress` says. */
function imagesWith(progress) {
  const pulled = [];
  const docker = {
    getImage: (ref) => ({ inspect: async () => ({ Id: pulled.includes(ref) && !progress.error ? 'new' : 'old' }) }),
    async pull(ref) {
      pulled.push(ref);
      if (progress.error) throw new Error(progress.error);
    },
  };
  const setUp = { signal: new AbortController().signal, note() {} };
  return { images: new Images({ docker, isPrivate: false }, setUp), pulled };
}

test("a series' tag is pulled afresh once, and an exact version's never", async () => {
  const { images, pulled } = imagesWith({});
  for (const [version, id] of [
    ['4.3', 'new'],
    ['4.3', 'new'],
    ['4.2.5', 'old'],
  ])
    expect(await images.broker(version)).toMatchObject({ id, origin: 'official' });
  expect(pulled).toEqual(['rabbitmq:4.3-management']);
});

test('the release that is here serves when no newer one can be pulled', async () => {
  const { images, pulled } = imagesWith({ error: 'toomanyrequests' });
  expect(await images.broker('4.1')).toMatchObject({ id: 'old' });
  expect(pulled).toEqual(['rabbitmq:4.1-management']);
});

test("on Arm, the official image for amd64 is pulled again, and the user's own is refused and left alone", async () => {
  const pulled = [];
  const docker = {
    version: async () => ({ Arch: 'arm64' }),
    getImage: (ref) => ({
      inspect: async () =>
        pulled.includes(ref) ? { Id: 'native', Architecture: 'arm64' } : { Id: 'emulated', Architecture: 'amd64' },
    }),
    pull: async (ref) => pulled.push(ref),
  };
  const images = new Images({ docker, isPrivate: false }, { signal: new AbortController().signal, note() {} });
  expect(await images.broker('4.2.5')).toMatchObject({ id: 'native' });
  await expect(images.named('own:1')).rejects.toThrow('own:1 is built for amd64, and the engine runs on arm64');
  expect(pulled).toEqual(['rabbitmq:4.2.5-management']);
});
