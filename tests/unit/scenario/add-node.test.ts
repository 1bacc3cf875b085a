import { expect, test } from 'vitest';
import { Lanes } from '../../../src/report/story/lanes.js';
import { needsOf, nodesAddedBy } from '../../../src/scenario/needs.js';
import { parseScenario } from '../../../src/scenario/parse.js';

const ADD = { addNode: 'n4' };
const parse = (steps, more = {}) => parseScenario(JSON.stringify({ queues: { q: {} }, steps, ...more }), 's.yaml');

test('a node can be named once it has been added', () => {
  const scenario = parse([ADD, { kill: 'n4' }, { addNode: ['n5', 'n6'] }], {
    health: [{ id: 'member-down', node: 'n6' }],
  });
  expect(nodesAddedBy(scenario)).toEqual(['n4', 'n5', 'n6']);
  expect(needsOf(scenario)).toEqual(['growth']);
});

test.each([
  [[{ kill: 'n4' }, ADD], {}, 'unknown node "n4"'],
  [[ADD], { queues: { q: { node: 'n4' } } }, 'unknown node "n4"'],
  [[{ addNode: 'n3' }], {}, 'the next node is n4'],
  [[{ addNode: 'n5' }], {}, 'the next node is n4'],
  [[{ addNode: 'all' }], {}, 'the next node is n4'],
  [[ADD, ADD], {}, 'the next node is n5'],
  [[{ addNode: 'n8' }], { cluster: { nodes: 7 } }, 'the limit is 7'],
  [[{ addNode: 'n2' }], { cluster: { nodes: 1 } }, 'no peer discovery'],
  [[ADD], { cluster: { balancer: true } }, '"cluster.balancer" knows only the first nodes'],
  [[ADD], { cluster: { secondSite: 'n3' } }, '"cluster.secondSite" knows only the first nodes'],
  [[ADD], { queues: { q: { members: ['n1', 'n2', 'n3'] } } }, 'write "members: 3"'],
])('%j with %j is refused', (steps, more, message) => {
  expect(() => parse(steps, more)).toThrow(message);
});

test("an added node's lane begins when it is added", () => {
  const lanes = new Lanes(['n1']);
  const about = { step: 1, fault: 'addNode', nodes: ['n2'] };
  lanes.take({ type: 'begin', t: 10, ...about });
  lanes.take({ type: 'effect', t: 20, ...about });
  lanes.take({ type: 'ready', t: 30, node: 'n2' });
  expect(lanes.all[1]).toMatchObject({
    node: 'n2',
    life: [
      { state: 'starting', from: 20, to: 30 },
      { state: 'up', from: 30 },
    ],
  });
});
