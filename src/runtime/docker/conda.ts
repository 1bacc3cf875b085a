import { rm } from 'node:fs/promises';
import { EnvironmentError } from '../../errors.js';
import { cachePath } from '../cache.js';
import { findProgram, runProgram } from '../set-up.js';

export function requireMicromamba(purpose: string): void {
  if (findProgram('micromamba')) return;
  throw new EnvironmentError(`${purpose} comes from conda-forge, which takes micromamba: put it on the PATH`);
}

/** Installs one conda-forge package into a fresh `prefix`, set up to run from `runsFrom`. */
export async function condaInstall(spec: string, prefix: string, runsFrom: string, signal: AbortSignal): Promise<void> {
  await rm(prefix, { recursive: true, force: true });
  const places = ['--root-prefix', cachePath('conda'), '--prefix', prefix, '--relocate-prefix', runsFrom];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runProgram(['micromamba', 'create', '--yes', ...places, ...channel, spec], { ms: 900_000, signal });
}
