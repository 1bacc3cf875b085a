import { expect, onTestFinished, test } from 'vitest';
import { evaluate } from '../../src/cluster/evaluate.js';
import { quietProgress } from '../../src/library/quiet.js';
import { standUp } from '../../src/run/up.js';

test('a node answers questions that overlap', async () => {
  const { cluster } = await standUp({ nodes: 1 }, { image: undefined, keep: false }, quietProgress({}));
  onTestFinished(() => cluster.remove());
  const numbers = [1, 2, 3, 4];
  const asking = numbers.map((number) => evaluate(cluster.nodes[0], `timer:sleep(1500), ${number}`));
  expect(await Promise.all(asking)).toEqual(numbers);
});
