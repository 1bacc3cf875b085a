import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  checkOf,
  clusterOf,
  eventsOf,
  remainsOf,
  run,
  runOn,
  runPassing,
  runPassingOn,
  runUntil,
  scenarioFile,
  skipWithout,
  standingCluster,
  verdicts,
} from './lab.js';

const proofOf = (result, fault) => result.faults.find((each) => each.fault === fault).proof;
const repairsOf = (result) => result.faults.filter(({ step }) => step === null).map(({ fault }) => fault);

// Each of these tests needs something else of the kernel, and they share one boot.
describe('on a standing cluster', () => {
  const cluster = standingCluster();
  const probing = (steps) =>
    runPassingOn(
      cluster,
      scenarioFile(`
queues:
  probe: { type: classic, node: n1 }
steps:
  - publish: { to: probe, rate: 60 }${steps}`),
    );

  test('an alarm blocks publishers until it is relieved', async () => {
    const { result } = await probing(`
  - alarm: { node: n3 }
    as: first
  - alarm: { node: n3 }
  - heal: first
  - expect: { unavailable: probe, for: 500ms }
  - expect: { health: local-alarms, via: { except: n3 } }
  - relieve: n3
  - expect: { available: probe }
  - alarm: { node: n1, resource: disk }
`);
    expect(repairsOf(result)).toEqual(['relieve']);
  });

  test('packet loss drops some packets and not all', async () => {
    const { result } = await probing(`
  - packetLoss: { node: n3, percent: 10 }
  - heal
  - expect: { available: probe }
`);
    expect(proofOf(result, 'packetLoss')).toMatch(/dropped [1-9][\d,]* packets? of [1-9]/);
  });

  test('each cut takes effect, proves it, and is undone', async () => {
    const { result } = await probing(`
  - cut: { from: n2, to: n1, oneWay: true }
  - expect: { unavailable: probe, via: n2, for: 500ms }
  - expect: { available: probe, via: [n1, n3] }
  - heal
  - expect: { available: probe }
  - partition: [[n1, n2], n3]
  - expect: { unavailable: probe, via: n3, for: 500ms }
  - expect: { available: probe, via: [n1, n2] }
  - heal
  - expect: { available: probe }
  - flap: { node: n2, down: 200ms, up: 200ms, times: 2 }
  - expect: { available: probe }
  - cutClients: n2
  - expect: { unavailable: probe, via: n2, for: 500ms }
  - expect: { available: probe, via: [n1, n3] }
  - heal
  - expect: { available: probe }
  - expect: { cluster: whole, metadataStore: khepri }
  - isolate: n1
  - expect: { unavailable: probe, via: { except: n1 }, for: 500ms }
  - heal
  - expect: { available: probe }
  - isolate: n3
`);
    for (const fault of ['cut', 'partition', 'isolate', 'cutClients']) {
      expect(proofOf(result, fault)).toMatch(/dropped [1-9][\d,]* packet/);
    }
    expect(repairsOf(result)).toEqual(['heal']);
  });

  test('one cut can be healed while another stays, and a blip resets the links', async () => {
    const { result } = await probing(`
  - cutClients: n2
    as: second
  - cutClients: n3
  - heal: second
  - flap: { node: n2, down: 200ms, up: 200ms, times: 1 }
  - expect: { available: probe, via: n2 }
  - expect: { unavailable: probe, via: n3, for: 500ms }
  - heal
  - blip: n3
  - expect: { available: probe }
`);
    expect(proofOf(result, 'blip')).toBe('2 links reset');
  });

  test('a change of topology does not wait for a node that is cut off', async () => {
    const { result } = await runPassingOn(
      cluster,
      scenarioFile(`
exchanges: { events: { type: direct, atStart: false } }
queues: { late: { type: classic, node: n2, atStart: false } }
steps:
  - isolate: n1
  - declare: { exchange: events }
  - declare: { queue: late }
  - bind: { exchange: events, queue: late, routingKey: k }
  - publish: { to: late, exchange: events, routingKey: k, count: 10, via: n3 }
`),
    );
    expect(result.queues.late).toMatchObject({ confirmed: 10, processed: 10 });
  });

  test('a lost machine goes silent, and comes back with its messages', async () => {
    const { result } = await runPassingOn(
      cluster,
      scenarioFile(`
queues:
  orders: { type: quorum }
  legacy: { type: classic, node: n1 }
steps:
  - publish: { to: [orders, legacy], count: 100 }
  - loseMachine: n1
  - start: n1
  - expect: { depth: [orders, legacy], is: 100 }
`),
    );
    expect(proofOf(result, 'loseMachine')).toMatch(/dropped [1-9][\d,]* packet/);
  });

  test('each expectation about a cluster fails when it is false', async () => {
    const { exitCode, result } = await runOn(
      cluster,
      scenarioFile(`
queues:
  orders: { type: quorum, node: n1 }
  moved: { type: quorum, node: n3 }
  legacy: { type: classic, node: n3 }
steps:
  - publish: { to: [orders, legacy], rate: 100 }
  - publish: { to: moved, count: 10 }
  - kill: n3
  - expect: { unavailable: orders, for: 2s }
  - expect: { newLeader: orders, within: 2s }
  - expect: { newLeader: moved }
  - expect: { sameLeader: moved, for: 100ms }
  - expect: { available: legacy, within: 1s }
  - expect: { caughtUp: orders, within: 500ms }
  - expect: { members: orders, are: 2, within: 500ms }
  - expect: { cluster: whole, within: 500ms }
  - expect: { cluster: split, within: 500ms }
  - expect: { health: port-listener, is: red, within: 500ms }
outcome:
  legacy: { maxStall: 500ms }
`),
    );
    expect(exitCode).toBe(1);
    expect(
      result.checks.filter(({ verdict }) => verdict !== 'pass').map(({ id, verdict }) => `${id} ${verdict}`),
    ).toEqual([
      'step-4:unavailable:orders fail',
      'step-5:newLeader:orders fail',
      'step-7:sameLeader:moved fail',
      'step-8:available:legacy fail',
      'step-9:caughtUp:orders fail',
      'step-10:members:orders fail',
      'step-11:cluster fail',
      'step-12:cluster fail',
      'step-13:health fail',
      'maxStall:legacy fail',
    ]);
  });
});

