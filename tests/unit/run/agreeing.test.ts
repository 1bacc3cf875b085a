import { expect, test, vi } from 'vitest';
import { agreeingNodes, entryNode } from '../../../src/steps/agreeing.js';

vi.mock('../../../src/faults/firewall.js', () => ({ isCut: async (from, to) => to.deafTo.includes(from.name) }));

/** `cuts` are one-way, as `n1>n2`. Nodes that are not in `views` are paused. */
function contextOf(views, cuts = [], faults = {}) {
  const deafTo = (name) => cuts.filter((cut) => cut.endsWith(name)).map((cut) => cut.slice(0, 2));
  const nodes = ['n1', 'n2', 'n3'].map((name) => ({ name, hostname: name, isReady: true, deafTo: deafTo(name) }));
  const running = nodes.filter(({ name }) => name in views);
  const answers = new Map(running.flatMap((node) => (views[node.name] ? [[node, views[node.name]]] : [])));
  const lasting = Object.entries({ ...faults, ...(cuts.length > 0 && { cut: ['n1'] }) });
  return {
    cluster: {
      running,
      runningIn: () => running,
      peersOf: (_, among = nodes) => among,
      askAll: async () => ({ answers }),
    },
    injector: { lasting: lasting.map(([fault, nodes]) => ({ fault, nodes })) },
    judge: { record: { timeline: { faults: [{}] } } },
    stoppedByTool: new Set(),
  };
}

const [LEADS, FOLLOWS] = [{ leads: true }, { leads: false }];
const N1_ALONE = ['n1>n2', 'n1>n3', 'n2>n1', 'n3>n1'];
const mnesia = (...writesTo) => ({ writesTo });

test.each([
  ['no link is cut', [{ n1: LEADS, n2: FOLLOWS, n3: FOLLOWS }], 'n1 n2 n3'],
  ['a node is slow to answer', [{ n1: LEADS, n2: FOLLOWS, n3: null }], 'n1 n2 n3'],
  ['a node is paused', [{ n2: LEADS, n3: FOLLOWS }], 'n2 n3'],
  ['the old leader is isolated', [{ n1: LEADS, n2: FOLLOWS, n3: LEADS }, N1_ALONE], 'n2 n3'],
  ['no successor is elected yet', [{ n1: LEADS, n2: FOLLOWS, n3: FOLLOWS }, N1_ALONE], 'n2 n3'],
  ['a link of the leader is cut one way', [{ n1: FOLLOWS, n2: FOLLOWS, n3: LEADS }, ['n1>n3']], 'n2 n3'],
  ['a link between followers is cut', [{ n1: FOLLOWS, n2: LEADS, n3: FOLLOWS }, ['n1>n3']], 'n1 n2 n3'],
  ['a disk is stalled', [{ n1: FOLLOWS, n2: LEADS, n3: FOLLOWS }, [], { stallDisk: ['n1'] }], 'n2 n3'],
  ['Mnesia stays split', [{ n1: mnesia('n1'), n2: mnesia('n2', 'n3'), n3: mnesia('n2', 'n3') }], 'n2 n3'],
])('the nodes that agree when %s', async (_, given, names) => {
  const context = contextOf(...given);
  expect((await agreeingNodes(context)).map(({ name }) => name).join(' ')).toBe(names);
  expect((await entryNode(context)).name).toBe(names.slice(0, 2));
});

test('under Mnesia a queue that is declared on the smaller side is known to that side', async () => {
  const context = contextOf({ n1: mnesia('n1'), n2: mnesia('n2', 'n3'), n3: mnesia('n2', 'n3') }, N1_ALONE);
  const [n1] = context.cluster.running;
  expect(await agreeingNodes(context, 'first', n1)).toEqual([n1]);
});

test.each(['cutClients', 'drain'])('a node under %s is waited for, and not asked', async (fault) => {
  const context = contextOf({ n1: LEADS, n2: FOLLOWS, n3: FOLLOWS }, [], { [fault]: ['n1'] });
  expect(await agreeingNodes(context)).toHaveLength(3);
  expect((await entryNode(context)).name).toBe('n2');
});
