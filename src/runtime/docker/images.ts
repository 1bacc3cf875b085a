import { readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import type { Image } from '../../history/events.js';
import { isSeries, NEWEST_SERIES, officialRef, seriesOf, TESTED_VERSIONS } from '../../rabbitmq/versions.js';
import { cachePath, exclusively } from '../cache.js';
import { permit, type SetUp } from '../set-up.js';
import { buildBroker, buildOf, UnobtainableError } from './broker-build.js';
import { bootstrapDebian, installBootstrap } from './debian.js';
import type { Engine } from './engine.js';
import { buildImage, findImage, importImage, pullImage, refuseForeign } from './image-store.js';
import { digest, type OnDebian, recipe } from './recipes.js';

const DEBIAN = 'bookworm';
const DEFAULT_BASE = `debian:${DEBIAN}-slim`;

/** The tags of a series that this process has pulled afresh. Once is enough, and keeps one command on one release. */
const refreshed = new Set<string>();

/** A registry that says no was reached. Only one that cannot be heard at all is a reason to build instead. */
function wasRegistryReached(error: unknown): boolean {
  return /manifest(?!s\/)|not found|does not exist|toomanyrequests|rate limit|unauthorized|denied|no basic auth|HTTP status|unexpected status/i.test(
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
    const image = (await findImage(this.engine, ref)) ?? (await make().then(() => findImage(this.engine, ref)));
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
          `${messageOf(error)}\nThe lab pulls with your Docker credentials: if the registry wants a login or limits your rate, "docker login" first.`,
        );
      }
      this.setUp.note(`No registry could be reached: ${messageOf(error)}`);
      return undefined;
    }
  }

  async onDebian(name: OnDebian): Promise<Image> {
    const chosenBase = process.env.QUORUM_LAB_HOST_BASE;
    const ref = `quorum-lab/${name}:${digest(name, chosenBase)}`;
    return this.#built(ref, 'built', async () => {
      if (chosenBase) await refuseForeign(this.engine, chosenBase);
      const pulled = await (chosenBase ? this.#pulled(chosenBase, 'named') : this.#fromRegistry(DEFAULT_BASE));
      const base = pulled?.ref ?? (await this.#bootstrapDebian(name));
      this.setUp.note(`Building the ${name} image, once`);
      await buildImage(this.engine, { context: recipe(name), ref, base, signal: this.setUp.signal });
    });
  }

  /** An image that the user named is used or the run stops: nothing stands in for it. */
  async named(ref: string): Promise<Image & { rabbitmq: string | undefined }> {
    // A pull would put the registry's image in the place of the user's.
    await refuseForeign(this.engine, ref);
    const image = await this.#pulled(ref, 'named').catch((error: unknown) => {
      this.setUp.signal.throwIfAborted();
      const advice = this.engine.isPrivate
        ? `The private engine has no route out: load the image with "docker -H ${this.engine.endpoint.host} load".`
        : 'If it needs credentials, "docker login" first.';
      throw new EnvironmentError(`${messageOf(error)}\n${advice}`);
    });
    return { ...image, rabbitmq: (await findImage(this.engine, ref))?.rabbitmq };
  }

  /** The registry moves a series' tag to each new release, so the one that the engine has may be out of date. */
  async #refresh(ref: string): Promise<void> {
    if (this.engine.isPrivate || refreshed.has(ref)) return;
    refreshed.add(ref);
    if (!(await findImage(this.engine, ref))) return;
    this.setUp.note(`Looking for a newer ${ref}`);
    await pullImage(this.engine, ref, this.setUp.signal).catch((error: unknown) => {
      this.setUp.signal.throwIfAborted();
      this.setUp.note(`Using the ${ref} that is here: ${messageOf(error)}`);
    });
  }

  async broker(version: string): Promise<Image> {
    if (isSeries(version)) await this.#refresh(officialRef(version));
    const official = await this.#fromRegistry(officialRef(version));
    if (official) return official;
    const { ref, origin, maker } = buildOf(version);
    // A result names the release that its series turned out to be, and asking for that must find the same image.
    const ofSeries = buildOf(seriesOf(version).series).ref;
    const isOfSeries = (await findImage(this.engine, ofSeries))?.rabbitmq === version;
    const image = await this.#built(isOfSeries ? ofSeries : ref, origin, () =>
      buildBroker(this.engine, this.setUp, version, () => this.#bootstrapDebian('host')),
    );
    this.setUp.note(`No registry can be reached, so RabbitMQ ${version} is ${maker}'s build, not the official image`);
    return image;
  }

  /** The newest of the supported versions whose image this machine has or can get. */
  async newestVersion(): Promise<string> {
    let first: UnobtainableError | undefined;
    for (const version of TESTED_VERSIONS) {
      try {
        await this.broker(version);
      } catch (error) {
        if (!(error instanceof UnobtainableError)) throw error;
        first ??= error;
        continue;
      }
      if (first)
        this.setUp.note(
          `This machine cannot get RabbitMQ ${NEWEST_SERIES}, so the default is the older ${version}. No registry can be reached, and it cannot be built: ${first.reason}`,
        );
      return version;
    }
    throw first;
  }

  /** Makes a Debian base with that image's packages in it, without a registry. The caller holds the lock. */
  async #bootstrapDebian(name: OnDebian): Promise<string> {
    const packages = /^ARG PACKAGES="(.*)"/m.exec(readFileSync(recipe(name, 'Dockerfile'), 'utf8'))?.[1] ?? '';
    const ref = `quorum-lab/debian:${digest(name)}`;
    await this.#provide(ref, 'built', async () => {
      const archive = cachePath('debian.tar');
      try {
        await installBootstrap(this.setUp);
        await permit(this.setUp, `a Debian ${DEBIAN} base image, from Debian's packages`);
        await bootstrapDebian(DEBIAN, [...packages.split(' '), 'procps', 'passwd'], archive, this.setUp.signal);
        await importImage(this.engine, archive, ref, this.setUp.signal);
      } finally {
        await rm(archive, { force: true });
      }
    });
    return ref;
  }
}
