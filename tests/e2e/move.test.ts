// The commands of a runbook's move, run by a shell on a broker that has messages waiting.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import amqp from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { shellIn } from '../../bench/shell.js';
import { startCluster } from '../../src/index.js';
import { docker, lab, NO_DOCKER, scratch } from './lab.js';

const vhost = "-é $(it's)";
const LONG = 'q'.repeat(240);
const DAY = 86_400_000;
const uri = `amqp:///${encodeURIComponent(vhost)}`;
const toEvents = { 'x-dead-letter-exchange': 'events' };
const MIRRORS = { vhost, name: 'ha', pattern: '^[a-z]', 'apply-to': 'queues' };
const QUEUES = {
  work: { 'x-queue-mode': 'lazy' },
  wait: { ...toEvents, 'x-message-ttl': DAY },
  timed: toEvents,
  Stays: { ...toEvents, 'x-queue-type': 'quorum', 'x-single-active-consumer': true },
  Classic: {},
  Brief: { ...toEvents, 'x-expires': 1_800_000 },
  outbox: {},
  safe: { ...toEvents, 'x-overflow': 'reject-publish' },
  capped: { 'x-max-length': 3 },
  lock: { 'x-max-length': 1, 'x-overflow': 'reject-publish' },
  [LONG]: {},
};
const shovel = (name) => ({
  ...{ vhost, component: 'shovel', name },
  value: { 'src-uri': [uri, uri], 'src-queue': 'outbox', 'dest-uri': uri, 'dest-queue': LONG },
});

const STATIC_SHOVEL = `
  Here = [{protocol, amqp091}, {uris, ["amqp://"]}],
  Source = [{queue, <<"fixed">>}, {declarations, [{'queue.declare', [{queue, <<"fixed">>}]}]} | Here],
  ok = application:stop(rabbitmq_shovel),
  ok = application:set_env(rabbitmq_shovel, shovels, [{fixed, [{source, Source}, {destination, Here}]}]),
  ok = application:start(rabbitmq_shovel).`;

const PRODUCTION = {
  rabbit_version: '3.13.7',
  vhosts: [{ name: vhost }],
  policies: [
    { ...MIRRORS, definition: { 'ha-mode': 'all', 'max-length': 5000 } },
    {
      ...{ vhost, name: 'safe', pattern: '^safe$', 'apply-to': 'quorum_queues', priority: 1 },
      definition: { 'dead-letter-strategy': 'at-least-once', 'max-length': 5000 },
    },
    {
      vhost,
      name: 'linked',
      pattern: '^amq.fanout$',
      'apply-to': 'exchanges',
      definition: { 'federation-upstream': 'up' },
    },
  ],
  parameters: [
    shovel('to "archive"'),
    { vhost, component: 'federation-upstream', name: 'up', value: { uri: 'amqp:///%2F', 'reconnect-delay': 1 } },
    { vhost, component: 'vhost-limits', name: 'limits', value: { 'max-connections': 77 } },
  ],
  exchanges: ['events', 'later'].map((name) => ({
    vhost,
    name,
    type: 'topic',
    durable: true,
    auto_delete: name === 'events',
  })),
  queues: Object.entries(QUEUES).map(([name, args]) => ({
    vhost,
    name,
    durable: true,
    auto_delete: false,
    arguments: args,
  })),
  bindings: [
    ['events', 'work', 'order.*'],
    ['amq.fanout', 'work', ''],
    ['later', 'wait', 'order.wait'],
    ['later', 'timed', 'order.timed'],
    ['later', 'Stays', 'order.stays'],
  ].map(([source, destination, key]) => ({
    ...{ vhost, source, destination, destination_type: 'queue', routing_key: key, arguments: {} },
  })),
};

