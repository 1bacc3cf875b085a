// What a team runs today: mirrors, many queues, upgrades and maintenance.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseConf } from '../../../../src/base/conf.js';
import { packagePath } from '../../../../src/base/package.js';
import { auditDefinitions } from '../../../../src/definitions/audit.js';
import { parseDefinitions } from '../../../../src/definitions/read/definitions.js';
import { wantedTrials, weighOptions } from '../../../../src/features/decide/decision.js';
import { measure } from '../../../../src/features/decide/measurement.js';
import { renderAdr } from '../../../../src/features/decide/report/adr.js';
import { flawLines } from '../../../../src/features/decide/report/decision.js';
import { loadRequirements, parseRequirements } from '../../../../src/features/decide/requirements.js';
import { faultTrial, priceTrial } from '../../../../src/features/decide/trials.js';
import { upgradePath } from '../../../../src/features/decide/upgrade.js';
import { History } from '../../check/history.js';
import { failover, judged } from '../../stats/runs.js';

const MIRRORED = { type: 'classic', rabbitmq: '3.13.7', policy: { 'ha-mode': 'all' } };
const CRASH = { survive: 'crash', maxStall: '5s' };

function fileOf({ requirement = CRASH, option = {}, ...fields } = {}) {
  const file = { title: 'T', runs: 1, requirements: [requirement], options: { it: option }, ...fields };
  return parseRequirements(JSON.stringify(file), 'needs.yaml');
}

const trialOf = (file, key = 'it') => faultTrial(file, key, file.requirements[0]);
const writtenFor = (fields) => parse(trialOf(fileOf(fields)).text);
const measured = (file, history) => measure(judged(history), trialOf(file), file.requirements[0]);
const runOf = (file, key, history) => ({ scenario: trialOf(file, key).scenario, result: judged(history) });

test('the trials of a released requirements file are as they were, so its saved runs are reused', () => {
  const released = readFileSync(new URL('../../../fixtures/released-trials.yaml', import.meta.url), 'utf8');
  const hazards = 'restart crash freeze partition machineLoss twoMachines zoneLoss diskLoss powerCut powerCutAll';
  const requirements = hazards.split(' ').map((survive) => ({ survive }));
  const file = fileOf({ rabbitmq: '4.2.5', requirements, option: { zones: { a: 'n1', b: 'n2', c: 'n3' } } });
  const trials = [...file.requirements.map((each) => faultTrial(file, 'it', each)), priceTrial(file, 'it')];
  expect(trials.map(({ text }) => text).join('---\n')).toBe(released);
});

test('the example of a migration takes two faults and a price for each of three options', () => {
  const file = loadRequirements(packagePath('docs', 'examples', 'migration.yaml'));
  expect(wantedTrials(weighOptions(file, []))).toHaveLength(9);
});

