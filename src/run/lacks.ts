import { lackOf } from '../cluster/capabilities.js';
import type { Engine } from '../engine/engine.js';
import { Images } from '../engine/images.js';
import type { SetUp } from '../engine/set-up.js';
import type { Feature } from '../scenario/needs.js';
import { together } from '../wait.js';

/** Tries each feature on the engine once, and returns those that it lacks, each with the reason. */
export async function lacksOf(
  engine: Engine,
  features: readonly Feature[],
  setUp: SetUp,
): Promise<Map<Feature, string>> {
  if (features.length === 0) return new Map();
  const { ref } = await new Images(engine, setUp).host();
  const lacks = await together(
    [...new Set(features)].map(async (feature): Promise<[Feature, string][]> => {
      const lack = await lackOf(engine, ref, feature);
      return lack === undefined ? [] : [[feature, lack]];
    }),
  );
  return new Map(lacks.flat());
}
