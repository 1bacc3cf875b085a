import { expect, onTestFinished, test, vi } from 'vitest';
import { Attached } from '../../../../src/run/attach.js';
import { scratch } from '../../scratch.js';

const { signal } = new AbortController();

test('an injector stops watching when its turn ends, and is not kept for later turns', async () => {
  vi.stubEnv('XDG_CACHE_HOME', scratch());
  onTestFinished(() => vi.unstubAllEnvs());
  const cluster = { id: 'c', nodes: [], plan: { rabbitmq: '4.2.5', settings: { nodes: 1 } } };
  const attached = new Attached(cluster, { signal });
  const [idle, busy] = [attached.injector(signal), attached.injector(signal)];
  const resets = [idle, busy].map(({ recovery }) => vi.spyOn(recovery, 'reset'));
  await attached.inTurn(async (step) => {
    await busy.act('heal', { step, nodes: [] }, async () => 'done');
    resets[1].mockClear();
  });
  await attached.inTurn(async () => {});
  expect(resets.map(({ mock }) => mock.calls.length)).toEqual([0, 1]);
});