describe('a rolling upgrade', () => {
  const requirement = { survive: 'rollingUpgrade', maxStall: '5s' };
  const NODES = ['n1', 'n2', 'n3'];

  /** Each node is down for 20 s. `isServed(node, turn, second)` can deny a node that is up its confirm of that second. */
  function upgraded({ isServed = () => true, flagsMs = 0, lose = 0, nodes = NODES, after = () => {} } = {}) {
    const history = new History();
    const publishers = nodes.map((via) => history.publish({ via }));
    const ids = publishers.flatMap((each) => each.confirmed());
    const pass = (turn, from, to, down) => {
      for (let second = from; second < to; second++) {
        history.wait(1000);
        for (const each of publishers) {
          if (each.node !== down && isServed(each.node, turn, second)) ids.push(...each.confirmed());
          else each.gets('nacked');
        }
      }
    };
    for (const node of nodes) {
      history.step({ upgrade: { node, to: '4.3' } }, (step) => {
        history.add({ type: 'begin', step, fault: 'upgrade', nodes: [node] });
        history.add({ type: 'effect', step, fault: 'upgrade', nodes: [node], proof: 'seen' });
        pass(node, 0, 20, node);
        history.add({ type: 'ready', node });
      });
      pass(node, 20, 30);
    }
    history.ctl(['enable_feature_flag', 'all'], () => history.wait(flagsMs));
    after(history);
    pass('flags', 0, 1);
    return history.drain({ orders: ids.slice(lose) });
  }

  test.each([
    ['a queue that is down with its node', 'not met', { isServed: (_, turn, s) => turn !== 'n1' || s >= 20 }],
    ['a stall at one other node', 'not met', { isServed: (node, turn, s) => node !== 'n1' || turn !== 'n3' || s > 7 }],
    ['a node that is back and does not serve', 'not met', { isServed: (node, turn, s) => node !== turn || s > 27 }],
    [
      'a last node that never serves',
      'not met',
      { isServed: (node, turn) => node !== 'n3' || ['n1', 'n2'].includes(turn) },
    ],
    [
      "a stall that runs on into the node's own turn",
      'not met',
      { isServed: (node, turn, s) => node !== 'n2' || turn !== 'n1' || s < 22 },
    ],
    ['a stall while the feature flags are enabled', 'not met', { flagsMs: 6000 }],
    ['a loss', 'not met', { lose: 1 }],
    ['no gap but that of the node that is down', 'met', {}],
  ])('with %s is %s', (_, standing, history) => {
    expect(measured(fileOf({ requirement }), upgraded(history)).standing).toBe(standing);
  });

  test('after which the queue does not serve is not met, though only loss is limited', () => {
    const file = fileOf({ requirement: { survive: 'rollingUpgrade' } });
    const after = (history) => history.expect({ available: 'orders', within: '10m' }, () => history.wait(601_000));
    expect(measured(file, upgraded({ after }))).toMatchObject({
      standing: 'not met',
      blocked: expect.stringContaining('No new publish'),
    });
  });

  test('of a single node stalls for as long as that is down', () => {
    const file = fileOf({ requirement, option: { nodes: 1 } });
    expect(measured(file, upgraded({ nodes: ['n1'] }))).toMatchObject({ standing: 'not met', stall: { ms: 21_000 } });
  });

  test.each([
    ['refuses to boot', { type: 'crashed', foreseen: true, reason: 'failed_to_deny_deprecated_features' }, 'not met'],
    ['dies of something else', { type: 'crashed', foreseen: true, reason: 'out of memory' }, 'too thin'],
    ['boots after all', { type: 'booted' }, 'too thin'],
  ])('of mirrored queues, with a node that %s, is never met', (_, end, standing) => {
    const file = fileOf({ requirement: { survive: 'rollingUpgrade' }, option: MIRRORED });
    const history = new History();
    const ids = history.publish().confirmed(2);
    history.step(parse(trialOf(file).text).steps.at(-1), (step) => {
      history.add({ type: 'begin', step, fault: 'upgrade', nodes: ['n1'] });
      history.add({ type: 'effect', step, fault: 'upgrade', nodes: ['n1'], proof: 'seen' });
      history.add({ ...end, node: 'n1' });
    });
    const decision = weighOptions(file, [runOf(file, 'it', history.drain({ orders: ids }))]);
    expect(decision.candidates[0].standing).toBe(standing);
    const says = renderAdr(file, decision, '').includes('does not boot on RabbitMQ 4.2.5 while a policy mirrors');
    expect(says).toBe(standing === 'not met');
  });

  test('is the same trial with a short limit on the stall as with none, so its runs are reused', () => {
    const fields = { option: { ...MIRRORED, nodes: 1 }, workload: { consumers: 1 } };
    const unlimited = writtenFor({ ...fields, requirement: { survive: 'rollingUpgrade' } });
    expect(writtenFor({ ...fields, requirement })).toEqual(unlimited);
  });

  test('keeps a setting that the new version refuses', () => {
    const option = { rabbitmq: '3.13.7', config: { 'classic_queue.default_version': 1 } };
    const { cluster, steps } = writtenFor({ requirement, option });
    expect([cluster.config, steps.at(-1).bootFails]).toEqual([option.config, 'failed_to_prepare_configuration']);
  });

  test.each([
    ['3.13.7', undefined, ['3.13.7', '4.2.5']],
    ['4.1.3', undefined, ['4.1.3', '4.2.5']],
    ['4.2.5', undefined, ['4.2.5', '4.3']],
    ['4.3', undefined, ['4.2.5', '4.3']],
    ['3.13.7', '4.3', ['3.13.7', '4.2.5', '4.3']],
    ['4.2.3', '4.2.5', ['4.2.3', '4.2.5']],
    ['4.2.5', '4.2', ['4.1.3', '4.2.5']],
  ])('from %s to %s goes through %j', (version, to, [from, ...hops]) => {
    expect(upgradePath(version, to)).toEqual({ from, hops });
  });

  test('takes every node through every version, and waits for the members after each', () => {
    const { steps } = writtenFor({ requirement: { ...requirement, to: '4.3' }, option: { rabbitmq: '3.13.7' } });
    const turns = steps.flatMap(({ upgrade }, at) =>
      upgrade ? [[upgrade.node, upgrade.to, steps[at + 2].expect.caughtUp]] : [],
    );
    expect(turns).toEqual(['4.2.5', '4.3'].flatMap((to) => NODES.map((node) => [node, to, ['orders']])));
  });
});

