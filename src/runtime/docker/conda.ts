import { rm } from 'node:fs/promises';
import { cachePath } from '../cache.js';
import { runProgram } from '../set-up.js';

/** Installs one conda-forge package into a fresh `prefix`, set up to run from `runsFrom`. */
export async function condaInstall(spec: string, prefix: string, runsFrom: string, signal: AbortSignal): Promise<void> {
  await rm(prefix, { recursive: true, force: true });
  const places = ['--root-prefix', cachePath('conda'), '--prefix', prefix, '--relocate-prefix', runsFrom];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runProgram(['micromamba', 'create', '--yes', ...places, ...channel, spec], { ms: 900_000, signal });
}
