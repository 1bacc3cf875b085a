// Runs after all the end-to-end tests, and only when they all run.
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { quietProgress } from '../../src/library/quiet.js';
import { JOBS } from '../../src/main.js';
import { findRuntime } from '../../src/runtime/open.js';
import { CAPABILITIES, FAULT_NAMES, FAULTS } from '../../src/scenario/faults.js';
import { exercised } from './exercised.js';
import { canHaveKubernetes } from './own-kubernetes.js';

const done = exercised();

test('every command has done its work, with an engine unless it works without Docker', () => {
  const missed = createProgram(JOBS, async () => {}).commands.filter((command) => {
    const isLive = command.options.some(({ long }) => long === '--runtime');
    return !(isLive ? ['with'] : ['with', 'without']).some((word) => done.has(`${command.name()} ${word} an engine`));
  });
  expect(missed.map((command) => command.name())).toEqual([]);
});

test('every fault that this machine allows has been done to a broker', async () => {
  const lacks = await (await findRuntime(await quietProgress({}))).lacks(CAPABILITIES);
  if (canHaveKubernetes) lacks.delete('pods');
  const allowed = FAULT_NAMES.filter((fault) => !FAULTS[fault].needs?.some((need) => lacks.has(need)));
  expect(allowed.filter((fault) => !done.has(fault))).toEqual([]);
});