describe('a loss during maintenance', () => {
  const requirement = { survive: 'machineLossDuringMaintenance', maxStall: '30s' };

  function lossAfterStop({ stall, leader }) {
    const history = new History();
    const publisher = history.publish({ via: 'n3' });
    const ids = publisher.confirmed(2);
    history.survey('n1', 1).fault('stop', 'n2');
    if (leader) history.elected(leader, 2);
    ids.push(...publisher.confirmed(2));
    history.fault('loseMachine', 'n1');
    const waiting = publisher.send();
    history.wait(stall);
    return history.drain({ orders: [...ids, publisher.answer(waiting)] });
  }

  test.each([
    ['no majority left', 'not met', { stall: 37_000 }],
    ['a leader that the maintenance moved out of the way', 'too thin', { stall: 10, leader: 'n3' }],
    ['an election', 'met', { stall: 7000 }],
  ])('with %s is %s', (_, standing, history) => {
    expect(measured(fileOf({ requirement }), lossAfterStop(history)).standing).toBe(standing);
  });

  test('says in the terminal why a run did not count', () => {
    const file = fileOf({ requirement });
    const decision = weighOptions(file, [runOf(file, 'it', lossAfterStop({ stall: 10, leader: 'n3' }))]);
    expect(flawLines(decision)).toEqual([expect.stringContaining('did not count: The leader had moved to n3')]);
  });

  test('takes two members, though five nodes have others to spare', () => {
    const { steps } = writtenFor({ requirement, option: { nodes: 5, members: ['n1', 'n4', 'n5'] } });
    expect([steps[0].publish.via, steps[2], steps[4]]).toEqual([
      ['n2', 'n3', 'n5'],
      { stop: 'n4' },
      { loseMachine: 'n1' },
    ]);
  });

  test('hits the only mirror, wherever the broker would have put it', () => {
    const policy = { 'ha-mode': 'exactly', 'ha-params': 2 };
    const { policies, steps } = writtenFor({ requirement, option: { ...MIRRORED, policy } });
    expect(policies[0].definition).toEqual({ 'ha-mode': 'nodes', 'ha-params': ['rabbit@n1', 'rabbit@n2'] });
    expect([steps[0].policy, steps[3]]).toEqual([{ ...policies[0], definition: policy }, { stop: 'n2' }]);
  });
});

describe('a partition of mirrors', () => {
  const file = fileOf({ requirement: { survive: 'partition', maxStall: '5s' }, option: MIRRORED });

  function split({ lose }) {
    const history = new History();
    const [alone, rest] = ['n1', 'n2'].map((via) => history.publish({ via }));
    const ids = [...alone.confirmed(), ...rest.confirmed()];
    history.fault('isolate', 'n1');
    const own = alone.confirmed(2);
    alone.send();
    for (let second = 0; second < 10; second++) {
      history.wait(1000);
      ids.push(...rest.confirmed());
    }
    // Its node restarts when the partition is healed.
    alone.disconnect();
    return history.drain({ orders: [...ids, ...own.slice(lose)] });
  }

  test('counts what the cut-off leader confirmed and lost, and not its stall', () => {
    expect([1, 0].map((lose) => measured(file, split({ lose })).standing)).toEqual(['not met', 'met']);
  });

  test('has a publisher on each side, and lasts until both sides have given the other up', () => {
    const { steps } = writtenFor({ requirement: { survive: 'partition' }, option: MIRRORED });
    expect(steps[0].publish.via).toEqual(['n2', 'n3', 'n1']);
    expect(steps.slice(2, 7)).toEqual([
      { isolate: 'n1' },
      { expect: { available: 'orders', via: ['n2', 'n3'], within: '90s' } },
      { sleep: '30s' },
      { sleep: '2s' },
      { kill: 'n1' },
    ]);
  });
});

