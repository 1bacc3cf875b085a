import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { readLike } from '../../../src/definitions/like.js';

const FILES = ['definitions.json', 'rabbitmq.conf'].map((name) => packagePath('tests', 'fixtures', 'game-day', name));

function like(contents, cluster = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'like-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = contents.map((content, index) => {
    writeFileSync(join(folder, String(index)), typeof content === 'string' ? content : JSON.stringify(content));
    return join(folder, String(index));
  });
  return readLike(files, { rabbitmq: '4.2.5', ...cluster });
}

test('the files are told apart by content, and no secret or link is kept', () => {
  const read = readLike(FILES, { rabbitmq: '4.2.5' });
  expect(readLike(FILES.toReversed(), { rabbitmq: '4.2.5' })).toEqual(read);
  expect(JSON.stringify(read)).not.toMatch(/hunter2|localhost/);
  expect(read.config).toEqual({ consumer_timeout: '900000' });
  expect(read.topology.parameters).toEqual([]);
  expect(read.topology.policies[0].definition).toEqual({ 'max-length': 100_000 });
  expect(read.topology.queues[0].arguments).toEqual({ 'x-queue-type': 'quorum', 'x-delivery-limit': 5 });
});

test('a service can declare its queues again as it does at home', () => {
  const args = { 'x-expires': 1000, 'x-queue-leader-locator': 'balanced', 'x-quorum-initial-group-size': 5 };
  const { topology } = like([{ queues: [{ name: 'q', arguments: args }] }, 'default_queue_type = quorum']);
  expect(topology.vhosts).toEqual([{ name: '/', metadata: { default_queue_type: 'quorum' } }]);
  expect(topology.queues[0].arguments).toEqual({ ...args, 'x-queue-type': 'quorum' });
});

test("a plugin's exchange and its bindings come only with the plugin", () => {
  const definitions = {
    queues: [{ name: 'q' }],
    exchanges: [{ name: 'x', type: 'x-consistent-hash' }],
    bindings: [{ source: 'x', destination: 'q', destination_type: 'queue', routing_key: '1' }],
  };
  expect(like([definitions])).toMatchObject({
    topology: { exchanges: [], bindings: [] },
    dropped: [{ what: 'exchange' }, { what: 'binding' }],
  });
  expect(like([definitions], { plugins: ['rabbitmq_consistent_hash_exchange'] })).toMatchObject({
    topology: { exchanges: [{ name: 'x' }], bindings: [{ source: 'x' }] },
    dropped: [],
  });
});

test('the number of nodes is the one asked for, or else that of rabbitmq.conf', () => {
  const conf = 'cluster_formation.target_cluster_size_hint = 5';
  expect([like([]), like([conf]), like([conf], { nodes: 1 })].map(({ nodes }) => nodes)).toEqual([3, 5, 1]);
});

test.each([
  [['{ "queues": [ }'], /:1:\d+:/],
  [['cluster_formation.target_cluster_size_hint = 9'], 'the limit is 7'],
  [[{ queues: Array.from({ length: 1001 }, (_, index) => ({ name: `q${index}` })) }], 'the limit is 1,000'],
])('bad files are refused (%#)', (contents, reason) => {
  expect(() => like(contents)).toThrow(reason);
});
