import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventsOf, lab, NO_DOCKER, nightly, runUntil, scenarioFile, scratch, skipWithout } from './lab.js';

const MESSY = `
cluster: { nodes: 1 }
queues: { orders: { type: classic }, extra: { vhost: other } }
exchanges: { shop: {} }
policies: [{ name: tiny, pattern: orders, definition: { max-length: 1 } }]
steps:
  - publish: { to: [orders, extra], count: 20 }
  - alarm: { node: n1 }
  - cutClients: n1
  - pause: n1
  - sleep: 10m
`;
const CLEAN = `
cluster: { nodes: 1 }
queues: { orders: { type: quorum }, extra: { vhost: other, atStart: false } }
exchanges: { shop: { atStart: false } }
steps:
  - expect: { absent: { queues: extra, exchanges: shop } }
  - publish: { to: orders, rate: 100 }
  - expect: { available: orders }
  - pause: n1
  - sleep: 300ms
  - resume: n1
  - expect: { available: orders }
outcome: { extra: { queue: gone } }
`;

nightly('a standing cluster carries nothing over, and its runs can be sharded, merged and compared', async () => {
  await skipWithout('nftables');
  const { cluster, nodes } = JSON.parse((await lab(['up', '--nodes', '1', '--json'])).stdout);
  onTestFinished(() => lab(['down', cluster]));
  const onIt = (args, env) => lab([...args, '--cluster', cluster], env);
  const [clean, night] = [scenarioFile(CLEAN), scratch()];

  const { child } = await runUntil(scenarioFile(MESSY), /Step 5\/5/, onIt);
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('another lab'),
  });
  expect((await lab(['down', cluster])).stdout).toContain(`Left ${cluster}`);
  child.kill('SIGINT');
  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);

  const page = join(scratch(), 'job.md');
  const shard = (index) =>
    onIt(['run', clean, '--repeat', '3', '--shard', `${index}/2`, '--out', join(night, `s${index}`)], {
      GITHUB_STEP_SUMMARY: page,
    });
  const first = await shard(1);
  expect(first.exitCode, first.stdout).toBe(0);
  expect(readFileSync(page, 'utf8')).toMatch(/2 passed.*reused/s);
  expect(await lab(['report', night], NO_DOCKER)).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('2/2'),
  });
  expect((await shard(2)).exitCode).toBe(0);

  const merged = await lab(['report', night, '--json'], NO_DOCKER);
  const { runs, statistics } = JSON.parse(merged.stdout);
  expect(merged.exitCode).toBe(0);
  expect(readdirSync(night).sort()).toEqual(['junit.xml', 'report.html', 's1', 's2', 'summary.md']);
  expect(statistics).toMatchObject([{ runs: 3, stalls: [{ fault: 'pause', runs: 3 }] }]);
  for (const { dir, environment } of runs) {
    expect(environment.reused).toBe(true);
    expect(eventsOf(dir).filter(({ limits }) => limits?.maxLength)).toEqual([]);
  }

  const slower = join(scratch(), 'slower');
  await onIt(['run', clean, '--set', 'steps.5.sleep=12s', '--out', slower]);
  // A message in a queue that a run made is not that run's.
  const { origin, username, password } = new URL(nodes[0].management);
  await fetch(`${origin}/api/exchanges/%2F/amq.default/publish`, {
    method: 'POST',
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' },
    body: JSON.stringify({ properties: {}, routing_key: 'orders', payload: 'mine', payload_encoding: 'string' }),
  });
  const refusal = (words) => ({ exitCode: 2, stderr: expect.stringContaining(words) });
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject(refusal('has 1 queue that may hold messages'));
  await onIt(['fault', 'pause', 'n1']);
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject(refusal('cannot tell'));
  expect((await lab(['compare', runs[0].dir, runs[1].dir], NO_DOCKER)).exitCode).toBe(0);
  expect(await lab(['compare', night, slower], NO_DOCKER)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('regression'),
  });
});
