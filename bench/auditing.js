// The audit of 10,000 queues against that of 1,000, in each kind of file that can hold them. It needs no Docker.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { stringify } from 'yaml';
import { here, ROUNDS, ratio, scratch } from './measure.js';

const json = (queues) => JSON.stringify({ queues }, null, 1);
const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });

const KINDS = {
  definitions: json,
  'a ConfigMap': (queues) => yaml({ apiVersion: 'v1', kind: 'ConfigMap', data: { 'all.json': json(queues) } }),
  'text in Helm values': (queues) =>
    yaml({ loadDefinition: { enabled: true }, extraSecrets: { all: { 'load_definition.json': json(queues) } } }),
  'a list in Helm values': (queues) => yaml({ peerDiscoveryK8sPlugin: {}, definitions: { enabled: true, queues } }),
  'Queue resources': (queues) =>
    queues
      .map(({ name }) => ({ name, type: 'quorum', rabbitmqClusterReference: { name: 'mq' } }))
      .map((spec) => yaml({ apiVersion: 'rabbitmq.com/v1beta1', kind: 'Queue', metadata: { name: spec.name }, spec }))
      .join('---\n'),
  "Terraform's JSON": (queues) => {
    const resources = queues.map(({ name, vhost, ...settings }) => ({
      address: `rabbitmq_queue.${name}`,
      type: 'rabbitmq_queue',
      values: { name, vhost, settings: [settings] },
    }));
    return JSON.stringify({ format_version: '1.0', values: { root_module: { resources } } });
  },
};

async function audit(write, count) {
  const queue = (_, index) => ({
    vhost: '/',
    name: `q${index}`,
    durable: true,
    arguments: { 'x-queue-type': 'quorum' },
  });
  const file = join(scratch, 'queues');
  writeFileSync(file, write(Array.from({ length: count }, queue)));
  const command = ['--import', here('usage.js'), here('../dist/cli/bin.js'), 'audit', file, '--json'];
  // Helm values are inconclusive, so the number of queues shows that the audit did its work.
  const { stdout, stderr } = await execa(process.execPath, command, { reject: false });
  if (!stdout || JSON.parse(stdout).queues.length !== count)
    throw new Error(`The audit did not read ${count} queues.\n${stderr}`);
  return JSON.parse(stderr);
}

export async function auditing() {
  const rows = [];
  for (const [kind, write] of Object.entries(KINDS)) {
    const pairs = [];
    for (let round = 0; round < ROUNDS; round++) pairs.push([await audit(write, 10_000), await audit(write, 1000)]);
    const row = (what, key, unit) => {
      const measured = pairs.map((pair) => pair.map((each) => each[key]));
      return ratio(what, measured, unit, 'at most 10', (r) => r <= 10);
    };
    rows.push(
      row(`CPU time of auditing 10,000 queues in ${kind} / 1,000`, 'seconds', 's'),
      row('its peak memory', 'megabytes', 'MB'),
    );
  }
  return rows;
}
