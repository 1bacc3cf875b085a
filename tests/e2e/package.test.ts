import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { scratch } from './lab.js';

const CONSUMER = `
import { type LabCluster, type Result, runScenario, startCluster } from 'quorum-lab';

export async function failOver(): Promise<string> {
  await using cluster: LabCluster = await startCluster({ nodes: 3 });
  // @ts-expect-error: a queue goes by its name
  await cluster.leader(1);
  return cluster.killLeader('orders');
}

const result: Result = await runScenario('one.yaml', { out: 'runs' });
console.log(result.verdict, result.queues.orders?.processed);
`;

test('the packed package installs elsewhere, compiles for TypeScript, and runs with a proxy set', async () => {
  const project = scratch();
  const there = execa({ cwd: project, stdin: 'ignore' });
  const { stdout } = await execa('npm', ['pack', '--silent', '--pack-destination', project], { cwd: packagePath() });
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  await there('npm', [
    'install',
    '--prefer-offline',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    `./${stdout.trim()}`,
  ]);

  await there('npx', ['--no', 'quorum-lab', 'init']);
  expect(readFileSync(join(project, 'scenario.yaml'), 'utf8')).toContain(
    '$schema=node_modules/quorum-lab/scenario.schema.json',
  );
  expect((await there('npx', ['--no', 'quorum-lab', 'validate', 'scenario.yaml', 'all'])).stdout).toContain(
    'scenario.yaml: valid',
  );

  writeFileSync(join(project, 'main.ts'), CONSUMER);
  writeFileSync(
    join(project, 'one.yaml'),
    'cluster: { nodes: 1 }\nqueues: { orders: { vhost: shop } }\nsteps: [{ publish: { to: orders, count: 5 } }]',
  );
  const options =
    '--strict --skipDefaultLibCheck --module nodenext --target es2022 --lib es2023,esnext.disposable,dom'.split(' ');
  await there(process.execPath, [packagePath('node_modules/typescript/bin/tsc'), ...options, 'main.ts']);

  const installed = () => readdirSync(join(project, 'node_modules/quorum-lab'), { recursive: true }).sort();
  const [before, own] = [installed(), readdirSync(project)];
  // Nothing listens there, so any request that went to the proxy would fail.
  const proxy = 'http://127.0.0.1:9';
  const env = {
    HTTP_PROXY: proxy,
    http_proxy: proxy,
    HTTPS_PROXY: proxy,
    NO_PROXY: '',
    no_proxy: '',
    NODE_USE_ENV_PROXY: '1',
  };
  expect((await there({ env })(process.execPath, ['main.js'])).stdout).toBe('pass 5');
  expect(installed()).toEqual(before);
  expect(readdirSync(project).filter((name) => !own.includes(name))).toEqual(['runs']);
  expect(readFileSync(join(project, 'runs', 'report.html'), 'utf8')).toContain('lost none of 5 confirmed messages');
});