test('a move refuses a cluster that has changed, and keeps every message through a failure and its way back', {
  timeout: 600_000,
}, async () => {
  const [file, waivers, dir] = ['production.json', 'waivers.yaml', 'plan'].map((name) => join(scratch(), name));
  const waiver = { finding: 'plan-needs-decision', name: 'reject-publish:*', reason: 'It need not be exact.' };
  const others = ['at-least-once:safe', 'federation:up', 'federation:linked', 'shovel:*'].map((name) => ({
    ...waiver,
    name,
  }));
  writeFileSync(waivers, JSON.stringify({ waivers: [waiver, ...others] }));
  writeFileSync(file, JSON.stringify(PRODUCTION));
  const { stdout, stderr } = await lab(
    ['audit', file, '--upgrade-to', '4.3', '--waivers', waivers, '--plan', dir],
    NO_DOCKER,
  );
  expect(stdout, stderr).toContain('Wrote the plan');
  const read = (name) => readFileSync(join(dir, name), 'utf8');
  const lineOf = (pattern) => read('runbook.md').match(RegExp(`^rabbitmqctl .*${pattern}.*`, 'm'))[0];
  const program = (verb) => lineOf(`/move.erl ${verb} `);

  const cluster = await startCluster({
    nodes: 1,
    rabbitmq: '3.13.7',
    plugins: ['rabbitmq_shovel', 'rabbitmq_federation'],
  });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(await cluster.logs());
    await cluster.dispose();
  }, 60_000);
  const { attempt, sh, place } = await shellIn(docker, cluster);
  const refusal = async (line) => {
    const { exitCode, output } = await attempt(line);
    expect(exitCode, output).not.toBe(0);
    return output;
  };
  const evaluate = (expression) => sh('rabbitmqctl eval "$0"', expression);
  const management = new URL(cluster.nodes[0].management);
  const api = async (method, path, body) => {
    const authorization = `Basic ${btoa(`${management.username}:${management.password}`)}`;
    const url = `${management.origin}/api/${path.replace('VHOST', encodeURIComponent(vhost))}`;
    const answer = await fetch(url, {
      method,
      headers: { authorization, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await answer.text();
    expect(answer.ok, text).toBe(true);
    return text && JSON.parse(text);
  };
  const connect = async (where = vhost) => {
    const url = Object.assign(new URL(cluster.urls[0]), { pathname: encodeURIComponent(where) });
    const connection = await amqp.connect(url.href, { clientProperties: { connection_name: 'billing' } });
    return connection.on('error', () => {});
  };
  const using = async (work, where) => {
    const connection = await connect(where);
    try {
      return await work(await connection.createConfirmChannel());
    } finally {
      await connection.close();
    }
  };
  const publish = (exchange, key, count, body, options = {}, where = vhost) =>
    using(async (channel) => {
      for (let n = 0; n < count; n++)
        channel.publish(exchange, key, Buffer.from(`${body} ${n}`), { persistent: true, ...options });
      await channel.waitForConfirms();
    }, where);
  const types = async () =>
    Object.fromEntries((await api('GET', 'queues/VHOST?disable_stats=true')).map(({ name, type }) => [name, type]));

  for (const name of ['move.erl', 'moves.json']) await place(name, read(name));
  const permissions = [{ vhost, user: management.username, configure: '.*', write: '.*', read: '.*' }];
  await evaluate(STATIC_SHOVEL);
  await api('POST', 'definitions', { ...PRODUCTION, permissions });
  const before = await types();
  await expect
    .poll(() => api('GET', 'bindings/%2F'), { timeout: 30_000 })
    .toContainEqual(expect.objectContaining({ source: 'amq.fanout' }));

  const forgotten = await connect();
  const isClosed = new Promise((resolve) => forgotten.on('close', resolve));
  const stray = await forgotten.createChannel();
  await stray.assertQueue('stray');
  await stray.bindQueue('work', 'later', 'new.key');
  await stray.unbindQueue('wait', 'later', 'order.wait');
  await stray.deleteQueue('timed');
  await stray.assertQueue('timed', { maxLength: 9, arguments: toEvents });
  await stray.prefetch(5, true);
  await stray.consume('work', () => {});
  await api('PUT', 'policies/VHOST/late', { pattern: '^wait$', definition: { 'max-length': 1 }, priority: -1 });
  await api('PUT', 'parameters/shovel/VHOST/unknown', shovel('unknown'));
  await api('PUT', 'parameters/federation-upstream/VHOST/other', { value: { uri: 'amqp:///%2F' } });
  await api('PUT', 'vhost-limits/VHOST/max-queues', { value: 2 });
  await evaluate('application:set_env(rabbit, default_queue_type, rabbit_quorum_queue).');
  const refused = await refusal(program('prepare'));
  await evaluate('application:unset_env(rabbit, default_queue_type).');
  for (const culprit of [
    /has a default_queue_type that the plan does not know/,
    /The queue stray .* is mirrored/,
    /from later to work with the key "new.key" .* is not in the plan/,
    /from later to wait .* is gone/,
    /The argument x-max-length of the queue timed /,
    /The policy late /,
    /has 12 queues and a limit of 2/,
    /The static shovel fixed cannot be stopped/,
    /The shovel unknown .* is not in the plan/,
    /The federation-upstream other .* is not in the plan/,
    /consumer of the queue work .* a global prefetch/,
    /the user \w+ at .* named "billing"/,
    /The shovel to "archive" .* is running/,
    /The federation link of the exchange amq.fanout .* is running/,
  ])
    expect(refused).toMatch(culprit);
  expect((await api('GET', 'vhosts')).map(({ name }) => name).sort()).toEqual([vhost, '/'].sort());
  for (const name of ['stray', 'timed']) await stray.deleteQueue(name);
  await stray.unbindQueue('work', 'later', 'new.key');
  await stray.close();
  for (const path of [
    'policies/VHOST/late',
    'vhost-limits/VHOST/max-queues',
    'parameters/shovel/VHOST/unknown',
    'parameters/federation-upstream/VHOST/other',
  ])
    await api('DELETE', path);
  await api('POST', 'definitions', { queues: PRODUCTION.queues, bindings: PRODUCTION.bindings });

  const death = {
    ...{ queue: 'work', reason: 'rejected', count: 3, exchange: 'events', 'routing-keys': ['order.wait'] },
    time: { '!': 'timestamp', value: 1_700_000_000 },
  };
  const own = { messageId: 'm', userId: management.username, priority: 3, headers: { tries: 3, 'x-death': [death] } };
  await publish('events', 'order.new', 450, 'ready', own);
  await publish('later', 'order.wait', 50, 'waits', { expiration: DAY });
  await publish('later', 'nowhere', 5, 'copied', { BCC: ['order.wait'] });
  await publish('later', 'order.stays', 10, 'stays');
  await publish('', 'capped', 3, 'oldest');
  writeFileSync(join(dir, 'moves.json'), read('moves.json').replace('"staticShovels": [', '$&"fixed"'));
  await place('moves.json', read('moves.json'));
  const [moving] = read('runbook.md').split('\n## Stage 3');
  await Promise.all(moving.match(/^rabbitmqctl set_.*interim.*/gm).map((line) => sh(line)));
  await place('moves.json', read('moves.json').replace('"undecided": [', '$&"expiry, for work"'));
  expect(await refusal(program('move'))).toMatch(/The plan leaves this open: expiry, for work/);

  // The broker refuses to declare one of the new queues, when the old ones are gone.
  await place('moves.json', read('moves.json').replace('"x-queue-type": "quorum"', '"x-overflow": 1, $&'));
  expect(await refusal(program('move'))).toMatch(
    /Stopped the shovel to "archive"[\s\S]*named "billing"[\s\S]*x-overflow/,
  );
  await isClosed;
  await expect(connect()).rejects.toThrow();
  await publish('amq.fanout', '', 10, 'federated', {}, '/');
  await place('moves.json', read('moves.json'));
  expect(await refusal(program('tidy'))).toMatch(/batch 1 was interrupted/);
  // As after an interruption, the holding queue has more than fits, and the queue would drop its oldest for them.
  await api('PUT', `permissions/migration-holding-1/${management.username}`, { configure: '', write: '.*', read: '' });
  await publish('', 'capped', 2, 'again', {}, 'migration-holding-1');
  // An alarm holds up the way back, and the commands of a second operator must not end it.
  await evaluate('rabbit_alarm:set_alarm({{resource_limit, disk, node()}, []}).');
  await sh(
    `${program('undo')} > undo.log 2>&1 & until grep -q Declared undo.log; do sleep 0.1; kill -0 $! || exit; done`,
  );
  for (const verb of ['check', 'tidy']) expect(await refusal(program(verb))).toMatch(/An earlier command still runs/);
  await evaluate('rabbit_alarm:clear_alarm({resource_limit, disk, node()}).');
  await expect
    .poll(() => sh('cat undo.log'), { timeout: 60_000 })
    .toMatch(/The queue capped .* takes no more messages/);
  await api('PUT', 'vhost-limits/VHOST/max-connections', { value: 78 });
  const take = (count, queue = 'capped') =>
    using(async (channel) => {
      const bodies = [];
      while (bodies.length < count) bodies.push(String((await channel.get(queue, { noAck: true })).content));
      return bodies;
    });
  expect(await take(3)).toEqual(['oldest 0', 'oldest 1', 'oldest 2']);
  await sh(program('undo'));
  expect(await take(2)).toEqual(['again 0', 'again 1']);
  expect(await types()).toEqual(before);
  await expect
    .poll(async () => (await using((channel) => channel.checkQueue('work'))).messageCount, { timeout: 30_000 })
    .toBe(460);

  // A move was interrupted before it had looked at the queues that it cannot hold.
  await publish('', 'Brief', 1, 'cannot be held');
  const state = JSON.parse((await api('GET', 'vhosts/migration-holding-1')).description);
  const description = JSON.stringify({ ...state, phase: 'holding', maxConnections: 78 });
  await api('PUT', 'vhosts/migration-holding-1', { description });
  expect(await refusal(program('move'))).toMatch(/The queue Brief .* has 1 messages[\s\S]*are back in their queues/);
  expect(await api('GET', 'vhost-limits/VHOST')).toEqual([{ vhost, value: { 'max-connections': 78 } }]);
  await using((channel) => channel.purgeQueue('Brief'));

  await publish('later', 'order.timed', 10, 'expires', { expiration: 5000 });
  // Messages that come back from a consumer take a queue over its limit, here by more than a move sends at a time.
  await using(async (channel) => {
    for (let n = 0; n < 150; n++) {
      channel.sendToQueue('lock', Buffer.from(`full ${n}`));
      await channel.waitForConfirms();
      await channel.get('lock');
    }
  });
  await sh(program('move'));
  await sh(program('tidy'));
  expect(await take(150, 'lock')).toEqual(Array.from({ length: 150 }, (_, n) => `full ${n}`));
  expect(await types()).toEqual({
    ...Object.fromEntries(Object.keys(QUEUES).map((name) => [name, 'quorum'])),
    Classic: 'classic',
    Brief: 'classic',
  });
  expect(await api('GET', 'vhost-limits/VHOST')).toEqual([{ vhost, value: { 'max-connections': 78 } }]);
  await expect
    .poll(() => api('GET', 'queues/VHOST/work'), { timeout: 30_000 })
    .toMatchObject({ effective_policy_definition: { 'max-length': 5000 } });

  await publish('', 'outbox', 1, 'archived');
  const arrived = { work: [], wait: [], Stays: [], [LONG]: [] };
  const numbered = (count, body, way) => Array.from({ length: count }, (_, n) => `${body} ${n} by ${way}`);
  const seen = () =>
    Object.values(arrived).map((messages) =>
      messages.map(({ content, fields }) => `${content} by ${fields.exchange} ${fields.routingKey}`),
    );
  await using(async (channel) => {
    // As an application does that nobody has changed.
    for (const [name, args] of Object.entries(QUEUES)) await channel.assertQueue(name, { arguments: args });
    for (const [name, messages] of Object.entries(arrived))
      await channel.consume(name, (message) => messages.push(message), { noAck: true });
    await expect
      .poll(seen, { timeout: 30_000 })
      .toEqual([
        [
          ...numbered(450, 'ready', 'events order.new'),
          ...numbered(10, 'federated', 'amq.fanout '),
          ...numbered(10, 'expires', 'events order.timed'),
        ],
        [...numbered(50, 'waits', 'later order.wait'), ...numbered(5, 'copied', 'later nowhere')],
        numbered(10, 'stays', 'later order.stays'),
        numbered(1, 'archived', ` ${LONG}`),
      ]);
  });
  expect(arrived.work[0].properties).toMatchObject(own);
  expect(Object.keys(arrived.work[0].properties.headers).sort()).toEqual(['tries', 'x-death']);
  expect(arrived.wait[0].properties.expiration).toBe(String(DAY));

  // With no delivery limit, 3.13 would put the message at the back, and 4.0 would drop it.
  await publish('', 'capped', 2, 'requeued');
  await using(async (channel) => {
    const bodies = [];
    await channel.prefetch(1);
    await channel.consume('capped', (message) => {
      if (bodies.push(String(message.content)) <= 25) channel.reject(message);
      else channel.ack(message);
    });
    await expect.poll(() => bodies, { timeout: 30_000 }).toEqual([...Array(26).fill('requeued 0'), 'requeued 1']);
  });

  // The way back must not bring back a binding, nor delete a queue with dead letters that are still on their way.
  await using((channel) => channel.unbindQueue('wait', 'later', 'order.wait'));
  expect(await refusal(program('undo'))).toMatch(/from later to wait .* is gone. Put that back as it was/);
  await using((channel) => channel.bindQueue('wait', 'later', 'order.wait'));
  await publish('', 'safe', 1, 'has no route', { expiration: 0 });
  expect(await refusal(program('undo'))).toMatch(/The queue safe .* has 1 dead letters[\s\S]*the vhost is open again/);

  // A quorum queue takes one message more than its limit, and the classic queue must get both.
  await publish('', 'lock', 2, 'over');
  await using((channel) =>
    channel.deleteQueue('safe').then(() => channel.assertQueue('safe', { arguments: QUEUES.safe })),
  );
  await sh(program('undo'));
  expect(await types()).toEqual(before);
  expect(await take(2, 'lock')).toEqual(['over 0', 'over 1']);

  await evaluate(
    'rabbit_maintenance:mark_as_being_drained(), rabbit_alarm:set_alarm({{resource_limit, disk, node()}, []}).',
  );
  const unfinished = await refusal(program('verify'));
  for (const culprit of [/is drained/, /There is an alarm/, /The queue outbox .* is not a quorum queue/])
    expect(unfinished).toMatch(culprit);
});
