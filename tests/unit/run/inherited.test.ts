import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { ClientProgram } from '../../../src/workload/client-program.js';
import { environmentOf, heldBackNote, inherited } from '../../../src/workload/inherited.js';
import { ServiceProgram } from '../../../src/workload/service-program.js';
import { scratch } from '../scratch.js';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['JOBS', 'amqp://other.example/'],
  ['JOBS', 'AMQPS://u:p@other.example'],
  ['JOBS', 'pyamqp://other.example//'],
  ['JOBS', 'redis://cache.example;mqtts://other.example'],
  ['JOBS', 'rabbitmq-stream+tls://other.example'],
  ['JOBS', '{"url":"amqp:\\/\\/other.example"}'],
  ['JOBS', 'https://a.example/?to=amqp%3A%2F%2Fother.example'],
  ['PEERS', 'a.example:5671,b.example:5671'],
  ['ADMIN', 'http://other.example:15672/api'],
  ['JAVA_TOOL_OPTIONS', '-Xmx1g -Dspring.rabbitmq.host=other.example'],
  ['ARGS', '--verbose --broker other.example'],
  ['SPRING_APPLICATION_JSON', '{"spring":{"rabbitmq":{"host":"other.example"}}}'],
  ['CELERY_BROKER_URL', 'redis://other.example'],
  ['ConnectionStrings__RabbitMq', 'host=other.example'],
  ['RABBITMQ_PORT', '5673'],
  ['RABBITMQ_LB', 'mq'],
  ['RABBITMQ_QUEUE_BOX', '192.0.2.1'],
  ['QUEUE_HOST', 'rabbitmq.prod.example'],
  ['EventBusConnection', 'other.example'],
  ['ConnectionStrings__Bus', 'host=other.example;username=a'],
  ['ConnectionStrings__Default', 'host=other.example;virtualHost=/;username=a'],
  ['QUEUE_URL', 'tcp://other.example:35999'],
  ['RABBITMQ_API_URL', 'https://other.example'],
  ['NODE_CONFIG', '{"queue":{"host":"other.example"}}'],
  ['JAVA_TOOL_OPTIONS', '-Dmessaging.host=other.example -Ddocs=https://a.example'],
  ...[
    ...['MassTransit__Host', 'EventBus__HostName', 'MQHOST', 'QUEUE_HOST', 'MESSAGING_HOST', 'PIKA_HOST', 'BUNNY_HOST'],
    ...['RMQHOST', 'BUS_ADDR', 'QUEUEHOST', 'NServiceBus__ConnectionString', 'KOMBU_HOST', 'JOB_QUEUE_SERVERS'],
    ...['RABBITMQ_HOST', 'SPRING_RABBITMQ_ADDRESSES', 'RabbitMq__HostName', 'RabbitMQ:Hosts:0', 'RMQ_SERVER', 'BROKER'],
    ...['RABBITMQ_SERVICE_HOST', 'RABBIT_HOST_PROD', 'MQTT_BROKER', 'MQ_HOST_2', 'amqp.host', 'RABBITMQ_NODENAME'],
    ...[
      'RABBITMQ_FQDN',
      'RABBITMQ_DOMAIN',
      'RABBITMQ_CLUSTER',
      'RABBITMQ_SERVICE',
      'RABBITMQ_SERVICE_NAME',
      'AMQP_PRIMARY',
    ],
    ...['MessageBus__ConnectionString', 'RABBITMQHOST'],
  ].map((name) => [name, 'other.example']),
])('%s=%s is held back', (name, value) => {
  expect(inherited({ [name]: value })).toEqual({});
});

