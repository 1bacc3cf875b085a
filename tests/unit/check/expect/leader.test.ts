import { describe, expect, test } from 'vitest';
import { History } from '../history.js';

describe('newLeader within 5s of killing n1, which led in term 3', () => {
  const it = { newLeader: 'orders', within: '5s' };

  test.each([
    ['another node logs a win in time', 'pass', (h) => h.wait(4990).elected('n2', 4)],
    ['a survey finds another leader in time', 'pass', (h) => h.wait(100).survey('n3', 9)],
    ['the win is logged too late', 'fail', (h) => h.wait(5010).elected('n2', 4)],
    ['nobody leads at the deadline', 'fail', (h) => h.wait(5010).survey()],
    ['the same node wins again', 'fail', (h) => h.elected('n1', 4).wait(5010).survey('n1', 4)],
    ['another node claims the old term', 'fail', (h) => h.survey('n2', 3).wait(5010).survey('n2', 3)],
    ['only the old leader is silent', 'fail', (h) => h.wait(5010).survey(null, 0, ['n1'])],
    ['a late survey finds a leader', 'inconclusive', (h) => h.wait(5010).survey('n2', 4)],
    ['the lab lagged before it heard the win', 'inconclusive', (h) => h.lag(6000).elected('n2', 4)],
    ['a survivor is silent', 'inconclusive', (h) => h.wait(5010).survey(null, 0, ['n2'])],
    ['nobody was asked after the deadline', 'inconclusive', (h) => h.survey().wait(6000)],
  ])('%s: %s', (_, verdict, during) => {
    const h = new History().survey('n1', 3).kill('n1');
    expect(h.expect(it, () => during(h)).verdict).toBe(verdict);
  });

  test('an election that was over before the effect counts, with its terms as evidence', () => {
    const h = new History().survey('n1', 3);
    expect(h.kill('n1', () => h.elected('n2', 4)).expect(it)).toMatchObject({
      verdict: 'pass',
      evidence: { before: { node: 'n1', term: 3 }, after: { node: 'n2', term: 4 } },
    });
  });

  test("an earlier fault's election does not count again", () => {
    const h = new History().survey('n1', 3).kill('n1').elected('n2', 4).survey('n2', 4).kill('n3');
    expect(h.expect(it, () => h.wait(5010).survey('n2', 4)).verdict).toBe('fail');
  });

  test('an election logged between the last survey and the begin does not count', () => {
    const h = new History().survey('n1', 3).elected('n2', 4).kill('n3');
    expect(h.expect(it, () => h.survey('n2', 4)).verdict).not.toBe('pass');
  });

  test('it proves nothing without a leader before the fault', () => {
    const h = new History().survey().kill('n1');
    expect(h.expect(it, () => h.elected('n2', 4)).verdict).toBe('inconclusive');
  });
});

describe('a step with several rounds is judged whole', () => {
  const rounds = (written, fault, each) => {
    const h = new History();
    return h.survey('n1', 3).step(written, (step) => {
      for (const [node, then] of each) {
        h.add({ type: 'begin', step, fault, nodes: [node] }).add({
          type: 'effect',
          step,
          fault,
          nodes: [node],
          proof: 'seen',
        });
        then(h);
      }
    });
  };
  const quiet = (h) => h.wait(10_000);
  const electionAfter = (ms) => (h) => h.wait(ms).elected('n2', 4).wait(10_000).survey('n2', 4);
  const flap = (...each) =>
    rounds(
      { flap: { node: 'n1', down: '6s', up: '6s', times: 2 } },
      'isolate',
      each.map((then) => ['n1', then]),
    );
  const upgrade = (ms) =>
    rounds({ upgrade: { node: ['n2', 'n1', 'n3'], to: '4.2.5' } }, 'upgrade', [
      ['n2', quiet],
      ['n1', electionAfter(ms)],
      ['n3', quiet],
    ]);

  test.each([
    ['the first round of a flap', () => flap(electionAfter(500), quiet), 'After n1 was isolated'],
    ['the middle of an upgrade', () => upgrade(500), 'After n1 was upgraded'],
  ])('an election in %s fails sameLeader', (_, make, story) => {
    const h = make();
    const check = h.expect({ sameLeader: 'orders', for: '2s' }, () => h.wait(2001).survey('n2', 4));
    expect(check).toMatchObject({ verdict: 'fail', detail: expect.stringContaining(story) });
  });

  test.each([
    ['soon after the first round', 'pass', () => flap(electionAfter(500), quiet)],
    ['soon after the second round only', 'fail', () => flap(quiet, electionAfter(500))],
    ["soon after the leader's turn", 'pass', () => upgrade(500)],
    ["long after the leader's turn", 'fail', () => upgrade(6000)],
  ])('newLeader within 5s, with an election %s: %s', (_, verdict, make) => {
    expect(make().expect({ newLeader: 'orders', within: '5s' }).verdict).toBe(verdict);
  });
});
