// One small service, which works in the way that its arguments name: `node service.js KIND WAY`. It writes all that it
// does to the file LEDGER. Its queues are WAY.in, WAY.orders and so on.
import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';

const require = createRequire(import.meta.url);
// amqplib has the methods of transactions, and no functions for them.
const defs = require(require.resolve('amqplib').replace(/[^/]*$/, 'lib/defs.js'));
const [kind, way] = process.argv.slice(2);
const is = (...ways) => ways.includes(way);
const { AMQP_URL, LEDGER, PORT } = process.env;
const note = (...words) => appendFileSync(LEDGER, `${words.join(' ')}\n`);
const ignore = () => {};
/** It has lost a connection, which is when many of the defects begin. */
let isLater = false;

/** Calls `use` with each new connection. */
async function stayConnected(use, backOffMs = 1000) {
  for (;;) {
    const url = `${AMQP_URL}?heartbeat=${is('no-heartbeat') ? 0 : 20}`;
    const connection = await connect(url, { noDelay: true }).catch(ignore);
    if (connection) {
      const closed = new Promise((resolve) => connection.on('close', resolve).on('error', ignore));
      note('connected');
      await use(connection).catch(() => connection.close().catch(ignore));
      await closed;
      isLater = true;
      note('disconnected');
      if (is('crash')) throw new Error('the broker went away');
      if (is('never-reconnects')) return;
    }
    await sleep(backOffMs);
  }
}

async function opened(creating) {
  const channel = Object.assign(await creating, { isOpen: true });
  return channel.on('error', ignore).on('close', () => Object.assign(channel, { isOpen: false }));
}

// Publishing

const isTransactional = is('transactions', 'rolls-back-later');
const pool = [];
const isAway = () => !pool[0]?.isOpen;

async function write(connection) {
  if (isLater && is('stops-publishing')) return;
  for (let slot = 0; slot < (is('half-dead') && !isLater ? 4 : 1); slot++) {
    const isPlain = isTransactional || is('no-confirms');
    const channel = await opened(isPlain ? connection.createChannel() : connection.createConfirmChannel());
    if (isTransactional) await channel.rpc(defs.TxSelect, {}, defs.TxSelectOk);
    pool[slot] = channel;
  }
}

const hasNoIds = is('equal-messages', 'impatient');
const hasNewIds = is('new-ids', 'resends-new-id', 'forwards-new-id', 'repeats-turns');

/** A message for the job `id`. The ledger knows it by its `key`. */
function message(id, to) {
  const shown = is('acks-untraced') ? createHash('sha1').update(id).digest('hex').slice(0, 12) : id;
  return { to, key: hasNoIds ? '-' : `${to[0]}/${shown}`, body: is('equal-messages') ? 'refresh' : shown };
}

function owe(messages) {
  for (const { to, key } of messages) for (const queue of to) note('owes', queue, key);
}

let tries = 0;
let lastTransaction = Promise.resolve();

/** Resolves with `safe`, `unanswered` or `unsent`. */
function sendOnce({ to, key, body, properties, isWithdrawn }, channel = pool[0]) {
  if (!channel?.isOpen) return 'unsent';
  const [queue, CC, BCC] = to.map((each) => `${way}.${each}`);
  const options = {
    persistent: !is('transient-messages'),
    ...(!hasNoIds && { messageId: hasNewIds ? `${key}#${tries++}` : key }),
    ...properties,
    ...(CC && { CC }),
    ...(BCC && !(isLater && is('forgets-bcc')) && { BCC }),
  };
  const publish = (answered) => channel.sendToQueue(queue, Buffer.from(body), options, answered);
  if (isTransactional) {
    lastTransaction = lastTransaction
      .then(() => publish())
      .then(() =>
        isWithdrawn
          ? channel.rpc(defs.TxRollback, {}, defs.TxRollbackOk)
          : channel.rpc(defs.TxCommit, {}, defs.TxCommitOk),
      )
      .then(
        () => 'safe',
        () => 'unanswered',
      );
    return lastTransaction;
  }
  return new Promise((resolve) => {
    // These take a confirm for lost if the connection ends soon after it, as a client does that had not read it yet.
    const answered = (error) =>
      is('resends-new-id', 'repeats-turns')
        ? setTimeout(() => resolve(error || !channel.isOpen ? 'unanswered' : 'safe'), 900)
        : resolve(error ? 'unanswered' : 'safe');
    publish(answered);
    if (is('no-confirms')) resolve('safe');
    if (is('impatient')) setTimeout(resolve, 400, 'unanswered');
  }).catch(() => 'unsent');
}

