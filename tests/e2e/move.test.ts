// The commands of a runbook's move, run by a shell on a broker that has messages waiting.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import amqp from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { readRunbook } from '../../src/features/audit/migration/read-runbook.js';
import { startCluster } from '../../src/index.js';
import { countLines } from '../../src/scenario/ctl.js';
import { docker, lab, NO_DOCKER, scratch } from './lab.js';

const vhost = "-é $(it's)";
const LONG = 'q'.repeat(240);
const DAY = 86_400_000;
const uri = `amqp:///${encodeURIComponent(vhost)}`;
const toEvents = { 'x-dead-letter-exchange': 'events' };

/** `delay` is the time to live of the queue "wait". */
const production = (delay) => ({
  rabbit_version: '3.13.7',
  vhosts: [{ name: vhost }],
  policies: [{ vhost, name: 'ha', pattern: '^[a-z]', 'apply-to': 'queues', definition: { 'ha-mode': 'all' } }],
  parameters: [
    {
      ...{ vhost, component: 'shovel', name: 'to "archive"' },
      value: { 'src-uri': [uri, uri], 'src-queue': 'outbox', 'dest-uri': uri, 'dest-queue': LONG },
    },
  ],
  exchanges: ['events', 'later', 'quorum-lab-move.1'].map((name) => ({
    vhost,
    name,
    type: 'topic',
    durable: true,
    auto_delete: false,
  })),
  queues: Object.entries({
    work: {},
    wait: { ...toEvents, 'x-message-ttl': delay },
    timed: toEvents,
    Stays: { ...toEvents, 'x-message-ttl': 2000, 'x-queue-type': 'quorum' },
    outbox: {},
    [LONG]: {},
  }).map(([name, args]) => ({ vhost, name, durable: true, auto_delete: false, arguments: args })),
  bindings: [
    ['events', 'work', 'order.*'],
    ['later', 'wait', 'order.wait'],
    ['later', 'timed', 'order.timed'],
    ['later', 'Stays', 'order.stays'],
  ].map(([source, destination, key]) => ({
    ...{ vhost, source, destination, destination_type: 'queue', routing_key: key, arguments: {} },
  })),
});

async function shellIn(cluster) {
  const { cluster: name } = await cluster.status();
  const { Id } = (await docker.listContainers()).find(({ Names }) =>
    Names.some((each) => RegExp(`${name}.n1`).test(each)),
  );
  return async (line, ...words) => {
    const Cmd = ['bash', '-c', line, ...words];
    const exec = await docker
      .getContainer(Id)
      .exec({ Cmd, WorkingDir: '/tmp', AttachStdout: true, AttachStderr: true });
    const stream = await exec.start({});
    let output = '';
    const sink = new PassThrough({ encoding: 'utf8' }).on('data', (text) => {
      output += text;
    });
    docker.modem.demuxStream(stream, sink, sink);
    await finished(stream, { writable: false });
    expect((await exec.inspect()).ExitCode, `${line}\n${output}`).toBe(0);
    return output;
  };
}

