import { expect, test } from 'vitest';
import { resolve } from '../../../src/cluster/targets.js';
import { stepContextFor } from '../../../src/steps/set-up.js';

const nodes = ['n1', 'n2', 'n3'].map((name) => ({ name, state: 'running' }));
const lab = {
  cluster: { nodes, node: (name) => nodes.find((node) => node.name === name) },
  namedNodes: new Map([['canary', ['n2']]]),
};

test.each([
  [['n3', 'n2', 'n1'], 'n3 n2 n1'],
  [['canary', 'all'], 'n2 n1 n3'],
])('the target %j keeps its order, which an upgrade follows', async (target, order) => {
  expect((await resolve(lab, target, ['running'])).map(({ name }) => name).join(' ')).toBe(order);
});

test("a zone is the scenario's, and not that of the standing cluster on which it runs", async () => {
  const cluster = { ...lab.cluster, sidecars: {}, plan: { settings: { zones: { small: ['n1'] } } } };
  const scenario = { cluster: { zones: { small: ['n3'] } } };
  const context = stepContextFor({ seed: 1, cluster, labels: { queues: [] }, scenario });
  expect(await resolve(context, { zone: ['small'] }, ['running'])).toEqual([nodes[2]]);
});
