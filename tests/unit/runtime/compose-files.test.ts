// The Compose files cannot read the lab's tables, so they are held against them here.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../../src/base/package.js';
import { NEWEST_SERIES, officialRef } from '../../../src/rabbitmq/versions.js';
import { SIDECARS } from '../../../src/runtime/runtime.js';
import { BASIC_PORTS, NODE_PORTS } from '../../../src/scenario/endpoint.js';
import { MAX_NODES } from '../../../src/scenario/values.js';

const HOSTS = Array.from({ length: MAX_NODES }, (_, index) => `host${index + 1}`);
const pathOf = (name) => packagePath('compose', `${name}.yaml`);
const servicesIn = (name) => parse(readFileSync(pathOf(name), 'utf8'), { merge: true }).services;
const published = (service, ports) =>
  ports.map((port) => `127.0.0.1:\${QUORUM_LAB_${service.toUpperCase()}_${port}:-}:${port}`);

test('by hand, every node runs the newest series that the lab supports', () => {
  const services = servicesIn('compose');
  const images = new Set(HOSTS.map((host) => services[host.replace('host', 'n')].image));
  expect([...images]).toEqual([`\${QUORUM_LAB_BROKER_IMAGE:-${officialRef(NEWEST_SERIES)}}`]);
});

test('every host publishes the ports that need no plugin, and every sidecar its own', () => {
  const services = servicesIn('compose');
  for (const host of HOSTS) expect(services[host].ports).toEqual(published(host, BASIC_PORTS));
  for (const [name, port] of Object.entries(SIDECARS))
    expect(servicesIn(name)[name].ports).toEqual(published(name, [port]));
});

test('ports.yaml publishes the rest', async () => {
  const ports = NODE_PORTS.filter((port) => !BASIC_PORTS.includes(port));
  const [comment] = readFileSync(pathOf('ports'), 'utf8').split('\n');
  const hosts = HOSTS.map((host) => `  ${host}: { ports: ["${published(host, ports).join('", "')}"] }\n`);
  await expect(`${comment}\nservices:\n${hosts.join('')}`).toMatchFileSnapshot(pathOf('ports'));
});
