import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ComposeProject } from '../../../src/workload/containers/compose.js';
import { placeRun } from '../../../src/workload/containers/docker-run.js';
import { redirected } from '../../../src/workload/containers/placing.js';
import { scratch } from '../scratch.js';

const URL = 'amqp://lab:pw@quorum-lab:5672/%2F';
const PLACING = { id: 'box', labels: { mine: 'yes' }, url: URL, variablesFor: () => ({ AMQP_URL: URL, PRICE: '$5' }) };
const CALLED = { ...PLACING, http: { port: 3000, published: 21_000 } };

function placed(services, rest = {}, placing = PLACING) {
  return new ComposeProject({ services, ...rest }, []).place(placing).project;
}

test.each([
  ['its image', { image: 'bitnami/rabbitmq:4' }, {}],
  ['its port', { image: 'acme/bus', ports: [{ target: 5672 }] }, {}],
  ['its folder', { image: 'acme/bus', volumes: [{ type: 'volume', target: '/var/lib/rabbitmq' }] }, {}],
  ['the URL that leads to it', { image: 'acme/bus' }, { URL: 'amqp://bus' }],
])("a team's broker is known by %s, and does not run", (_, bus, environment) => {
  const api = { image: 'api', environment, depends_on: { bus: {}, db: {} } };
  const { services } = placed({ bus, api, db: { image: 'postgres' } });
  expect([Object.keys(services), Object.keys(services.api.depends_on)]).toEqual([['api', 'db'], ['db']]);
  expect([services.api.environment.PRICE, services.db.environment.PRICE]).toEqual(['$$5', undefined]);
});

test.each([
  ['BROKER', 'amqp://guest:guest@mq:5672/shop?heartbeat=30', `${URL}?heartbeat=30`],
  ['RABBITMQ_HOST', 'mq', 'mq'],
  ['RABBITMQ_PORT', '5672', '5672'],
  ['DATABASE_URL', 'postgres://db/shop', 'postgres://db/shop'],
  ['BROKER', 'amqps://mq:secret@broker.example/', 'amqps://held-back.invalid'],
  ['RABBITMQ_HOST', 'mq.example', 'held-back.invalid'],
  ['RABBITMQ_ADDRESSES', 'mq:5672,broker.example:5672', 'held-back.invalid'],
  ['BUS', 'host=broker.example;virtualHost=mq', 'held-back.invalid'],
])('in place of %s=%s a container gets %s', (name, value, given) => {
  expect(redirected(name, value, ['mq'], URL)).toBe(given);
});

test("a project shares no name, port, volume, network, image or folder with the team's own", () => {
  const folder = scratch();
  for (const name of ['src', 'pgdata']) mkdirSync(join(folder, name));
  const bind = (name, target) => ({ type: 'bind', source: join(folder, name), target });
  const api = {
    build: { context: folder, tags: ['shop/api:latest'], cache_to: ['type=registry,ref=shop/api:cache'] },
    image: 'shop/api',
    environment: { AMQP_URL: null },
    ports: [{ target: 80, published: '3000' }],
    networks: { lan: { ipv4_address: '10.0.0.5' } },
    volumes: [bind('src', '/app'), bind('absent', '/logs')],
  };
  const db = {
    image: 'shop/api',
    container_name: 'shop-db',
    ports: [{ target: 5432, published: '5432' }],
    networks: { lan: null },
    volumes: [bind('pgdata', '/var/lib/postgresql/data')],
  };
  const rest = {
    networks: {
      lan: { name: 'shop-lan', driver: 'macvlan', external: true, ipam: { config: [{ subnet: '10.0.0.0/24' }] } },
    },
    volumes: { files: { name: 'shop-files', driver_opts: { device: '/srv/shop' } } },
  };
  const project = placed({ api, db }, rest, CALLED);
  expect(JSON.stringify(project)).not.toMatch(
    /shop\/api|shop-lan|shop-files|macvlan|10\.0\.0|srv|5432|pgdata|absent|container_name/,
  );
  expect(project.services).toMatchObject({
    api: { image: 'box-api', ports: ['127.0.0.1:21000:80'], volumes: [{ read_only: true }, { type: 'volume' }, {}] },
    db: { image: 'box-api', labels: { mine: 'yes' }, networks: { lan: { aliases: ['shop-db'] } } },
  });
  expect([project.networks.lan, project.volumes.files]).toEqual(Array(2).fill({ labels: { mine: 'yes' } }));
});

test.each([
  { network_mode: 'host' },
  { network_mode: 'container:shop-db' },
  { volumes_from: ['container:shop-db'] },
  { external_links: ['shop-db'] },
  { network_mode: 'shop_default' },
  { pid: 'host' },
  { ipc: 'host' },
  { use_api_socket: true },
  { privileged: true },
  { devices: [{ source: '/dev/sda', target: '/dev/sda' }] },
  { volumes: [{ type: 'bind', source: '/srv/engine/docker.sock', target: '/engine', read_only: true }] },
])('a service with %j is refused', (keys) => {
  expect(() => placed({ api: { image: 'api', ...keys } })).toThrow(`the "${Object.keys(keys)[0]}" of the service api`);
});

test("an extra host cannot lead the broker's name past the lab", () => {
  const api = { image: 'api', depends_on: { rabbitmq: {} }, extra_hosts: ['rabbitmq=10.0.0.5', 'mail=10.0.0.6'] };
  expect(placed({ rabbitmq: {}, api }).services.api.extra_hosts).toEqual(['mail=10.0.0.6']);
});

test('the services that use the broker are judged, with their own policies, and a job that they wait for is not', () => {
  const depends_on = { rabbitmq: {}, declare: { condition: 'service_completed_successfully' } };
  const services = {
    rabbitmq: {},
    declare: { environment: { HOST: 'rabbitmq' } },
    api: { depends_on, restart: 'unless-stopped' },
    worker: { depends_on },
    db: { restart: 'always' },
  };
  const project = new ComposeProject({ services }, []);
  expect(project.judged.map((name) => `${name} ${project.restartOf(name)}`)).toEqual(['api always', 'worker never']);
  expect(Object.values(placed(services).services).map(({ restart }) => restart)).toEqual([
    undefined,
    'no',
    'no',
    'always',
  ]);
  expect(() => new ComposeProject({ services: { a: {}, b: {} } }, [])).toThrow(/name the one to judge.*a and b/);
});

test('a "docker run" keeps its flags and its command, and loses its name, its ports and any other broker', () => {
  const folder = scratch();
  writeFileSync(join(folder, 'vars'), '# Ours\nRABBITMQ_HOST=broker.example\nLEVEL=debug\n');
  const words =
    '-dit --rm --name api -p 8080:81 -p127.0.0.1:3000:80 --init -e AMQP_URL=x --env-file vars --restart=always';
  const run = placeRun(['docker', 'run', ...words.split(' '), 'api', '--name', 'x'], folder, '10.1.0.2', CALLED);
  expect(run.command.join(' ')).toBe(
    'docker create --init -e=AMQP_URL=x --env-file=vars --log-driver=json-file --volume=box:/quorum-lab --network=box ' +
      '--publish=127.0.0.1:21000:80 --label=mine=yes --env=RABBITMQ_HOST --env=AMQP_URL --env=PRICE api --name x',
  );
  expect(run).toMatchObject({ restart: 'always', variables: { RABBITMQ_HOST: 'held-back.invalid', AMQP_URL: URL } });
  expect(() => placeRun(['docker', 'run', 'api'], folder, '', CALLED)).toThrow(/publishes the port 3000/);
});
