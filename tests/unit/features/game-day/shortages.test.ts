import { expect, test, vi } from 'vitest';
import { resourceFaults } from '../../../../src/faults/resources.js';

vi.mock('../../../../src/cluster/alarms.js', async (original) => ({
  ...(await original()),
  movedLimits: async (node) => node.moved,
  restoreLimits: async (node, resources) =>
    Object.assign(node, { moved: node.moved.filter((each) => !resources.includes(each)) }),
  alarmsKnownTo: async (node) => [...node.moved, ...(node.isFull ? ['disk'] : [])].map((each) => `${each} rabbit@n1`),
}));

function short(moved, isFull) {
  const node = { name: 'n1', hostname: 'n1', state: 'running', moved, isFull };
  node.disk = {
    isFilled: async () => node.isFull,
    free: async () => Object.assign(node, { isFull: false }) && 'freed',
  };
  node.machine = { disk: node.disk };
  const cluster = { peersOf: () => [node] };
  return [node, { cluster, signal: AbortSignal.timeout(2000) }];
}

test.each([
  ['fillDisk', 'memory', { moved: ['memory'], isFull: false }],
  ['fillDisk', 'disk', { moved: ['disk'], isFull: false }],
  ['alarm', 'memory', { moved: [], isFull: true }],
  ['alarm', 'disk', { moved: [], isFull: true }],
])('undoing %s leaves the other fault of a node with a %s alarm and a full disk', async (fault, resource, left) => {
  const [node, context] = short([resource], true);
  await resourceFaults[fault].undo(node, context);
  expect(node).toMatchObject(left);
});

test('undoing one of two alarms leaves the other, and nothing of itself', async () => {
  const [node, context] = short(['memory', 'disk'], false);
  const [memory, disk] = ['memory', 'disk'].map((resource) => ({ args: { resource } }));
  await resourceFaults.alarm.undo(node, context, memory);
  const areActive = [memory, disk, undefined].map((only) => resourceFaults.alarm.isActive(node, context, only));
  expect(await Promise.all(areActive)).toEqual([false, true, true]);
});
