import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { checkOf, docker, lab, run, runPassing, scenarioFile, scratch } from './lab.js';

const holds = (erlang) => `ctl: { node: n1, run: [rabbitmqctl, eval, '${erlang}.'] }`;

test('a node boots with the topology of a definitions file and a feature flag off, and with none of its secrets', async () => {
  const file = scenarioFile(`
cluster:
  nodes: 1
  # 4.3 requires this flag.
  rabbitmq: 4.2.5
  disabledFeatureFlags: [rabbitmq_4.2.0]
  definitions: export.json
  plugins: [rabbitmq_shovel]
queues:
  orders: { type: classic, vhost: shop }
steps:
  - ${holds(
    'false = rabbit_feature_flags:is_enabled(list_to_atom("rabbitmq_4.2.0")), [_] = rabbit_auth_backend_internal:list_users(), [] = rabbit_runtime_parameters:list_component(<<"shovel">>)',
  )}
  - publish: { to: orders, count: 10 }
outcome:
  orders: { confirmed: 3, refused: 7, lost: none }
`);
  const uri = 'amqp://app:SECRET@127.0.0.1:1';
  const definitions = {
    users: [{ name: 'lab', password_hash: 'SECRET', tags: [] }],
    permissions: [{ user: 'lab', vhost: 'shop', configure: '', write: '', read: '' }],
    vhosts: [{ name: 'shop' }],
    parameters: [{ component: 'shovel', vhost: 'shop', name: 's', value: { 'src-uri': uri, 'dest-uri': uri } }],
    exchanges: [{ vhost: 'shop', name: `it's "$(odd)" \\ é`, type: 'fanout', durable: true }],
    policies: [
      { vhost: 'shop', name: 'cap', pattern: '^orders$', definition: { 'max-length': 3, overflow: 'reject-publish' } },
    ],
  };
  writeFileSync(join(dirname(file), 'export.json'), JSON.stringify(definitions));
  const { result, stderr } = await runPassing(file);
  const written = readdirSync(result.dir).map((name) => readFileSync(join(result.dir, name), 'utf8'));
  expect([stderr, ...written].join()).not.toContain('SECRET');
  expect(readFileSync(join(result.dir, 'scenario.yaml'), 'utf8')).toContain('reject-publish');
});

test('a feature flag that the broker turns on all the same makes the run inconclusive', async () => {
  const { exitCode, result } = await run(
    scenarioFile(`
cluster: { nodes: 1, rabbitmq: 3.13.7, disabledFeatureFlags: [stream_filtering, user_limits] }
queues: { orders: {} }
steps: [{ publish: { to: orders, count: 1 } }]
`),
  );
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toContain('did not leave user_limits disabled');
});

test('an image with another layout is refused by name, and no cluster is made', async () => {
  const [{ RepoTags }] = await docker.listImages({ filters: { reference: ['quorum-lab/host'] } });
  const args = ['run', 'failover', '--image', RepoTags[0], '--json', '--out', scratch()];
  const { exitCode, stdout } = await lab(args);
  const [result] = JSON.parse(stdout).runs;
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toContain(
    `${RepoTags[0]} is not laid out as the official rabbitmq image is: it has no user rabbitmq, no docker-entrypoint.sh`,
  );
  expect(result.environment.volumes).toEqual({});
});
