// The audit of a Compose project's files against the audit of what Compose itself makes of them. It starts no container.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { auditDefinitions } from '../../src/definitions/audit.js';
import { readClusters } from '../../src/definitions/read/cluster-files.js';
import { findCompose } from '../../src/runtime/docker/compose-program.js';
import { scratch } from '../unit/scratch.js';

const PROJECTS = Number(process.env.LAB_TEST_PROJECTS ?? 60);
const PEERS = ['a', 'b'].map((name, index) => `cluster_formation.classic_config.nodes.${index} = rabbit@${name}`);
const queues = (durable) => JSON.stringify({ queues: [{ vhost: '/', name: 'q', durable }] });
const FILES = {
  '.env': 'TAG=3.13.7\nDATA=/srv\nHOST=a\nNAME=rabbit@b\nCONF=typo.conf\nSECRET=x',
  'plain.env': 'RABBITMQ_DEFAULT_USER=a',
  'named.env': '# The node\nexport RABBITMQ_NODENAME="rabbit@localhost"\n',
  'moved.env': 'RABBITMQ_MNESIA_BASE=/srv # here',
  'peers.conf': PEERS.join('\n'),
  'typo.conf': 'net_tiktime = 5',
  'sound.json': queues(true),
  'fleeting.json': queues(false),
  'common.yaml': 'services: { kept: { hostname: a, volumes: ["data:/var/lib/rabbitmq"] } }',
};

const variable = (text) => `$${text}`;
const usually = (usual, ...rare) =>
  fc.oneof({ arbitrary: fc.constantFrom(...usual), weight: 9 }, { arbitrary: fc.constantFrom(...rare), weight: 1 });
const listOf = (item) => fc.uniqueArray(item, { maxLength: 2, size: 'max' }).map((items) => `[${items.join(', ')}]`);

const image = usually(
  ['rabbitmq:4.2.5', 'rabbitmq:4.2.5-management', 'rabbitmq'],
  `"rabbitmq:${variable('{TAG:-4.2.5}')}"`,
  'bitnami/rabbitmq:4.1.3',
);
const volume = usually(
  [
    '"data:/var/lib/rabbitmq"',
    '"data:/var/lib/rabbitmq/"',
    '{ type: bind, source: ./data, target: /var/lib/rabbitmq/mnesia }',
    '"data:/srv"',
    '/var/lib/rabbitmq',
    '"./peers.conf:/etc/rabbitmq/rabbitmq.conf:ro"',
    '"./typo.conf:/etc/rabbitmq/rabbitmq.conf"',
    '"./sound.json:/etc/rabbitmq/definitions.json"',
  ],
  `"data:${variable('{DATA:-/var/lib/rabbitmq}')}"`,
  `"./${variable('{CONF:-peers.conf}')}:/etc/rabbitmq/conf.d/a.conf"`,
  '"d:/var/lib/rabbitmq"',
  '{ type: tmpfs, target: /var/lib/rabbitmq }',
);
const KEYS = {
  hostname: usually(['a', 'b'], variable('HOST')),
  volumes: listOf(volume),
  environment: usually(
    [
      `{ RABBITMQ_ERLANG_COOKIE: ${variable('SECRET')} }`,
      '[RABBITMQ_NODENAME=rabbit@one, RABBITMQ_ERLANG_COOKIE=x]',
      '{ RABBITMQ_NODENAME: bunny }',
      '[RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/own]',
    ],
    `[RABBITMQ_NODENAME=${variable('NAME')}]`,
  ),
  env_file: fc.constantFrom('plain.env', '[named.env]', '[plain.env, moved.env]'),
  configs: fc.constantFrom('[{ source: typo, target: /etc/rabbitmq/conf.d/b.conf }]', '[]', '[]'),
  deploy: fc.constantFrom('{ replicas: 1 }', '{ replicas: 2 }'),
};

const sometimes = (arbitrary, freq) => fc.option(arbitrary, { nil: undefined, freq });
const tagged = (value) =>
  fc.tuple(fc.constantFrom('', '', '', '!override ', '!reset '), value).map(([tag, text]) => tag + text);
