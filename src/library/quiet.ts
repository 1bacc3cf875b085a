import type { Progress } from '../run/progress.js';
import type { Options } from './types.js';

/** Inside someone else's tests, the lab speaks only of what it installs. */
export function quietProgress({ install = true, signal = new AbortController().signal }: Options): Progress {
  const ignore = (): void => {};
  const mayInstall = async (what: string): Promise<boolean> => {
    if (install) process.stderr.write(`quorum-lab: installing ${what}\n`);
    return install;
  };
  return { signal, mayInstall, note: ignore, phase: ignore, check: ignore, watch: ignore };
}
