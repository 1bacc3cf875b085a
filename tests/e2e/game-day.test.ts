// One cluster has a whole day, so these tests run in their order.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import { Connection } from 'rabbitmq-client';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { attachCluster } from '../../dist/index.js';
import { commandLine } from '../../src/base/formatting.js';
import { packagePath } from '../../src/base/package.js';
import { waitFor } from '../../src/base/wait.js';
import { findProgram } from '../../src/runtime/set-up.js';
import { BIN, lab, NO_DOCKER, remainsOf, scenarioFile, scratch, skipWithout, standingCluster } from './lab.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const FILES = ['rabbitmq.conf', 'definitions.json'].map((name) => packagePath('tests', 'fixtures', 'game-day', name));

const up = standingCluster('--like', ...FILES, '--plugins', 'rabbitmq_shovel');

const onIt = (...args) => lab([...args, '--cluster', up.cluster]);

async function json(...args) {
  const { exitCode, stdout, stderr } = await onIt(...args, '--json');
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout);
}

const ctl = (node, ...words) => lab(['ctl', node, '--cluster', up.cluster, ...words]);
const faultsIn = ({ nodes }) => Object.fromEntries(nodes.map(({ node, faults }) => [node, faults]));
const faultsByNode = async () => faultsIn(await json('status'));
const ordersIn = ({ queues }) => queues.find(({ name }) => name === 'orders');

/** Starts a command, and resolves once it has printed `sign`. */
async function until(sign, ...args) {
  const child = onIt(...args);
  onTestFinished(async () => {
    child.kill('SIGTERM');
    await child;
  });
  let said = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (said += chunk));
  await waitFor(() => sign.test(said) || child.exitCode !== null, { what: String(sign), ms: 180_000, every: 20 });
  expect(said).toMatch(sign);
  return { child, said };
}

async function api(path) {
  const { origin, username, password } = new URL(up.nodes[0].management);
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
  return (await fetch(`${origin}/api/${path}`, { headers })).json();
}

async function client(name) {
  const connection = new Connection({ url: up.nodes[0].amqp, connectionName: name });
  connection.on('error', () => {});
  onTestFinished(() => connection.unsafeDestroy());
  await connection.onConnect(60_000);
  return connection;
}

test("up takes a team's topology, with full membership and without its secrets", async () => {
  const publisher = (await client('checkout')).createPublisher({ confirm: true });
  for (const id of [1, 2, 3]) await publisher.send({ exchange: 'shop', routingKey: 'order.new', durable: true }, id);
  const { queues, ...rest } = await json('status');
  expect(rest).toMatchObject({ health: [], notJudged: [], isWhole: true });
  expect(queues).toMatchObject([
    { vhost: '/', name: MARKUP, type: 'classic', leader: 'n1' },
    { vhost: '/', name: 'orders', type: 'quorum', members: ['n1', 'n2', 'n3'], hasMajority: true, messages: 3 },
    { vhost: 'billing', name: 'invoices', type: 'quorum', members: ['n1', 'n2', 'n3'] },
  ]);
  const held = await api('definitions');
  expect(held).toMatchObject({ users: [{ name: 'lab' }], parameters: [], policies: [{ name: 'limit' }] });
  expect(JSON.stringify([held, up])).not.toContain('hunter2');
  expect(up.dropped).toContainEqual(expect.objectContaining({ what: 'shovel', count: 1 }));
  await expect
    .poll(async () => (await api('nodes'))[0].enabled_plugins, { timeout: 30_000 })
    .toContain('rabbitmq_shovel');
});

test('a fault that makes no sense for this cluster is refused, and nothing is done', async () => {
  const refusals = [
    [['kill', 'n4'], 'unknown node "n4"'],
    [['kill', 'leader:odres'], 'knows a queue "odres"'],
    [['isolate', 'all'], 'same side'],
    [['start', 'n1'], 'n1 is running'],
  ];
  expect(await Promise.all(refusals.map(([words]) => onIt('fault', ...words)))).toMatchObject(
    refusals.map(([, reason]) => ({ exitCode: 2, stderr: expect.stringContaining(reason) })),
  );
  expect(readFileSync(join(up.record, 'day.jsonl'), 'utf8')).not.toContain('"begin"');
  expect(await lab(['status'], NO_DOCKER)).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('no Docker') });
});

