// Applies each message once, though a crash between applying it and acking it brings it again. The message's id is
// stored in the same write as its effect, which is all that an inbox is. With --naive it never looks there.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, queue } from './connect.js';
import { openLedger } from './ledger.js';

const isNaive = process.argv.includes('--naive');
const orders = openLedger('orders');

connect()
  .createConsumer({ queue, queueOptions: { passive: true }, qos: { prefetchCount: 50 } }, async ({ messageId }) => {
    if (isNaive || !orders.has(messageId)) orders.add(messageId);
    // The rest of its work, after which the message is acked.
    await sleep(200);
  })
  .on('error', (error) => console.error(error.message));