test('what waits in a delay queue during a move reaches its work queue afterwards', { timeout: 600_000 }, async () => {
  const [file, dir] = ['production.json', 'plan'].map((name) => join(scratch(), name));
  // The broker's old queue delays for a day, so that the time which the move takes decides nothing.
  writeFileSync(file, JSON.stringify(production(1000)));
  const { stdout, stderr } = await lab(['audit', file, '--upgrade-to', '4.3', '--plan', dir], NO_DOCKER);
  expect(stdout, stderr).toContain('Wrote the plan');

  const cluster = await startCluster({
    nodes: 1,
    rabbitmq: '3.13.7',
    plugins: ['rabbitmq_shovel', 'rabbitmq_federation'],
  });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(await cluster.logs());
    await cluster.dispose();
  }, 60_000);
  const sh = await shellIn(cluster);
  const put = (name, text) => sh('printf %s "$1" > "$0"', name, text);
  for (const name of readdirSync(dir).filter((each) => each.startsWith('move-')))
    await put(name, readFileSync(join(dir, name), 'utf8'));
  const url = new URL(cluster.urls[0]);
  url.pathname = encodeURIComponent(vhost);
  const permissions = [{ vhost, user: url.username, configure: '.*', write: '.*', read: '.*' }];
  await put('today.json', JSON.stringify({ ...production(DAY), permissions }));
  await sh('rabbitmqctl import_definitions today.json');
  await sh(`rabbitmqctl set_parameter --vhost="$0" federation-upstream up '{"uri":"amqp:///%2F"}'`, vhost);
  const federated = `--apply-to exchanges linked '^amq.fanout$' '{"federation-upstream":"up"}'`;
  await sh(`rabbitmqctl set_policy --vhost="$0" ${federated}`, vhost);
  await expect.poll(() => sh('rabbitmqctl federation_status'), { timeout: 30_000 }).toContain('running');
  let isLinked = true;

  const using = async (work) => {
    const connection = await amqp.connect(url.href);
    try {
      return await work(await connection.createConfirmChannel());
    } finally {
      await connection.close();
    }
  };
  const publish = (exchange, key, count, body, options = {}) =>
    using(async (channel) => {
      for (let n = 0; n < count; n++)
        channel.publish(exchange, key, Buffer.from(`${body} ${n}`), { persistent: true, ...options });
      await channel.waitForConfirms();
    });
  const death = {
    queue: 'work',
    reason: 'rejected',
    count: 3,
    exchange: 'events',
    'routing-keys': ['order.wait'],
    time: { '!': 'timestamp', value: 1_700_000_000 },
  };
  const own = { messageId: 'm', userId: url.username, priority: 3, headers: { tries: 3, 'x-death': [death] } };
  await publish('later', 'order.wait', 50, 'waits', own);
  await publish('later', 'outbox', 5, 'copied', { CC: ['order.wait', LONG] });
  await publish('events', 'order.new', 5, 'ready', own);

  const runbook = readFileSync(join(dir, 'runbook.md'), 'utf8');
  const { actions } = readRunbook(runbook, 'runbook.md').stages.find(({ title }) => title.includes('Move'));
  for (const { kind, line, until } of actions) {
    if (kind !== 'command') continue;
    const text = runbook.split('\n')[line - 1];
    // The link would go on confirming messages while their queues are gone, so a check must hold the move up.
    if (isLinked && until && countLines(await sh(text), until) !== until.lines) {
      expect(text).toContain('list_channels');
      await sh('rabbitmqctl clear_policy --vhost="$0" linked', vhost);
      isLinked = false;
    }
    if (text.includes('hold.json')) expect(isLinked, 'no check saw the federation link').toBe(false);
    if (until)
      await expect
        .poll(async () => countLines(await sh(text), until), { timeout: 90_000, message: text })
        .toBe(until.lines);
    else await sh(text);
    // Published once the shovels run, these have not expired before the move, and do so while it lasts.
    if (text.includes('consumers messages') && !text.includes('holding')) {
      await publish('later', 'order.timed', 10, 'expires', { expiration: 1000 });
      await publish('later', 'order.stays', 10, 'stays');
    }
    if (text.includes('declare.json')) {
      const holding = () => sh('rabbitmqctl list_queues --vhost=migration-holding name messages --silent');
      await expect.poll(holding, { timeout: 60_000 }).toMatch(/^timed\t0$/m);
    }
  }

  await publish('', 'outbox', 1, 'archived');
  const arrived = [];
  const tally = () =>
    arrived.reduce((counts, { kind }) => Object.assign(counts, { [kind]: (counts[kind] ?? 0) + 1 }), {});
  await using(async (channel) => {
    for (const queue of ['work', LONG])
      await channel.consume(queue, ({ content, fields, properties }) => {
        const kind = `${String(content).split(' ')[0]} in ${queue.slice(0, 4)} as ${fields.routingKey.slice(0, 11)}`;
        arrived.push({ kind, body: String(content), properties });
      });
    await expect.poll(tally, { timeout: 30_000 }).toEqual({
      'waits in work as order.wait': 50,
      'copied in work as outbox': 5,
      'ready in work as order.new': 5,
      'expires in work as order.timed': 10,
      'stays in work as order.stays': 10,
      'archived in qqqq as qqqqqqqqqqq': 1,
    });
  });
  expect(new Set(arrived.map(({ body }) => body)).size).toBe(arrived.length);
  const { properties } = arrived.find(({ body }) => body === 'ready 0');
  expect.soft(properties).toMatchObject(own);
  expect(Object.keys(properties.headers).filter((name) => name.includes('shovel'))).toEqual([]);
  const exchanges = await sh('rabbitmqctl list_exchanges --vhost="$0" name --silent', vhost);
  expect(exchanges.match(/^quorum-lab.*/gm)).toEqual(['quorum-lab-move.1']);
});
