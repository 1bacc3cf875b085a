import { expect, test } from 'vitest';
import { auditsOf } from './folders.js';

const BITNAMI = 'bitnami/rabbitmq:3.13.7';
const NAMES = ['n1', 'n2', 'n3'];
const volumes = { n1: {}, n2: {}, n3: {}, made: { external: true } };
const auditOf = (services, files = {}) => {
  const [audit, other] = auditsOf({ 'compose.yaml': { services, volumes }, ...files });
  expect(other).toBeUndefined();
  return { verdict: audit.verdict, text: JSON.stringify(audit) };
};
const answer = (verdict, text = '') => ({ verdict, text: expect.stringContaining(text) });
const each = (serviceOf) => Object.fromEntries(NAMES.map((name, index) => [name, serviceOf(name, index)]));

test.each([
  ['fail', ['n1:/bitnami'], 'link'],
  ['fail', ['n1:/bitnami/rabbitmq/'], 'link'],
  ['inconclusive', ['made:/bitnami'], 'link'],
  ['inconclusive', ['n1:/bitnami', 'n2:/var/lib/rabbitmq'], 'link'],
  ['pass', ['n1:/bitnami/rabbitmq/mnesia'], ''],
  ['pass', ['n1:/bitnami', 'n2:/bitnami/rabbitmq/mnesia'], ''],
])("Bitnami's data folder is a link that a volume above it gets too: %s with %j", (verdict, mounts, text) => {
  const { verdict: found, text: all } = auditOf({ mq: { image: BITNAMI, volumes: mounts } });
  expect({ verdict: found, text: all }).toEqual(answer(verdict, text));
});

test.each([['./data:/bitnami'], ['n1:/bitnami:nocopy']])('%s gets no copy of the link', (mount) => {
  const { text } = auditOf({ mq: { image: BITNAMI, volumes: [mount] } });
  expect(text).not.toMatch(/storage-not-kept|a link/);
});

const joining = (seed, more = {}) => ({
  RABBITMQ_NODE_TYPE: 'queue-disc',
  RABBITMQ_CLUSTER_NODE_NAME: `rabbit@${seed}`,
  ...more,
});
const MANAGED = { RABBITMQ_PLUGINS: 'rabbitmq_management' };

test.each([
  ['pass', '', [{}, joining('n1'), joining('n1')]],
  ['pass', '', [{}, joining('n1', MANAGED), joining('n2')]],
  ['inconclusive', 'circle', [joining('n2', MANAGED), joining('n1', MANAGED), joining('n1')]],
  ['inconclusive', 'circle', [joining('n1', MANAGED), joining('n1'), joining('n1')]],
  ['inconclusive', 'rabbitmq_management', [{}, joining('n1'), joining('n2')]],
  ['inconclusive', 'rabbitmq_management', [{ RABBITMQ_PLUGINS: 'rabbitmq_shovel' }, joining('n1'), joining('n1')]],
  ['inconclusive', 'RAM node', [{}, joining('n1'), joining('n1', { RABBITMQ_NODE_TYPE: 'queue-ram' })]],
  ['inconclusive', 'stats or queue-disc', [{ RABBITMQ_NODE_TYPE: 'disc' }, joining('n1'), joining('n1')]],
])("Bitnami's nodes need a seed that they can join: %s %s", (verdict, text, own) => {
  const services = each((name, index) => ({
    image: BITNAMI,
    environment: { RABBITMQ_NODE_NAME: `rabbit@${name}`, RABBITMQ_ERL_COOKIE: 'secret', ...own[index] },
    volumes: [`${name}:/bitnami/rabbitmq/mnesia`],
  }));
  expect(auditOf(services)).toEqual(answer(verdict, text));
});

const LIST = {
  'rabbitmq.conf': NAMES.map((name, n) => `cluster_formation.classic_config.nodes.${n} = rabbit@${name}\n`).join(''),
};
const listed = (isListing = (_name) => true) =>
  each((name) => ({
    image: 'rabbitmq:3.13.7',
    hostname: name,
    volumes: [
      `${name}:/var/lib/rabbitmq`,
      './cookie:/var/lib/rabbitmq/.erlang.cookie',
      ...(isListing(name) ? ['./rabbitmq.conf:/etc/rabbitmq/rabbitmq.conf'] : []),
    ],
  }));

test.each([
  ['pass', { cookie: 'secret\n' }],
  ['inconclusive', {}],
  ['inconclusive', { cookie: '' }],
  ['inconclusive', { cookie: 'one\ntwo\n' }],
  ['inconclusive', { 'cookie/inner': 'secret' }],
])('a mounted cookie must be a file with a cookie in it: %s with %j', (verdict, files) => {
  expect(auditOf(listed(), { ...LIST, ...files })).toEqual(answer(verdict, verdict === 'pass' ? '' : 'Erlang cookie'));
});

test('a node that the others list, and that has no list, may stay alone', () => {
  const services = listed((name) => name !== 'n1');
  expect(auditOf(services, { ...LIST, cookie: 'secret' })).toEqual(answer('inconclusive', 'no list of peers'));
});

test("Bitnami's image takes a mounted cookie over its variable", () => {
  const services = each((name, index) => ({
    image: BITNAMI,
    environment: {
      RABBITMQ_NODE_NAME: `rabbit@${name}`,
      RABBITMQ_ERL_COOKIE: 'secret',
      ...(index > 0 && joining('n1')),
    },
    volumes: [`${name}:/bitnami/rabbitmq/mnesia`, `./${name}:/opt/bitnami/rabbitmq/.rabbitmq/.erlang.cookie`],
  }));
  expect(auditOf(services, { n1: 'a', n2: 'b', n3: 'c' })).toEqual(answer('inconclusive', 'share an Erlang cookie'));
});
