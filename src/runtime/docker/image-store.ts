import { randomInt } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { hold, withDeadline } from '../../base/wait.js';
import { runCompose } from './compose-program.js';
import { dockerCall, type Engine, unlessMissing } from './engine.js';

const SLOWEST_MS = 1_800_000;
const PULL_ATTEMPTS = 3;
const PASSING = /HTTP status: 5\d\d|unexpected EOF|connection reset/;

export interface StoredImage {
  readonly id: string;
  /** RABBITMQ_VERSION, which the official image and those built on it carry. */
  readonly rabbitmq: string | undefined;
}

/** Images are meant to have Go's names, as the engine does. */
const ARCHITECTURES: Readonly<Record<string, string>> = { x86_64: 'amd64', aarch64: 'arm64' };

async function inspectImage(
  { docker }: Pick<Engine, 'docker'>,
  ref: string,
): Promise<{ image?: StoredImage; mismatch?: string }> {
  const found = await dockerCall(`inspect ${ref}`, docker.getImage(ref).inspect()).catch(unlessMissing);
  if (!found) return {};
  const built = ARCHITECTURES[found.Architecture] ?? found.Architecture;
  const own = built === undefined ? built : (await dockerCall('give its version', docker.version())).Arch;
  // The containerd image store gives an empty one for an image that it has only for other platforms.
  if (built !== own)
    return { mismatch: `${ref} is built for ${built || 'another architecture'}, and the engine runs on ${own}` };
  const setting = found.Config?.Env?.find((each) => each.startsWith('RABBITMQ_VERSION='));
  return { image: { id: found.Id, rabbitmq: setting?.split('=')[1] } };
}

/** An image of another architecture is not found: it would fail to start, or be emulated and give false times. */
export async function findImage(engine: Pick<Engine, 'docker'>, ref: string): Promise<StoredImage | undefined> {
  return (await inspectImage(engine, ref)).image;
}

/** Throws if the engine has that image for another architecture only. */
export async function refuseForeign(engine: Pick<Engine, 'docker'>, ref: string): Promise<void> {
  const { mismatch } = await inspectImage(engine, ref);
  if (mismatch)
    throw new EnvironmentError(
      `${mismatch}. An emulated broker gives false times, so pull or build the image for the engine's architecture.`,
    );
}

/** A line of progress. Older engines fill both `error` and `errorDetail`, and the first is deprecated. */
interface Report {
  readonly stream?: string;
  readonly error?: string;
  readonly errorDetail?: { readonly message?: string };
}

/** A pull, a build or an import answers 200 at once, and reports its failure in the stream of progress. */
async function follow(doing: string, call: Promise<NodeJS.ReadableStream>, signal: AbortSignal): Promise<void> {
  const read = async (): Promise<void> => {
    const output: string[] = [];
    for await (const line of createInterface({ input: await dockerCall(doing, call, SLOWEST_MS) })) {
      const { stream, error, errorDetail } = JSON.parse(line || '{}') as Report;
      if (stream) output.push(stream);
      if (!error && !errorDetail) continue;
      const cause = errorDetail?.message || error || JSON.stringify(errorDetail);
      throw new EnvironmentError(`Docker could not ${doing}: ${cause}\n${output.slice(-5).join('')}`.trim());
    }
  };
  await withDeadline(read(), { what: `end of the attempt to ${doing}`, ms: SLOWEST_MS, signal });
}

/** The API has no credentials. Compose sends the user's, from their login or credential helper, as `docker pull` does. */
async function pullOnce(engine: Engine, ref: string, signal: AbortSignal): Promise<void> {
  const project = { name: 'quorum-lab-pull', files: ['pull'], variables: { QUORUM_LAB_IMAGE: ref } };
  try {
    await runCompose(engine, project, ['pull', '--quiet'], { ms: SLOWEST_MS, signal });
  } catch (error) {
    signal.throwIfAborted();
    // A locked keychain or a missing helper stops Compose. `docker pull` goes on without, which does for a public image.
    if (messageOf(error).includes('error getting credentials'))
      return follow(
        `pull ${ref} without credentials, since their helper failed`,
        engine.docker.pull(ref, { abortSignal: signal }),
        signal,
      );
    // Compose says the engine's refusal twice, the first time amid its progress.
    const cause = messageOf(error).replace(/^.*Error response from daemon: /s, '');
    throw new EnvironmentError(`Docker could not pull ${ref}: ${cause}`);
  }
}

export async function pullImage(engine: Engine, ref: string, signal: AbortSignal): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await pullOnce(engine, ref, signal);
      return await refuseForeign(engine, ref);
    } catch (error) {
      if (attempt === PULL_ATTEMPTS || !PASSING.test(messageOf(error))) throw error;
      await hold(randomInt(1000, 3000) * attempt, signal);
    }
  }
}

export function buildImage(
  { docker }: Engine,
  build: { context: string; ref: string; base: string; signal: AbortSignal },
): Promise<void> {
  const { context, ref, base, signal } = build;
  const proxies = Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name));
  const options = {
    t: ref,
    buildargs: { ...Object.fromEntries(proxies), BASE: base },
    forcerm: true,
    abortSignal: signal,
  };
  return follow(`build ${ref}`, docker.buildImage({ context, src: readdirSync(context) }, options), signal);
}

export function importImage({ docker }: Engine, archive: string, ref: string, signal: AbortSignal): Promise<void> {
  return follow(`import ${ref}`, docker.importImage(archive, { repo: ref, abortSignal: signal }), signal);
}
