import { setMaxListeners } from 'node:events';
import type { Progress } from '../run/progress.js';
import { chooseRuntime } from '../runtime/open.js';
import type { Options } from './types.js';

/** Inside someone else's tests, the lab speaks only of what it installs. */
export async function quietProgress({ install = true, signal: given, ...options }: Options): Promise<Progress> {
  // Every call to every node listens to it. It is a copy, so that the limit on the test's own signal stays.
  const signal = AbortSignal.any(given ? [given] : []);
  setMaxListeners(0, signal);
  const ignore = (): void => {};
  const mayInstall = async (what: string): Promise<boolean> => {
    if (install) process.stderr.write(`quorum-lab: installing ${what}\n`);
    return install;
  };
  const runtimeChoice = await chooseRuntime(options);
  return { signal, runtimeChoice, mayInstall, note: ignore, phase: ignore, check: ignore, watch: ignore };
}
