// Rascal as its README uses it, or with the argument "safe", with the settings that it needs.
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import rascal from 'rascal';

const isSafe = process.argv[2] === 'safe';
const retry = isSafe ? { retry: { max: 2000 } } : {};
const vhost = {
  connection: { url: process.env.AMQP_URL, ...retry },
  exchanges: ['shop'],
  queues: { orders: isSafe ? { options: { arguments: { 'x-queue-type': 'quorum' } } } : {} },
  bindings: ['shop[orders.new] -> orders'],
  publications: { order: { exchange: 'shop', routingKey: 'orders.new' } },
  subscriptions: { orders: { queue: 'orders', ...retry } },
};

/** A broker has one connection to each vhost. */
async function connect() {
  const broker = await rascal.BrokerAsPromised.create(rascal.withDefaultConfig({ vhosts: { shop: vhost } }));
  return broker.on('error', console.error);
}
const first = await connect();
const second = isSafe ? await connect() : first;

const subscription = await first.subscribe('orders');
subscription.on('message', (_message, _content, ackOrNack) => ackOrNack()).on('error', console.error);

async function send(id) {
  try {
    const publication = await second.publish('order', { id }, { options: { messageId: id } });
    await new Promise((resolve, reject) => publication.on('success', resolve).on('error', reject));
  } catch (error) {
    console.error(error.message);
    if (isSafe) await setTimeout(500, id).then(send);
  }
}
setInterval(() => send(randomUUID()), 50);
