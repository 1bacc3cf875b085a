import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { Labels } from '../../../src/scenario/labels.js';
import { issueCertificates } from '../../../src/workload/certificates.js';
import { ServiceProgram } from '../../../src/workload/service-program.js';
import { backOffAfter } from '../../../src/workload/supervisor.js';
import { Workload } from '../../../src/workload/workload.js';
import { scratch } from '../scratch.js';

/** A service in front of nodes that only greet a client with their names. */
async function started(args, nodes = ['n1']) {
  const [folder, events] = [scratch(), []];
  const endpoints = [];
  for (const name of nodes) {
    const server = createServer((socket) => socket.on('error', () => {}).end(name)).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    endpoints.push({
      name,
      protocol: 'amqp091',
      host: '127.0.0.1',
      port: server.address().port,
      username: 'u',
      password: 'p',
    });
  }
  const workload = new Workload({ record: (event) => events.push(event), now: () => 0 }, 0, new Labels({ queues: {} }));
  const setUp = {
    endpoints,
    management: endpoints[0],
    others: [],
    vhost: '/',
    queue: '',
    state: folder,
    log: join(folder, 'log'),
  };
  const service = new ServiceProgram(workload, { number: 1, verb: 'service', args }, setUp);
  onTestFinished(() => workload.dispose());
  await workload.start(service, undefined, new AbortController().signal);
  const log = () => (existsSync(setUp.log) ? readFileSync(setUp.log, 'utf8') : '');
  return { workload, service, events, log, endpoints };
}

const TIDY = `process.on('SIGTERM', () => setTimeout(() => { console.log('tidied'); process.exit(); }, 300));
  setInterval(() => {}, 1000);
  console.log('ready');`;

test('a run that is cut short gives SIGTERM and its time even to what a shell has started', async () => {
  const { workload, log } = await started({ run: ['sh', '-c', '"$0" -e "$1"; true', process.execPath, TIDY] });
  await expect.poll(log, { timeout: 20_000 }).toContain('ready');
  await workload.dispose();
  expect(log()).toContain('tidied');
});

test('a program of a lab that is killed gets SIGTERM too', async () => {
  const file = join(scratch(), 'output');
  const script = `
    import { startProcess } from ${JSON.stringify(packagePath('dist', 'workload', 'process.js'))};
    const words = ['sh', '-c', 'exec 2>/dev/null; trap "echo tidied >\\\\"$0\\\\"; exit" TERM; echo ready; sleep 60 & wait', process.argv[1]];
    await startProcess(words, { env: process.env }, () => setImmediate(() => process.kill(process.pid, 'SIGKILL')));`;
  await execa(process.execPath, ['--input-type=module', '-e', script, file], { reject: false });
  await expect.poll(() => existsSync(file), { timeout: 20_000 }).toBe(true);
});

test("the back-off is Kubernetes', and the lab can end a service in the middle of one", async () => {
  expect([0, 1, 2, 3, 4, 5, 6, 7].map((count) => backOffAfter(count) / 1000)).toEqual([
    0, 10, 20, 40, 80, 160, 300, 300,
  ]);
  const { service, events } = await started({ run: ['sh', '-c', 'echo life $QUORUM_LAB_LIFE'], restart: 'always' });
  await expect.poll(() => events.length, { timeout: 20_000 }).toBe(3);
  await service.close(true);
  expect(events).toMatchObject([
    { type: 'program' },
    { type: 'restarting', how: 'code 0', lastWords: 'life 1', backOffMs: 0 },
    { type: 'restarting', lastWords: 'life 2', backOffMs: 10_000 },
    { type: 'stopped' },
    { type: 'exited', isAsked: true },
  ]);
});

test('with TLS and a list of hosts, each URL leads through the tap to its node, and Node trusts it unasked', async () => {
  const client = `for (const url of process.env.QUORUM_LAB_URLS.split(',')) {
      const { protocol, hostname: host, port } = new URL(url);
      require('tls').connect({ host, port }).on('data', (name) => console.log(protocol, port, String(name)));
    }`;
  const { service, events, log, endpoints } = await started({ run: [process.execPath, '-e', client], tls: true }, [
    'n1',
    'n2',
  ]);
  await service.ended;
  await service.close(true);
  const lines = log()
    .trim()
    .split('\n')
    .map((line) => line.split(' '));
  expect(lines.map(([protocol, , name]) => protocol + name).sort()).toEqual(['amqps:n1', 'amqps:n2']);
  expect(
    events
      .filter(({ kind }) => kind === 'closed')
      .map(({ connection }) => connection)
      .sort(),
  ).toEqual([1, 2]);

  const port = Number(lines[0][1]);
  expect(endpoints.map((each) => each.port)).not.toContain(port);
  const ca = issueCertificates(['127.0.0.1']).authority.toString();
  await expect(once(connect({ host: '127.0.0.1', port, ca }), 'secureConnect')).rejects.toThrow(/certificate/);
});
