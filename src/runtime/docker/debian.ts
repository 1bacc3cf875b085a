import { installPackages, missingPackages, permit, runProgram, type SetUp } from '../set-up.js';

/** Gets the tool, and leave to make `what` with it. */
export async function prepareBootstrap(setUp: SetUp, what: string): Promise<void> {
  await installPackages(setUp, missingPackages({ mmdebstrap: 'mmdebstrap' }), 'to make a base image with no registry');
  await permit(setUp, what);
}

/** Writes a minimal Debian with these packages to a tar archive. */
export async function bootstrapDebian(
  suite: string,
  packages: readonly string[],
  archive: string,
  signal: AbortSignal,
): Promise<void> {
  // mmdebstrap does not read this machine's apt settings, which may allow for a mirror whose index is old.
  const own = await runProgram(['apt-config', 'dump', 'Acquire::Check-Valid-Until'], { ms: 20_000, signal });
  const options = ['--quiet', '--variant=essential', `--include=${packages.join(',')}`];
  const command = ['mmdebstrap', ...options, ...(own ? [`--aptopt=${own}`] : []), suite, archive];
  await runProgram(command, { ms: 900_000, signal });
}

/** The version of a package in such an archive, without Debian's revision. */
export async function versionIn(archive: string, name: string, signal: AbortSignal): Promise<string | undefined> {
  const status = await runProgram(['tar', '-xOf', archive, './var/lib/dpkg/status'], { ms: 120_000, signal });
  const entry = status.split('\n\n').find((each) => each.startsWith(`Package: ${name}\n`));
  return /^Version: (?:\d+:)?([\d.]+)/m.exec(entry ?? '')?.[1];
}
