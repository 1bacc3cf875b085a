import { expect, test } from 'vitest';
import { needsOf } from '../../../src/scenario/needs.js';

test.each([
  [['kill', 'alarm', 'blip', 'drain'], []],
  [['isolate', 'partition', 'cut', 'flap', 'cutClients', 'loseMachine'], ['nftables']],
  [['packetLoss'], ['nftables', 'randomMatch']],
  [['delay'], ['delay']],
  [['fillDisk', 'stallDisk'], ['disks']],
  [['powerCut'], ['disks', 'nftables']],
  [['outOfMemory'], ['memoryLimit']],
  [['starveCpu'], ['cpuQuota']],
])('each of %j takes %j of the runtime', (verbs, needs) => {
  for (const verb of verbs) expect(needsOf({ steps: [{ [verb]: 'n1' }] })).toEqual(needs);
});
