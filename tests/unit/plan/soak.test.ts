import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { SOAK_FAULTS, soakScenario } from '../../../src/plan/soak.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { episodesText } from '../../../src/scenario/write.js';

const REPAIRS = {
  kill: 'start',
  stop: 'start',
  loseMachine: 'start',
  pause: 'resume',
  isolate: 'heal',
  cut: 'heal',
  packetLoss: 'heal',
  alarm: 'relieve',
  disconnect: 'expect',
};
const verbOf = (step) => (typeof step === 'string' ? step : Object.keys(step)[0]);
const drawn = (fields) => soakScenario({ seed: 7, ms: 600_000, nodes: 3, faults: SOAK_FAULTS, ...fields });
const textOf = ({ head, episodes }) => episodesText(head, episodes);

test('a seed gives one schedule, whatever the order of --faults, and another seed gives another', () => {
  expect(textOf(drawn({ faults: SOAK_FAULTS.toReversed() }))).toBe(textOf(drawn()));
  expect(drawn({ seed: 8 }).episodes).not.toEqual(drawn().episodes);
});

test('a schedule is a valid scenario in which each fault is repaired, and stays so when a paragraph is cut out', () => {
  const soaks = fc.record({
    seed: fc.nat(),
    ms: fc.integer({ min: 1000, max: 90_000 }),
    nodes: fc.integer({ min: 3, max: 7 }),
    faults: fc.subarray(SOAK_FAULTS, { minLength: 1 }),
  });
  fc.assert(
    fc.property(soaks, (soak) => {
      const schedule = soakScenario(soak);
      const text = textOf(schedule);
      expect(parseScenario(text, 'soak.yaml').steps).toHaveLength(schedule.episodes.flat().length);
      const paragraphs = text.split('\n\n');
      expect(paragraphs).toHaveLength(schedule.episodes.length);
      expect(paragraphs.length).toBeGreaterThan(1);
      parseScenario(paragraphs.toSpliced(1, 1).join('\n\n'), 'cut.yaml');
      for (const episode of schedule.episodes.slice(1)) {
        const [fault, , repair] = episode.map(verbOf);
        expect(soak.faults).toContain(fault);
        expect(repair).toBe(REPAIRS[fault]);
        expect(episode.at(-2).expect.available).toEqual(['orders', 'legacy', 'events']);
        const hit = episode[0][fault].node ?? [episode[0][fault]].flat();
        expect(hit.length).toBeLessThan(['kill', 'pause'].includes(fault) ? soak.nodes : soak.nodes / 2);
        if (['start', 'resume', 'relieve'].includes(repair)) expect(episode[2][repair]).toEqual(hit);
      }
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('a long soak draws every fault, waits for less than its time, and excuses no loss', () => {
  const schedule = drawn({ ms: 1_800_000 });
  expect(new Set(schedule.episodes.slice(1).map(([first]) => verbOf(first)))).toEqual(new Set(SOAK_FAULTS));
  const slept = schedule.episodes.flat().reduce((sum, { sleep = '0s' }) => sum + Number.parseInt(sleep, 10), 0);
  expect(slept).toBeGreaterThan(900);
  expect(slept).toBeLessThan(1800);
  expect(parse(textOf(schedule)).outcome).toBeUndefined();
});
