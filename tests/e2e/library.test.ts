import { Connection } from 'rabbitmq-client';
import { expect, onTestFinished, test } from 'vitest';
import { runScenario, startCluster } from '../../dist/index.js';
import { scratch, skipWithout } from './lab.js';

test('a cluster can be partitioned, healed, killed and started from a test, and then leaves nothing', async () => {
  await skipWithout('nftables');
  const cluster = await startCluster({ config: { 'raft.adaptive_failure_detector.poll_interval': 500 } });
  onTestFinished(cluster.dispose, 60_000);
  const connection = new Connection(cluster.urls[0]).on('error', () => {});
  onTestFinished(() => connection.unsafeDestroy());
  await connection.queueDeclare({ queue: 'orders', durable: true, arguments: { 'x-queue-type': 'quorum' } });
  expect(await cluster.leader('orders')).toBe('n1');
  await expect(cluster.leader('ordres')).rejects.toThrow('no running node knows a queue "ordres"');
  await expect(cluster.start('n1')).rejects.toThrow('n1 is running');

  await cluster.partition('n1');
  expect(await cluster.leader('orders')).toMatch(/^n[23]$/);
  await cluster.heal();
  const killed = await cluster.killLeader('orders');
  expect(await cluster.leader('orders')).not.toBe(killed);
  await cluster.start(killed);
  const { origin, username, password } = new URL(cluster.nodes.find(({ node }) => node === killed).management);
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
  expect((await fetch(`${origin}/api/whoami`, { headers })).status).toBe(200);

  await cluster[Symbol.asyncDispose]();
  await expect(fetch(`${origin}/api/whoami`, { headers })).rejects.toThrow();
});

test('bad options and skipped scenarios are errors, and never a result', async () => {
  await expect(startCluster({ nodes: 9 })).rejects.toThrow('nodes: expected a whole number from 1 to 7');
  await expect(startCluster({ node: 3 })).rejects.toThrow('did you mean "nodes"');
  await expect(runScenario('cluster')).rejects.toThrow('more than one run');
  await expect(runScenario('no-delivery-limit', { out: scratch() })).rejects.toThrow('it is for RabbitMQ <4.0');
});
