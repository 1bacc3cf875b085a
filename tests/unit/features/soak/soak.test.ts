import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { SOAK_ACTIONS } from '../../../../src/features/soak/actions.js';
import { SOAK_FAULTS, soakScenario } from '../../../../src/features/soak/schedule.js';
import { parseScenario } from '../../../../src/scenario/parse.js';
import { episodesText } from '../../../../src/scenario/write.js';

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
        const [fault, , repair] = episode.filter((step) => !step.examine).map(verbOf);
        expect(episode.at(-3)).toEqual({ examine: 'cluster' });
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

test('the flags of the first release give the schedule that they gave then', () => {
  const released = readFileSync(new URL('../../../fixtures/soak-7.yaml', import.meta.url), 'utf8');
  const { steps, ...head } = parse(textOf(drawn()));
  expect({ ...head, steps: steps.filter((step) => !step.examine) }).toEqual(parse(released));
});

const faultsIn = ({ episodes }) =>
  episodes.slice(1).map((steps) => steps.find((step) => SOAK_FAULTS.includes(verbOf(step))));

test("an operator's actions come during the same faults, on a node that the fault spares", () => {
  const soaks = fc.record({
    seed: fc.nat(),
    nodes: fc.integer({ min: 3, max: 7 }),
    actions: fc.subarray(SOAK_ACTIONS, { minLength: 1 }),
  });
  fc.assert(
    fc.property(soaks, ({ actions, ...soak }) => {
      const schedule = drawn({ ...soak, actions, ms: 200_000 });
      const faults = faultsIn(schedule);
      expect(faults).toEqual(faultsIn(drawn(soak)).slice(0, faults.length));
      const paragraphs = textOf(schedule).split('\n\n');
      expect(parseScenario(paragraphs.toSpliced(1, 1).join('\n\n'), 'cut.yaml').outcome).toBeUndefined();
      for (const [index, fault] of faults.entries()) {
        const args = Object.values(fault)[0];
        const hit = [args.node ?? (args.from ? [args.from, args.to] : args)].flat();
        const workedOn = schedule.episodes[index + 1].flatMap((step) => step.ctl?.node ?? []);
        expect(workedOn.length > 0).toBe(args.from !== undefined || hit.length < soak.nodes / 2);
        expect(workedOn.filter((node) => hit.includes(node))).toEqual([]);
      }
    }),
    { seed: 1, numRuns: 20 },
  );
});

test('--upgrade-to upgrades each node once, however short the soak, and then enables the feature flags', () => {
  for (const ms of [1000, 600_000]) {
    const schedule = drawn({ ms, upgradeTo: '4.3' });
    const steps = parseScenario(textOf(schedule), 'soak.yaml').steps;
    expect(steps.flatMap((step) => step.upgrade?.node ?? []).sort()).toEqual(['n1', 'n2', 'n3']);
    expect(steps.filter((step) => step.upgrade || step.ctl).at(-1).ctl.run).toContain('enable_feature_flag');
  }
});