test('Ctrl-C undoes the fault that --for holds, after its queue has found another leader', async () => {
  await skipWithout('nftables');
  const { leader } = ordersIn(await json('status'));
  const { child } = await until(/will be undone/, 'fault', 'isolate', 'leader:orders', '--for', '1h');
  const hasMoved = async () => {
    const status = await json('status');
    return ![leader, null].includes(ordersIn(status).leader) && status;
  };
  const status = await waitFor(hasMoved, { what: 'new leader', ms: 120_000 });
  expect(faultsIn(status)[leader]).toEqual(['isolate']);
  expect(status.health).toContainEqual(expect.objectContaining({ id: 'split-cluster', node: leader }));
  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);
  expect(await faultsByNode()).toEqual({ n1: [], n2: [], n3: [] });
});

test('--for undoes its own fault and no other', async () => {
  await json('fault', 'alarm', 'n2');
  // The first alarm outlasts a second one on the same node.
  await json('fault', 'alarm', 'n2', '--for', '1s');
  const { faults } = await json('fault', 'alarm', 'n3', '--resource', 'disk', '--for', '1s');
  expect(faults).toMatchObject([
    { fault: 'alarm', nodes: ['n3'] },
    { fault: 'relieve', nodes: ['n3'] },
  ]);
  expect(await faultsByNode()).toEqual({ n1: [], n2: ['alarm'], n3: [] });
});

describe('an outage, with the room watching', () => {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean);
  const inBrowser = (name, work) =>
    test(name, ({ skip }) => (executablePath ? work() : skip('it needs Chromium on the PATH')));
  const [requests, errors] = [[], []];
  let [watching, url, browser, page, faultsBefore] = [];
  const shows = (selector, text) => expect.poll(() => page.innerText(selector), { timeout: 90_000 }).toMatch(text);
  const faultsDrawn = () => page.locator('svg path.fault').count();
  afterAll(async () => {
    watching?.kill('SIGTERM');
    await Promise.all([watching, browser?.close()]);
  });

  inBrowser('the room sees the queues and the clients, and their names stay text', async () => {
    await client('<b>checkout</b>');
    watching = onIt('watch');
    let said = '';
    watching.stdout.on('data', (chunk) => (said += chunk));
    browser = await chromium.launch({ executablePath });
    page = await browser.newPage();
    page.on('request', (request) => requests.push(request.url())).on('pageerror', (error) => errors.push(error));
    [url] = await waitFor(() => /http:\S+/.exec(said) ?? false, { what: 'address', ms: 60_000, every: 20 });
    await page.goto(url);

    await shows('main', /orders\s+quorum\s+n\d\s+3\b/);
    await shows('#n1', /1 connection.*<b>checkout<\/b>/s);
    await shows('.queues', MARKUP);
    expect(await page.locator('img, .node b').count()).toBe(0);
    faultsBefore = await faultsDrawn();
  });

  test('two commands at once both take effect, and status needs no majority to say what is broken', async () => {
    await Promise.all([json('fault', 'kill', 'n2'), json('fault', 'pause', 'n3')]);
    const [status, refused] = await Promise.all([json('status'), ctl('n2', '--', 'rabbitmqctl', 'status')]);
    expect(status.nodes, JSON.stringify(status.notJudged)).toMatchObject([
      { state: 'running', faults: [], answers: true },
      { state: 'down', faults: ['kill'] },
      { state: 'paused', faults: ['pause'] },
    ]);
    expect(ordersIn(status).hasMajority).toBe(false);
    expect(status.isWhole).toBe(false);
    expect(status.health).toContainEqual(expect.objectContaining({ id: 'no-leader', queue: 'orders' }));
    expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('n2 is down') });
  });

  inBrowser('the room sees the outage, and its repair', async () => {
    await shows('#n3', /paused/);
    await shows('#findings', /no-leader.*To repair it/s);
    await expect.poll(faultsDrawn, { timeout: 90_000 }).toBe(faultsBefore + 2);
    expect(await page.locator('.outage title').allTextContents()).toContain('outage: no majority');
  });

  test('heal wipes nothing', async () => {
    expect((await json('heal')).faults.map(({ fault }) => fault)).toEqual(['resume', 'start']);
    const after = await json('status');
    expect(after.nodes.filter(({ answers, faults }) => answers && faults.length === 0)).toHaveLength(3);
    expect(after.queues).toHaveLength(3);
  });

  inBrowser('the room sees the cluster whole again, and sees when the page is no longer live', async () => {
    await shows('#n3', /running/);
    await shows('#health', 'The cluster is whole.');
    await expect.poll(faultsDrawn, { timeout: 90_000 }).toBe(faultsBefore + 4);
    expect(await page.content()).not.toContain(new URL(up.nodes[0].amqp).password);
    expect(await page.isVisible('#lost')).toBe(false);

    watching.kill('SIGINT');
    expect((await watching).exitCode).toBe(130);
    await page.waitForSelector('#lost');
    expect(requests.filter((each) => !each.startsWith(url))).toEqual([]);
    expect(errors).toEqual([]);
  });
});