describe('a workload of many queues', () => {
  const workload = { queues: 2, consumers: 1, backlog: 5 };

  /** The watched queue comes through well. The other one stalls, loses or is consumed late, as asked. */
  function crashed({ stall = 100, lose = 0, wait = 0, backlog = 5, rate = 100 } = {}) {
    const history = new History({ queues: { orders: {}, others: {} } });
    const filler = history.publish({ count: 5, via: 'n2', as: 'backlog' });
    const ids = filler.confirmed(backlog);
    filler.stop();
    const consumer = history.consume('others', 'n2');
    const [watched, other] = [history.publish({ via: 'n2' }), history.publish({ to: 'others', via: 'n2', rate })];
    ids.push(...watched.confirmed());
    consumer.take(other.confirmed());
    history.kill('n1');
    ids.push(...watched.confirmed());
    watched.stop();
    history.wait(stall);
    const late = other.confirmed(2);
    other.stop();
    history.wait(wait);
    consumer.take(late.slice(lose));
    return history.drain({ orders: ids });
  }

  test.each([
    ['one queue that stalls', 'not met', { stall: 6000 }],
    ['one queue that loses', 'not met', { lose: 1 }],
    ['consumers that fall behind', 'not met', { wait: 6000 }],
    ['a backlog that was not all there', 'too thin', { backlog: 4 }],
    ['a gap that the time between publishes could explain', 'too thin', { stall: 8000, rate: 0.5 }],
    ['a gap that it could not', 'not met', { stall: 10_000, rate: 0.5 }],
    ['none of these', 'met', {}],
  ])('with %s is %s', (_, standing, history) => {
    expect(measured(fileOf({ workload }), crashed(history)).standing).toBe(standing);
  });

  test('shares the rate, and leaves the backlog where no consumer takes it', () => {
    const { queues, steps } = writtenFor({ workload: { rate: 200, queues: 400, consumers: 2, backlog: 100_000 } });
    expect(queues.others).toEqual({ type: 'quorum', node: 'n1', members: 3, copies: 399 });
    expect(steps.slice(0, 5)).toMatchObject([
      { publish: { to: 'orders', count: 100_000 } },
      { consume: { from: 'others', via: 'n2' } },
      { consume: { from: 'others', via: 'n3' } },
      { publish: { to: 'others', rate: 0.5 } },
      { publish: { to: 'orders', rate: 10 } },
    ]);
    expect(steps.at(-1)).toEqual({ expect: { depth: 'others', is: 0, within: '30s' } });
  });

  test('stakes more than the loss allowed, though consumers take the rest', () => {
    const { steps } = writtenFor({ requirement: { survive: 'crash', maxLost: 50 }, workload: { consumers: 1 } });
    expect(steps[0].publish).toMatchObject({ to: 'orders', count: 100 });
  });
});

describe('the current option', () => {
  const options = { other: { type: 'quorum' }, today: { ...MIRRORED, current: true } };
  const file = fileOf({ options });

  test.each([
    ['breaks a requirement', [{ lose: 1 }], 'other', 'does not survive the crash of a node'],
    ['has no run yet', [], null, 'is not yet shown to meet'],
    ['is as good and as cheap', [{}], 'today', 'can stay as it is'],
  ])('that %s is weighed as such', (_, histories, chosen, sentence) => {
    const own = histories.map((each) => runOf(file, 'today', failover(each)));
    const decision = weighOptions(file, [runOf(file, 'other', failover()), ...own]);
    expect(decision.chosen).toBe(chosen);
    expect(renderAdr(file, decision, '')).toContain(`The current option, "today", ${sentence}`);
  });

  test('is run on its own version with its policy, and counts its mirrors as copies', () => {
    const { cluster, policies } = trialOf(file, 'today').scenario;
    expect([cluster.rabbitmq, policies[0].definition]).toEqual(['3.13.7', MIRRORED.policy]);
    expect(weighOptions(file, []).candidates[1].copies).toBe(3);
  });
});

