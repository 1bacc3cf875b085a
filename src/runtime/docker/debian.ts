import { EnvironmentError } from '../../base/errors.js';
import { installPackages, missingPackages, runProgram, type SetUp } from '../set-up.js';

export function installBootstrap(setUp: SetUp): Promise<void> {
  return installPackages(setUp, missingPackages({ mmdebstrap: 'mmdebstrap' }), 'to make a base image with no registry');
}

async function mmdebstrap(words: readonly string[], ms: number, signal: AbortSignal): Promise<string> {
  // mmdebstrap does not read this machine's apt settings, which may allow for a mirror whose index is old.
  const own = await runProgram(['apt-config', 'dump', 'Acquire::Check-Valid-Until'], { ms: 20_000, signal });
  return runProgram(['mmdebstrap', ...(own ? [`--aptopt=${own}`] : []), ...words], { ms, signal, all: true });
}

/** Writes a minimal Debian with these packages to a tar archive. */
export async function bootstrapDebian(
  suite: string,
  packages: readonly string[],
  archive: string,
  signal: AbortSignal,
): Promise<void> {
  await mmdebstrap(
    ['--quiet', '--variant=essential', `--include=${packages.join(',')}`, suite, archive],
    900_000,
    signal,
  );
}

/** The version of a package that a suite would install now, without Debian's revision. Only the index is fetched. */
export async function versionOffered(suite: string, name: string, signal: AbortSignal): Promise<string> {
  const words = ['--dry-run', '--verbose', '--variant=custom', `--include=${name}`, suite, '/dev/null'];
  const [, version] =
    new RegExp(`^Inst ${name} \\((?:\\d+:)?([\\d.]+)`, 'm').exec(await mmdebstrap(words, 120_000, signal)) ?? [];
  if (version === undefined) throw new EnvironmentError(`apt named no version of ${name}`);
  return version;
}

/** The version of a package in such an archive, without Debian's revision. */
export async function versionIn(archive: string, name: string, signal: AbortSignal): Promise<string | undefined> {
  const status = await runProgram(['tar', '-xOf', archive, './var/lib/dpkg/status'], { ms: 120_000, signal });
  const entry = status.split('\n\n').find((each) => each.startsWith(`Package: ${name}\n`));
  return /^Version: (?:\d+:)?([\d.]+)/m.exec(entry ?? '')?.[1];
}
