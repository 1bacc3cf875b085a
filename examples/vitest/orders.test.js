import { startCluster } from 'quorum-lab';
import { Connection } from 'rabbitmq-client';
import { expect, onTestFinished, test } from 'vitest';

test('an order outlives the leader of its queue', { timeout: 600_000 }, async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.dispose, 60_000);
  const [first, second] = cluster.urls.slice(0, 2).map((url) => new Connection(url).on('error', () => {}));
  await first.queueDeclare({ queue: 'orders', durable: true, arguments: { 'x-queue-type': 'quorum' } });
  await first.createPublisher({ confirm: true }).send('orders', 'order 1');

  const killed = await cluster.killLeader('orders');
  expect(await cluster.leader('orders')).not.toBe(killed);
  expect((await second.basicGet({ queue: 'orders', noAck: true })).body).toBe('order 1');
  for (const connection of [first, second]) connection.unsafeDestroy();
});
