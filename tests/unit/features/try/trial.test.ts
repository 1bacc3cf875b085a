import { expect, test } from 'vitest';
import { trialOf } from '../../../../src/features/try/inputs.js';
import { outlineOf } from '../../../../src/features/try/scenario.js';
import { tryService } from '../../../../src/index.js';
import { inconsistencies } from '../../../../src/scenario/consistency.js';
import { scratch } from '../../scratch.js';

const COMMAND = ['node', 'server.js'];

function outline(options) {
  const scenario = outlineOf(trialOf(COMMAND, options));
  expect(inconsistencies(scenario)).toEqual([]);
  return scenario;
}
const verbsOf = ({ steps }) => steps.map((step) => Object.keys(step).find((key) => key !== 'as'));

test('services that nobody has named get names of their own, which stay the same and hold no secret', () => {
  const long = 'x'.repeat(100);
  const names = [
    [COMMAND, {}],
    [['node', 'worker.js'], {}],
    [COMMAND, { cwd: scratch() }],
    [COMMAND, { env: { ROLE: 'worker' } }],
    [[...COMMAND, long, 'a'], {}],
    [[...COMMAND, long, 'b'], {}],
    [[...COMMAND, '--password', 'hunter2-secret'], { env: { API_TOKEN: 'hunter3-secret' } }],
  ].map(([command, options]) => trialOf(command, options).name);
  expect(new Set(names).size).toBe(names.length);
  expect(names.join()).not.toContain('hunter');
  expect([trialOf(COMMAND, {}).name, outline({ name: 'orders' }).name]).toEqual([names[0], 'orders']);
});

test('the partial partition comes first, between the leaders and the service, and outlasts the tick', () => {
  const { cluster, steps } = outline({ faults: ['kill', 'noLeader', 'partialPartition'], nodes: 5 });
  expect(cluster).toMatchObject({ balancer: { algorithm: 'last' }, config: { net_ticktime: 10 } });
  expect(steps.slice(1, 3)).toMatchObject([{ cut: { from: ['n1'], to: ['n5'] } }, { sleep: '15s' }]);
  expect(steps.flatMap(({ as }) => as ?? [])).toEqual(['service', 'partialPartition', 'noLeader']);
});

test('under Mnesia, which would stay split, the nodes never give each other up', () => {
  const { cluster, steps } = outline({ rabbitmq: '3.13.7' });
  expect([cluster.config, cluster.metadataStore, steps[2]]).toEqual([{ heartbeat: 10 }, undefined, { sleep: '10s' }]);
});

test.each([
  [undefined, '4.2.5', ['4.3']],
  ['3.13.7', '3.13.7', ['4.2.5', '4.3']],
])('an upgrade to 4.3 from %s skips no series that it needs, and ends with a new start', (rabbitmq, from, hops) => {
  const scenario = outline({ rabbitmq, upgradeTo: '4.3' });
  expect([scenario.cluster.rabbitmq, scenario.steps.flatMap(({ upgrade }) => upgrade?.to ?? [])]).toEqual([from, hops]);
  expect(verbsOf(scenario).filter((verb) => !['expect', 'sleep'].includes(verb))).toEqual([
    'service',
    ...(hops.length > 1 ? ['upgrade', 'ctl'] : []),
    'upgrade',
    'restartClient',
  ]);
});

test.each([
  [{ rabbitmq: '4.3', upgradeTo: '4.3' }, '4.3 is no upgrade from 4.3'],
  [{ rabbitmq: '4.3.6', upgradeTo: '4.2' }, '4.2 is no upgrade from 4.3.6'],
  [{ upgradeTo: '3.13' }, 'no series before 3.13'],
  [{ upgradeTo: '4.3', image: 'mine:1' }, 'needs {version}'],
  [{ failon: ['all'] }, 'did you mean "failOn"'],
  [{ failOn: ['no-confirm'] }, 'no-confirms'],
  [{ maxPause: '10ms' }, 'maxPause: give at least 1s'],
  [{ faults: [] }, 'name at least one fault'],
  [{ name: '' }, 'a name cannot be empty'],
])('tryService refuses %j before it starts anything', async (options, said) => {
  await expect(tryService(COMMAND, options)).rejects.toThrow(said);
});