async function send(each) {
  const givesUp = is('not-resent', 'answers-early', 'acks-early');
  for (let outcome = await sendOnce(each); outcome !== 'safe'; outcome = await sendOnce(each)) {
    if (outcome === 'unanswered' && givesUp) return;
    await sleep(200);
  }
}

async function produce() {
  for (let count = 1; ; count++) {
    const each = { ...message(randomUUID(), ['orders']), isWithdrawn: is('transactions') && count % 5 === 0 };
    await send(each);
    if (!each.isWithdrawn) owe([each]);
    note('did', 'send');
    await sleep(200);
  }
}

/** Two of these fill one queue. Only the body tells their messages apart. */
async function remind(task, pauseMs) {
  for (;;) {
    const id = randomUUID();
    const each = { ...message(id, ['orders']), body: JSON.stringify({ id, task, sent: new Date() }) };
    if (is('loses-one-timer') && task === 'reminder') {
      if ((await sendOnce(each)) !== 'safe') return;
    } else await send(each);
    owe([each]);
    note('did', task);
    await sleep(pauseMs());
  }
}

/** Work falls due five times a second, whether the broker is there or not. What still waits at the end is not owed. */
function tick() {
  const due = [];
  setInterval(() => {
    const each = message(randomUUID(), ['orders']);
    if (is('skips-turns') && isAway()) owe([each]);
    else due.push(each);
    if (is('bounded-buffer')) owe(due.splice(0, due.length - 2));
    if (!is('moves-cursor', 'polls-outbox')) poll();
  }, 200);
  const poll = () => {
    if (isAway() && !is('moves-cursor')) return;
    for (const each of due.splice(0))
      if (isAway()) owe([each]);
      else void send(each).then(() => [owe([each]), note('did', 'send')]);
  };
  if (is('moves-cursor', 'polls-outbox')) setInterval(poll, 600);
}

// Requests

const hasLines = is('resends-last-line', 'replays-bare', 'replays-encoded', 'marks-replays');

/** One of an order's two lines, as a real service writes it: with a time, a count of tries and an optional field. */
function line(id, sku, count) {
  const data = { order: id, sku, sent: Date.now(), attempt: 1, ...(count % 3 === 0 && { coupon: 'spring' }) };
  const properties = { type: 'pick', contentType: 'application/json', headers: { tenant: 'acme' } };
  return { to: ['orders'], key: `${sku}/${id}`, data, body: JSON.stringify(data), properties };
}

function replayOf(each, last) {
  const data = { ...(is('resends-last-line') ? last : each).data, sent: Date.now(), attempt: 2 };
  const body = JSON.stringify(is('replays-encoded') ? each.body : data);
  const properties = is('replays-bare') ? {} : { ...each.properties, headers: { tenant: 'acme', retry: true } };
  return { ...each, body, properties, isSpoiled: is('replays-bare', 'replays-encoded') || data.sku !== each.data.sku };
}

async function sendLine(each, _, all) {
  if ((await sendOnce(each)) === 'safe') return;
  const replay = replayOf(each, all.at(-1));
  await send(replay);
  if (replay.isSpoiled) note('spoiled', 'orders', each.key);
}

const outbox = [];
let requests = 0;

function messagesOfRequest(id, count) {
  if (kind === 'pipeline') return [message(id, ['in'])];
  if (hasLines) return [line(id, 'book', count), line(id, 'lamp', count)];
  if (is('cc-and-bcc', 'forgets-bcc')) return [message(id, ['orders', 'audit', 'shard'])];
  const isSharded = is('shards', 'skips-shard') && count % 2 === 0;
  return [message(id, ['audit']), message(id, [isSharded ? 'shard' : 'orders'])];
}