const base = fc.record({
  image,
  ...Object.fromEntries(Object.entries(KEYS).map(([key, value]) => [key, sometimes(value, 2)])),
  volumes: fc.oneof(KEYS.volumes, fc.constant('["data:/var/lib/rabbitmq"]')),
  extends: usually([undefined], undefined, '{ file: common.yaml, service: kept }'),
});
const override = fc
  .subarray(Object.keys(KEYS), { minLength: 1, maxLength: 2 })
  .chain((keys) => fc.record(Object.fromEntries(keys.map((key) => [key, tagged(KEYS[key])]))));
const job = fc.record({
  image: fc.constant('rabbitmq:4.2.5-management'),
  command: fc.constantFrom('rabbitmqadmin import /d.json', '[sh, -c, "rabbitmqctl await_startup"]'),
  volumes: fc.constantFrom('["./sound.json:/d.json"]', '["./fleeting.json:/d.json:ro"]'),
});
const project = fc.tuple(
  fc.record({ one: base, two: sometimes(base, 2), job: sometimes(job, 2) }),
  fc.array(fc.record({ one: override }), { maxLength: 2, size: 'max' }),
);

function yamlOf(services) {
  const set = (table) => Object.entries(table).filter(([, value]) => value !== undefined);
  const lines = set(services).flatMap(([name, keys]) => [
    `  ${name}:`,
    ...set(keys).map(([key, text]) => `    ${key}: ${text}`),
  ]);
  return ['volumes: { data: {}, d: {} }', 'configs: { typo: { file: typo.conf } }', 'services:', ...lines, ''].join(
    '\n',
  );
}

function answersOf(inputs) {
  return readClusters(inputs).map((cluster) => {
    const { verdict, nodes, rabbitmq, findings, queues, facts } = auditDefinitions(cluster).audit;
    const ids = findings.map(({ id }) => id);
    const said = facts.map(({ fact, value, from }) => `${fact} ${value} ${from}`);
    return {
      verdict,
      nodes,
      rabbitmq,
      ids,
      queues,
      said,
      needsRendering: cluster.reading.unreadable.some((each) => each.needsRendering),
    };
  });
}

test('the audit of Compose files is that of what Compose renders from them, or says that it needs that', async () => {
  const [program, ...args] = (await findCompose()).command;
  const root = scratch();
  const seen = { pass: 0, fail: 0, inconclusive: 0, open: 0 };
  for (const [index, [first, others]] of fc.sample(project, { seed: 26, numRuns: PROJECTS }).entries()) {
    const cwd = join(root, `p${index}`);
    const layers = [first, ...others].map((services, at) => [
      at === 0 ? 'compose.yaml' : `over-${at}.yaml`,
      yamlOf(services),
    ]);
    mkdirSync(cwd);
    for (const [name, text] of [...Object.entries(FILES), ...layers]) writeFileSync(join(cwd, name), text);
    const env = { PATH: process.env.PATH, HOME: process.env.HOME, DOCKER_CONFIG: process.env.DOCKER_CONFIG };
    const files = layers.flatMap(([name]) => ['-f', name]);
    const { stdout } = await execa(program, [...args, ...files, 'config'], { cwd, env, extendEnv: false });

    const about = `${layers.map(([, text]) => text).join('---\n')}\n${stdout}`;
    // As if it were piped in from the project's folder. Seen from elsewhere, its data would lie in a temporary folder.
    const truth = answersOf([{ file: join(cwd, 'standard input'), text: stdout }]);
    const ours = answersOf(layers.map(([name]) => join(cwd, name)));
    expect(
      truth.some(({ needsRendering }) => needsRendering),
      about,
    ).toBe(false);
    const verdictOf = (answers) =>
      ['fail', 'inconclusive', 'pass'].find((each) => answers.some(({ verdict }) => verdict === each));
    if (ours.some(({ needsRendering }) => needsRendering)) {
      // A finding may fail files that were not read whole, if it is true.
      expect(['inconclusive', verdictOf(truth) === 'fail' && 'fail'], about).toContain(verdictOf(ours));
      seen.open++;
    } else {
      expect(ours, about).toEqual(truth);
      seen[verdictOf(ours)]++;
    }
  }
  // Otherwise an audit that never decided would pass.
  for (const kind of ['pass', 'fail', 'open']) expect(seen[kind], JSON.stringify(seen)).toBeGreaterThanOrEqual(3);
});