test.each([
  ['PATH', '/opt/rabbitmq/sbin:/opt/rabbitmq-server:/usr/bin'],
  ['PWD', '/home/me/amqp-server'],
  ['DATABASE_URL', 'postgres://db.example:5432/rabbitmq'],
  ['KAFKA_BROKERS', 'kafka.example:9092'],
  ['QUEUE_DB_HOST', 'db.example'],
  ['QUEUE_REDIS_HOST', 'db.example'],
  ['QUEUE_URL', 'postgres://db.example/jobs'],
  ['QUEUE_URL', 'jdbc:postgresql://db.example/jobs'],
  ['MassTransit__Outbox__ConnectionString', 'Host=db.example;Database=outbox'],
  ['MESSAGING_URL', 'https://sms.example'],
  ['MESSAGING_API_HOST', 'sms.example'],
  ['NODE_CONFIG', '{"queue":{"url":"https://sqs.example"}}'],
  ['JAVA_TOOL_OPTIONS', '-Xmx1g -Dqueue.url=redis://db.example'],
  ['PAYMENTS_HOST', 'pay.example'],
  ['BUSINESS_HOST', 'erp.example'],
  ['MODBUS_HOST', 'plc.example'],
  ['DBUS_SESSION_BUS_ADDRESS', 'unix:path=/run/user/1000/bus'],
  ['QUEUE_CONNECTION', 'rabbitmq'],
  ['QUEUE_NAME', 'jobs'],
  ['RABBITMQ_QUEUE', 'jobs'],
  ['RABBITMQ_PREFETCH', '10'],
  ['RABBITMQ_QUEUE_ORDERS', 'orders.created'],
  ['RABBITMQ_ROUTING_KEY', 'order.created'],
  ['RABBITMQ_PASSWORD', 'x.y'],
  ['RABBITMQ_BACKOFF', '1.5s'],
  ['RABBITMQ_CA', '/etc/ca.pem'],
  ['RABBITMQ_VHOST', 'shop'],
  ['SPRING_RABBITMQ_VIRTUAL_HOST', 'shop'],
  ['RABBITMQ_CONNECTION_TIMEOUT', '30'],
  ['RABBITMQ_CONNECTION_NAME', 'shop'],
  ['USE_RABBITMQ', 'true'],
  ['TRANSPORT', 'rabbitmq'],
  ['HOSTNAME', 'rabbit-worker-0'],
  ['JAVA_TOOL_OPTIONS', '-Dspring.rabbitmq.listener.simple.prefetch=5'],
])('%s=%s is passed on', (name, value) => {
  expect(inherited({ [name]: value })).toEqual({ [name]: value });
});

test('the note has the names of what was held back, and no value', () => {
  for (const name of ['A_JOBS', 'A_GIVEN', 'QUORUM_LAB_URL']) vi.stubEnv(name, 'amqp://other.example');
  const note = heldBackNote({ run: ['node'], env: { A_GIVEN: 'x' } }, '');
  expect(note).toContain('A_JOBS');
  expect(note).not.toMatch(/A_GIVEN|QUORUM_LAB_URL|other\.example/);
});

test.each([
  ['client', false],
  ['service', false],
  ['service', true],
])('the program of a %s step reaches another broker only if that is given on purpose (%s)', async (verb, isGiven) => {
  let calls = 0;
  const other = createServer((socket) => {
    calls++;
    socket.end();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => other.close());
  await once(other, 'listening');
  const url = `amqp://127.0.0.1:${other.address().port}`;
  vi.stubEnv('JOBS', url);
  const script = `if (process.env.JOBS) require('net').connect(new URL(process.env.JOBS).port, '127.0.0.1').resume()`;
  const step = { number: 1, verb, args: { run: [process.execPath, '-e', script], env: isGiven ? { JOBS: url } : {} } };
  const [events, state] = [[], scratch()];
  const node = { name: 'n1', protocol: 'amqp091', host: '127.0.0.1', port: 1, username: 'lab', password: 'x' };
  const Program = verb === 'client' ? ClientProgram : ServiceProgram;
  const program = new Program({ nextClient: () => 1, history: { record: (each) => events.push(each) } }, step, {
    ...{ endpoints: [node], others: [], management: node, vhost: '/', queue: 'q' },
    ...{ state, log: join(state, 'log') },
  });
  await program.run();
  await program.ended;
  await program.dispose?.();
  expect(events.at(-1)).toMatchObject({ type: 'exited', how: 'code 0' });
  expect(calls).toBe(isGiven ? 1 : 0);
});

test.each(['.env', '.env.production', 'prod.env', 'settings'])('an address in %s does not reach a loader', (name) => {
  const cwd = scratch();
  writeFileSync(
    join(cwd, name),
    'JOBS="amqp://u:p@other.example/"\nRABBIT_HOST=other.example\nRABBIT_PORT=5673\nCOLOUR=red\n',
  );
  const script = `JSON.stringify(['JOBS', 'RABBIT_HOST', 'RABBIT_PORT', 'COLOUR'].map((name) => process.env[name]))`;
  const args = [`--env-file=${name}`, '-p', script];
  const program = { run: name === 'settings' ? ['node', ...args] : ['npm', 'start'], cwd };
  const seen = execFileSync(process.execPath, args, { cwd, env: environmentOf(program), encoding: 'utf8' });
  expect(JSON.parse(seen)).toEqual(['amqp://held-back.invalid', 'held-back.invalid', '0', 'red']);
  const note = heldBackNote({ ...program, env: { RABBIT_PORT: '1' } }, '');
  expect(note).toContain(`JOBS (in ${name}), RABBIT_HOST (in ${name})`);
  expect(note).not.toMatch(/RABBIT_PORT|other\.example/);
});

test('a template of an environment file is not read, nor a folder of that name', () => {
  const cwd = scratch();
  writeFileSync(join(cwd, '.env.example'), 'JOBS=amqp://other.example\n');
  mkdirSync(join(cwd, '.env'));
  expect(environmentOf({ run: ['node'], cwd })).toEqual(inherited());
});
