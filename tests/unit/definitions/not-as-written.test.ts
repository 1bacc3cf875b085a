// Set-ups that look sound, and are not deployed as they are written.
import { expect, test } from 'vitest';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';
import { auditsOf } from './folders.js';

test.each([
  ['RABBITMQ_DEFAULT_PASS', 'pass'],
  ['RABBITMQ_DEFAULT_PASS_FILE', 'inconclusive'],
  ['RABBITMQ_MANAGEMENT_SSL_CERTFILE', 'inconclusive'],
  ['RABBITMQ_VM_MEMORY_HIGH_WATERMARK', 'inconclusive'],
])('the official image with %s gets the verdict %s', (variable, verdict) => {
  const text = `volumes: { data: {} }
services:
  mq: { image: "rabbitmq:4.2.5", hostname: mq, volumes: ["data:/var/lib/rabbitmq"], environment: { ${variable}: x } }`;
  const [cluster] = readClusters([{ file: 'standard input', text }]);
  expect(auditDefinitions(cluster).audit.verdict).toBe(verdict);
});

test.each([
  ['HorizontalPodAutoscaler', 'mq', 'inconclusive'],
  ['ScaledObject', 'mq', 'inconclusive'],
  ['HorizontalPodAutoscaler', 'web', 'pass'],
])('a broker beside a %s of %s gets the verdict %s', (kind, target, verdict) => {
  const text = `apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: { name: mq }
spec: { replicas: 3, image: "rabbitmq:4.2.5" }
---
apiVersion: autoscaling/v2
kind: ${kind}
metadata: { name: scaler }
spec: { scaleTargetRef: { name: ${target} } }`;
  const clusters = readClusters([{ file: 'standard input', text }]);
  expect(clusters.map((each) => auditDefinitions(each).audit.verdict)).toEqual([verdict]);
});

const NAMES = ['one', 'two', 'three'];
const PEERS = NAMES.map((name, index) => `cluster_formation.classic_config.nodes.${index} = rabbit@${name}\n`).join('');
const FILES = {
  'rabbitmq.conf': `${PEERS}load_definitions = /etc/rabbitmq/definitions.json\n`,
  enabled_plugins: '[rabbitmq_management].\n',
  'definitions.json':
    '{ "vhosts": [{ "name": "/" }], "exchanges": [{ "name": "x", "vhost": "/", "type": "topic", "durable": true }] }',
};

function project(service = {}, files = {}) {
  const broker = (name) => ({
    image: 'rabbitmq:4.2.5',
    hostname: name,
    environment: ['RABBITMQ_ERLANG_COOKIE=x'],
    volumes: [`${name}:/var/lib/rabbitmq`, './mq:/etc/rabbitmq'],
    ...service,
  });
  const each = (make) => Object.fromEntries(NAMES.map((name) => [name, make(name)]));
  const mounted = Object.entries({ ...FILES, ...files }).map(([name, text]) => [`mq/${name}`, text]);
  return { 'compose.yaml': { services: each(broker), volumes: each(() => null) }, ...Object.fromEntries(mounted) };
}

const cookie = (rest) => ({ environment: [`RABBITMQ_ERLANG_COOKIE${rest.replace('%', '$')}`] });
const marked = (name, encoding) => ({ [name]: Buffer.from(`\ufeff${FILES[name]}`, encoding) });

test.each([[{}], [cookie('=%{COOKIE:?}')], [cookie('=%{COOKIE:-x}')], [{}, marked('definitions.json', 'utf8')]])(
  'a Compose cluster with %j passes (%#)',
  (service, files) => {
    expect(auditsOf(project(service, files))).toMatchObject([{ verdict: 'pass', nodes: 3 }]);
  },
);

test.each([
  ...['', '=%{COOKIE}', '=%COOKIE', '=%{COOKIE:-}', '=%{COOKIE-x}', '=%{COOKIE?}', '=%{A:-$B}'].map((rest) => [
    'may be empty',
    cookie(rest),
  ]),
  [
    'nothing sets',
    { environment: ['RABBITMQ_ERLANG_COOKIE=x', 'NAME'] },
    { 'rabbitmq.conf': `${PEERS}cluster_name = $(NAME)` },
  ],
  ...Object.keys(FILES).map((name) => ['is UTF-16', {}, marked(name, 'utf16le')]),
  ...Object.keys(FILES).map((name) => ['byte-order mark, which', { image: 'rabbitmq:3.13.7' }, marked(name, 'utf8')]),
  ['its "volumes"', { volumes: ['other:/var/lib/rabbitmq'] }],
  ['its "networks"', { networks: ['other'] }],
  ['its "secrets"', { secrets: ['other'] }],
  ['its "services"', { depends_on: ['other'] }],
  ['several containers have this name', { container_name: 'mq' }],
])('a Compose cluster does not pass, and is told "%s" (%#)', (why, service, files) => {
  const [{ verdict, notJudged }] = auditsOf(project(service, files));
  expect(verdict).toBe('inconclusive');
  expect(notJudged.map((each) => each.why).join('\n')).toContain(why);
});

test('an export that is only named gives the same audit in UTF-16', () => {
  const name = 'definitions.json';
  expect(auditsOf(marked(name, 'utf16le'), { named: [name] })).toEqual(auditsOf(FILES, { named: [name] }));
});

test('an entry with no vhost fails an import at boot', () => {
  const [audit] = auditsOf(project({}, { 'definitions.json': FILES['definitions.json'].replace('"vhost": "/",', '') }));
  expect(audit.verdict).toBe('fail');
  expect(audit.findings.map(({ id }) => id)).toContain('malformed-entry');
});

test('three lone brokers that are given as three nodes are one cluster, which nothing joins', () => {
  const files = project({}, { 'rabbitmq.conf': FILES['rabbitmq.conf'].replace(PEERS, '') });
  expect(auditsOf(files).map(({ nodes }) => nodes)).toEqual([1, 1, 1]);
  expect(auditsOf(files, { nodes: 3 })).toMatchObject([{ verdict: 'inconclusive', nodes: 3 }]);
});
