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
