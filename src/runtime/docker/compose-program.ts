import { mkdir, rename, rm } from 'node:fs/promises';
import { EnvironmentError } from '../../base/errors.js';
import { packagePath } from '../../base/package.js';
import { cachePath, exclusively } from '../cache.js';
import { findProgram, permit, runProgram, type SetUp } from '../set-up.js';
import { condaInstall } from './conda.js';
import type { EngineEndpoint } from './endpoint.js';

export interface ComposeProgram {
  readonly command: readonly string[];
  readonly version: string;
}

/** Finds Compose 2 or later. Version 1, which Debian 12 packages, cannot read the lab's file. */
export async function findCompose(): Promise<ComposeProgram | undefined> {
  // All are asked at once, and the first in this order that will do is taken.
  const unwanted = new AbortController();
  const options = { ms: 20_000, signal: unwanted.signal };
  const asked = [['docker', 'compose'], ['docker-compose'], [cachePath('bin', 'docker-compose')]].map((command) => ({
    command,
    answer: runProgram([...command, 'version', '--short'], options).catch(() => undefined),
  }));
  for (const { command, answer } of asked) {
    const version = await answer;
    if (version === undefined || /^v?1\./.test(version)) continue;
    unwanted.abort();
    return { command, version: version.trim() };
  }
  return undefined;
}

export function canInstallCompose(): boolean {
  return process.platform === 'linux' && findProgram('micromamba') !== undefined;
}

export const COMPOSE_ADVICE =
  "install Docker's Compose plugin (version 2 or later), or put micromamba on the PATH so that the lab can fetch it";

export async function provideCompose(setUp: SetUp): Promise<ComposeProgram> {
  const found = await findCompose();
  if (found) return found;
  if (!canInstallCompose()) throw new EnvironmentError(`Docker Compose was not found: ${COMPOSE_ADVICE}`);
  return exclusively(setUp, async () => {
    if (!(await findCompose())) {
      await permit(setUp, `Docker Compose from conda-forge, in ${cachePath()}`);
      const prefix = cachePath('compose');
      await condaInstall('docker-compose', prefix, prefix, setUp.signal);
      await mkdir(cachePath('bin'), { recursive: true });
      await rename(cachePath('compose', 'bin', 'docker-compose'), cachePath('bin', 'docker-compose'));
      await rm(prefix, { recursive: true, force: true });
    }
    const installed = await findCompose();
    if (!installed) throw new EnvironmentError(`the Compose from conda-forge does not run here: ${COMPOSE_ADVICE}`);
    return installed;
  });
}

/** Variables of the user's shell that would change the project, its file or its engine. */
const FOREIGN = /^(COMPOSE_|QUORUM_LAB_|RABBITMQ_|DOCKER_CONTEXT$|DOCKER_DEFAULT_PLATFORM$)/;

/** Runs Compose on the engine, with the named files of the folder `compose`. */
export async function runCompose(
  { compose, endpoint }: { readonly compose: ComposeProgram; readonly endpoint: EngineEndpoint },
  { name, files, variables }: { name: string; files: readonly string[]; variables: Record<string, string> },
  args: readonly string[],
  options: { ms: number; detached?: boolean; signal?: AbortSignal },
): Promise<void> {
  const inherited = Object.entries(process.env).filter(([variable]) => !FOREIGN.test(variable));
  const paths = files.flatMap((file) => ['--file', packagePath('compose', `${file}.yaml`)]);
  await runProgram([...compose.command, '--project-name', name, ...paths, ...args], {
    ...options,
    extendEnv: false,
    env: { ...Object.fromEntries(inherited), ...variables, DOCKER_HOST: endpoint.host },
  });
}
