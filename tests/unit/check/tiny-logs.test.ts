import { expect, test } from 'vitest';
import { settingsFor } from '../../../src/cluster/settings.js';
import { settingWarnings } from '../../../src/definitions/scenario-settings.js';
import { TESTED_VERSIONS } from '../../../src/rabbitmq/versions.js';
import { check, History } from './history.js';

const NONE = { rollOvers: 0, segments: 0, snapshots: 0, installs: 0 };
const BUSY = { rollOvers: 10, segments: 30, snapshots: 8, installs: 0 };

/** Each reading is n1's, 30 s after the last. */
function judged(...readings) {
  const h = new History({ cluster: { logs: 'tiny' } });
  const orders = h.publish().confirmed();
  for (const [life, work, segmentFiles = 2] of readings)
    h.wait(30_000).add({ type: 'logWork', node: 'n1', life, work, segmentFiles });
  const result = h.finish({ orders });
  return { ...check(result, 'logs'), run: result.verdict };
}

test.each([
  ['nothing was read', [], 'could not read'],
  [
    'nothing rolled over',
    [
      [1, NONE],
      [1, { ...BUSY, rollOvers: 0 }],
    ],
    'no roll-over,',
  ],
  [
    'no snapshot was taken',
    [
      [1, NONE],
      [1, { ...BUSY, snapshots: 0 }],
    ],
    'no snapshot,',
  ],
  [
    'every segment is still there',
    [
      [1, NONE],
      [1, BUSY, 31],
    ],
    'no compaction,',
  ],
  [
    'Ra counted no compaction',
    [
      [1, NONE],
      [1, { ...BUSY, compactions: 0 }],
    ],
    'no compaction,',
  ],
  [
    'an earlier run on the cluster did it all',
    [
      [1, BUSY],
      [1, BUSY],
    ],
    'no roll-over, snapshot or compaction',
  ],
])('a run with tiny logs does not pass if %s', (_, readings, words) => {
  expect(judged(...readings)).toMatchObject({ run: 'inconclusive', detail: expect.stringContaining(words) });
});

test('the counts add up over the lives of a broker, and a member that counts anew takes nothing away', () => {
  const { run, evidence } = judged([1, NONE], [1, BUSY], [2, BUSY], [2, { ...BUSY, rollOvers: 15, snapshots: 1 }]);
  expect([run, evidence]).toMatchObject(['pass', { rollOvers: 25, segments: 60, snapshots: 16 }]);
});

test.each(TESTED_VERSIONS)('the audit knows %s to boot with the settings for tiny logs', (rabbitmq) => {
  const usual = settingsFor({ nodes: 1, rabbitmq });
  const own = Object.entries(settingsFor({ nodes: 1, rabbitmq, logs: 'tiny' })).filter(([key]) => !(key in usual));
  expect(own).toHaveLength(2);
  expect(settingWarnings({ cluster: { config: Object.fromEntries(own) }, steps: [] }, rabbitmq)).toEqual([]);
});
