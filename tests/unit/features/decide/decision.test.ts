import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { decide as command } from '../../../../src/features/decide/cli/decide.js';
import { wantedTrials, weighOptions } from '../../../../src/features/decide/decision.js';
import { renderAdr } from '../../../../src/features/decide/report/adr.js';
import { parseRequirements } from '../../../../src/features/decide/requirements.js';
import { HAZARDS } from '../../../../src/features/decide/requirements-schema.js';
import { faultTrial, priceTrial } from '../../../../src/features/decide/trials.js';
import { History } from '../../check/history.js';
import { scratch } from '../../scratch.js';
import { failover, judged, save, times } from '../../stats/runs.js';

const OPTIONS = { three: { type: 'quorum' }, five: { type: 'quorum', nodes: 5, members: 5 } };
const written = (fields) =>
  JSON.stringify({ title: 'T', requirements: [{ survive: 'crash', maxStall: '5s' }], options: OPTIONS, ...fields });
const fileOf = (fields) => parseRequirements(written(fields), 'needs.yaml');

function evidence(file, option, count, history = {}, changes = {}) {
  const { scenario } = faultTrial(file, option, file.requirements[0]);
  const made = history instanceof History ? history : failover(history);
  return times(count, () => ({ scenario, result: { ...judged(made), ...changes } }));
}

function standing(runs, file = fileOf()) {
  return weighOptions(file, runs).candidates[0].standing;
}

describe('a requirement', () => {
  const file = fileOf();
  const good = (count) => evidence(file, 'three', count);
  const unlike = (runs) => runs.map((each) => ({ ...each, isUnlike: true }));
  const moved = { elections: [{ queue: 'orders', from: 'n1', to: 'n2', fromTerm: 1, toTerm: 2, at: 0 }] };

  test.each([
    ['three clean runs', 'met', () => good(3)],
    ['two', 'too thin', () => good(2)],
    ['one and its copies', 'too thin', () => Array(3).fill(good(1)[0])],
    ['one loss among clean runs', 'not met', () => [...good(5), ...evidence(file, 'three', 1, { lose: 1 })]],
    ['one long stall among them', 'not met', () => [...good(5), ...evidence(file, 'three', 1, { stall: 5100 })]],
    ['stalls that the lab may have caused', 'too thin', () => evidence(file, 'three', 3, { stall: 6000, lag: 3000 })],
    ['faults that missed the leader', 'too thin', () => evidence(file, 'three', 3, {}, moved)],
    ['a loss to such a fault', 'not met', () => [...good(3), ...evidence(file, 'three', 1, { lose: 1 }, moved)]],
    ['runs that broke off', 'too thin', () => evidence(file, 'three', 3, {}, { checks: [] })],
    ['runs with no stall measured', 'too thin', () => evidence(file, 'three', 3, {}, { stalls: [] })],
    ['clean runs with other jobs', 'too thin', () => unlike(good(3))],
    ['a long stall with other jobs', 'met', () => [...good(3), ...unlike(evidence(file, 'three', 1, { stall: 9000 }))]],
    ['a loss with other jobs', 'not met', () => [...good(3), ...unlike(evidence(file, 'three', 1, { lose: 1 }))]],
    ["another design's runs", 'too thin', () => evidence(file, 'five', 3)],
  ])('with %s is %s', (_, wanted, runs) => {
    expect(standing(runs())).toBe(wanted);
  });

  test('is not met by a run in which a longer stall could hide behind a lag', () => {
    const history = new History();
    const publisher = history.publish({ via: 'n2' });
    history.kill('n1');
    const first = publisher.send();
    history.wait(300);
    publisher.answer(first);
    const second = publisher.send();
    history.lag(20_000).wait(100);
    history.drain({ orders: [first, publisher.answer(second)] });
    expect(standing(evidence(file, 'three', 3, history))).toBe('too thin');
  });

  test.each([
    ['unreadable', 'not met'],
    ['gone', 'not met'],
    ['unknown', 'too thin'],
  ])('on loss alone, with a queue that is %s, is %s', (state, wanted) => {
    const lossOnly = fileOf({ requirements: [{ survive: 'crash' }] });
    const history = new History();
    history.publish().confirmed(5);
    history.kill('n1').drain({ orders: state });
    expect(standing(evidence(lossOnly, 'three', 3, history), lossOnly)).toBe(wanted);
  });

  test('is not met by a design whose only disk is gone, though no node is left to ask', () => {
    const lone = fileOf({ requirements: [{ survive: 'diskLoss' }], options: { one: { nodes: 1 } } });
    const history = new History();
    history.publish().confirmed(5);
    history.fault('destroy', 'n1').drain({ orders: 'unknown' });
    expect(standing(evidence(lone, 'one', 1, history), lone)).toBe('not met');
  });

  test('tolerates just as much loss as it says', () => {
    const lenient = fileOf({ requirements: [{ survive: 'crash', maxLost: 2 }] });
    const losing = (lose) => standing(evidence(lenient, 'three', 3, { lose }), lenient);
    expect([losing(2), losing(3)]).toEqual(['met', 'not met']);
  });

  test('with a new stall limit or option name reuses the runs, and with a new workload does not', () => {
    expect(standing(good(3), fileOf({ requirements: [{ survive: 'crash', maxStall: '200ms' }] }))).toBe('not met');
    expect(standing(good(3), fileOf({ options: { renamed: OPTIONS.three } }))).toBe('met');
    expect(standing(good(3), fileOf({ workload: { rate: 500 } }))).toBe('too thin');
    expect(standing(good(3), fileOf({ rabbitmq: '4.1.3' }))).toBe('too thin');
  });
});

