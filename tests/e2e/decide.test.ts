import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { lab, NO_DOCKER, scratch } from './lab.js';

const FILES = packagePath('tests', 'fixtures', 'deployments', 'rendered.yaml');

const needs = (limit) => `
title: Can one node be upgraded?
runs: 1
workload: { queues: 3, consumers: 1, backlog: 50 }
requirements: [{ survive: rollingUpgrade, ${limit} }]
options:
  today: { current: true, nodes: 1, config: { classic_queue.default_version: 2 } }
`;

test("one run of an upgrade on a team's files meets a limit on loss, and breaks one on the stall", async () => {
  const out = scratch();
  const decided = async (limit, flags, env) => {
    writeFileSync(join(out, 'needs.yaml'), needs(limit));
    const args = ['decide', join(out, 'needs.yaml'), '--out', join(out, 'runs'), '--json', ...flags, '--like', FILES];
    const { exitCode, stdout, stderr } = await lab(args, env);
    const { options, adr } = JSON.parse(stdout);
    return { exitCode, stderr, upgrade: options[0].requirements[0], record: readFileSync(adr, 'utf8') };
  };

  const loss = await decided('maxLost: 0', []);
  const runs = [{ standing: 'met', lost: 0, waitMs: expect.any(Number) }];
  expect(loss.upgrade, loss.stderr).toMatchObject({ standing: 'met', versions: ['3.13.7', '4.2.5'], runs });
  expect(loss.upgrade.runs[0].confirmed).toBeGreaterThan(50);
  expect(loss.exitCode).toBe(0);
  expect(loss.record).toContain('Run RabbitMQ 3.13.7 on 1 node.');

  const stall = await decided('maxStall: 500ms', ['--no-run'], NO_DOCKER);
  expect(stall.upgrade.runs).toMatchObject([{ dir: loss.upgrade.runs[0].dir, standing: 'not met', lost: 0 }]);
  expect(stall.exitCode).toBe(1);
});