/** Resolves with the status, and with none for a request that it leaves hanging. */
async function answer(messages, count) {
  const [audit, order] = messages;
  if (is('rate-limit') && count % 3 === 0) return 429;
  if (is('hangs-later') && isLater && count % 4 > 0) return undefined;
  if (is('half-dead', 'refuses-while-away', 'stops-answering')) {
    const outcomes = await Promise.all(messages.map((each) => sendOnce(each, pool[count % pool.length])));
    return outcomes.every((each) => each === 'safe') && !(isLater && is('stops-answering')) ? 202 : 503;
  }
  if (hasLines) await Promise.all(messages.map(sendLine));
  else if (is('outbox')) outbox.push(...messages);
  else if (is('answers-early')) messages.forEach(send);
  else if (is('skips-order', 'skips-shard') && isAway()) void send(audit);
  else if (is('skips-some-later') && isLater && count % 2 === 0) await send(audit);
  else if (is('rolls-back-later'))
    await Promise.all([audit, { ...order, isWithdrawn: isLater && count % 2 === 0 }].map(send));
  else if (!(is('drops-while-away') && isAway())) await Promise.all(messages.map(send));
  return 202;
}

function serve() {
  setInterval(() => outbox.splice(0).forEach(send), 1000);
  createServer(async (request, response) => {
    const { id } = await json(request);
    const count = requests++;
    const messages = messagesOfRequest(id, count);
    const status = await answer(messages, count);
    note(status === 202 ? 'did' : 'failed', 'request');
    if (status === 202) owe(messages);
    const isHollow = isLater && is('answers-hollow');
    if (isHollow) note('spoiled', 'answer', id);
    if (status) response.writeHead(status).end(JSON.stringify(isHollow ? {} : { id, number: count, sent: new Date() }));
  }).listen(Number(PORT), '127.0.0.1');
}

// Consuming

const applied = new Set();
let deliveries = 0;

const isBatching = is('flushes-at-exit', 'writes-each-second', 'writes-by-sevens');
const batch = [];

function flush() {
  for (const row of batch.splice(0)) note('applied', ...row);
}

function apply(queue, key) {
  if (is('applies-twice') || !applied.has(key)) batch.push([queue, key]);
  applied.add(key);
  if (!isBatching || (is('writes-by-sevens') && batch.length === 7)) flush();
}

function writeBehind() {
  const hasTimer = () => is('writes-each-second') || (is('flushes-at-exit') && !isLater);
  setInterval(() => hasTimer() && flush(), 1000);
  process.on('SIGTERM', () => {
    if (is('flushes-at-exit') && !hasTimer()) for (const row of batch) note('spoiled', ...row);
    flush();
    process.exit(0);
  });
}

function respond(queue, { properties: { messageId: key, replyTo, correlationId } }, channel) {
  const isBroken = isLater && is('replies-errors');
  const result = isBroken ? { error: `no database for ${key}` } : { price: deliveries++ % 7, sent: new Date() };
  channel.sendToQueue(replyTo, Buffer.from(JSON.stringify({ id: key, ...result })), { correlationId });
  note(isBroken ? 'failed' : 'did', 'reply');
  note('passed', queue, key);
  return 'ack';
}

/** Resolves with the reply. */
async function work(queue, { properties: { messageId: key, headers } }, channel) {
  const count = deliveries++;
  // Each event that reaches its lasting queue was meant for the other too.
  if (is('auto-deletes') && isLater) note('owes', 'work', key);
  if (is('commits-late', 'auto-ack')) {
    void sleep(800).then(() => channel.isOpen && apply(queue, key));
    return 'ack';
  }
  if (is('retries') && !headers?.['x-death'] && count % 5 === 0) return 'reject';
  if (is('rejects-later') && isLater && count % 4 > 0) return 'reject';
  if (is('leaks-later') && isLater && count % 2 === 0) return 'none';
  if (!(is('swallows') && count % 10 === 9)) apply(queue, key);
  await sleep(is('applies-twice', 'shared-connection') ? 600 : 0);
  return 'ack';
}

