// The real script works on a folder laid out as a node's. What it says it did is held against the bytes there.
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../../src/base/random.js';
import { fileFaults } from '../../../src/faults/files.js';
import { findProgram } from '../../../src/runtime/set-up.js';
import { FAULT_ARGS } from '../../../src/scenario/faults.js';
import { scratch } from '../scratch.js';

const RA = 'quorum/rabbit@n1';
const WAL = `${RA}/0001.wal`;
const sparse = (head, data) => Buffer.concat([head, Buffer.alloc(70_000), data, Buffer.alloc(70_000)].map(Buffer.from));
const config = (printed) => Buffer.from(`#{machine => {resource,<<"/">>,\n  queue,\n  ${printed}}}.`, 'latin1');
const FILES = {
  [WAL]: sparse('RAWA\x01', 'entries'),
  [`${RA}/2F_ORDX/config`]: config('<<"orders">>'),
  [`${RA}/2F_ORDX/0001.segment`]: sparse('RASG\0\x02\x10\0', 'of orders'),
  [`${RA}/2F_ORDX/snapshots/1_2/snapshot.dat`]: 'RASN\x01state',
  [`${RA}/2F_ORDA/config`]: config('<<"orders \\">>}\xc3\xb6">>'),
  [`${RA}/2F_ORDA/0001.segment`]: sparse('RASG\0\x02\x10\0', 'of the other'),
  [`${RA}/2F_B/config`]: config('<<230,179,\n 168>>'),
  'coordination/rabbit@n1/RABBITA/config': '#{id => {rabbit_stream_coordinator,rabbit@n1}}.',
  'coordination/rabbit@n1/RABBITA/0001.segment': 'RASG\0\x02\x10\0of the coordinator'.repeat(100),
  'coordination/rabbit@n1/RABBITB/config': '#{id => {rabbitmq_metadata,rabbit@n1}}.',
  'coordination/rabbit@n1/RABBITB/0001.segment': 'RASG\0\x02\x10\0of Khepri',
  'stream/__a_b_17/000.segment': 'OSIL\0\0\0\x01chunks',
  'stream/__a_b_1_17/000.segment': 'OSIL\0\0\0\x01chunks',
};

function nodeWith(files = FILES, name = 'n1') {
  const dir = scratch();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  const runOnVolume = ([program, ...args]) =>
    execa(program, args.with(args.indexOf('/var/lib/rabbitmq/mnesia/rabbit@n1'), dir), { reject: false });
  const read = () =>
    new Map(
      readdirSync(dir, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => join(entry.parentPath, entry.name))
        .map((path) => [relative(dir, path), readFileSync(path)]),
    );
  const changed = () => Object.keys(files).filter((path) => !read().get(path)?.equals(Buffer.from(files[path])));
  return { name, hostname: 'n1', machine: { runOnVolume }, dir, read, changed };
}

async function inject(fault, nodes, written, seed = 1) {
  const events = [];
  const args = FAULT_ARGS[fault].parse({ node: 'n1', ...written });
  const queue = args.queue && { vhost: '/', name: args.queue };
  const context = { choose: seeded(seed, 0), judgedQueues: [], record: (event) => events.push(event) };
  const proof = await fileFaults[fault].inject({ nodes: [nodes].flat(), step: 1, args, queue }, context);
  return { ...events[0], proof };
}

