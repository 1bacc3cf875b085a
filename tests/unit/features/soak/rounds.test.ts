import { expect, test } from 'vitest';
import { huntRounds } from '../../../../src/features/soak/rounds.js';

const MINUTE = 60_000;
const ran = (seeds) => ({ runs: seeds.map((seed) => ({ seed, faults: [{}] })), skipped: [] });

/** Each round takes a minute. */
async function hunted(limits, round = ran) {
  const controller = new AbortController();
  let clock = 0;
  const run = async (seeds) => {
    clock += MINUTE;
    return round(seeds, controller);
  };
  const all = await huntRounds({ seed: 7, width: 1, ...limits }, { signal: controller.signal, now: () => clock, run });
  return [all.runs.map(({ seed }) => seed), all.troubles];
}

test.each([
  [{ seeds: 3 }, [7, 8, 9]],
  [{ seeds: 3, width: 2 }, [7, 8, 9]],
  [{ ms: 2.9 * MINUTE }, [7, 8]],
  [{ ms: 1000 }, [7]],
  [{ ms: 10 * MINUTE, seeds: 2 }, [7, 8]],
  [{ seed: 2 ** 32 - 1, seeds: 2 }, [2 ** 32 - 1, 0]],
])('%j runs the seeds %j', async (limits, seeds) => {
  expect(await hunted(limits)).toEqual([seeds, []]);
});

test('what has run is kept after an interruption or an error, which the hunt names', async () => {
  const interrupt = (seeds, controller) => {
    if (seeds[0] === 8) controller.abort();
    return ran(seeds);
  };
  expect(await hunted({ seeds: 9 }, interrupt)).toEqual([[7, 8], ['interrupted']]);
  const refuse = (seeds) => (seeds[0] === 8 ? Promise.reject(new Error('the file exists')) : ran(seeds));
  expect(await hunted({ seeds: 9 }, refuse)).toEqual([[7], ['the file exists']]);
  await expect(hunted({ seed: 8, seeds: 9 }, refuse)).rejects.toThrow('the file exists');
});

test('a seed that is skipped does not end it, and an engine that is gone does', async () => {
  const skip = (seeds) => (seeds[0] === 8 ? { runs: [], skipped: [{}], error: 'nothing could run' } : ran(seeds));
  expect(await hunted({ seeds: 3 }, skip)).toEqual([[7, 9], []]);
  const gone = (seeds) => (seeds[0] === 7 ? ran(seeds) : { runs: [], skipped: [], error: 'no engine' });
  expect(await hunted({ ms: 180 * MINUTE }, gone)).toEqual([
    [7],
    ['no engine', expect.stringContaining('ended early')],
  ]);
});