test('without a terminal, run --cluster leaves alone what no run has made', async () => {
  const file = scenarioFile('queues: { q: {} }\nsteps: [{ publish: { to: q, count: 1 } }]');
  expect(await onIt('run', file, '--out', scratch())).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/1 vhost \("billing"\), 3 queues.*1 policy.*--yes/s),
  });
  expect(await api('queues')).toHaveLength(3);
});

test('on a terminal, run --cluster asks before it deletes what clients are using', async ({ skip }) => {
  const script = process.platform === 'linux' && findProgram('script');
  if (!script) skip('it needs "script" from util-linux');
  await client('checkout');
  const file = scenarioFile('queues: { q: {} }\nsteps: [{ publish: { to: q, count: 1 } }]');
  const command = commandLine([process.execPath, BIN, 'run', file, '--cluster', up.cluster, '--out', scratch()]);
  const asked = await execa(script, ['-qec', command, '/dev/null'], { input: 'n\n', reject: false });
  expect(asked).toMatchObject({ exitCode: 2, stdout: expect.stringMatching(/has 1 client connection.*\[y\/N\]/s) });
  expect(await api('queues')).toHaveLength(3);
});

test('the day is reported with no verdict, and its scenario passes', async () => {
  const out = scratch();
  const report = JSON.parse((await lab(['report', up.cluster, '--out', out, '--json'])).stdout);
  expect(report).not.toHaveProperty('verdict');
  expect(report.faults.map(({ fault }) => fault)).toEqual(expect.arrayContaining(['alarm', 'kill', 'start']));
  if (report.faults.some(({ fault }) => fault === 'isolate'))
    expect(report.elections).toContainEqual(expect.objectContaining({ name: 'orders' }));

  // The pauses are as long as this machine took, and a shorter day has the same steps.
  const brief = scenarioFile(readFileSync(report.scenario, 'utf8').replace(/sleep: \d+s/g, 'sleep: 500ms'));
  const { child, said } = await until(/Step 1\//, 'run', brief, '--yes', '--out', scratch());
  expect(said).toContain(`Deleting every vhost of ${up.cluster}`);
  const leased = { exitCode: 3, stderr: expect.stringContaining('another lab') };
  expect(await Promise.all([onIt('fault', 'kill', 'n1'), ctl('n1', '--', 'rabbitmqctl', 'status')])).toMatchObject([
    leased,
    leased,
  ]);
  const { exitCode, stdout } = await child;
  expect(exitCode, stdout).toBe(0);
});

// A scenario with a tool in it takes a cluster of its own, so these come after the day's scenario too.
test('ctl passes on what the tool says, hides secrets, and the repair that status prints mends a dead member', async () => {
  await using attached = await attachCluster(up.cluster);
  const node = (await attached.leader('orders')) === 'n3' ? 'n2' : 'n3';
  const stop = "ra:stop_server(quorum_queues, {'%2F_orders', node()}), application:get_env(rabbit, default_pass).";
  const { password } = new URL(up.nodes[0].amqp);
  expect(JSON.parse((await ctl(node, '--json', '--', 'rabbitmqctl', 'eval', stop)).stdout)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('<redacted>'),
  });
  const { health } = await attached.status();
  expect(health).toMatchObject([{ id: 'member-down', node, queue: 'orders' }]);
  for (const line of health[0].repair.filter((each) => !each.startsWith('#'))) {
    const pasted = `${commandLine([process.execPath, BIN, 'ctl', 'n1', '--cluster', up.cluster])} -- ${line}`;
    await execa('sh', ['-c', pasted]);
  }
  await expect.poll(async () => (await attached.status()).health, { timeout: 60_000 }).toEqual([]);

  expect((await attached.ctl('n1', 'rabbitmq-queues', 'quorum_status', 'orders')).stdout).toMatch(
    /^┌─.*│ rabbit@n3 /ms,
  );

  const file = scenarioFile('queues: { q: {} }\nsteps: [{ publish: { to: q, count: 1 } }]');
  expect(await onIt('run', file, '--yes', '--out', scratch())).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/rabbitmqctl eval.*for good/s),
  });
  expect(await ctl('n1', '--', 'rabbitmqctl', 'change_password', 'nobody', 'hunter2hunter2')).toMatchObject({
    exitCode: 67,
    stderr: expect.stringContaining('nobody'),
  });
  expect(readFileSync(join(up.record, 'day.jsonl'), 'utf8')).not.toMatch(new RegExp(`hunter2|${password}`));
});

