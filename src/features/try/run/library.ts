import { EnvironmentError } from '../../../base/errors.js';
import type { Result } from '../../../check/result.js';
import { quietProgress } from '../../../library/quiet.js';
import type { RunOptions } from '../../../library/types.js';
import { RUNTIME_OPTIONS } from '../../../runtime/open.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import { trialOf } from '../inputs.js';
import type { ServiceOptions } from '../options.js';
import { runTrial } from './try.js';

export interface TryOptions extends RunOptions, ServiceOptions {}

/**
 * Does what `quorum-lab try` does. It resolves to the result whatever its verdict, which is inconclusive if the service
 * did not get to work. It rejects if an option is bad, or if the lab cannot run here.
 */
export async function tryService(command: readonly string[], options: TryOptions = {}): Promise<Result> {
  const { out = defaultOut() } = options;
  const notOfTrial = ['out', 'install', 'signal', ...RUNTIME_OPTIONS];
  const given = Object.fromEntries(Object.entries(options).filter(([key]) => !notOfTrial.includes(key)));
  const progress = await quietProgress(options);
  const trial = trialOf(command, { ...given, image: options.image ?? progress.runtimeChoice?.image });
  requireWritable(out);
  const { runs, skipped, error } = await runTrial(trial, out, progress, () => {});
  progress.signal.throwIfAborted();
  if (runs[0]) return runs[0];
  throw new EnvironmentError(`${trial.name} did not run: ${skipped[0]?.reason ?? error}`);
}
