import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EnvironmentError } from '../../../src/base/errors.js';
import { publishedPorts, startPublishing } from '../../../src/runtime/docker/ports.js';

/** A container that asks for two ports, and has what `published` gives at each look. */
function containerWith(published, Running = true) {
  const PortBindings = { '5672/tcp': [{}], '15672/tcp': [{}] };
  return {
    inspect: async () => ({
      State: { Running },
      HostConfig: { PortBindings },
      NetworkSettings: { Ports: published() },
    }),
    remove: vi.fn(async () => {}),
  };
}

const BOTH = { '5672/tcp': [{ HostPort: '20001' }], '15672/tcp': [{ HostPort: '20002' }] };

function publishing(container, start) {
  return startPublishing([{ service: 'host1', container, ports: [5672, 15672] }], start);
}

test('ports that come late are waited for', async () => {
  const looks = [null, { ...BOTH, '5672/tcp': [] }, { ...BOTH, '15672/tcp': [{ HostPort: '0' }] }, BOTH];
  const container = containerWith(() => looks.shift());
  expect(Object.fromEntries(await publishedPorts(container, 'host1'))).toEqual({ 5672: 20001, 15672: 20002 });
});

test('the ports of a container that has stopped are not waited for', async () => {
  const stopped = containerWith(() => ({}), false);
  await expect(publishedPorts(stopped, 'host1')).rejects.toThrow(/^the container host1 is not running/);
});

test('a port that never comes is given up for another', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const start = vi.fn(async () => {});
  let passing = null;
  const container = containerWith(() => {
    if (start.mock.calls.length > 1) return BOTH;
    if (passing === null) passing = setImmediate(() => vi.advanceTimersByTime(60_000));
    return { ...BOTH, '5672/tcp': [] };
  });
  await publishing(container, start);
  expect([start.mock.calls.length, container.remove.mock.calls.length]).toEqual([2, 1]);
});

test.each([
  'Bind for 127.0.0.1:20001 failed: port is already allocated',
  'Error starting userland proxy: listen tcp4 127.0.0.1:20001: bind: address already in use',
  'Ports are not available: listen tcp 127.0.0.1:20001: bind: An attempt was made to access a socket in a way forbidden',
])('other ports are tried after "%s", but not for ever', async (refusal) => {
  const container = containerWith(() => BOTH);
  const once = vi.fn(async () => {}).mockRejectedValueOnce(new EnvironmentError(refusal));
  await publishing(container, once);
  expect([once.mock.calls.length, container.remove.mock.calls.length]).toEqual([2, 1]);
  const always = () => Promise.reject(new EnvironmentError(refusal));
  await expect(publishing(container, always)).rejects.toThrow(`none of 5 sets of ports: ${refusal}`);
});

test('any other failure is not tried again', async () => {
  const start = vi.fn().mockRejectedValue(new EnvironmentError('no space left on device'));
  await expect(
    publishing(
      containerWith(() => BOTH),
      start,
    ),
  ).rejects.toThrow(/^no space left/);
  expect(start).toHaveBeenCalledOnce();
});

test('a port that something on this machine listens on is never named', async () => {
  const named = [];
  const start = async (variables) => void named.push(...Object.values(variables).map(Number));
  await publishing(
    containerWith(() => BOTH),
    start,
  );
  const taken = named[1] + 1;
  const server = createServer().listen(taken, '127.0.0.1');
  onTestFinished(() => void server.close());
  // If it cannot listen, something else does.
  await once(server, 'listening').catch(() => undefined);
  await publishing(
    containerWith(() => BOTH),
    start,
  );
  expect(new Set([...named, taken]).size).toBe(5);
});