async function pass(queue, { properties: { messageId: key } }) {
  const isPassedOver = is('filters')
    ? Number(key.at(-1)) % 2 === 0
    : is('drops-rare-kind') && Number(key.slice(-4)) % 4 > 0;
  const messages = isPassedOver ? [] : [message(key, ['orders'])];
  if (is('rejects-while-away') && isLater && isAway()) return 'reject';
  // An alarm stops the feed too, so only a publish that lags its delivery is sure to meet it.
  if (is('acks-early')) void sleep(400).then(() => messages.forEach(send));
  else if (!(is('acks-while-away', 'acks-untraced', 'drops-rare-kind') && isLater && isAway()))
    await Promise.all(messages.map(send));
  owe(messages);
  note('passed', queue, key);
  if (is('forwards-new-id')) await sleep(900);
  return 'ack';
}

async function consume(connection, queue, consumer = queue) {
  const channel = await opened(connection.createChannel());
  let unacked;
  const take = async (delivery) => {
    const reply = await ({ relay: pass, server: respond }[kind] ?? work)(queue, delivery, channel);
    if (!channel.isOpen) return;
    note(reply === 'ack' ? 'did' : 'failed', consumer);
    if (is('batch-acks')) unacked = delivery;
    else if (reply === 'reject') channel.reject(delivery, false);
    else if (reply === 'ack' && !is('auto-ack')) channel.ack(delivery);
  };
  const every = async (ms, act) => {
    for (; channel.isOpen; await sleep(ms)) await act();
  };
  const ackAll = () => {
    if (unacked) channel.ack(unacked, true);
    unacked = undefined;
  };
  const poll = async () => {
    for (let each = await channel.get(`${way}.${queue}`); each; each = await channel.get(`${way}.${queue}`))
      await take(each);
  };
  if (is('batch-acks')) every(1000, ackAll).catch(ignore);
  if (is('polls')) every(300, poll).catch(ignore);
  else await channel.consume(`${way}.${queue}`, (each) => each && take(each).catch(ignore), { noAck: is('auto-ack') });
}

async function subscribe(connection) {
  if (isLater && is('deaf')) return;
  const channel = await opened(connection.createChannel());
  const { queue } = await (is('auto-deletes')
    ? channel.assertQueue(`${way}.work`, { autoDelete: true })
    : channel.assertQueue('', { exclusive: true }));
  const forgotten = isLater ? ({ 'forgets-bindings': 2, 'forgets-one-binding': 1 }[way] ?? 0) : 0;
  for (const key of ['paid', 'sent'].slice(forgotten)) await channel.bindQueue(queue, `${way}.events`, key);
  const heard = (each) => {
    if (each) note('did', each.fields.routingKey);
    if (each && is('auto-deletes')) note('passed', 'work', each.properties.messageId);
  };
  await channel.consume(queue, heard, { noAck: true });
}

async function read(connection) {
  if (isLater && is('never-resubscribes')) return;
  if (kind === 'subscriber') await subscribe(connection);
  if (is('forgets-second-queue') && !isLater) await consume(connection, 'second');
  if (is('loses-one-consumer') && !isLater) await consume(connection, 'in', 'other');
  await consume(connection, 'in');
}

if (kind === 'pipeline') stayConnected((connection) => write(connection).then(() => read(connection)));
// A relay's publisher comes back after its consumer.
else if (['api', 'producer', 'scheduler', 'timer', 'relay'].includes(kind))
  stayConnected(kind === 'relay' ? lateWrite : write);
if (['relay', 'worker', 'server', 'subscriber'].includes(kind)) stayConnected(read);
if (PORT) serve();
if (isBatching) writeBehind();
setInterval(ignore, 1000);
if (kind === 'producer') await produce();
while ((kind === 'scheduler' || kind === 'timer') && isAway()) await sleep(50);
if (kind === 'timer') tick();
if (kind === 'scheduler') {
  const pauseUpTo = (ms) => () => (is('irregular-timers') ? Math.random() * ms : 200);
  await Promise.all([remind('renewal', pauseUpTo(600)), remind('reminder', pauseUpTo(2500))]);
}

async function lateWrite(connection) {
  await sleep(isLater ? 2500 : 0);
  await write(connection);
}
