// A Mac: no /proc, a hardware id from ioreg, a host name from its network, and its engine in a VM.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { clientFor } from '../../../src/runtime/docker/endpoint.js';
import { standingClusters } from '../../../src/runtime/docker/leftovers.js';
import { ownerToken } from '../../../src/runtime/owner.js';
import { scratch } from '../scratch.js';
import { engineAnswering } from './mock-engine.js';

const network = vi.hoisted(() => ({ name: 'at-home.local' }));

vi.mock('node:os', async (original) => ({ ...(await original()), hostname: () => network.name }));
vi.mock('node:fs', async (original) => {
  const fs = await original();
  const withoutProc = (read) => (path, options) => read(String(path).replace(/^\/proc/, '/nonexistent'), options);
  return { ...fs, readFileSync: withoutProc(fs.readFileSync), readlinkSync: withoutProc(fs.readlinkSync) };
});
vi.mock('execa', async (original) => ({
  ...(await original()),
  execaSync: () => ({ stdout: '  {\n      "IOPlatformUUID" = "5D2F0C1E-7A41-5B9C-8E03-6F1B2A9D4C77"\n  }' }),
}));

const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
afterAll(() => platform.mockRestore());

const GONE = 2 ** 22 + 1;
const now = JSON.parse(ownerToken(GONE));
const byNameOnly = { host: 'at-home.local', boot: '', pids: '', pid: GONE, started: '' };

test.each([
  ['this Mac', now, 'dead', 'dead'],
  ['a lab that still runs on this Mac', JSON.parse(ownerToken()), 'alive', 'alive'],
  ['another Mac with the name that this one has now', { ...now, host: 'dhcp-7', machine: 'x' }, 'unknown', 'unknown'],
  ['a Mac that gave only its name', byNameOnly, 'dead', 'unknown'],
  ['a Mac that gave only the name that this one has now', { ...byNameOnly, host: 'dhcp-7' }, 'dead', 'dead'],
  ['a container', { ...byNameOnly, boot: 'of the VM', pids: 'pid:[1]' }, 'unknown', 'unknown'],
])('after a change of name, the owner of a cluster of %s', async (_, owner, inOwnVm, throughTunnel) => {
  network.name = 'dhcp-7';
  const Labels = { 'quorum-lab.cluster': 'one', 'quorum-lab.owner': JSON.stringify(owner) };
  const endpoint = await engineAnswering(({ pathname }, response) =>
    response.end(JSON.stringify(pathname === '/containers/json' ? [{ Id: '1', Labels }] : [])),
  );
  const ownerSeen = async () => (await standingClusters({ docker: clientFor(endpoint), endpoint }))[0].owner;
  const home = scratch();
  vi.stubEnv('HOME', home);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await ownerSeen()).toBe(throughTunnel);
  mkdirSync(join(home, '.docker/run'), { recursive: true });
  symlinkSync(endpoint.host.replace('unix://', ''), join(home, '.docker/run/docker.sock'));
  expect(await ownerSeen()).toBe(inOwnVm);
});
