import type Docker from 'dockerode';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { withDeadline } from '../../base/wait.js';
import { exclusively } from '../cache.js';
import { installPackages, isDebianRoot, missingPackages, type SetUp } from '../set-up.js';
import {
  COMPOSE_ADVICE,
  type ComposeProgram,
  canInstallCompose,
  findCompose,
  provideCompose,
} from './compose-program.js';
import { clientFor, type EngineEndpoint, type Search, searchForEngine } from './endpoint.js';
import { ENGINE_PACKAGES, privateEndpoint, privateEnginePid, startPrivateEngine } from './private-engine.js';

export interface EngineFacts {
  readonly version: string;
  readonly os: string;
  readonly osType: string;
  readonly kernel: string;
  readonly architecture: string;
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly isRootless: boolean;
}

/** One engine, which dockerode and Compose both use. */
export interface Engine {
  readonly docker: Docker;
  readonly endpoint: EngineEndpoint;
  readonly isPrivate: boolean;
  /** It was started just now, so whatever containers it holds are dead. */
  readonly isFresh: boolean;
  readonly compose: ComposeProgram;
  readonly facts: EngineFacts;
}

export class DockerError extends EnvironmentError {
  override name = 'DockerError';
  readonly status: number | undefined;

  constructor(
    readonly doing: string,
    cause: unknown,
  ) {
    const { statusCode, json } = cause as { statusCode?: number; json?: { message?: string } | null };
    super(`Docker could not ${doing}: ${json?.message ?? messageOf(cause)}`, { cause });
    this.status = statusCode;
  }
}

/** Every call goes through here: a reply that is cut short would otherwise hang for ever. */
export function dockerCall<T>(doing: string, call: Promise<T>, ms = 60_000): Promise<T> {
  return withDeadline(call, { what: 'answer', ms }).catch((error: unknown) => {
    throw new DockerError(doing, error);
  });
}

/** For `catch`: what is not there is no error. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof DockerError && error.status === 404) return undefined;
  throw error;
}

export async function factsOf(docker: Docker): Promise<EngineFacts> {
  const info = await dockerCall('describe itself', docker.info());
  return {
    version: info.ServerVersion,
    os: info.OperatingSystem,
    osType: info.OSType,
    kernel: info.KernelVersion,
    architecture: info.Architecture,
    cpus: info.NCPU,
    memoryBytes: info.MemTotal,
    isRootless: (info.SecurityOptions ?? []).includes('name=rootless'),
  };
}

/** Why a private engine cannot stand in, and what to do; undefined if it can. */
export async function obstacleToPrivateEngine({ isPinned }: Search): Promise<string | undefined> {
  if (isPinned) return 'Make DOCKER_HOST name a running Docker engine, or unset it.';
  if (!isDebianRoot()) {
    return 'Install and start Docker Desktop, or Docker Engine with its Compose plugin. (As root on Debian, the lab can set up a private engine by itself.)';
  }
  return canInstallCompose() || (await findCompose())
    ? undefined
    : `A private engine needs Compose: ${COMPOSE_ADVICE}.`;
}

/** Uses the engine that answers. Failing that, as root on Debian, installs and starts a private one. */
export async function openEngine(setUp: SetUp): Promise<Engine> {
  let [foundCompose, search] = await Promise.all([findCompose(), searchForEngine()]);
  if (!search.found) {
    const obstacle = await obstacleToPrivateEngine(search);
    if (obstacle) {
      throw new EnvironmentError(
        ['no Docker engine answers. Tried:', ...search.tried.map((line) => `  ${line}`), obstacle].join('\n'),
      );
    }
    if (missingPackages(ENGINE_PACKAGES).length > 0) {
      const purpose = 'for a private Docker engine, since none answers';
      await exclusively(setUp, () => installPackages(setUp, missingPackages(ENGINE_PACKAGES), purpose));
      // Under systemd the package starts an engine of its own.
      search = await searchForEngine();
    }
  }
  const endpoint = search.found ?? privateEndpoint();
  const isPrivate = endpoint.host === privateEndpoint().host;
  const compose = foundCompose ?? (await provideCompose(setUp));
  const isFresh = isPrivate && (await startPrivateEngine(setUp));
  const docker = clientFor(endpoint);
  const facts = await factsOf(docker);
  if (facts.osType !== 'linux')
    throw new EnvironmentError(`the engine runs ${facts.osType} containers: switch it to Linux`);
  return { docker, endpoint, isPrivate, isFresh, compose, facts };
}

/** The engine that `openEngine` would use, if it runs already. Nothing is installed, started or waited for. */
export async function findEngine(): Promise<Engine> {
  const [compose, search] = await Promise.all([findCompose(), searchForEngine()]);
  const endpoint = search.found ?? (!search.isPinned && privateEnginePid() !== undefined && privateEndpoint());
  if (!endpoint) {
    const tried = search.tried.map((line) => `  ${line}`);
    throw new EnvironmentError(
      ['no Docker engine answers, so no cluster of "up" is running. Tried:', ...tried].join('\n'),
    );
  }
  if (!compose) throw new EnvironmentError('there is no Compose here, so no cluster of "up" is running');
  const docker = clientFor(endpoint);
  const isPrivate = endpoint.host === privateEndpoint().host;
  return { docker, endpoint, isPrivate, isFresh: false, compose, facts: await factsOf(docker) };
}