test('status shows a node whose RabbitMQ a tool has stopped, and heal starts it', async () => {
  await using attached = await attachCluster(up.cluster);
  expect(await attached.ctl('n1', 'rabbitmqctl', '-n', 'rabbit@n2', 'stop_app')).toMatchObject({ exitCode: 0 });
  expect((await onIt('status')).stdout).toMatch(/not whole.*n2\s+does\s+not\s+run\s+RabbitMQ.*ctl n1/s);
  expect(await json('heal')).toMatchObject({ faults: [], started: ['n2'] });
});

// This comes after the day's scenario, which would otherwise boot every node once more.
test('heal brings back a cluster whose nodes are all down, and watch shows them boot', async () => {
  await json('fault', 'kill', 'all');
  const [url] = /http:\S+/.exec((await until(/http:\S+/, 'watch')).said);
  const healing = json('heal');
  const view = async () => (await fetch(`${url}view`)).text();
  await expect.poll(view, { timeout: 90_000, interval: 200 }).toContain('running, not answering');
  expect((await healing).faults).toMatchObject([{ fault: 'start', nodes: ['n1', 'n2', 'n3'] }]);
});

test('status answers with a destroyed node and a stalled disk, down removes them, and the record stays', async () => {
  await skipWithout('disks');
  await json('fault', 'stallDisk', 'n2');
  await json('fault', 'destroy', 'n3');
  const status = await json('status');
  expect(faultsIn(status)).toEqual({ n1: [], n2: ['stallDisk'], n3: ['destroy'] });
  expect(status.health).toContainEqual(expect.objectContaining({ id: 'member-down', node: 'n3', queue: 'orders' }));
  expect((await lab(['down', up.cluster])).stdout).toContain(`report ${up.cluster}`);
  expect(await remainsOf(up.cluster)).toEqual([]);

  const { stdout } = await lab(['report', up.cluster, '--out', scratch(), '--json'], NO_DOCKER);
  expect(JSON.parse(stdout).commands.at(-1)).toMatchObject({
    node: 'n2',
    run: ['rabbitmqctl', 'start_app'],
    exitCode: 0,
  });
  expect(JSON.parse(stdout).faults.at(-1)).toMatchObject({ fault: 'destroy', nodes: ['n3'] });
});
