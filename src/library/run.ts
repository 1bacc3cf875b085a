import { randomInt } from 'node:crypto';
import { EnvironmentError, UsageError } from '../base/errors.js';
import type { Result } from '../check/result.js';
import { select } from '../load/catalogue.js';
import { runAll } from '../run/run-all.js';
import { variantsOf } from '../scenario/sweep.js';
import { VERSION } from '../scenario/values.js';
import { defaultOut } from '../store/folder.js';
import { quietProgress } from './quiet.js';
import type { RunOptions } from './types.js';

/**
 * Runs one built-in scenario or scenario file on a fresh cluster. It resolves to the result whatever its verdict, and
 * rejects if the scenario is bad, is skipped, or could not be started.
 */
export async function runScenario(scenario: string, options: RunOptions = {}): Promise<Result> {
  const { rabbitmq, image, out = defaultOut(), seed = randomInt(1_000_000) } = options;
  if (rabbitmq !== undefined && !VERSION.test(rabbitmq))
    throw new UsageError('rabbitmq: expected a version, such as 4.2.5');
  if (!Number.isInteger(seed) || seed < 0 || seed >= 2 ** 32)
    throw new UsageError('seed: expected a whole number from 0 to 4294967295');
  const selected = select([scenario]);
  if (selected.flatMap((each) => variantsOf(each.scenario)).length > 1) {
    throw new UsageError(`${scenario} is more than one run: name one scenario with no sweep, or use "quorum-lab run"`);
  }
  const progress = await quietProgress(options);
  const request = {
    selected,
    versions: rabbitmq === undefined ? undefined : [rabbitmq],
    image: image ?? progress.runtimeChoice?.image,
    seed,
    out,
    keep: false,
  };
  const { runs, skipped, error } = await runAll(request, progress, () => {});
  progress.signal.throwIfAborted();
  if (runs[0]) return runs[0];
  throw new EnvironmentError(`${scenario} did not run: ${skipped[0]?.reason ?? error}`);
}