// The first poll of the detectors comes well after the nodes serve, and the pause is the silent fault.
test('a scenario with a silent fault waits for the failure detectors, and a delay slows a link and proves it', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster:
  nodes: 2
  zones: { a: n1, b: n2 }
  config: { raft.adaptive_failure_detector.poll_interval: 25000 }
queues:
  probe: { type: classic, node: n1 }
steps:
  - expect: { cluster: whole, within: 5s }
  - delay: { from: { zone: a }, to: { zone: b }, by: 25ms }
  - publish: { to: probe, count: 20, inFlight: 1, via: n2 }
    as: far
  - heal
  - pause: n2
`),
  );
  expect(result.traffic.find(({ name }) => name === 'far').latencyMs.p50).toBeGreaterThanOrEqual(48);
  expect(proofOf(result, 'delay')).toMatch(/n1-n2 [\d.]+ ms/);
});

const onDisk = (steps) =>
  scenarioFile(`
cluster: { nodes: 1 }
queues:
  orders: { type: quorum }
  legacy: { type: classic }
steps:
  - publish: { to: [orders, legacy], count: 100 }${steps}`);

test('a power cut loses what a full disk and a lost machine do not, and its loop device is released', async () => {
  const { result } = await runPassing(
    onDisk(`
  - fillDisk: n1
  - relieve: n1
  - expect: { depth: [orders, legacy], is: 100 }
  - loseMachine: n1
  - start: n1
  - expect: { depth: [orders, legacy], is: 100 }
  - publish: { to: [orders, legacy], count: 100 }
  - powerCut: n1
outcome:
  orders: { lost: none }
  legacy: { lost: some }
`),
  );
  expect(result.queues.orders).toMatchObject({ confirmed: 200, processed: 200 });
  expect(proofOf(result, 'fillDisk')).toBe('n1: 0 bytes free');
  expect(proofOf(result, 'powerCut')).toContain('writes now fail');
  const backingFiles = (existsSync('/sys/block') ? readdirSync('/sys/block') : [])
    .map((device) => `/sys/block/${device}/loop/backing_file`)
    .filter((file) => existsSync(file))
    .map((file) => readFileSync(file, 'utf8'));
  expect(backingFiles.filter((file) => file.includes(clusterOf(result)))).toEqual([]);
});

const upgrading = (config) =>
  scenarioFile(`
cluster: { nodes: 1, rabbitmq: 3.13.7, config: ${config} }
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, count: 50 }
  - upgrade: { node: n1, to: 4.2.5 }
  - expect: { cluster: whole, rabbitmq: 4.2.5, metadataStore: mnesia }
  - consume: { from: orders, count: 50 }
  - upgrade: { node: all, to: 4.2.5 }
