import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Two files at a time: a cluster's boot takes two cores, and much of the rest is waiting.
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: ['tests/unit/**/*.test.ts'], testTimeout: 30_000 } },
      {
        test: {
          name: 'e2e',
          include: ['tests/e2e/**/*.test.ts', 'examples/vitest/*.test.js'],
          globalSetup: 'tests/e2e/set-up.ts',
          testTimeout: 400_000,
          hookTimeout: 400_000,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
