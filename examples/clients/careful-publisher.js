// Takes a message to be sent only once the broker confirms it, and otherwise sends it again under the same id.
// A confirm that is late or lost then makes a duplicate, which the consumer must expect.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, queue } from './connect.js';

const PATIENCE_MS = 1000;
const publisher = connect().createPublisher({ confirm: true });

async function isConfirmed(messageId) {
  const confirm = publisher.send({ routingKey: queue, messageId, durable: true }, 'an order').then(
    () => true,
    () => sleep(100, false),
  );
  // A confirm has no deadline of its own, and can stay away for ever.
  return Promise.race([confirm, sleep(PATIENCE_MS, false)]);
}

for (;;) {
  const messageId = randomUUID();
  while (!(await isConfirmed(messageId))) console.error(`no confirm of ${messageId}, so it is sent again`);
  console.log(`sent ${messageId}`);
  await sleep(10);
}
