// No run and no plan is made from files that were read only in part.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readLike } from '../../../../src/definitions/like.js';
import { audit } from '../../../../src/features/audit/cli/audit.js';
import { rehearse } from '../../../../src/features/audit/cli/rehearse.js';
import { binding, policy, QUORUM, queue } from '../../definitions/definitions.js';
import { folderOf } from '../../definitions/folders.js';
import { scratch } from '../../scratch.js';

vi.mock('../../../../src/cli/output.js', async (original) => ({
  ...(await original()),
  ...{ print: vi.fn(), printJson: vi.fn(), complain: vi.fn() },
}));

const QUEUES = { queues: [queue('q', QUORUM)] };
const CLUSTER =
  'apiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\nmetadata: { name: mq }\nspec: { replicas: 3 }';

function commandsOn(files, flags = {}) {
  const paths = [folderOf({ 'd.json': QUEUES, ...files })];
  const out = join(scratch(), 'out');
  return {
    out,
    like: async () => readLike(paths, flags),
    rehearse: () => rehearse(paths, [], { ...flags, writeOnly: out, json: true }),
    plan: () => audit(paths, { ...flags, upgradeTo: '4.3', plan: out, json: true }),
  };
}

const ALL = ['like', 'rehearse', 'plan'];

test.each([
  ['advanced.config:1', ALL, { 'advanced.config': '[{kernel, [{net_ticktime, 120}]}].' }],
  ['show -json', ALL, { 'main.tf': 'resource "rabbitmq_queue" "q" {}' }],
  ['helm template', ALL, { 'values.yaml': 'auth: { erlangCookie: x }' }],
  ['give --rabbitmq', ALL, { 'mq.yaml': CLUSTER }],
  ['an include is not followed', ALL, { 'rabbitmq.conf': 'include more.conf' }],
  ['variable', ALL, { 'rabbitmq.conf': 'default_queue_type = $(TYPE)' }],
  ['this value of net_ticktime', ['like', 'rehearse'], { 'rabbitmq.conf': 'net_ticktime = $(TICK)' }],
  ['PCRE', ['like', 'rehearse'], { 'd.json': { ...QUEUES, policies: [policy('p', '(?R)?q', { expires: 1 })] } }],
])('"%s" stops %j', async (cause, names, files) => {
  const commands = commandsOn(files);
  for (const name of names) await expect(commands[name](), name).rejects.toThrow(cause);
  expect(existsSync(commands.out)).toBe(false);
});

test.each(ALL)('%s goes on once a flag gives the missing version', async (name) => {
  const commands = commandsOn({ 'mq.yaml': CLUSTER }, { rabbitmq: '4.2.5' });
  expect(await commands[name]()).toEqual(name === 'like' ? expect.objectContaining({ nodes: 3 }) : 0);
});

test.each(['rehearse', 'plan'])('%s goes on with a waiver', async (name) => {
  const waivers = join(folderOf({ w: 'waivers: [{ finding: not-audited, reason: It only sets up logs. }]' }), 'w');
  const commands = commandsOn({ 'advanced.config': '[{rabbit, [{log, []}]}].' }, { waivers, rabbitmq: '4.2.5' });
  expect([await commands[name](), existsSync(commands.out)]).toEqual([0, true]);
});

test.each(ALL)('%s goes on with dead letters whose route is up to the publishers', async (name) => {
  const file = {
    queues: [queue('q', { 'x-dead-letter-exchange': 'amq.direct' }), queue('dead')],
    bindings: [binding('amq.fanout', 'q'), binding('amq.direct', 'dead', 'k')],
  };
  const commands = commandsOn({ 'd.json': file }, { rabbitmq: '4.2.5' });
  const done = await commands[name]();
  if (name === 'like') expect(done.queues).toHaveLength(2);
  else expect([done, existsSync(commands.out)]).toEqual([name === 'plan' ? 3 : 0, true]);
});

test('no order of exports of two versions chooses the version', async () => {
  const exported = (rabbitmq_version, name) => ({ rabbitmq_version, queues: [queue(name, QUORUM)] });
  const folder = folderOf({ 'a.json': exported('3.13.7', 'a'), 'b.json': exported('4.2.5', 'b') });
  const paths = ['a.json', 'b.json'].map((name) => join(folder, name));
  for (const files of [paths, paths.toReversed()]) {
    expect(await audit(files, { json: true })).toBe(3);
    expect(() => readLike(files, {})).toThrow('3.13.7 and 4.2.5');
    await expect(rehearse(files, [], { writeOnly: join(scratch(), 'out') })).rejects.toThrow('3.13.7 and 4.2.5');
  }
});
