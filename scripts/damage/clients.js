// The messages of the damage table. Each body follows from its number, so a delivery is compared byte for byte.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';

const PATIENCE_MS = 10_000;
const QUIET_MS = 3000;

/** The numbers below `ACKED` are consumed before the damage, and the queue owes the others. */
export const [ACKED, IN_SEGMENT, SENT] = [100, 200, 300];

function bodyOf(number) {
  return Buffer.from(createHash('shake256', { outputLength: 500 }).update(String(number)).digest('hex'));
}

/** Lends `work` a channel, and gives up on a broker that does not answer. */
async function onChannel(url, work) {
  const connection = await connect(url, { timeout: PATIENCE_MS });
  connection.on('error', () => {});
  const late = (ms) => sleep(ms, undefined, { ref: false });
  const done = connection.createConfirmChannel().then((channel) => work(channel.on('error', () => {})));
  try {
    return await Promise.race([done, late(PATIENCE_MS).then(() => Promise.reject(new Error('no answer')))]);
  } finally {
    await Promise.race([connection.close().catch(() => {}), late(1000)]);
    connection.connection.stream.destroy();
  }
}

/** The node of `url` leads it. */
export function declare(url, queue) {
  const options = { arguments: { 'x-queue-type': 'quorum', 'x-queue-leader-locator': 'client-local' } };
  return onChannel(url, (channel) => channel.assertQueue(queue, options));
}

export function remove(url, queue) {
  return onChannel(url, (channel) => channel.deleteQueue(queue));
}

/** The queues take turns, so that their entries alternate in the write-ahead log. */
export function publish(url, queues, from, to) {
  return onChannel(url, (channel) => {
    let isReturned = false;
    channel.on('return', () => {
      isReturned = true;
    });
    for (let number = from; number < to; number++)
      for (const queue of queues)
        channel.sendToQueue(queue, bodyOf(number), { persistent: true, mandatory: true, messageId: String(number) });
    return channel.waitForConfirms().then(() => isReturned && Promise.reject(new Error('there is no such queue')));
  });
}

export function ackFirst(url, queue) {
  return onChannel(url, async (channel) => {
    for (let count = 0; count < ACKED; count++) channel.ack(await channel.get(queue));
    await channel.checkQueue(queue);
  });
}

/** Reads the queue and acks nothing. Null if it takes no consumer. The message `SENT` tests the queue, and is not counted. */
export function read(url, queue) {
  const reading = onChannel(url, async (channel) => {
    const owed = new Set(Array.from({ length: SENT - ACKED }, (_, index) => String(ACKED + index)));
    const found = { changed: 0, again: 0 };
    let lastAt = performance.now();
    await channel.consume(queue, (message) => {
      if (!message) return;
      lastAt = performance.now();
      const id = message.properties.messageId;
      if (!message.content.equals(bodyOf(id))) found.changed++;
      if (!owed.delete(id) && Number(id) !== SENT) found.again++;
    });
    while (performance.now() - lastAt < (owed.size > 0 ? QUIET_MS : 200)) await sleep(50);
    return { ...found, missing: owed.size };
  });
  return reading.catch(() => null);
}
