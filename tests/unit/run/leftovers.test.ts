import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { contentsOf } from '../../../src/cluster/contents.js';
import { noteLeftovers, objectionToEmptying } from '../../../src/run/leftovers.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scratch } from '../scratch.js';

vi.mock('../../../src/cluster/contents.js');
beforeEach(() => void vi.stubEnv('XDG_CACHE_HOME', scratch()));
afterEach(() => vi.unstubAllEnvs());

const { signal } = new AbortController();
const cluster = { id: 'c' };
const scenario = parseScenario('queues: { q: { copies: 2, vhost: shop } }\nsteps: [{ sleep: 1s }]', 's.yaml');
const item = (kind, name, version = 1) => ({ kind, name, digest: `${kind} ${name} ${version}` });
const OWN = [item('vhost', 'shop'), item('queue', 'q-1'), item('messages', 'q-1')];

async function objection(afterRun, now) {
  vi.mocked(contentsOf).mockResolvedValueOnce(afterRun).mockResolvedValueOnce(now);
  await noteLeftovers(cluster, scenario, signal);
  return objectionToEmptying(cluster, signal);
}

test('what a run left needs no yes', async () => {
  expect(await objection(OWN, OWN)).toBeUndefined();
});

test.each([
  ['was made since', OWN, [...OWN, item('policy', 'ttl')], '1 policy ("ttl")'],
  ['has changed since', OWN, [item('messages', 'q-1', 2)], '1 queue that may hold messages ("q-1")'],
  ['somebody made during the run', [item('queue', 'mine')], [item('queue', 'mine')], '1 queue ("mine")'],
  ['is connected', [item('connection', 'q')], [item('connection', 'q')], '1 client connection'],
])('what %s needs a yes', async (_, afterRun, now, words) => {
  expect(await objection(afterRun, now)).toContain(`c has ${words},`);
});

test('a cluster that cannot be read needs a yes', async () => {
  vi.mocked(contentsOf).mockRejectedValueOnce(new Error('n2 is paused'));
  expect(await objectionToEmptying(cluster, signal)).toBe('the lab cannot tell what c holds (n2 is paused)');
});
