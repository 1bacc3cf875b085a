// biome-ignore-all lint/suspicious/noTemplateCurlyInString: they are the placeholders of scenarios and of Compose
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { docker, hostImage, run, scenarioFile, scratch, verdicts } from './lab.js';

const WORKER = packagePath('tests', 'e2e', 'worker.pl');
const ENGINE = { DOCKER_HOST: process.env.LAB_TEST_ENGINE };

/** An engine in a VM does not see this machine's files. */
function perl(...args) {
  return ['perl', '-e', readFileSync(WORKER, 'utf8'), ...args];
}

async function remainsOfSandbox(id) {
  const filters = { label: [`quorum-lab.cluster=${id}`] };
  const lists = [docker.listContainers({ all: true, filters }), docker.listNetworks({ filters })];
  return (await Promise.all([...lists, docker.listVolumes({ filters }).then(({ Volumes }) => Volumes ?? [])])).flat();
}

test('services as teams ship them, through one dropped connection', async () => {
  const [folder, image] = [scratch(), await hostImage()];
  const ledger = join(folder, 'ledger');
  const teams = `team-${process.pid}`;
  // The team's own container has the name, and its volume the data, that the file asks for.
  const volume = docker.getVolume((await docker.createVolume({ Name: teams })).name);
  const HostConfig = { Binds: [`${teams}:/data`] };
  const own = await docker.createContainer({ name: teams, Image: image, Cmd: ['ls', '/data'], HostConfig });
  onTestFinished(() => own.remove({ force: true }).then(() => volume.remove()));
  mkdirSync(join(folder, 'data'));
  const escaped = (words) => words.map((word) => word.replaceAll('$', '$$$$'));
  const compose = {
    services: {
      rabbitmq: { image: 'rabbitmq:4-management', healthcheck: { test: ['CMD', 'false'] } },
      db: { image, container_name: teams, command: escaped(perl('store')), volumes: ['rows:/var/lib/store'] },
      worker: {
        image,
        command: escaped(perl('work', 'composed')),
        restart: 'unless-stopped',
        environment: { BROKER_URL: 'amqp://guest:guest@rabbitmq:5672', STORE: `${teams}:5432` },
        depends_on: { rabbitmq: { condition: 'service_healthy' }, db: { condition: 'service_started' } },
        volumes: ['./data:/var/lib/worker'],
      },
    },
    volumes: { rows: { name: teams, external: true } },
  };
  writeFileSync(join(folder, 'compose.yaml'), JSON.stringify(compose));

  const node = (name, ...ways) => ({
    run: ['node', packagePath('tests', 'e2e', 'shipped.js'), name, ...ways],
    env: { LEDGER: ledger },
    restart: 'always',
  });
  const services = {
    composed: {
      compose: 'compose.yaml',
      cwd: folder,
      verify: 'echo $COMPOSE_PROJECT_NAME >project; docker exec $COMPOSE_PROJECT_NAME-db-1 cat /var/lib/store/rows',
    },
    contained: {
      run: ['docker', 'run', '--rm', '-it', '--name', teams, image, ...perl('work', 'contained')],
      env: { BROKER_URL: '${QUORUM_LAB_URL}' },
      restart: 'always',
    },
    secure: { ...node('secure'), tls: true },
    loops: node('loops', 'loops'),
    answers: node('answers', 'answers'),
    silent: node('silent', 'answers', 'falls-silent'),
  };
  const names = Object.keys(services);
  const scenario = {
    cluster: { nodes: 1, balancer: true },
    queues: Object.fromEntries(names.map((name) => [name, {}])),
    outcome: Object.fromEntries(names.map((name) => [name, { order: 'any' }])),
    steps: [
      { publish: { to: ['composed', 'contained', 'secure', 'loops'], rate: 10, body: '${ID}' } },
      ...['answers', 'silent'].map((to) => ({ publish: { to, rate: 10, replyTo: true } })),
      ...names.map((name) => ({ service: { ...services[name], from: name, patience: '60s' }, as: name })),
      { dropConnections: 'all' },
      // The loop is watched first, before its back-off has grown.
      ...[...new Set(['loops', ...names])].map((name) => ({
        expect: { working: name, within: name === 'silent' ? '5s' : '60s' },
      })),
      ...['silent', 'loops'].map((name) => ({ end: name })),
    ],
  };
  const { result } = await run(scenarioFile(JSON.stringify(scenario)));

  const unmet = Object.entries(verdicts(result)).filter(([, verdict]) => verdict !== 'pass');
  const details = JSON.stringify(result.checks.filter(({ verdict }) => verdict !== 'pass'));
  expect(Object.fromEntries(unmet), details).toEqual({
    'step-11:working:loops': 'fail',
    'step-16:working:silent': 'fail',
    'service:loops': 'fail',
  });
  const found = names.map((name) => [name, result.services[name].findings.map(({ id }) => id)]);
  expect(Object.fromEntries(found)).toEqual({
    ...Object.fromEntries(names.map((name) => [name, []])),
    loops: ['crash-loop'],
    silent: ['stops-answering'],
  });
  for (const name of ['contained', 'secure', 'answers'])
    expect(result.services[name].faults).toMatchObject([{ restarts: { count: 1, backOffMs: 0 }, lost: 0 }]);
  expect(readFileSync(ledger, 'utf8').match(/^secure .*/gm)).toEqual(Array(2).fill('secure started amqps:'));
  expect(result.services.answers.requests.accepted).toBeGreaterThan(20);

  for (const log of ['service-4.log', 'service-5.log'])
    expect(readFileSync(join(result.dir, log), 'utf8')).toMatch(/the broker went away.*got SIGTERM/s);
  expect(await remainsOfSandbox(readFileSync(join(folder, 'project'), 'utf8').trim())).toEqual([]);
  expect(readdirSync(join(folder, 'data'))).toEqual([]);
  await own.start();
  await own.wait();
  expect(String(await own.logs({ stdout: true }))).toBe('');
});

test('the containers of a lab that is killed go with it', async () => {
  const script = `
    import { openSandbox } from ${JSON.stringify(packagePath('dist', 'runtime', 'open.js'))};
    const sandbox = await openSandbox();
    await sandbox.open({ aliases: [], ports: new Map(), files: {} }, new AbortController().signal);
    console.log(sandbox.id);
    process.kill(process.pid, 'SIGKILL');`;
  const { stdout: id } = await execa('node', ['--input-type=module', '-e', script], { env: ENGINE, reject: false });
  expect(id).toMatch(/^quorum-lab-service-/);
  await expect.poll(() => remainsOfSandbox(id), { timeout: 60_000 }).toEqual([]);
});
