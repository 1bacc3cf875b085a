// The grouping of failed runs, against the causes that each test planted in their histories.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../../src/base/random.js';
import { gather } from '../../../src/check/result.js';
import { toTerminal } from '../../../src/report/document.js';
import { failureGroups } from '../../../src/report/failures/groups.js';
import { failureSections } from '../../../src/report/failures/sections.js';
import { renderSummary } from '../../../src/report/summary.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { History } from '../check/history.js';
import { group, NODES, state } from '../check/states.js';
import { scratch } from '../scratch.js';

const DOWN = { role: 'down', term: undefined, applied: undefined, committed: undefined };
const QUEUES = { orders: {}, jobs: {}, events: { type: 'stream' } };

/** A soak in which a test can plant a cause after any fault. */
class Soak {
  h = new History({ queues: QUEUES });
  publishers = Object.fromEntries(Object.keys(QUEUES).map((to) => [to, this.h.publish({ to })]));
  kept = Object.fromEntries(Object.entries(this.publishers).map(([to, each]) => [to, each.confirmed()]));
  lines = [];
  isOver = false;

  episode(fault = 'kill', during = () => {}) {
    if (this.isOver) return this;
    this.h.wait(1000).fault(fault, 'n2').wait(1000);
    during(this);
    if (this.isOver) return this;
    this.h.wait(1000).fault(fault === 'pause' ? 'resume' : 'start', 'n2');
    const isBroken = this.h.examinesMs > 0;
    this.h[isBroken ? 'abandon' : 'step']({ examine: 'cluster' }, () => this.h.examine(this.h.examinesMs));
    this.isOver = isBroken;
    return this;
  }

  log(text) {
    const time = new Date(Date.parse('2026-01-01T00:00:00Z') + this.h.now).toISOString();
    this.lines.push(`${time} [error] <0.123.0> ${text}`);
    return this;
  }

  lose(queue, count = 1) {
    this.publishers[queue].confirmed(count);
    return this;
  }

  crashMember(name, node, error, givesUp = false) {
    const entry = { about: [name], count: 1, isPast: false };
    const log = [
      { ...entry, kind: 'crash', signature: 'x', output: ['12:00 [error] crashed:', `  exception error: ${error}`] },
      ...(givesUp ? [{ ...entry, kind: 'gave-up', signature: 'ra_server_sup', output: ['reason: reached_max'] }] : []),
    ];
    const groups = [group({ name, process: `%2F_${name}`, members: { [node]: DOWN } })];
    this.h.becomes(state({ groups, nodes: { [node]: { log } } })).examinesMs = 130_000;
    return this;
  }

  exit(node, reason) {
    this.h
      .add({ type: 'crashed', node, reason })
      .add({ type: 'end', how: 'failed', reason: `${node} is down`, sum: 0 });
    this.isOver = this.hasEnded = true;
  }

  result(rabbitmq = '4.2.5') {
    const result = this.hasEnded ? this.h.result() : this.h.finish(this.kept);
    const dir = scratch();
    writeFileSync(join(dir, 'n1.log'), this.lines.join('\n'));
    return { ...result, dir, environment: { ...result.environment, rabbitmq } };
  }
}

const bugWith = (symptoms) =>
  parseScenario(
    JSON.stringify({
      name: 'planted',
      bug: { seenOn: ['4.2.5'], goneFrom: ['4.3.0'], queueType: 'quorum', symptoms },
      queues: { orders: {} },
      steps: [{ sleep: '1s' }],
    }),
    'planted.yaml',
  );
const BUG = bugWith([{ check: 'lost', cause: 'unknown', faults: ['kill'], log: ["queue '{queue}' * was replaced"] }]);
const groupsOf = (...runs) => failureGroups(runs, () => [BUG]);
const known = (soak) => soak.lose('orders').log("queue 'orders' in vhost '/' was replaced");

test.each([1, 2])(
  "a night's hundred runs are the five causes that were planted, each with its shortest run (%i)",
  (seed) => {
    const random = seeded(seed, 0);
    const pick = (items) => items[random(0, items.length - 1)];
    const crash = (soak, error) => soak.crashMember(pick(['orders', 'jobs']), pick(NODES), error, random(0, 1) === 1);
    const CAUSES = {
      badTerm: (soak) => crash(soak, `{badmatch,{term,${random(1, 999)},rabbit@${pick(NODES)}}} in ra_log:init/1`),
      noSegment: (soak) => crash(soak, `{enoent,"/data/${random(1, 999)}.segment"} in ra_log_reader:open/2`),
      streamLoss: (soak) => soak.lose('events', random(1, 9)),
      noBoot: (soak) =>
        soak.exit(pick(NODES), `wal_checksum_validation_failure at ${random(1, 9999)} in <0.${random(1, 999)}.0>`),
      known,
    };
    const planted = new Map(Object.keys(CAUSES).map((cause) => [cause, []]));
    const runs = Array.from({ length: 100 }, () => {
      const soak = new Soak();
      // A loss does not end a soak, so another cause can follow it. A broker's exit would leave it uncounted.
      const first = pick([...Object.keys(CAUSES), 'none']);
      const mayGoOn = ['streamLoss', 'known'].includes(first) && random(1, 3) === 1;
      const causes = first === 'none' ? [] : mayGoOn ? [first, pick(['badTerm', 'noSegment'])] : [first];
      let faults = 0;
      const places = causes.map((cause) => {
        for (let sound = random(0, 6); sound > 0; sound--, faults++) soak.episode(pick(['kill', 'pause']));
        soak.episode(cause === 'known' ? 'kill' : pick(['kill', 'stop']), CAUSES[cause]);
        return [cause, ++faults];
      });
      const result = soak.episode().result();
      for (const [cause, at] of places) planted.get(cause).push({ dir: result.dir, at });
      return result;
    });

    const groups = groupsOf(...runs);
    expect(groups).toHaveLength(5);
    for (const [cause, cases] of planted) {
      const own = groups.find((each) => String(each.runs) === String(cases.map(({ dir }) => dir)));
      const fewest = Math.min(...cases.map(({ at }) => at));
      expect(own, cause).toMatchObject({
        verdict: cause === 'noBoot' ? 'inconclusive' : 'fail',
        bug: cause === 'known' ? { name: 'planted' } : null,
        shortest: { faults: fewest },
      });
      expect(cases.find(({ dir }) => dir === own.shortest.dir).at).toBe(fewest);
      expect(own.faults.map(({ fault }) => fault)).not.toContain('pause');
    }
    expect(groups.at(-1).bug).not.toBeNull();
  },
);

