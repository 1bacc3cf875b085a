import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Connection } from 'rabbitmq-client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runScenario, startCluster } from '../../dist/index.js';
import { packagePath } from '../../src/base/package.js';
import { faultsOf, scratch, skipWithout } from './lab.js';

describe("a test's own cluster", () => {
  let cluster = null;
  beforeAll(async () => {
    cluster = await startCluster({
      config: { 'raft.adaptive_failure_detector.poll_interval': 500 },
      like: packagePath('tests', 'fixtures', 'definitions', 'library.json'),
      prepareFor: ['delay'],
    });
  }, 300_000);
  afterAll(() => cluster?.dispose(), 60_000);

  test('can be partitioned, healed, killed and started', async () => {
    await skipWithout('nftables');
    const connection = new Connection(cluster.urls[0]).on('error', () => {});
    onTestFinished(() => connection.unsafeDestroy());
    await connection.queueDeclare({ queue: 'orders', durable: true, arguments: { 'x-queue-type': 'quorum' } });
    expect(await cluster.leader('orders')).toBe('n1');
    await expect(cluster.leader('ordres')).rejects.toThrow('no running node knows a queue "ordres"');
    await expect(cluster.start('n1')).rejects.toThrow('n1 is running');

    await expect(cluster.fault({ corrupt: { node: 'n1', file: 'wal' } })).rejects.toThrow('n1 is running');
    await expect(cluster.fault({ killProcess: { node: 'n1', process: 'streamCoordinator' } })).rejects.toThrow(
      'no rabbit_stream_coordinator runs on n1',
    );

    await cluster.partition('n1');
    expect(await cluster.leader('orders')).toMatch(/^n[23]$/);
    await cluster.heal();
    const killed = await cluster.killLeader('orders');
    expect(await cluster.leader('orders')).not.toBe(killed);
    const { proof } = await cluster.fault({ wipeMember: { node: killed, queue: 'orders' } });
    expect(proof).toMatch(/quorum\/rabbit@n\d\/2F_ORD\w+ of [\d,]+ bytes is gone$/);
    await cluster.start(killed);
    const { origin, username, password } = new URL(cluster.nodes.find(({ node }) => node === killed).management);
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
    expect((await fetch(`${origin}/api/whoami`, { headers })).status).toBe(200);
    // The log has both of the node's lives.
    expect((await cluster.logs(killed)).match(/^n\d \| .*Starting RabbitMQ/gm)).toHaveLength(2);
  });

  test("has the team's queues, and undoes one fault of two, once", async () => {
    await skipWithout('nftables');
    await skipWithout('delay');
    const leader = await cluster.leader('invoices', 'billing');
    const cut = await cluster.fault({ cutClients: { leader: 'invoices' } }, 'billing');
    expect(cut.nodes).toEqual([leader]);
    const delay = await cluster.fault({ delay: { from: 'n1', to: 'n2', by: '5ms' } });
    expect(await cut.undo()).toBe(true);
    expect(await faultsOf(cluster)).toEqual([['delay'], ['delay'], []]);
    expect(await delay.undo()).toBe(true);

    await cluster.fault({ cutClients: leader });
    expect(await cut.undo()).toBe(false);
    expect((await faultsOf(cluster)).flat()).toEqual(['cutClients']);
    await cluster.fault('heal');
    expect(await faultsOf(cluster)).toEqual([[], [], []]);
  });

  test('refuses a fault that is misspelt, or that it was not made for', async () => {
    await expect(cluster.fault({ kil: 'n1' })).rejects.toThrow('did you mean "kill"');
    await expect(cluster.fault({ sleep: '1s' })).rejects.toThrow('unknown fault "sleep"');
    await expect(cluster.fault({ packetLoss: { node: 'n1', percent: 100 } })).rejects.toThrow('from 1 to 99');
    await expect(cluster.fault({ heal: 'cut' })).rejects.toThrow('"undo"');
    await expect(cluster.logs('n4')).rejects.toThrow('no node n4');
    await skipWithout('disks');
    await expect(cluster.fault({ fillDisk: 'n1' })).rejects.toThrow('"prepareFor"');
  });

  test('is gone once it is disposed of', async () => {
    const { origin } = new URL(cluster.nodes[0].management);
    expect((await fetch(`${origin}/api/whoami`)).status).toBe(401);
    await cluster[Symbol.asyncDispose]();
    await expect(fetch(`${origin}/api/whoami`)).rejects.toThrow();
  });
});

test('bad options and skipped scenarios are errors, and never a result', async () => {
  await expect(startCluster({ nodes: 9 })).rejects.toThrow('nodes: expected a whole number from 1 to 7');
  await expect(startCluster({ node: 3 })).rejects.toThrow('did you mean "nodes"');
  await expect(startCluster({ prepareFor: ['powercut'] })).rejects.toThrow('did you mean "powerCut"');
  await expect(startCluster({ like: 3 })).rejects.toThrow('like: expected a file or a list of files');
  const conf = join(scratch(), 'rabbitmq.conf');
  writeFileSync(conf, 'heartbeat 30\n');
  await expect(startCluster({ like: conf })).rejects.toThrow('rabbitmq.conf:1:1');
  await expect(runScenario('cluster')).rejects.toThrow('more than one run');
  await expect(runScenario('no-delivery-limit', { out: scratch() })).rejects.toThrow('it is for RabbitMQ <4.0');
});
