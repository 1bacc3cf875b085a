// Runs after all the end-to-end tests, and only when they all run.
import { beforeEach, expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { quietProgress } from '../../src/library/quiet.js';
import { JOBS } from '../../src/main.js';
import { findRuntime } from '../../src/runtime/open.js';
import { CAPABILITIES, FAULT_NAMES, FAULTS } from '../../src/scenario/faults.js';
import { exercised } from './exercised.js';
import { canHaveKubernetes } from './own-kubernetes.js';

const done = exercised();
const lacks = await (await findRuntime(await quietProgress({}))).lacks(CAPABILITIES.filter((each) => each !== 'pods'));

// A scenario that is skipped for one of its faults takes its other faults and its command with it.
beforeEach(({ skip }) => skip(lacks.size > 0, [...lacks.values()].join('; ')));

test('every command has done its work, with an engine unless it works without Docker', () => {
  const missed = createProgram(JOBS, async () => {}).commands.filter((command) => {
    const isLive = command.options.some(({ long }) => long === '--runtime');
    return !(isLive ? ['with'] : ['with', 'without']).some((word) => done.has(`${command.name()} ${word} an engine`));
  });
  expect(missed.map((command) => command.name())).toEqual([]);
});

test('every fault has been done to a broker, and those on pods too if there can be a Kubernetes', () => {
  const wanted = FAULT_NAMES.filter((fault) => canHaveKubernetes || !FAULTS[fault].needs?.includes('pods'));
  expect(wanted.filter((fault) => !done.has(fault))).toEqual([]);
});
