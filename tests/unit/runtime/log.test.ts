import { once } from 'node:events';
import { createServer } from 'node:http';
import { KubeConfig } from '@kubernetes/client-node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Node } from '../../../src/cluster/node.js';
import { clientFor } from '../../../src/runtime/docker/endpoint.js';
import { readContainerLog as readFromDocker } from '../../../src/runtime/docker/log.js';
import { readPodLog as readFromKubernetes } from '../../../src/runtime/kubernetes/log.js';
import { engineAnswering } from './mock-engine.js';

const at = (seconds) => `2030-01-01T00:00:${seconds}Z`;
const STARTED = at('10.000000000');

const LOG = [
  [at('09.900000000'), 'an earlier life\n'],
  [at('10.500000000'), 'first\n'],
  [at('30.000000002'), 'the same twice\n'],
  [at('30.000000002'), 'the same twice\n'],
  [at('30.000000001'), 'stamped earlier, with é\n'],
  [at('31.000000000'), '\n'],
  [at('40.000000000'), 'last words\n'],
];
const LINES = LOG.slice(1).map(([, text]) => text.slice(0, -1));

function frame([stamp, text, output = 1]) {
  const body = Buffer.from(stamp ? `${stamp} ${text}` : text);
  const header = Buffer.from([output, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(body.length, 4);
  return Buffer.concat([header, body]);
}

const from = (log, ms) => log.filter(([stamp]) => !stamp || Date.parse(stamp) >= ms);

/** Each stream that follows the log gets the next of `cuts`. The broker exits when none is left. */
function sending(cuts, response, bytes, follows) {
  const cut = follows ? cuts.shift() : undefined;
  if (cut === undefined) response.end(bytes);
  else if (cut === 'refused') response.writeHead(502).end();
  else if (cut.isReset) response.write(bytes.subarray(0, cut.bytes), () => response.destroy());
  else response.end(bytes.subarray(0, cut.bytes));
}

async function onDocker(cuts, { log = LOG, since = Date.parse(STARTED), end = { Running: false } } = {}) {
  const endpoint = await engineAnswering(({ pathname, searchParams }, response) => {
    if (pathname.endsWith('/json'))
      return response.end(JSON.stringify({ State: { Running: true, StartedAt: STARTED, ...(!cuts.length && end) } }));
    const entries = searchParams.has('tail') ? log.slice(0, 1) : from(log, searchParams.get('since') * 1000);
    return sending(cuts, response, Buffer.concat(entries.map(frame)), searchParams.get('follow') === 'true');
  });
  const lines = [];
  const container = clientFor(endpoint).getContainer('n1');
  await (await readFromDocker(container, { since, follow: true }, (line) => lines.push(line))).ended;
  return lines;
}

async function onKubernetes(cuts, { follow = true } = {}) {
  const log = [...LOG, [at('41.000000000'), 'quorum-lab: the broker of 7 exited with code 1\n']];
  const server = createServer(({ url }, response) => {
    const { searchParams } = new URL(url, 'http://api');
    const entries = from(log, Math.floor(Date.parse(searchParams.get('sinceTime')) / 1000) * 1000);
    const bytes = Buffer.from(entries.map((entry) => entry.join(' ')).join(''));
    sending(cuts, response, bytes, !follow || searchParams.get('follow') === 'true');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const config = new KubeConfig();
  const cluster = { name: 'fake', server: `http://127.0.0.1:${server.address().port}`, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: 'lab' });
  const lines = [];
  const request = { since: Date.parse(STARTED), life: follow ? 7 : undefined, livesOn: async () => cuts.length > 0 };
  const container = { config, namespace: 'lab', pod: 'rabbitmq-1', name: 'rabbitmq' };
  const { exitCode } = await readFromKubernetes(container, request, (line) => lines.push(line));
  expect(await exitCode).toBe(follow ? 1 : undefined);
  return lines;
}

describe.each([
  ['Docker', onDocker],
  ['Kubernetes', onKubernetes],
])('on %s, each line is read once', (_, read) => {
  test.each([
    ['before its first line', [{ bytes: 0 }, undefined]],
    ['within lines, between twins and within a letter', [40, 110, 150, 175, 100, 0].map((bytes) => ({ bytes }))],
    ['with a reset', [{ bytes: 140, isReset: true }, undefined]],
    ['and is refused for a while', [{ bytes: 140 }, 'refused', 'refused', undefined]],
    ['just before the broker exits', [{ bytes: 140 }]],
  ])('if the stream ends %s', async (_, cuts) => {
    expect(await read([...cuts])).toEqual(LINES);
  });
});

test('a log of Kubernetes that is only read, and breaks off, is read to its end or is an error', async () => {
  const reset = { bytes: 100, isReset: true };
  expect(await onKubernetes([reset], { follow: false })).toEqual(LINES);
  await expect(onKubernetes([reset, reset, reset], { follow: false })).rejects.toThrow('broke off the log');
});

test("Docker's log is followed from now by the engine's clock, though the stream ends before a line", async () => {
  expect(await onDocker([{ bytes: 0 }, undefined], { since: 'now' })).toEqual(LINES);
});

test("the lines of a container's next life are not this one's", async () => {
  const log = [...LOG, [at('51.000000000'), 'the next life\n']];
  expect(await onDocker([{ bytes: 60 }], { log, end: { StartedAt: at('50.000000000') } })).toEqual(LINES);
});

test("Docker's pieces of a long line are joined, and its own complaints are left out", async () => {
  const log = [
    [at('11.000000000'), 'a long '],
    [at('11.100000000'), 'an error\n', 2],
    ['', 'Error grabbing logs: unexpected EOF\n', 3],
    [at('11.000000000'), 'line\n'],
    [at('12.000000000'), 'no end'],
  ];
  expect(await onDocker([{ bytes: 50 }, undefined], { log })).toEqual(['an error', 'a long line', 'no end']);
});

test.each([
  [{ state: 'running', startedAt: 1 }, 'blind'],
  [{ state: 'paused', startedAt: 1 }, 'blind'],
  [{ state: 'running', startedAt: 2 }, 'crash'],
  [{ state: 'down', startedAt: 1, exitCode: 1 }, 'crash'],
])('a log that is lost for good, of a broker that is then %j, is told as %s', async (state, told) => {
  const inspect = vi.fn(async () => state).mockResolvedValueOnce({ state: 'running', startedAt: 1 });
  const machine = { name: 'n1', inspect, readLog: async () => ({ ended: Promise.resolve() }) };
  const heard = new Promise((resolve) => {
    void new Node(machine, { blind: () => resolve('blind'), crash: () => resolve('crash') }).watch();
  });
  expect(await heard).toBe(told);
});
