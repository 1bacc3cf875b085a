// Undoing a fault undoes that fault alone. The truth is the state of machines that only obey the commands they get.
import { describe, expect, test, vi } from 'vitest';
import { Timeline } from '../../../src/check/timeline.js';
import { Injector } from '../../../src/faults/injector.js';
import { ledgerInMemory } from '../../../src/history/lasting.js';

vi.mock('../../../src/cluster/alarms.js', async (original) => ({
  ...(await original()),
  raiseAlarm: async (node, resource) => node.alarms.add(resource),
  movedLimits: async (node) => (node.isSilent ? Promise.reject(new Error('no answer')) : [...node.alarms]),
  restoreLimits: async (node, resources) => resources.map((resource) => node.alarms.delete(resource)),
  alarmsKnownTo: async (node) =>
    node.peers
      .filter((peer) => !node.drops(peer))
      .flatMap(({ name, alarms }) => [...alarms].map((each) => `${each} rabbit@${name}`)),
}));
vi.mock('../../../src/cluster/recovery.js', () => ({
  RecoveryWatch: class {
    reset() {}
    watch() {}
    async await() {}
  },
}));
vi.mock('../../../src/cluster/detectors.js', () => ({ awaitDetectors: async () => {} }));
vi.mock('../../../src/cluster/actions.js', () => ({ saveRegistry: async () => {} }));
vi.mock('../../../src/runtime/nftables.js', async (original) => ({
  ...(await original()),
  talliesIn: () => Array(2).fill({ matched: 1, dropped: 1 }),
}));

function nodeCalled(name, peers) {
  const [tables, delays] = [new Map(), new Map()];
  const node = { name, hostname: name, state: 'running', isReady: true, peers, delays, alarms: new Set() };
  const become = (state) => async () => Object.assign(node, { state }) && state;
  const runOnHost = async (what, _, ...args) => {
    if (what.startsWith('set')) tables.set(/table inet (\w+)/.exec(args[0])[1], args[0]);
    else if (what.startsWith('clear')) for (const [, table] of args[0].matchAll(/inet (\w+)/g)) tables.delete(table);
    else if (what.startsWith('delay')) for (const peer of args.slice(1)) delays.set(peer, Number(args[0]));
    else if (what.startsWith('remove'))
      for (const peer of args.length > 0 ? args : [...delays.keys()]) delays.delete(peer);
    else if (what.startsWith('ping')) return `time=${2 * delays.get(args[0])}`;
    else if (what.endsWith('routes')) return [...delays.keys()].join(' ');
    return [...tables.values()].join('\n');
  };
  node.disk = {
    freeze: async () => Object.assign(node, { isFrozen: true }) && 'frozen',
    thaw: async () => Object.assign(node, { isFrozen: false }) && 'thawed',
    isFrozen: async () => node.isFrozen,
    isFilled: async () => false,
  };
  node.machine = {
    runOnHost,
    disk: node.disk,
    address: async () => name,
    limitCpu: async (cpuPercent) => Object.assign(node, { cpuPercent }),
    inspect: async () => node,
    exec: async () => ({ stdout: `${node.cpuPercent} 100` }),
  };
  node.drops = (peer) => [...tables.values()].some((rules) => rules.includes(`ip saddr ${peer.name}`));
  return Object.assign(node, { pause: become('paused'), resume: become('running') });
}

/** On a game day each command is a process of its own, and they share only the ledger. */
function rig(isScenario) {
  const nodes = [];
  nodes.push(...['n1', 'n2', 'n3'].map((name) => nodeCalled(name, nodes)));
  const cluster = {
    nodes,
    running: nodes,
    plan: { needs: ['delay', 'disks', 'nftables', 'cpuQuota'] },
    runtime: { lacks: async () => new Map() },
    node: (name) => nodes.find((node) => node.name === name),
    peersOf: () => nodes,
    refresh: async () => {},
  };
  const timeline = new Timeline(['n1', 'n2', 'n3']);
  let [step, t] = [0, 0];
  const record = (event) => timeline[event.type]({ ...event, t: ++t });
  const options = { isScenario, record, ledger: ledgerInMemory() };
  const make = () => new Injector({ cluster, signal: new AbortController().signal, namedNodes: new Map() }, options);
  const only = make();
  const injector = () => (isScenario ? only : make());
  const inject = async (fault, args) => {
    const injection = await injector().inject({ fault, args, step: ++step });
    const cause = timeline.causes.at(-1);
    return { undo: () => injector().undo(injection, ++step), lasts: () => timeline.endOf(cause) === Infinity };
  };
  return { nodes, inject, timeline, injector };
}

const delay = (by, to = ['n2']) => ['delay', { from: ['n1'], to, by }];
const alarm = (resource, node = 'n1') => ['alarm', { node: [node], resource }];
const starve = (percent) => ['starveCpu', { node: ['n1'], percent }];
const delays = (nodes) =>
  nodes
    .flatMap(({ name, delays }) => [...delays].map(([to, ms]) => `${name}-${to} ${ms}`))
    .sort()
    .join();
const alarms = (nodes) => nodes.flatMap(({ name, alarms }) => [...alarms].map((each) => `${name} ${each}`)).join();
const cpu = ([{ cpuPercent = '' }]) => `${cpuPercent}`;
const frozen = ([{ isFrozen }]) => (isFrozen ? 'frozen' : '');
const deaf = ([n1, ...others]) =>
  others
    .filter((node) => n1.drops(node))
    .map(({ name }) => name)
    .join();

