// Calls an outside service for each message. No inbox can help here: a call that timed out may have succeeded. The
// message's id goes along as an idempotency key, so that the service knows a retry. With --naive there is no key.
import { connect, queue } from './connect.js';
import { openLedger } from './ledger.js';

const isNaive = process.argv.includes('--naive');
const charges = openLedger('charges');
let calls = 0;

/** The outside service. Every tenth call does its work, and its answer is lost. */
async function charge(order, idempotencyKey) {
  if (idempotencyKey === undefined || !charges.has(idempotencyKey)) charges.add(order);
  if (++calls % 10 === 0) throw new Error('the payment service timed out');
}

connect()
  .createConsumer({ queue, queueOptions: { passive: true }, qos: { prefetchCount: 50 } }, async ({ messageId }) => {
    // An error puts the message back in the queue, so the call is made again.
    await charge(messageId, isNaive ? undefined : messageId);
  })
  .on('error', (error) => console.error(error.message));
