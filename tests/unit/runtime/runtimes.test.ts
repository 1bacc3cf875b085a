import { expect, test } from 'vitest';
import { describeEnvironment } from '../../../src/run/environment.js';
import { lackOf } from '../../../src/runtime/docker/capabilities.js';
import { runtimeOn } from '../../../src/runtime/kubernetes/runtime.js';
import { chooseRuntime } from '../../../src/runtime/open.js';
import { parseScenario } from '../../../src/scenario/parse.js';

const api = { server: 'https://api.test', version: async () => ({ version: 'v1.31.0', platform: 'linux/amd64' }) };
const kubernetes = (choice = {}) => runtimeOn(api, choice, {});

test('a capability that a runtime does not list is one that it lacks', async () => {
  expect(await lackOf({}, '', 'timeTravel')).toContain('does not have');
  expect(await lackOf({}, '', 'pods')).toBe('it needs --runtime kubernetes');
  for (const listed of ['hostname', 'balancer', 'prometheus']) expect(await lackOf({}, '', listed)).toBeUndefined();
  const lacks = await (await kubernetes()).lacks(['timeTravel', 'pods', 'hostname']);
  expect([...lacks.keys()]).toEqual(['timeTravel', 'hostname']);
});

test.each([{}, { runtime: 'compose' }])('the default runtime adds no flag to a command (%j)', async (given) => {
  expect(await chooseRuntime(given)).toMatchObject({ recordedAs: undefined, words: { finding: [], making: [] } });
});

test('another gives the flags that find its cluster, and those that make another', async () => {
  const given = { seed: 1, resources: { cpu: '2', memory: '4Gi' }, context: 'dev', runtime: 'kubernetes' };
  const { words, recordedAs } = await chooseRuntime(given);
  expect(words.finding.join(' ')).toBe('--runtime kubernetes --context dev');
  expect(words.making.join(' ')).toBe('--runtime kubernetes --context dev --resources cpu=2,memory=4Gi');
  expect(recordedAs).toBe((await kubernetes()).facts.runtime);
});

test("a run on Kubernetes is located by its namespace, and is not recorded with this machine's CPU", async () => {
  const runtime = await kubernetes();
  expect(runtime.locate('id')).toEqual({ namespace: 'id' });
  expect((await kubernetes({ namespace: 'lab' })).locate('id')).toEqual({ namespace: 'lab' });
  const scenario = parseScenario('queues: { q: {} }\nsteps: [sleep: 1s]', 'test.yaml');
  expect(describeEnvironment(runtime, { scenario }, {})).toMatchObject({
    runtime: 'kubernetes',
    engine: { version: 'v1.31.0', os: 'Kubernetes' },
    cpus: 0,
    cpuModel: 'unknown',
  });
});
