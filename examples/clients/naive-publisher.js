// Takes a message to be sent once it is written to the socket. It reconnects, and it still loses messages.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, queue } from './connect.js';

const publisher = connect().createPublisher({ confirm: false });

for (;;) {
  const messageId = randomUUID();
  await publisher.send({ routingKey: queue, messageId, durable: true }, 'an order').then(
    () => console.log(`sent ${messageId}`),
    (error) => console.error(error.message),
  );
  await sleep(10);
}
