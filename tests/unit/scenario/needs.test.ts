import { expect, test } from 'vitest';
import { featuresOf, needsOf } from '../../../src/scenario/needs.js';

test.each([
  ['kill', [], []],
  ['alarm', [], []],
  ['isolate', ['nftables'], []],
  ['partition', ['nftables'], []],
  ['cut', ['nftables'], []],
  ['flap', ['nftables'], []],
  ['cutClients', ['nftables'], []],
  ['loseMachine', ['nftables'], []],
  ['packetLoss', ['nftables', 'randomMatch'], []],
  ['delay', ['delay'], ['delay']],
  ['fillDisk', ['disks'], ['disks']],
  ['powerCut', ['disks', 'nftables'], ['disks']],
])('%s takes %j of the engine, and a cluster of its own for %j', (verb, features, needs) => {
  const scenario = { steps: [{ [verb]: 'n1' }] };
  expect([featuresOf(scenario), needsOf(scenario)]).toEqual([features, needs]);
});
