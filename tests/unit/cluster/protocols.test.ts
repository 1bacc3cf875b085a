// What must follow from the table of protocols, for every entry that it has or will have.
import { describe, expect, test, vi } from 'vitest';
import { loadDriver } from '../../../src/clients/connect.js';
import { HANDLERS } from '../../../src/faults/handlers.js';
import { NODE_PORTS, publishedAs } from '../../../src/scenario/endpoint.js';
import { PROTOCOLS } from '../../../src/scenario/protocols.js';
import { inherited } from '../../../src/workload/inherited.js';

vi.mock('node:net', async (original) => ({
  ...(await original()),
  connect: () => ({ on: () => ({ destroy() {} }) }),
}));

/** The ports that the node's firewall drops after the fault, in each direction. */
async function portsDroppedBy(fault) {
  let rules = '';
  const runOnHost = async (what, _, text) => {
    if (what.startsWith('set')) rules = text;
    return 'counter packets 1';
  };
  const node = { name: 'n1', state: 'running', machine: { runOnHost, ports: {} }, kill: async () => 'killed' };
  await HANDLERS[fault].inject({ fault, id: 'a', nodes: [node] }, { signal: new AbortController().signal });
  const portsIn = (pattern) => pattern.exec(rules)?.[1].split(', ').map(Number);
  return {
    inbound: portsIn(/chain input .*tcp dport \{ ([^}]*) \} counter drop/),
    outbound: portsIn(/chain output .*tcp sport \{ ([^}]*) \} counter drop/),
  };
}

describe.each(Object.entries(PROTOCOLS))('%s', (name, { port, scheme }) => {
  test.each(['cutClients', 'loseMachine'])('is not spared by %s', async (fault) => {
    const { inbound, outbound } = await portsDroppedBy(fault);
    expect(inbound).toContain(port);
    expect(outbound).toContain(port);
  });

  test('is dialled at the port that its own is published as', () => {
    const outer = NODE_PORTS.map((each) => each + 20_000);
    expect(publishedAs(NODE_PORTS, outer)[name]).toBe(port + 20_000);
  });

  test('has a driver', async () => {
    expect((await loadDriver(name)).open).toBeTypeOf('function');
  });

  test.each([`${scheme}://elsewhere`, `elsewhere:${port}`])("a user's program does not inherit %s", (address) => {
    vi.stubEnv('SOMEWHERE', address);
    const environment = inherited();
    vi.unstubAllEnvs();
    expect(environment).not.toHaveProperty('SOMEWHERE');
  });
});

test('cutClients leaves the management API, through which the lab still reads the node', async () => {
  expect((await portsDroppedBy('cutClients')).inbound).not.toContain(15672);
});