describe('the decision', () => {
  const file = fileOf();
  const runs = { met: [3, {}], broken: [1, { lose: 1 }], thin: [1, {}] };

  test.each([
    ['met', 'met', 'decided', 'three', 'Chosen option: "three"'],
    ['met', 'thin', 'decided', 'three', 'whether "five" qualifies'],
    ['broken', 'met', 'decided', 'five', 'is the only one'],
    ['thin', 'met', 'open', null, 'too thin to decide'],
    ['broken', 'thin', 'open', null, 'too thin to decide'],
    ['broken', 'broken', 'none qualifies', null, 'No option qualifies'],
  ])('with the cheaper option %s and the dearer %s is %s', (three, five, outcome, chosen, sentence) => {
    const decision = weighOptions(file, [
      ...evidence(file, 'three', ...runs[three]),
      ...evidence(file, 'five', ...runs[five]),
    ]);
    expect(decision).toMatchObject({ outcome, chosen });
    expect(renderAdr(file, decision, 'decide')).toContain(sentence);
  });

  test('asks only for runs that could change the record', () => {
    const names = wantedTrials(weighOptions(file, evidence(file, 'three', 3))).map(({ scenario }) => scenario.name);
    expect(names).toEqual(['three-price', 'five-crash', 'five-price']);
  });

  test('gives the worst run, cites each, and owns up to those that did not count', () => {
    const sound = [300, 4500, 400].flatMap((stall) => evidence(file, 'three', 1, { stall }));
    const adr = renderAdr(
      file,
      weighOptions(file, [...sound, ...evidence(file, 'three', 1, {}, { checks: [] })]),
      'decide',
    );
    expect(adr).toContain('stall 4,500 ms at worst, median 400 ms; 3 runs, and 1 that did not count (R1, R2, R3)');
    expect(adr).toContain(`| R2 | ${sound[1].result.dir} | ${sound[1].result.seed} | 0 of 20 lost, stall 4,500 ms |`);
    expect(adr).toMatch(/The margin is narrow/);
    expect(adr).toMatch(/1 run of the chosen option did not count/);
  });

  test("keeps the user's text as text", () => {
    const text = '<b>x</b> | [a](b) `c`\n# d';
    const hostile = fileOf({ title: text, context: text, options: { '<b>|[a](b)': { description: text } } });
    const adr = renderAdr(hostile, weighOptions(hostile, []), 'decide ```');
    expect(adr).not.toMatch(/(?<!\\)<b|(?<!\\)\[a|^# d/m);
    expect(adr).toContain('| Requirement | \\<b\\>\\|\\[a\\](b) |');
    expect(adr).toContain('````sh\ndecide ```\n````');
  });
});

describe('the worst case', () => {
  const zones = { small: 'n1', a: ['n2', 'n3'], b: ['n4', 'n5'] };

  test.each([
    ['zoneLoss', { members: 3 }, ['n2', 'n3', 'n4'], ['n2', 'n3']],
    ['zoneLoss', { members: ['n1', 'n4', 'n5'] }, ['n4', 'n5', 'n1'], ['n4', 'n5']],
    ['zoneLoss', { members: ['n1', 'n3', 'n5'] }, ['n3', 'n1', 'n5'], ['n2', 'n3']],
    ['twoMachines', { members: ['n1', 'n3', 'n5'] }, ['n3', 'n1', 'n5'], ['n3', 'n1']],
    ['crash', { members: 3 }, ['n2', 'n3', 'n4'], ['n2']],
  ])('of %s for %j has the members %j and hits %j', (survive, option, members, victims) => {
    const file = fileOf({ requirements: [{ survive }], options: { it: { nodes: 5, zones, ...option } } });
    const trial = faultTrial(file, 'it', file.requirements[0]);
    const { queues, steps } = parse(trial.text);
    expect([queues.orders.members, queues.orders.node, trial.victims]).toEqual([members, members[0], victims]);
    expect([Object.values(steps[2])[0]].flat()).toEqual(victims);
    expect([steps[0].publish.via].flat().filter((node) => victims.includes(node))).toEqual([]);
  });

  test.each(HAZARDS)('of %s can be run on every kind of design, and hits its leader', (survive) => {
    for (const type of ['classic', 'quorum', 'stream']) {
      for (const cluster of [
        { nodes: 1, zones: { a: 'n1' } },
        { nodes: 5, zones },
      ]) {
        const file = fileOf({ requirements: [{ survive }], options: { it: { type, ...cluster } } });
        const { victims, scenario } = faultTrial(file, 'it', file.requirements[0]);
        expect(victims).toContain(scenario.queues.orders.node);
        expect(priceTrial(file, 'it').victims).toEqual([]);
      }
    }
  });

  test('lasts longer than the stall allowed, and stakes more than the loss allowed', () => {
    const file = fileOf({ requirements: [{ survive: 'crash', maxStall: '2m', maxLost: 10_000 }] });
    const { steps } = parse(faultTrial(file, 'three', file.requirements[0]).text);
    expect([steps[1].sleep, steps[3].expect.within]).toEqual(['100s', '125s']);
  });
});

test.each([
  [{ requirements: [{ survive: 'crsh' }] }, /crash/],
  [{ requirements: [{ survive: 'zoneLoss' }] }, /needs the zones/],
  [{ options: { it: { members: 5 } } }, /raise "nodes"/],
  [{ options: { it: { members: ['n1', 'n1', 'n2'] } } }, /once|twice/],
  [{ options: { it: { type: 'classic', members: 3 } } }, /one node/],
  [{ options: { it: { zones: { a: 'n1' } } } }, /exactly one zone/],
  [{ options: {} }, /at least one option/],
])('the requirements %j are refused', (fields, message) => {
  expect(() => fileOf(fields)).toThrow(message);
});

describe('the command', () => {
  function prepared() {
    const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    onTestFinished(() => stdout.mockRestore());
    const dir = scratch();
    const source = join(dir, 'needs.yaml');
    writeFileSync(source, written({ runs: 2, options: { three: OPTIONS.three } }));
    const file = fileOf();
    const { steps, ...head } = parse(faultTrial(file, 'three', file.requirements[0]).text);
    const saveRun = (name, environment) => {
      const history = new History(head);
      const publisher = history.publish(steps[0].publish);
      history.step(steps[1]);
      const ids = publisher.confirmed(2);
      history.kill('n1');
      history.step(steps[3], () => ids.push(...publisher.confirmed(2))).step(steps[4]);
      const events = history.drain({ orders: ids }).events;
      events.find(({ type }) => type === 'publisher').via = 'n2';
      save(join(dir, 'saved', name), history, environment);
    };
    const decided = (flags) =>
      command(source, { run: false, out: join(dir, 'out'), from: [join(dir, 'saved')], ...flags });
    return { dir, source, saveRun, decided };
  }

  test('does not reuse runs that shared the machine', async () => {
    const { saveRun, decided } = prepared();
    for (const name of ['a', 'b']) saveRun(name, { jobs: 2 });
    expect(await decided()).toBe(3);
  });

  test('reuses saved runs, but not their copies, nor those of another image', async () => {
    const { dir, saveRun, decided } = prepared();
    saveRun('a');
    cpSync(join(dir, 'saved', 'a'), join(dir, 'saved', 'copy'), { recursive: true });
    expect(await decided()).toBe(3);
    saveRun('b');
    expect(await decided({ image: 'ours:{version}' })).toBe(3);
    expect(await decided()).toBe(0);
    expect(readFileSync(join(dir, 'out', 'decision.md'), 'utf8')).toContain('Chosen option: "three"');
  });

  test('does not write the record over the requirements, or a folder', async () => {
    const { dir, source, decided } = prepared();
    await expect(decided({ adr: source })).rejects.toThrow(/holds the requirements/);
    await expect(decided({ adr: dir })).rejects.toThrow(/is a folder/);
    await expect(decided({ adr: join(source, 'adr.md') })).rejects.toThrow(/is a file.*--adr/);
  });
});
