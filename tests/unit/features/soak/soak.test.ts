import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { SOAK_ACTIONS } from '../../../../src/features/soak/actions.js';
import { SOAK_FAULTS, USUAL_FAULTS } from '../../../../src/features/soak/faults.js';
import { soakScenario, swarm } from '../../../../src/features/soak/schedule.js';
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
const drawn = (fields) => soakScenario({ seed: 7, ms: 600_000, nodes: 3, faults: USUAL_FAULTS, ...fields });
const textOf = ({ head, episodes }) => episodesText(head, episodes);

test('a seed gives one schedule, whatever the order of --faults, and another seed gives another', () => {
  expect(textOf(drawn({ faults: USUAL_FAULTS.toReversed() }))).toBe(textOf(drawn()));
  expect(drawn({ seed: 8 }).episodes).not.toEqual(drawn().episodes);
});

test('a schedule is a valid scenario in which each fault is repaired, and stays so when a paragraph is cut out', () => {
  const soaks = fc.record({
    seed: fc.nat(),
    ms: fc.integer({ min: 1000, max: 90_000 }),
    nodes: fc.integer({ min: 3, max: 7 }),
    faults: fc.subarray(USUAL_FAULTS, { minLength: 1 }),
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
  expect(new Set(schedule.episodes.slice(1).map(([first]) => verbOf(first)))).toEqual(new Set(USUAL_FAULTS));
  const slept = schedule.episodes.flat().reduce((sum, { sleep = '0s' }) => sum + Number.parseInt(sleep, 10), 0);
  expect(slept).toBeGreaterThan(900);
  expect(slept).toBeLessThan(1800);
  expect(parse(textOf(schedule)).outcome).toBeUndefined();
});

const faultsIn = ({ episodes }) =>
  episodes.slice(1).map((steps) => steps.find((step) => USUAL_FAULTS.includes(verbOf(step))));

test("an operator's actions come during the same faults, on a node that the fault spares", () => {
  const soaks = fc.record({
    seed: fc.nat(),
    nodes: fc.integer({ min: 3, max: 7 }),
    actions: fc.subarray(['redeclare', 'resize', 'policy', 'drain', 'rebalance'], { minLength: 1 }),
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

test('each seed draws two to four kinds, and a hundred seeds bring most pairs together', () => {
  const drawn = Array.from({ length: 100 }, (_, seed) => swarm(seed, 'faults', SOAK_FAULTS));
  expect(new Set(drawn.map(({ length }) => length))).toEqual(new Set([2, 3, 4]));
  expect(new Set(drawn.map(String)).size).toBeGreaterThan(75);
  const pairs = new Set(drawn.flatMap((kinds) => kinds.flatMap((a) => kinds.map((b) => `${a} ${b}`))));
  expect(pairs.size).toBeGreaterThan(0.9 * SOAK_FAULTS.length ** 2);
});

test('whatever is drawn, one node at most has damaged files, which others have a copy of, and no loss is excused', () => {
  const soaks = fc.record({
    seed: fc.nat(),
    nodes: fc.integer({ min: 3, max: 7 }),
    faults: fc.subarray(SOAK_FAULTS).map((some) => [...some, 'corrupt']),
    actions: fc.subarray(SOAK_ACTIONS),
    hasTinyLogs: fc.boolean(),
    hasKhepri: fc.boolean(),
  });
  const files = new Set();
  fc.assert(
    fc.property(soaks, (soak) => {
      const { steps, queues, outcome = {} } = parseScenario(textOf(drawn({ ...soak, ms: 300_000 })), 'soak.yaml');
      const fed = steps.flatMap((step) => step.publish?.to ?? []);
      expect(Object.keys(outcome).filter((queue) => fed.includes(queue))).toEqual([]);
      expect(steps.flatMap((step) => step.delete?.queue ?? []).filter((queue) => fed.includes(queue))).toEqual([]);
      // A queue that gets no messages cannot show that it lost none, which would make the soak inconclusive.
      for (const key of Object.keys(queues).filter((each) => !fed.includes(each)))
        expect([outcome[key]?.queue, outcome[key]?.lost]).toContain('any');
      // From the damage until an examination has found the wiped node whole.
      let damage = null;
      const running = new Set();
      for (const [index, step] of steps.entries()) {
        const verb = verbOf(step);
        if (step.background) running.add(step.as);
        running.delete(step.end);
        if (step.corrupt) {
          expect([damage, step.corrupt.node.length, running.size]).toEqual([null, 1, 0]);
          damage = { ...step.corrupt, isWiped: false };
          files.add(damage.file);
          if (damage.queue)
            expect([queues[damage.queue].members, soak.actions.includes('resize')]).toEqual([soak.nodes, false]);
        }
        if (!damage) continue;
        expect(['corrupt', 'wipeMember', 'kill', 'start', 'expect', 'sleep', 'examine']).toContain(verb);
        if (step.kill ?? step.start) expect(step.kill ?? step.start).toEqual(damage.node);
        if (step.start) expect(steps[index - 1].expect.available).toContain(damage.queue ?? 'orders');
        if (step.wipeMember)
          damage.isWiped =
            String([step.wipeMember.node, step.wipeMember.queue]) === String([damage.node, damage.queue]);
        if (step.examine && damage.isWiped) damage = null;
      }
      expect([damage, running.size]).toEqual([null, 0]);
    }),
    { seed: 1, numRuns: 25 },
  );
  expect(files).toEqual(new Set(['wal', 'segment', 'snapshot', 'streamSegment']));
});
