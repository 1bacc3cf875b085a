import { expect, test } from 'vitest';
import { errorIn } from '../../../src/steps/ctl.js';

test("a tool's whole error is kept, however much it printed before", () => {
  const [progress, error] = [
    'Stopped a shovel.\n'.repeat(500),
    `Error: ${'A queue is gone. '.repeat(100)}Run it again.`,
  ];
  expect(errorIn(progress, error)).toContain(error);
  expect(errorIn(progress, error).length).toBeLessThan(error.length + 400);
  expect(errorIn(`${progress}Error: no such vhost`, '')).toMatch(/Error: no such vhost$/);
});
