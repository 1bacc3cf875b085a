import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { execa, type Options } from 'execa';
import { EnvironmentError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import type { Environment } from '../history/events.js';
import type { Diagnosis, RemovalRequest, RemovalResult, Runtime } from './runtime.js';

/** A runtime whose options have been checked. Nothing has been asked of it yet. */
export interface RuntimeAccess {
  /** The broker's image, if the options name one. */
  readonly image?: string | undefined;
  /** The runtime, cleared of what dead labs left on it. */
  open(setUp: SetUp): Promise<Runtime>;
  /** The runtime that runs already, left just as it is. */
  find(setUp: SetUp): Promise<Runtime>;
  clear(request: RemovalRequest, setUp: SetUp): Promise<RemovalResult>;
  diagnose(versions: readonly string[], setUp: SetUp): Promise<Diagnosis[]>;
}

/** A flag of the commands, and the library's option of the same name. */
export interface RuntimeOption {
  /** In camel case. */
  readonly name: string;
  readonly value: 'name' | 'ref' | 'file' | 'list';
  readonly help: string;
  /** It is needed to find a cluster again, and not only to make one. */
  readonly finds?: true;
}

/** An entry in the list of runtimes. */
export interface RuntimeKind {
  /** What `--runtime` takes. */
  readonly name: string;
  readonly title: string;
  /** A history's `environment.runtime`. */
  readonly recordedAs: Environment['runtime'];
  /** It has the capability `pods`, which a command may need to know before it connects. */
  readonly hasPods?: boolean | undefined;
  readonly options: readonly RuntimeOption[];
  /** Checks its own options among those of a command. The runtime's code loads only now. */
  access(given: Readonly<Record<string, unknown>>): Promise<RuntimeAccess>;
}

export interface RuntimeChoice extends RuntimeAccess, Pick<RuntimeKind, 'recordedAs' | 'hasPods'> {
  /** The flags that find a cluster again, and all the flags that make another like it. */
  readonly words: { readonly finding: readonly string[]; readonly making: readonly string[] };
}

/** How setting up talks to whoever asked for it. */
export interface SetUp {
  readonly signal: AbortSignal;
  /** Without it, the runtime is the default one. */
  readonly runtimeChoice?: RuntimeChoice | undefined;
  note(text: string): void;
  /** Says what is about to be installed, and resolves to whether that is allowed. */
  mayInstall(what: string): Promise<boolean>;
}

export function findProgram(name: string): string | undefined {
  // Debian keeps dockerd in sbin, which the PATH of cron and of some CI runners lacks.
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'].filter(Boolean);
  return folders
    .map((folder) => join(folder, process.platform === 'win32' ? `${name}.exe` : name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** Runs a program to its end, and quotes its last words if it fails. With `all`, it returns stderr too. */
export async function runProgram(
  [program = '', ...args]: readonly string[],
  options: Pick<Options, 'env' | 'extendEnv' | 'detached' | 'all' | 'cwd'> & { ms: number; signal?: AbortSignal },
): Promise<string> {
  const { ms, signal, ...rest } = options;
  const result = await execa(program, args, {
    ...rest,
    ...(signal && { cancelSignal: signal }),
    timeout: ms,
    stdin: 'ignore',
    reject: false,
  });
  signal?.throwIfAborted();
  if (!result.failed) return result.all ?? result.stdout;
  const output = (result.stderr || result.stdout || result.shortMessage || '').trim().split('\n').slice(-8).join('\n');
  throw new EnvironmentError(
    `${[program, ...args].slice(0, 2).join(' ')} ${result.timedOut ? 'timed out' : 'failed'}: ${output}`,
  );
}

export function isDebianRoot(): boolean {
  return process.getuid?.() === 0 && existsSync('/etc/debian_version') && findProgram('apt-get') !== undefined;
}

/** The Debian packages of those programs that are not installed. */
export function missingPackages(packageOf: Readonly<Record<string, string>>): string[] {
  return [...new Set(Object.entries(packageOf).flatMap(([program, name]) => (findProgram(program) ? [] : [name])))];
}

export async function permit(setUp: SetUp, what: string): Promise<void> {
  if (await setUp.mayInstall(what)) return;
  throw new EnvironmentError(`installing was not allowed, and this needs ${what}`);
}

export async function installPackages(setUp: SetUp, packages: readonly string[], purpose: string): Promise<void> {
  if (packages.length === 0) return;
  const what = `Debian's ${listed(packages)}, ${purpose}`;
  if (!isDebianRoot()) throw new EnvironmentError(`this needs ${what}, and only root on Debian can install that`);
  await permit(setUp, what);
  // Ctrl-C must not reach dpkg, which it would leave half-way through.
  const options = { ms: 900_000, detached: true, env: { DEBIAN_FRONTEND: 'noninteractive' } };
  // One unreachable third-party source fails the update, yet the install may work. If not, it says why.
  await runProgram(['apt-get', 'update', '-qq'], options).catch(() => undefined);
  setUp.signal.throwIfAborted();
  const install = ['apt-get', 'install', '-y', '-qq', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=120'];
  // docker.io conflicts with podman-docker, which apt would remove to make room.
  await runProgram([...install, '--no-remove', ...packages], options);
  setUp.signal.throwIfAborted();
}