describe.each([
  ['a scenario', true],
  ['a game day', false],
])('in %s', (_, isScenario) => {
  describe.each([
    ['delays on one link', delay('5ms'), delay('9ms'), delays, ['n1-n2 5,n2-n1 5', 'n1-n2 9,n2-n1 9']],
    [
      'delays that share a link',
      delay('5ms', ['n2', 'n3']),
      delay('9ms'),
      delays,
      ['n1-n2 5,n1-n3 5,n2-n1 5,n3-n1 5', 'n1-n2 9,n2-n1 9'],
    ],
    ['alarms of one resource', alarm('memory'), alarm('memory'), alarms, ['n1 memory', 'n1 memory']],
    ['alarms of two resources', alarm('memory'), alarm('disk'), alarms, ['n1 memory', 'n1 disk']],
    ['alarms on two nodes', alarm('disk'), alarm('disk', 'n2'), alarms, ['n1 disk', 'n2 disk']],
    ['limits on CPU', starve(50), starve(5), cpu, ['50', '5']],
    ['stalls of a disk', ['stallDisk', ['n1']], ['stallDisk', ['n1']], frozen, ['frozen', 'frozen']],
    ['isolations', ['isolate', ['n2']], ['isolate', ['n3']], deaf, ['n2', 'n3']],
  ])('of two %s', (_, first, second, stateOf, alone) => {
    test.each([0, 1])('number %i stays when the other is undone, and the judge knows', async (kept) => {
      const { nodes, inject } = rig(isScenario);
      const both = [await inject(...first), await inject(...second)];
      expect(await both[1 - kept].undo()).toBe(true);
      expect(await both[1 - kept].undo()).toBe(false);
      expect(stateOf(nodes)).toBe(alone[kept]);
      expect([both[kept].lasts(), both[1 - kept].lasts()]).toEqual([true, false]);
      expect(await both[kept].undo()).toBe(true);
      expect([stateOf(nodes), both[kept].lasts()]).toEqual(['', false]);
    });
  });

  test('a flap leaves the other faults of the network', async () => {
    const { nodes, inject, timeline } = rig(isScenario);
    const others = [await inject(...delay('5ms')), await inject('isolate', ['n3'])];
    await inject('flap', { node: ['n2'], down: '1ms', up: '1ms', times: 2 });
    expect([deaf(nodes), delays(nodes)]).toEqual(['n3', 'n1-n2 5,n2-n1 5']);
    expect(others.map(({ lasts }) => lasts())).toEqual([true, true]);
    expect(timeline.since.what).toBe('the fault of step 3 was undone');
  });

  test.each([
    [['pause', ['n1']], ['resume', ['n1']], ([{ state }]) => state, 'paused'],
    [alarm('disk'), ['relieve', ['n1']], alarms, 'n1 disk'],
    [delay('5ms'), ['heal', null], delays, 'n1-n2 5,n2-n1 5'],
  ])('%j that has ended does not undo its successor', async (fault, repair, stateOf, state) => {
    const { nodes, inject } = rig(isScenario);
    const first = await inject(...fault);
    await inject(...repair);
    await inject(...fault);
    expect([await first.undo(), stateOf(nodes)]).toEqual([false, state]);
  });

  test('a fault that ended with no record is not brought back', async () => {
    const { nodes, inject } = rig(isScenario);
    await inject(...starve(50));
    nodes[0].cpuPercent = undefined;
    await (await inject(...starve(5))).undo();
    expect(cpu(nodes)).toBe('');
  });

  test('an alarm does not wait for a node that is cut off, and cannot be undone on one that is paused', async () => {
    const { nodes, inject } = rig(isScenario);
    await inject('isolate', ['n3']);
    const raised = await inject(...alarm('memory'));
    await inject('pause', ['n1']);
    await expect(raised.undo()).rejects.toThrow('n1 is paused');
    await inject('resume', ['n1']);
    expect([await raised.undo(), alarms(nodes)]).toEqual([true, '']);
  });

  test('an alarm ends on the nodes that run, and is still shown on one that is paused', async () => {
    const { nodes, inject, injector } = rig(isScenario);
    const raised = await inject('alarm', { node: ['n1', 'n2'], resource: 'memory' });
    await inject('pause', ['n1']);
    await expect(raised.undo()).rejects.toThrow('n1 is paused, so the alarm stays in force there');
    expect(alarms(nodes)).toBe('n1 memory');
    expect(injector().lasting).toMatchObject([{ fault: 'alarm', nodes: ['n1'] }, { fault: 'pause' }]);
    expect(await injector().faultsOn(nodes[0])).toContain('alarm');
  });

  test('the end of an alarm is recorded although its broker has crashed', async () => {
    const { nodes, inject, injector } = rig(isScenario);
    const raised = await inject(...alarm('memory'));
    nodes[0].state = 'down';
    nodes[0].alarms.clear();
    await raised.undo();
    expect([injector().lasting, raised.lasts()]).toEqual([[], false]);
  });

  test('an alarm is not taken to have ended because its broker does not answer', async () => {
    const { nodes, inject } = rig(isScenario);
    const raised = await inject(...alarm('memory'));
    nodes[0].isSilent = true;
    await expect(raised.undo()).rejects.toThrow('no answer');
    expect(raised.lasts()).toBe(true);
  });
});
