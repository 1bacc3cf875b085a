// One cluster has a whole day, so these tests run in their order.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import { Connection } from 'rabbitmq-client';
import { expect, onTestFinished, test } from 'vitest';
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

const faultsByNode = async () =>
  Object.fromEntries((await json('status')).nodes.map(({ node, faults }) => [node, faults]));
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
  const { queues } = await json('status');
  expect(queues).toMatchObject([
    { vhost: '/', name: MARKUP, type: 'classic', leader: 'n1' },
    { vhost: '/', name: 'orders', type: 'quorum', members: ['n1', 'n2', 'n3'], hasMajority: true },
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
  for (const [words, reason] of refusals)
    expect(await onIt('fault', ...words)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(reason) });
  expect(readFileSync(join(up.record, 'day.jsonl'), 'utf8')).not.toContain('"begin"');
  expect(await lab(['status'], NO_DOCKER)).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('no Docker') });
});

test('the room sees the cluster change, and sees when the page is no longer live', async ({ skip }) => {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean);
  if (!executablePath) skip('it needs Chromium on the PATH');
  const publisher = (await client('<b>checkout</b>')).createPublisher({ confirm: true });
  for (const id of [1, 2, 3]) await publisher.send({ exchange: 'shop', routingKey: 'order.new', durable: true }, id);
  const { child, said } = await until(/http:\S+/, 'watch');
  const [url] = /http:\S+/.exec(said);
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const [requests, errors] = [[], []];
  page.on('request', (request) => requests.push(request.url())).on('pageerror', (error) => errors.push(error));
  await page.goto(url);
  const shows = (selector, text) => expect.poll(() => page.innerText(selector), { timeout: 90_000 }).toMatch(text);

  await shows('main', /orders\s+quorum\s+n\d\s+3\b/);
  await shows('#n1', /1 connection.*<b>checkout<\/b>/s);
  await shows('.queues', MARKUP);
  expect(await page.locator('img, .node b').count()).toBe(0);

  await json('fault', 'pause', 'n3');
  await shows('#n3', /paused/);
  await expect.poll(() => page.locator('svg g.fault').count(), { timeout: 90_000 }).toBe(1);
  await json('heal');
  await shows('#n3', /running/);
  await expect.poll(() => page.locator('svg g.fault').count(), { timeout: 90_000 }).toBe(2);
  expect(await page.content()).not.toContain(new URL(up.nodes[0].amqp).password);
  expect(await page.isVisible('#lost')).toBe(false);

  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);
  await page.waitForSelector('#lost');
  expect(requests.filter((each) => !each.startsWith(url))).toEqual([]);
  expect(errors).toEqual([]);
});

test('Ctrl-C undoes the fault that --for holds, after its queue has found another leader', async () => {
  await skipWithout('nftables');
  const { leader } = ordersIn(await json('status'));
  const { child } = await until(/will be undone/, 'fault', 'isolate', 'leader:orders', '--for', '1h');
  expect((await faultsByNode())[leader]).toEqual(['isolate']);
  const hasMoved = async () => ![leader, null].includes(ordersIn(await json('status')).leader);
  await waitFor(hasMoved, { what: 'new leader', ms: 120_000 });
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

test('two commands at once both take effect, status needs no majority, and heal wipes nothing', async () => {
  await Promise.all([json('fault', 'kill', 'n2'), json('fault', 'pause', 'n3')]);
  const status = await json('status');
  expect(status.nodes).toMatchObject([
    { state: 'running', faults: [], answers: true },
    { state: 'down', faults: ['kill'] },
    { state: 'paused', faults: ['pause'] },
  ]);
  expect(ordersIn(status).hasMajority).toBe(false);

  expect((await json('heal')).faults.map(({ fault }) => fault)).toEqual(['resume', 'start']);
  const after = await json('status');
  expect(after.nodes.filter(({ answers, faults }) => answers && faults.length === 0)).toHaveLength(3);
  expect(after.queues).toHaveLength(3);
});

test('without a terminal, run --cluster leaves alone what no run has made', async () => {
  const file = scenarioFile('queues: { q: {} }\nsteps: [{ publish: { to: q, count: 1 } }]');
  expect(await onIt('run', file, '--out', scratch())).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/1 vhost \("billing"\), 3 queues.*1 policy.*--yes/s),
  });
  expect((await json('status')).queues).toHaveLength(3);
});

test('on a terminal, run --cluster asks before it deletes what clients are using', async ({ skip }) => {
  const script = process.platform === 'linux' && findProgram('script');
  if (!script) skip('it needs "script" from util-linux');
  await client('checkout');
  const file = scenarioFile('queues: { q: {} }\nsteps: [{ publish: { to: q, count: 1 } }]');
  const command = commandLine([process.execPath, BIN, 'run', file, '--cluster', up.cluster, '--out', scratch()]);
  const asked = await execa(script, ['-qec', command, '/dev/null'], { input: 'n\n', reject: false });
  expect(asked).toMatchObject({ exitCode: 2, stdout: expect.stringMatching(/has 1 client connection.*\[y\/N\]/s) });
  expect((await json('status')).queues).toHaveLength(3);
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
  expect(await onIt('fault', 'kill', 'n1')).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('another lab'),
  });
  const { exitCode, stdout } = await child;
  expect(exitCode, stdout).toBe(0);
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
  expect(await faultsByNode()).toEqual({ n1: [], n2: ['stallDisk'], n3: ['destroy'] });
  expect((await lab(['down', up.cluster])).stdout).toContain(`report ${up.cluster}`);
  expect(await remainsOf(up.cluster)).toEqual([]);

  const { stdout } = await lab(['report', up.cluster, '--out', scratch(), '--json'], NO_DOCKER);
  expect(JSON.parse(stdout).faults.at(-1)).toMatchObject({ fault: 'destroy', nodes: ['n3'] });
});
