import { expect, onTestFinished, test } from 'vitest';
import { HANDLERS } from '../../src/faults/handlers.js';
import { lackOf } from '../../src/runtime/docker/capabilities.js';
import { execInContainer, runScript } from '../../src/runtime/docker/exec.js';
import { marksFor } from '../../src/runtime/standing.js';
import { docker, hostImage } from './lab.js';

const SENT = 10_000;

async function bareHost(name, Image) {
  const Labels = marksFor(`quorum-lab-loss-${process.pid}`);
  const host = await docker.createContainer({ Image, Labels, HostConfig: { CapAdd: ['NET_ADMIN'] } });
  onTestFinished(() => host.remove({ force: true }));
  await host.start();
  const { IPAddress } = Object.values((await host.inspect()).NetworkSettings.Networks)[0];
  return { name, host, machine: { address: async () => IPAddress, runOnHost: (...args) => runScript(host, ...args) } };
}

/** The kernel's own count of the datagrams that got past the firewall to a closed port. */
async function arrivals({ host }) {
  const [, counts] = (await runScript(host, 'count datagrams', 'grep ^Udp: /proc/net/snmp')).split('\n');
  return Number(counts.split(' ')[2]);
}

test('packet loss drops the share that was asked for', async ({ skip }) => {
  const image = await hostImage();
  const [from, to] = [await bareHost('n1', image), await bareHost('n2', image)];
  // Not decided by the lab's own trials: if those broke, they would skip every test of the firewall unnoticed.
  const { exitCode, stderr } = await execInContainer(to.host, ['nft', 'list', 'tables', 'inet'], { ms: 60_000 });
  skip(exitCode !== 0, stderr);
  for (const feature of ['nftables', 'randomMatch']) expect(await lackOf({ docker }, image, feature)).toBeUndefined();

  const IPAddress = await to.machine.address();
  const context = { cluster: { nodes: [from, to] } };
  for (const percent of [1, 10, 50, 99]) {
    await HANDLERS.packetLoss.inject({ fault: 'packetLoss', id: '1', nodes: [to], args: { percent } }, context);
    const before = await arrivals(to);
    await runScript(from.host, 'send', `for _ in {1..${SENT}}; do echo >/dev/udp/$1/9; done`, IPAddress);
    const lost = SENT - ((await arrivals(to)) - before);
    const share = percent / 100;
    const deviation = Math.sqrt(SENT * share * (1 - share));
    expect(Math.abs(lost - SENT * share), `${lost} lost at ${percent} %`).toBeLessThan(7 * deviation);
    for (const node of [from, to]) await HANDLERS.packetLoss.undo(node, context);
  }
});