describe.skipIf(!findProgram('perl'))('the files of a node', () => {
  test.each([1, 2, 3])('a flip changes the bytes that it records, and only used ones (seed %i)', async (seed) => {
    const node = nodeWith();
    const { flips, size, sizeAfter } = await inject('corrupt', node, { file: 'wal', bytes: 3 }, seed);
    const [before, after] = [FILES[WAL], node.read().get(WAL)];
    const differing = [...before.keys()].filter((offset) => before[offset] !== after[offset]);
    expect(flips).toEqual(differing.map((offset) => ({ offset, before: before[offset], after: after[offset] })));
    expect(differing.filter((offset) => offset >= 70_005 && offset < 70_012)).toHaveLength(3);
    expect([size, sizeAfter, node.changed()]).toEqual([before.length, after.length, [WAL]]);
  });

  test('a truncation takes data, and not only the room behind it', async () => {
    const node = nodeWith();
    const { sizeAfter } = await inject('corrupt', node, { file: 'wal', how: 'truncate' });
    expect(node.read().get(WAL)).toHaveLength(sizeAfter);
    expect(sizeAfter).toSatisfy((size) => size >= 70_005 && size < 70_012);
  });

  test('the seed decides, and the random names of the folders do not', async () => {
    const renamed = Object.fromEntries(Object.entries(FILES).map(([path, it]) => [path.replace('ORDA', 'ORDZ'), it]));
    const hit = async (files, seed) => {
      const { queue, flips } = await inject('corrupt', nodeWith(files), { file: 'segment' }, seed);
      return `${queue.name} ${flips[0].offset}`;
    };
    const [first, again] = await Promise.all(
      [FILES, renamed].map((files) => Promise.all([1, 2, 3, 4].map((seed) => hit(files, seed)))),
    );
    expect(again).toEqual(first);
    expect(new Set(first).size).toBeGreaterThan(1);
  });

  test.each([
    ['corrupt', { file: 'segment', queue: 'orders' }, [`${RA}/2F_ORDX/0001.segment`]],
    ['corrupt', { file: 'segment', queue: 'orders ">>}ö', how: 'delete' }, [`${RA}/2F_ORDA/0001.segment`]],
    ['corrupt', { file: 'snapshot', how: 'truncate' }, [`${RA}/2F_ORDX/snapshots/1_2/snapshot.dat`]],
    ['corrupt', { file: 'metadata' }, ['coordination/rabbit@n1/RABBITB/0001.segment']],
    ['corrupt', { file: 'streamSegment', queue: 'a.b' }, ['stream/__a_b_17/000.segment']],
    ['wipeMember', { queue: '注' }, [`${RA}/2F_B/config`]],
    ['wipeMember', { queue: 'a.b.1' }, ['stream/__a_b_1_17/000.segment']],
    ['wipeMember', {}, Object.keys(FILES).filter((path) => path.startsWith('quorum/'))],
  ])('%s %j changes %j', async (fault, args, paths) => {
    const node = nodeWith();
    await inject(fault, node, args);
    expect(node.changed()).toEqual(paths);
  });

  test('beside Mnesia, the idle files of Khepri are not the metadata', async () => {
    const node = nodeWith({ ...FILES, 'schema.DAT': 'header--x' });
    await inject('corrupt', node, { file: 'metadata' });
    expect(node.changed()).toEqual(['schema.DAT']);
  });

  test.each([
    ['corrupt', { file: 'messageStore' }, {}, 'n1 has no file of the message store with data'],
    ['corrupt', { file: 'wal', how: 'delete' }, { [WAL]: sparse('RAWA\x01', '') }, 'no write-ahead log with data'],
    ['corrupt', { file: 'segment', queue: '注' }, {}, 'no segment with data for 注'],
    ['wipeMember', { queue: 'nobody' }, {}, 'n1 has no files of a member of nobody'],
    ['wipeMember', { queue: 'a.b' }, { 'stream/__a_b_18/000.index': 'x' }, 'could each be the folder of a.b'],
  ])('%s %j is refused, and changes nothing', async (fault, args, more, error) => {
    const node = nodeWith({ ...FILES, ...more });
    await expect(inject(fault, node, args)).rejects.toThrow(error);
    expect(node.changed()).toEqual([]);
  });

  test('a node that lacks the file leaves the others whole', async () => {
    const nodes = [nodeWith(), nodeWith({ other: '' }, 'n2')];
    await expect(inject('corrupt', nodes, { file: 'wal' })).rejects.toThrow('n2 has no write-ahead log');
    expect(nodes[0].changed()).toEqual([]);
  });

  test('a link does not lead out of the folder', async () => {
    const [outside, node] = [nodeWith(), nodeWith({ other: '' })];
    symlinkSync(join(outside.dir, 'quorum'), join(node.dir, 'quorum'));
    await expect(inject('corrupt', node, { file: 'wal' })).rejects.toThrow('no write-ahead log');
    expect(outside.changed()).toEqual([]);
  });
});
