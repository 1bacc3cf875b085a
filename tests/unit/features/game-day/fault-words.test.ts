import { expect, test } from 'vitest';
import { parseFault, usageOf } from '../../../../src/features/game-day/cli/fault-words.js';
import { FAULT_NAMES } from '../../../../src/scenario/faults.js';

test.each([
  ['kill', ['n1,n2'], {}, ['n1', 'n2']],
  ['isolate', ['leader:a:b,c'], { for: 1000 }, { leader: 'a:b,c' }],
  ['stop', ['zone:a'], {}, { zone: ['a'] }],
  ['partition', ['n1,n2', 'follower:q'], {}, [['n1', 'n2'], { follower: 'q' }]],
  ['cut', ['n1', 'n2'], { oneWay: true }, { from: ['n1'], to: ['n2'], oneWay: true }],
  ['delay', ['n2'], { from: 'n1', by: '5ms' }, { from: ['n1'], to: ['n2'], by: '5ms' }],
  ['upgrade', ['all'], { to: '4.2.5' }, { node: ['all'], to: '4.2.5' }],
  ['starveCpu', ['n1'], {}, { node: ['n1'], percent: 5 }],
  ['packetLoss', ['n1'], { percent: '10' }, { node: ['n1'], percent: 10 }],
  ['heal', [], {}, null],
])('%s %j %j is the step of a scenario', (fault, words, flags, args) => {
  expect(parseFault(fault, words, flags)).toEqual({ fault, args });
});

test.each([
  ['kil', ['n1'], {}, 'did you mean "kill"'],
  ['constructor', ['n1'], {}, 'unknown fault'],
  ['kill', [], {}, 'Write: fault kill TARGET'],
  ['kill', ['n1', 'n2'], {}, 'takes 1 target'],
  ['kill', ['n1,'], {}, 'cannot be empty'],
  ['kill', ['leeder:orders'], {}, 'is no target'],
  ['kill', ['n1'], { percent: '5' }, 'kill takes no --percent'],
  ['packetLoss', ['n1'], {}, 'needs --percent'],
  ['packetLoss', ['n1'], { percent: '100' }, '--percent: expected a whole number from 1 to 99'],
  ['delay', ['n1', 'n2'], { by: '3s' }, 'the limit is 2s'],
  ['heal', ['n1'], {}, 'takes 0 targets'],
  ['restart', ['n1'], { for: 1000 }, '--for is for a fault that lasts'],
  ['destroy', ['n1'], { for: 1000 }, '--for is for a fault that lasts'],
])('%s %j %j is refused', (fault, words, flags, reason) => {
  expect(() => parseFault(fault, words, flags)).toThrow(
    expect.objectContaining({ name: 'UsageError', message: expect.stringContaining(reason) }),
  );
});

test('every fault can be written as its usage says', () => {
  const values = {
    to: '4.2.5',
    by: '1ms',
    down: '1s',
    up: '1s',
    times: '2',
    percent: '5',
    file: 'wal',
    process: 'wal',
  };
  for (const fault of FAULT_NAMES) {
    const [targets, ...needed] = usageOf(fault).replace(/ \[.*/, '').split(' --');
    const words = targets.split(' ').slice(1);
    const flags = Object.fromEntries(needed.map((flag) => flag.split(' ')[0]).map((key) => [key, values[key]]));
    expect(
      parseFault(
        fault,
        words.map((word, index) => (word === 'all' ? word : `n${index + 1}`)),
        flags,
      ).fault,
    ).toBe(fault);
  }
});
