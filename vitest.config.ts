import { basename } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { ORDER } from './tests/e2e/order.js';

class InOrder extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const group = ({ project }: TestSpecification): number => project.config.sequence.groupOrder;
    const rank = ({ project, moduleId }: TestSpecification): number => {
      const index = project.name === 'e2e' ? ORDER.indexOf(basename(moduleId, '.test.ts')) : -1;
      return index < 0 ? ORDER.length : index;
    };
    return (await super.sort(files)).sort((a, b) => group(a) - group(b) || rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // Two files at a time: a cluster's boot takes two cores, and much of the rest is waiting.
    maxWorkers: 2,
    sequence: { sequencer: InOrder },
    projects: [
      { test: { name: 'unit', include: ['tests/unit/**/*.test.ts'], testTimeout: 30_000 } },
      {
        test: {
          name: 'e2e',
          include: ['tests/e2e/**/*.test.ts', 'examples/vitest/*.test.js'],
          globalSetup: 'tests/e2e/set-up.ts',
          setupFiles: 'tests/e2e/await-images.ts',
          testTimeout: 400_000,
          hookTimeout: 400_000,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { name: 'last', include: ['tests/e2e/*.last.ts'], testTimeout: 120_000, sequence: { groupOrder: 2 } } },
    ],
  },
});
