import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { EnvironmentError, messageOf } from '../errors.js';
import type { Image } from '../history/events.js';
import { packagePath } from '../package.js';
import { cachePath, exclusively } from './cache.js';
import { condaInstall, requireMicromamba } from './conda.js';
import type { Engine } from './engine.js';
import { buildImage, findImage, importImage, pullImage } from './image-store.js';
import { installPackages, missingPackages, permit, runProgram, type SetUp } from './set-up.js';

const DEBIAN = 'bookworm';
const DEFAULT_BASE = `debian:${DEBIAN}-slim`;

function recipe(name: 'host' | 'broker', ...file: string[]): string {
  return packagePath('cluster', 'images', name, ...file);
}

/** Built images are tagged by what went into them, so a changed recipe is built again and an unchanged one never. */
function digest(name: 'host' | 'broker', extra = ''): string {
  const hash = createHash('sha256').update(extra);
  for (const file of readdirSync(recipe(name)).sort()) hash.update(readFileSync(recipe(name, file)));
  return hash.digest('hex').slice(0, 12);
}

export function officialRef(version: string): string {
  return `rabbitmq:${version}-management`;
}

export function condaRef(version: string): string {
  return `quorum-lab/rabbitmq:${version}-conda-${digest('broker')}`;
}

/** A registry that says no was reached. Only one that cannot be heard at all is a reason to build instead. */
function wasRegistryReached(error: unknown): boolean {
  return /manifest|not found|does not exist|toomanyrequests|rate limit|unauthorized|access denied|HTTP status/i.test(
    messageOf(error),
  );
}

/** Provides the images of a cluster: what is there already, else by pulling, else by building. */
export class Images {
  constructor(
    private readonly engine: Engine,
    private readonly setUp: SetUp,
  ) {}

  async #provide(ref: string, origin: Image['origin'], make: () => Promise<void>): Promise<Image> {
    if (!(await findImage(this.engine, ref))) await make();
    const image = await findImage(this.engine, ref);
    if (!image) throw new EnvironmentError(`the engine does not have ${ref}, though making it raised no error`);
    return { ref, id: image.id, origin };
  }

  #pulled(ref: string, origin: Image['origin']): Promise<Image> {
    return this.#provide(ref, origin, () => {
      this.setUp.note(`Pulling ${ref}`);
      return pullImage(this.engine, ref, this.setUp.signal);
    });
  }

  #built(ref: string, origin: Image['origin'], build: () => Promise<void>): Promise<Image> {
    return this.#provide(ref, origin, () =>
      exclusively(this.setUp, async () => {
        if (!(await findImage(this.engine, ref))) await build();
      }),
    );
  }

  /** Undefined if no registry can be reached. From the private engine none ever can. */
  async #fromRegistry(ref: string): Promise<Image | undefined> {
    if (this.engine.isPrivate && !(await findImage(this.engine, ref))) return undefined;
    try {
      return await this.#pulled(ref, 'official');
    } catch (error) {
      this.setUp.signal.throwIfAborted();
      if (wasRegistryReached(error)) {
        throw new EnvironmentError(
          `${messageOf(error)}\nThe lab pulls without credentials. To use yours, "docker pull ${ref}" first.`,
        );
      }
      this.setUp.note(`No registry could be reached: ${messageOf(error)}`);
      return undefined;
    }
  }

  async host(): Promise<Image> {
    const chosenBase = process.env.QUORUM_LAB_HOST_BASE;
    const ref = `quorum-lab/host:${digest('host', chosenBase)}`;
    return this.#built(ref, 'built', async () => {
      const pulled = await (chosenBase ? this.#pulled(chosenBase, 'named') : this.#fromRegistry(DEFAULT_BASE));
      const base = pulled?.ref ?? (await this.#bootstrapDebian());
      this.setUp.note('Building the host image, once');
      await buildImage(this.engine, { context: recipe('host'), ref, base, signal: this.setUp.signal });
    });
  }

  /** An image that the user named is used or the run stops: nothing stands in for it. */
  async named(ref: string): Promise<Image & { rabbitmq: string | undefined }> {
    const image = await this.#pulled(ref, 'named').catch((error: unknown) => {
      this.setUp.signal.throwIfAborted();
      const advice = this.engine.isPrivate
        ? `The private engine has no route out: load the image with "docker -H ${this.engine.endpoint.host} load".`
        : 'If it needs credentials, "docker pull" it first.';
      throw new EnvironmentError(`${messageOf(error)}\n${advice}`);
    });
    return { ...image, rabbitmq: (await findImage(this.engine, ref))?.rabbitmq };
  }

  async broker(version: string): Promise<Image> {
    const official = await this.#fromRegistry(officialRef(version));
    if (official) return official;
    const ref = condaRef(version);
    const image = await this.#built(ref, 'conda-forge', () => this.#buildFromConda(version, ref));
    this.setUp.note(
      `No registry can be reached, so RabbitMQ ${version} is conda-forge's build, not the official image`,
    );
    return image;
  }

  /** Makes a Debian base with the host's packages in it, without a registry. The caller holds the lock. */
  async #bootstrapDebian(): Promise<string> {
    const packages = /^ARG PACKAGES="(.*)"/m.exec(readFileSync(recipe('host', 'Dockerfile'), 'utf8'))?.[1] ?? '';
    const ref = `quorum-lab/debian:${digest('host')}`;
    await this.#provide(ref, 'built', async () => {
      const { setUp } = this;
      await installPackages(
        setUp,
        missingPackages({ mmdebstrap: 'mmdebstrap' }),
        'to make a base image with no registry',
      );
      await permit(setUp, `a Debian ${DEBIAN} base image, from Debian's packages`);
      const archive = cachePath('debian.tar');
      try {
        const options = ['--quiet', '--variant=essential', `--include=${packages} procps passwd`];
        await runProgram(['mmdebstrap', ...options, DEBIAN, archive], { ms: 900_000, signal: setUp.signal });
        await importImage(this.engine, archive, ref, setUp.signal);
      } finally {
        await rm(archive, { force: true });
      }
    });
    return ref;
  }

  async #buildFromConda(version: string, ref: string): Promise<void> {
    const { setUp } = this;
    const instead = `No registry can be reached, so RabbitMQ ${version}`;
    if (process.platform !== 'linux') {
      throw new EnvironmentError(
        `${instead} cannot be pulled: "docker load" ${officialRef(version)}, or name a mirror with --image`,
      );
    }
    requireMicromamba(instead);
    await permit(setUp, `RabbitMQ ${version} from conda-forge, as an image`);
    const context = cachePath('build');
    try {
      await rm(context, { recursive: true, force: true });
      await cp(recipe('broker'), context, { recursive: true });
      await condaInstall(
        `rabbitmq-server=${version}`,
        cachePath('build', 'rabbitmq'),
        '/opt/rabbitmq',
        setUp.signal,
      ).catch((error: unknown) => {
        setUp.signal.throwIfAborted();
        throw new EnvironmentError(`${instead} was sought on conda-forge, in vain. ${messageOf(error)}`);
      });
      await buildImage(this.engine, { context, ref, base: await this.#bootstrapDebian(), signal: setUp.signal });
    } finally {
      await rm(context, { recursive: true, force: true });
    }
  }
}
