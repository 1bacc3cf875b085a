import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tryService } from '../../dist/index.js';
import { packagePath } from '../../src/base/package.js';
import { ledgerScenario } from '../ledger/scenario.js';
import { compared, isWrong, ledgersIn } from '../ledger/truth.js';
import { UNDECIDABLE, WAYS } from '../ledger/ways.js';
import { checkOf, eventsOf, lab, NO_DOCKER, run, scenarioFile, scratch, verdicts } from './lab.js';

const SERVICE = packagePath('tests', 'e2e', 'service.js');
/** These differ from a way that runs here only in what the judge makes of them, which the recorded runs show. */
const ONLY_RECORDED = [
  ...UNDECIDABLE,
  'keeps-turns',
  'polls-outbox',
  'skips-shard',
  'skips-some-later',
  'drops-while-away',
  'hangs-later',
  'replays-encoded',
  'resends-last-line',
  'shards',
  'writes-each-second',
];

test('no defect of the ledger service passes, and none of its sound ways fails', async () => {
  const folder = scratch();
  const live = WAYS.filter(({ name }) => !ONLY_RECORDED.includes(name));
  const { exitCode, result } = await run(scenarioFile(JSON.stringify(await ledgerScenario('kill', folder, live))));
  const events = eventsOf(result.dir);
  expect([exitCode, verdicts(result).run], checkOf(result, 'run').detail).toEqual([1, 'pass']);
  const ways = compared(result, events, ledgersIn(folder, live));
  expect(ways.filter(isWrong)).toEqual([]);
  expect(ways.filter(({ isSound, truth }) => isSound && truth.isHarmed)).toEqual([]);
  // A slow machine may spare a defect, or leave a verdict open. The recorded runs in the unit tests are held to more.
  const decided = (verdict) => ways.filter((way) => way.verdict === verdict).length;
  expect([decided('fail') >= 20, decided('pass') >= 5]).toEqual([true, true]);
  expect(result.services['acks-last'].faults[1].reconnectedMs).toBeGreaterThan(0);
  expect(result.services['never-reconnects'].faults[1]).toMatchObject({ reconnectedMs: null, consumedMs: null });

  // Some bodies say "refresh", and the URL holds the password.
  const wire = events.filter(({ type }) => type === 'wire');
  expect(JSON.stringify(wire)).not.toMatch(/refresh|amqp:/);
  const again = JSON.parse((await lab(['check', result.dir, '--json'], NO_DOCKER)).stdout).runs[0];
  expect(again.services).toEqual(result.services);
});

test('the tap and a service\'s own "sent" lines give the same counts', async () => {
  const program = (name) => ({ run: ['node', SERVICE, name], to: name, via: 'n1', env: { COUNT: 120 } });
  const both = ['tapped', 'told'];
  const scenario = {
    cluster: { nodes: 1 },
    queues: { tapped: {}, told: {} },
    steps: [
      { service: program('tapped'), as: 'tapped' },
      { client: program('told'), as: 'told' },
      { expect: { depth: both, is: 120, within: '60s' } },
      ...both.map((name) => ({ end: name })),
      { consume: { from: both, count: 50, prefetch: 1 } },
      ...both.map((name) => ({ ctl: { node: 'n1', run: ['rabbitmqctl', 'purge_queue', name] } })),
    ],
  };
  const { result } = await run(scenarioFile(JSON.stringify(scenario)));
  const counts = { claimed: 120, processed: 50, lost: 70, duplicated: 0 };
  expect(result.queues).toMatchObject({ tapped: counts, told: counts });
});

test('try finds the queues of a service, feeds it, drains it, and leaves a scenario that validates', async () => {
  const folder = scratch();
  const [relay, sample, out] = ['relay.mjs', 'sample.json', 'out'].map((name) => join(folder, name));
  writeFileSync(sample, '\ufeff{ "order": 7 }\r\n');
  writeFileSync(
    relay,
    `import { Connection } from ${JSON.stringify(packagePath('node_modules', 'rabbitmq-client', 'lib', 'index.js'))};
    const connect = () => new Connection({ url: process.env.BROKER, retryLow: 100, retryHigh: 500 }).on('error', () => {});
    const exchanges = [{ exchange: 'shop', type: 'topic', durable: true }];
    const publisher = connect().createPublisher({ confirm: true, exchanges });
    const queueOptions = { durable: true, arguments: { 'x-queue-type': 'quorum' } };
    connect().createConsumer({ queue: 'orders', queueOptions }, async ({ body, messageId }) => {
      if (body.order !== 7) process.exit(5);
      await publisher.send({ exchange: 'shop', routingKey: 'billed.' + messageId, messageId }, 'bill');
    }).on('error', () => {});`,
  );
  const flags = ['--env', 'BROKER', '--sample', sample, '--faults', 'dropConnections,partialPartition'];
  flags.push('--name', 'relay', '--fail-on', 'no-confirms', '--max-pause', '2m', '--out', out);
  const { exitCode, stdout, stderr } = await lab(['try', ...flags, '--', 'node', relay]);
  expect(exitCode, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/^fault +reconnected +published again +consumed again +lost +duplicated$/m);
  expect(stdout).toMatch(/^dropConnections n1,n2,n3 +[\d,.]+ m?s +[\d,.]+ m?s +[\d,.]+ m?s +0 +\d+$/m);
  expect(stdout).toMatch(/^partialPartition: cut n1,n3 /m);
  expect(stderr.match(/Starting \d nodes?/g)).toEqual(['Starting 3 nodes']);
  const dir = join(
    out,
    readdirSync(out).find((name) => name.startsWith('relay-')),
  );
  const result = JSON.parse(readFileSync(join(dir, 'result.json'), 'utf8'));
  expect(verdicts(result)).toMatchObject({ 'service:service:findings': 'pass', 'service:service:pause': 'pass' });
  // The cut came between the service and its leader, and held it up until a failure detector noticed.
  expect(result.services.service.faults[0].consumedMs).toBeGreaterThan(3000);
  expect(readFileSync(join(out, 'try.yaml'), 'utf8')).toContain('to: [ sink.shop ], from: [ orders ]');
  expect((await lab(['validate', join(out, 'try.yaml')], NO_DOCKER)).exitCode).toBe(0);
});

