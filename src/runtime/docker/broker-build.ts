// Builds a broker's image from Debian's or conda-forge's packages, for a machine that reaches no registry.
import { readFileSync } from 'node:fs';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { isSeries, isVersion, officialRef, seriesOf } from '../../rabbitmq/versions.js';
import { cachePath } from '../cache.js';
import { findProgram, isDebianRoot, permit, type SetUp } from '../set-up.js';
import { condaInstall } from './conda.js';
import { bootstrapDebian, installBootstrap, versionIn, versionOffered } from './debian.js';
import type { Engine } from './engine.js';
import { buildImage, importImage } from './image-store.js';
import { digest, recipe } from './recipes.js';

const PACKAGE = 'rabbitmq-server';

/** No source that this machine can reach has the version. Another version may still be had. */
export class UnobtainableError extends EnvironmentError {
  constructor(
    version: string,
    readonly reason: string,
  ) {
    const series = isSeries(version) ? '' : `ask for ${seriesOf(version).series} to get any release of that series, `;
    super(
      `No registry can be reached, and RabbitMQ ${version} cannot be built here: ${reason}\nInstead, ${series}"docker load" ${officialRef(version)}, or name a mirror with --image.`,
    );
  }
}

/** How a version is had when no registry can be reached. */
export function buildOf(version: string): { ref: string; origin: 'debian' | 'conda-forge'; maker: string } {
  const [origin, tag, maker] = seriesOf(version).debian
    ? (['debian', 'debian', 'Debian'] as const)
    : (['conda-forge', 'conda', 'conda-forge'] as const);
  const hash = digest('broker', '', [`${origin}.Dockerfile`, 'docker-entrypoint.sh']);
  return { ref: `quorum-lab/rabbitmq:${version}-${tag}-${hash}`, origin, maker };
}

/** A suite has one release at a time, and a release moves from sid through testing to stable. */
async function suiteWith(version: string, suites: readonly string[], signal: AbortSignal): Promise<string> {
  const answers: string[] = [];
  for (const suite of suites) {
    try {
      const offered = await versionOffered(suite, PACKAGE, signal);
      if (isVersion(offered, version)) return suite;
      answers.push(`Debian ${suite} has ${offered}.`);
    } catch (error) {
      signal.throwIfAborted();
      answers.push(`Debian ${suite} offers none (${messageOf(error).split('\n').at(-1)}).`);
    }
  }
  throw new UnobtainableError(version, answers.join(' '));
}

/** What an image is built on, and the lines that its Dockerfile gets at the end. */
interface Base {
  readonly ref: string;
  readonly lines: string;
}

async function fromDebian(engine: Engine, setUp: SetUp, version: string, suites: readonly string[]): Promise<Base> {
  const { signal } = setUp;
  if (!findProgram('mmdebstrap') && !isDebianRoot())
    throw new UnobtainableError(version, 'that takes mmdebstrap, which only root on Debian can install.');
  await installBootstrap(setUp);
  const suite = await suiteWith(version, suites, signal);
  await permit(setUp, `RabbitMQ ${version} from Debian ${suite}, as an image`);
  const archive = cachePath('debian.tar');
  try {
    await bootstrapDebian(suite, [PACKAGE, 'procps'], archive, signal);
    const held = await versionIn(archive, PACKAGE, signal);
    const ref = `quorum-lab/debian-rabbitmq:${version}`;
    await importImage(engine, archive, ref, signal);
    return { ref, lines: `ENV RABBITMQ_VERSION=${held}\n` };
  } finally {
    await rm(archive, { force: true });
  }
}

async function fromConda(setUp: SetUp, version: string, debianBase: () => Promise<string>): Promise<Base> {
  const { signal } = setUp;
  if (!findProgram('micromamba'))
    throw new UnobtainableError(version, 'it comes from conda-forge, which takes micromamba on the PATH.');
  await permit(setUp, `RabbitMQ ${version} from conda-forge, as an image`);
  await condaInstall(`${PACKAGE}=${version}`, cachePath('build', 'rabbitmq'), '/opt/rabbitmq', signal).catch(
    (error: unknown) => {
      signal.throwIfAborted();
      throw new UnobtainableError(version, `conda-forge did not give it. ${messageOf(error)}`);
    },
  );
  return { ref: await debianBase(), lines: '' };
}

/** The caller holds the cache's lock. `debianBase` makes the system that conda-forge's RabbitMQ runs on. */
export async function buildBroker(
  engine: Engine,
  setUp: SetUp,
  version: string,
  debianBase: () => Promise<string>,
): Promise<void> {
  if (process.platform !== 'linux') throw new UnobtainableError(version, 'that takes Linux.');
  const { ref, origin } = buildOf(version);
  const { debian: suites } = seriesOf(version);
  const context = cachePath('build');
  try {
    await rm(context, { recursive: true, force: true });
    await mkdir(context);
    await cp(recipe('broker', 'docker-entrypoint.sh'), cachePath('build', 'docker-entrypoint.sh'));
    const base = await (suites ? fromDebian(engine, setUp, version, suites) : fromConda(setUp, version, debianBase));
    const dockerfile = readFileSync(recipe('broker', `${origin}.Dockerfile`), 'utf8') + base.lines;
    await writeFile(cachePath('build', 'Dockerfile'), dockerfile);
    await buildImage(engine, { context, ref, base: base.ref, signal: setUp.signal });
  } finally {
    await rm(context, { recursive: true, force: true });
  }
}
