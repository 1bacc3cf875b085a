import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startCluster } from '../../dist/index.js';
import { scratch } from './lab.js';

const definitionsFor = (vhost) => ({
  vhosts: [{ name: vhost }],
  exchanges: [
    { vhost, name: 'inner', type: 'topic', durable: true, auto_delete: false, internal: true, arguments: {} },
  ],
});

test('a service finds on a cluster "like" its files what it would after the broker had imported them itself', async () => {
  const like = join(scratch(), 'definitions.json');
  writeFileSync(like, JSON.stringify(definitionsFor('translated')));
  await using cluster = await startCluster({ nodes: 1, like });
  const { origin, username, password } = new URL(cluster.nodes[0].management);
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' };
  const call = (method, path, body) => fetch(`${origin}/api/${path}`, { method, headers, body: JSON.stringify(body) });
  const permissions = [{ user: username, vhost: 'imported', configure: '.*', write: '.*', read: '.*' }];
  expect((await call('POST', 'definitions', { ...definitionsFor('imported'), permissions })).ok).toBe(true);

  for (const vhost of ['imported', 'translated']) {
    const declares = async (internal) =>
      (await call('PUT', `exchanges/${vhost}/inner`, { type: 'topic', durable: true, internal })).ok;
    expect([await declares(true), await declares(false)], vhost).toEqual([true, false]);
    const message = { properties: {}, routing_key: 'a', payload: '', payload_encoding: 'string' };
    expect(await (await call('POST', `exchanges/${vhost}/inner/publish`, message)).text()).toContain(
      'internal exchange',
    );
  }
});