`);

test('an upgrade keeps the messages and the metadata store, and one that would change nothing is no upgrade', async () => {
  const { exitCode, result } = await run(upgrading('{}'));
  expect(result.queues.orders).toMatchObject({ confirmed: 50, processed: 50 });
  expect(verdicts(result)['step-3:cluster']).toBe('pass');
  expect(result.environment).toMatchObject({ rabbitmq: '3.13.7', metadataStore: 'mnesia' });
  expect(result.environment.images.upgrades['4.2.5'].id).not.toBe(result.environment.images.broker.id);
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toContain('there is nothing to upgrade');
  expect(result.faults.map(({ step }) => step)).toEqual([2]);
});

test("a node that will not boot after its upgrade is reported in the broker's words", async () => {
  const { exitCode, result } = await run(upgrading('{ classic_queue.default_version: 1 }'));
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toMatch(/n1 exited by itself: .*Classic queues v1 are no longer supported/);
});

test('a stalled disk, a starved CPU, maintenance mode, a killed process and a want of memory each take effect, and are undone', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, rate: 20 }
  - stallDisk: n1
    as: stalled
  - starveCpu: { node: n1, percent: 50 }
    as: starved
  - heal: starved
  - expect: { unavailable: orders, for: 1s }
  - heal: stalled
  - expect: { available: orders }
  - drain: n1
  - expect: { shutOut: orders, via: n1 }
  - relieve: n1
  - expect: { available: orders }
  - killProcess: { node: n1, process: member, queue: orders }
  - expect: { available: orders }
  - outOfMemory: n1
  - recreate: { node: n1, volume: new }
  - declare: { queue: orders }
  - stallDisk: n1
outcome: { orders: { lost: some } }
`),
  );
  expect(proofOf(result, 'stallDisk')).toBe('n1: a write hangs');
  expect(proofOf(result, 'starveCpu')).toBe('n1: its control group allows 50 % of a core');
  expect(proofOf(result, 'killProcess')).toMatch(/^n1: its member of orders, <[\d.]+>, is dead$/);
  expect(proofOf(result, 'outOfMemory')).toMatch(/code 137 .* OOM kills went from \d+ to [1-9]/);
  expect(repairsOf(result)).toEqual(['relieve']);
});

test('Ctrl-C removes a cluster whose broker waits for a stalled disk', async () => {
  await skipWithout('disks');
  const { child, dir } = await runUntil(
    onDisk('\n  - stallDisk: n1\n  - publish: { to: orders, count: 1 }\n  - sleep: 10m'),
    /Step 3\/4/,
  );
  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);
  expect(await remainsOf(clusterOf(eventsOf(dir)[0]))).toEqual([]);
});
