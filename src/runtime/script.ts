import { EnvironmentError } from '../base/errors.js';
import type { ExecOptions, Exited } from './runtime.js';

export type Exec = (command: readonly string[], options: ExecOptions) => Promise<Exited>;

/** Runs a bash script with its arguments as words, and returns its output. It throws if the script fails. */
export async function runScriptWith(
  exec: Exec,
  doing: string,
  script: string,
  args: readonly string[],
): Promise<string> {
  const { exitCode, stdout, stderr } = await exec(['bash', '-c', script, 'bash', ...args], { ms: 60_000 });
  if (exitCode !== 0) throw new EnvironmentError(`could not ${doing}: ${(stderr || stdout).trim().slice(0, 400)}`);
  return stdout.trim();
}