describe('a failure is named as a known bug only on evidence', () => {
  const namesIn = (result) => groupsOf(result).map(({ bug }) => bug?.name ?? 'unknown');

  test('with it, the run is named, and still fails', () => {
    const result = new Soak().episode().episode('kill', known).episode().result();
    expect([namesIn(result), result.verdict]).toEqual([['planted'], 'fail']);
    expect(toTerminal(failureSections(groupsOf(result)), { width: 200 })).toContain(
      'FAIL  1 run on 4.2.5: the known bug planted',
    );
  });

  const logs = (soak) => soak.log("queue 'orders' in vhost '/' was replaced");
  test.each([
    ['the log lacks the line', (s) => s.episode('kill', () => s.lose('orders'))],
    ['the line is about another queue', (s) => s.episode('kill', () => logs(s.lose('jobs')))],
    ['the line came with an earlier fault', (s) => s.episode('kill', logs).episode('kill', () => s.lose('orders'))],
    ['the line came with a later fault', (s) => s.episode('kill', () => s.lose('orders')).episode('kill', logs)],
    ['the fault was another', (s) => s.episode().episode('pause', known)],
    ['a second loss has no line', (s) => s.episode('kill', known).episode('kill', () => s.lose('orders'))],
    [
      'the queue is of another type',
      (s) => s.episode('kill', () => s.lose('events').log("queue 'events' x was replaced")),
    ],
    ['something else failed', (s) => s.episode('kill', () => logs(s).crashMember('orders', 'n3', 'badarg'))],
  ])('not if %s', (_, plant) => {
    expect(namesIn(plant(new Soak()).result())).toEqual(['unknown']);
  });

  test('not on a version that has the fix, nor once the logs are gone', () => {
    expect(namesIn(new Soak().episode('kill', known).result('4.3.6'))).toEqual(['unknown']);
    expect(namesIn({ ...new Soak().episode('kill', known).result(), dir: scratch() })).toEqual(['unknown']);
  });

  test('what else fails beside it has a group of its own, even if the two always come together', () => {
    for (const other of [(s) => s.lose('jobs'), (s) => s.crashMember('orders', 'n3', 'badarg')]) {
      const runs = [1, 2].map(() => new Soak().episode('kill', (s) => other(known(s))).result());
      expect(groupsOf(...runs).map(({ bug, runs, symptoms }) => [bug?.name, runs.length, symptoms.length])).toEqual([
        [undefined, 2, 1],
        ['planted', 2, 1],
      ]);
    }
  });

  test.each([
    ['a quorum queue', 'quorum', '%2F_orders', 'planted'],
    ['no queue of the run', 'quorum', '%2F_other', undefined],
  ])('a bug of one type of queue, and a finding about %s', (_, kind, process, name) => {
    const bug = bugWith([{ check: 'health', finding: 'member-left-over', log: ['a wrong checksum'] }]);
    const soak = new Soak().episode('kill', (s) => {
      s.log('a wrong checksum').h.becomes(state({ leftovers: [{ node: 'n1', kind, process }] })).examinesMs = 130_000;
    });
    expect(failureGroups([soak.result()], () => [bug]).map((each) => each.bug?.name)).toEqual([name]);
  });

  test('a signature must quote the broker', () => {
    expect(() => bugWith([{ check: 'lost' }])).toThrow('log');
    expect(() => bugWith([{ check: 'lost', log: ['* {queue} *'] }])).toThrow('this would match too much');
    expect(() => bugWith([{ check: 'health', log: ['a line of the log'] }])).toThrow('needs one');
  });
});

test('members that are left over go by the type of their queue, whatever the broker called them', () => {
  const left = (kind, process) => (soak) => {
    soak.h.becomes(state({ leftovers: [{ node: 'n1', kind, process }] })).examinesMs = 130_000;
  };
  const runs = [
    left('stream', '__events_1798791944221818101'),
    left('stream', '__events_1798791955221818555'),
    left('quorum', '%2F_orders'),
    left('quorum', '%2F_jobs'),
  ].map((plant) => new Soak().episode('kill', plant).result());
  const dirs = runs.map(({ dir }) => dir);
  expect(groupsOf(...runs).map((each) => each.runs)).toEqual([dirs.slice(0, 2), dirs.slice(2)]);
});

test('a loss and a finding that always come together are one cause, and the summary shows it before the runs', () => {
  const both = (soak) => soak.lose('jobs').crashMember('jobs', 'n1', 'badarg');
  const runs = [1, 2, 3].map(() => new Soak().episode('kill', both).result());
  expect(groupsOf(...runs)).toMatchObject([{ symptoms: [{ runs: 3 }, { runs: 3 }] }]);
  expect(renderSummary(gather(runs, []))).toMatch(/3 runs did not pass, in 1 way.*--check health.*tiny: fail/s);
});