test('try says why a service did not get to work, with its last words', async () => {
  const command = ['node', '-e', 'throw new Error("no database")'];
  const { exitCode, stderr } = await lab(['try', '--write', join(scratch(), 'try.yaml'), '--', ...command]);
  expect(stderr).toMatch(/did not get to work on a healthy broker: it exited with code 1.*Error: no database/s);
  expect(exitCode).toBe(3);
});

/** A service on amqplib that connects again and again, and does `setUp` on each new channel. */
function onAmqplib(setUp, query = '') {
  const source = `import amqp from ${JSON.stringify(packagePath('node_modules', 'amqplib', 'channel_api.js'))};
    import { setTimeout } from 'node:timers/promises';
    for (let n = 0; ; await setTimeout(200)) {
      try {
        const connection = (await amqp.connect(process.env.QUORUM_LAB_URL + '${query}')).on('error', () => {});
        const channel = (await connection.createConfirmChannel()).on('error', () => {});
        ${setUp};
        for (; ; n++, await setTimeout(100)) {
          channel.sendToQueue(process.env.QUORUM_LAB_QUEUE, Buffer.from('x'), { messageId: 'm' + n });
          await channel.waitForConfirms();
        }
      } catch {}
    }`;
  const file = join(scratch(), 'service.mjs');
  writeFileSync(file, source);
  return ['node', file];
}

test('a first look that fails leaves a named run and its reports, which say what to change', async () => {
  const out = scratch();
  const result = await tryService(onAmqplib('', '?frameMax=4096'), { name: 'orders', out });
  expect(result).toMatchObject({ scenario: 'orders', verdict: 'inconclusive' });
  for (const report of ['junit.xml', 'summary.md', 'report.html'])
    expect(readFileSync(join(out, report), 'utf8')).toMatch(/orders.*frame\\?_max 4096.*frameMax=8192/s);
  expect((await lab(['check', out], NO_DOCKER)).exitCode).toBe(3);
});

test('after an upgrade to 4.3, the service that it refuses is told which call to change', async () => {
  const declaring = (name, options) => ({
    service: {
      // The new version would not even boot with such a queue there.
      run: onAmqplib(
        `await channel.deleteQueue((await channel.assertQueue('${name}.replies', ${JSON.stringify(options)})).queue)`,
      ),
      to: name,
      via: 'n1',
      patience: '60s',
    },
    as: name,
  });
  const scenario = {
    cluster: { nodes: 1, rabbitmq: '4.2.5' },
    queues: { shared: {}, own: {} },
    steps: [
      declaring('shared', { durable: false }),
      declaring('own', { durable: false, exclusive: true }),
      { upgrade: { node: 'n1', to: '4.3' } },
      { expect: { working: 'own', within: '60s' } },
      { expect: { working: 'shared', within: '3s' } },
    ],
  };
  const { result } = await run(scenarioFile(JSON.stringify(scenario)));
  expect(verdicts(result)).toMatchObject({ 'service:shared:refused': 'fail', 'service:own:refused': 'pass' });
  expect(result.services.shared.findings[0]).toEqual({
    id: 'refused',
    detail: expect.stringMatching(/^RabbitMQ 4.3 refused its queue.declare of "shared.replies" \(not durable\)/),
    fix: expect.stringContaining('Declare the queue as durable, or as exclusive'),
  });
});

test.each([
  [['--http', 'http://orders.example/'], "--http: expected an http URL on this machine's loopback"],
  [['--request', 'body.json'], '--request needs --http'],
  [['--sample', 'absent.json'], 'absent.json: cannot be read'],
  [['--env', '1=2'], 'Give the name of a variable'],
  [['--faults', 'kil'], 'kill'],
  [['--fail-on', 'auto-acks'], 'auto-ack'],
])('try refuses %j before it starts anything', async (flags, said) => {
  const { exitCode, stderr } = await lab(['try', ...flags, '--', 'node', 'server.js'], NO_DOCKER);
  expect(stderr).toContain(said);
  expect(exitCode).toBe(2);
});