describe('the configuration to apply', () => {
  function endOf(option, history = {}) {
    const file = fileOf({ option });
    const record = renderAdr(file, weighOptions(file, [runOf(file, 'it', failover(history))]), '');
    return record.slice(record.lastIndexOf('\n## '));
  }

  test.each([
    [
      { nodes: 5, members: 5, policy: { 'delivery-limit': 7 } },
      '4.3',
      { type: 'quorum', members: 5, deliveryLimit: 7 },
    ],
    [{ nodes: 5, arguments: { 'x-max-length': 9 } }, '4.3', { type: 'quorum', members: 3, maxLength: 9 }],
    [{ nodes: 5, type: 'stream', members: 3 }, '4.3', { type: 'stream', members: 3 }],
    [{ ...MIRRORED, nodes: 5 }, '3.13.7', { type: 'classic', members: 5 }],
  ])('of %j gives the queue that was measured', (option, rabbitmq, queue) => {
    const end = endOf({ ...option, config: { net_ticktime: 8 } });
    const block = (language) => end.split(`\`\`\`${language}\n`)[1].split('\n```')[0];
    const [definitions, conf] = [parseDefinitions(block('json'), 'd.json'), parseConf(block('ini'), 'r.conf')];
    const { audit } = auditDefinitions({ definitions, conf, rabbitmq, nodes: 5 });
    expect(audit.queues).toMatchObject([{ ...queue, refused: null }]);
    expect(conf.settings.get('net_ticktime').value).toBe('8');
    expect(end).toContain(`Run RabbitMQ ${rabbitmq} on 5 nodes.`);
  });

  test('is not given for an option that was not chosen', () => {
    expect(endOf({}, { lose: 1 })).toBe(
      '\n## Configuration to apply\n\nThere is none, because no option was chosen.\n',
    );
  });
});

test.each([
  [{ options: { a: { current: true }, b: { current: true } } }, /"a" is already the current option/],
  [{ option: { ...MIRRORED, rabbitmq: '4.2.5' } }, /has no mirroring/],
  [{ option: { ...MIRRORED, type: 'quorum' } }, /does not apply to the type quorum/],
  [{ option: { ...MIRRORED, policy: { 'ha-mod': 'all' } } }, /did you mean "ha-mode"/],
  [{ option: { ...MIRRORED, policy: { 'ha-mode': 'exactly' } } }, /"ha-params" does not go/],
  [{ option: { ...MIRRORED, policy: { 'ha-mode': 'nodes', 'ha-params': ['rabbit@a'] } } }, /ha-mode: exactly/],
  [{ option: { policy: { 'federation-upstream-set': 'all' } } }, /no federation/],
  [{ option: { definitions: 'd.json' } }, /unknown key "definitions"/],
  [{ option: { rabbitmq: '3.12.13' } }, /too old/],
  [{ requirement: { survive: 'crash', to: '4.3' } }, /goes with "survive: rollingUpgrade"/],
  [{ requirement: { survive: 'rollingUpgrade', to: '3.13.7' }, option: MIRRORED }, /no upgrade for "it"/],
  [{ workload: { rate: 10, queues: 101 } }, /raise "rate" to 11/],
  [{ workload: { rate: 80, queues: 400 } }, /only every 5,000 ms/],
  [{ workload: { queues: 400, consumers: 6 } }, /the limit is 2,000/],
  [{ workload: { size: 1e6, backlog: 2001 } }, /the limit is 2 GB/],
])('the requirements %j are refused', (fields, message) => {
  expect(() => fileOf(fields)).toThrow(message);
});
