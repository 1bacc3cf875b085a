// The list of runtimes, and the only door from the rest of the lab to their code.
import { UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import { COMPOSE } from './docker/kind.js';
import { KUBERNETES } from './kubernetes/kind.js';
import { wordsOf } from './options.js';
import type { Diagnosis, RemovalRequest, RemovalResult, Runtime } from './runtime.js';
import type { Sandbox } from './sandbox.js';
import type { RuntimeChoice, RuntimeKind, RuntimeOption, SetUp } from './set-up.js';

/** The first is the default. */
export const RUNTIMES: readonly [RuntimeKind, ...RuntimeKind[]] = [COMPOSE, KUBERNETES];

/** The options that `chooseRuntime` takes for itself. */
export const RUNTIME_OPTIONS = ['runtime', ...RUNTIMES.flatMap(({ options }) => options.map(({ name }) => name))];

/** Checks a command's flags, or the library's options. It starts nothing. */
export async function chooseRuntime(flags: object): Promise<RuntimeChoice> {
  const given = flags as Readonly<Record<string, unknown>>;
  const { runtime = RUNTIMES[0].name } = given;
  const kind = RUNTIMES.find(({ name }) => name === runtime);
  if (!kind) {
    const names = RUNTIMES.map(({ name }) => name);
    throw new UsageError(`--runtime: give ${listed(names, 'or')}`);
  }
  const wordsFor = (options: readonly RuntimeOption[]): string[] =>
    wordsOf(Object.fromEntries(options.map(({ name }) => [name, given[name] ?? undefined])));
  for (const other of RUNTIMES.filter((each) => each !== kind)) {
    const [flag] = wordsFor(other.options);
    if (flag) throw new UsageError(`${flag} goes with --runtime ${other.name}`);
  }
  const access = await kind.access(given);
  const named = kind === RUNTIMES[0] ? [] : wordsOf({ runtime });
  const words = {
    finding: [...named, ...wordsFor(kind.options.filter(({ finds }) => finds))],
    making: [...named, ...wordsFor(kind.options)],
  };
  return { ...access, recordedAs: kind.recordedAs, hasPods: kind.hasPods, words };
}

async function choiceIn({ runtimeChoice }: SetUp): Promise<RuntimeChoice> {
  return runtimeChoice ?? chooseRuntime({});
}

export async function openRuntime(setUp: SetUp): Promise<Runtime> {
  return (await choiceIn(setUp)).open(setUp);
}

export async function findRuntime(setUp: SetUp): Promise<Runtime> {
  return (await choiceIn(setUp)).find(setUp);
}

/** A team's own containers run on Docker, wherever the brokers do. */
export async function openSandbox(): Promise<Sandbox> {
  return (await import('./docker/sandbox.js')).dockerSandbox();
}

export async function clearRuntime(request: RemovalRequest, setUp: SetUp): Promise<RemovalResult> {
  return (await choiceIn(setUp)).clear(request, setUp);
}

export async function diagnose(versions: readonly string[], setUp: SetUp): Promise<Diagnosis[]> {
  return (await choiceIn(setUp)).diagnose(versions, setUp);
}
