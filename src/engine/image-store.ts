import { randomInt } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { EnvironmentError, messageOf } from '../errors.js';
import { hold, withDeadline } from '../wait.js';
import { ask, type Engine, unlessMissing } from './engine.js';

const SLOWEST_MS = 1_800_000;
const PULL_ATTEMPTS = 3;
const PASSING = /HTTP status: 5\d\d|unexpected EOF|connection reset/;

export interface StoredImage {
  readonly id: string;
  /** RABBITMQ_VERSION, which the official image and those built on it carry. */
  readonly rabbitmq: string | undefined;
}

export async function findImage({ docker }: Pick<Engine, 'docker'>, ref: string): Promise<StoredImage | undefined> {
  const image = await ask(`inspect ${ref}`, docker.getImage(ref).inspect()).catch(unlessMissing);
  const setting = image?.Config?.Env?.find((each) => each.startsWith('RABBITMQ_VERSION='));
  return image && { id: image.Id, rabbitmq: setting?.split('=')[1] };
}

/** A pull or a build answers 200 at once, and reports its failure in the stream of progress. */
async function follow(doing: string, call: Promise<NodeJS.ReadableStream>, signal: AbortSignal): Promise<void> {
  const read = async (): Promise<void> => {
    const output: string[] = [];
    for await (const line of createInterface({ input: await ask(doing, call, SLOWEST_MS) })) {
      const { error, stream } = JSON.parse(line || '{}') as { error?: string; stream?: string };
      if (stream) output.push(stream);
      if (error) throw new EnvironmentError(`Docker could not ${doing}: ${error}\n${output.slice(-5).join('')}`.trim());
    }
  };
  await withDeadline(read(), { what: `end of the attempt to ${doing}`, ms: SLOWEST_MS, signal });
}

export async function pullImage({ docker }: Engine, ref: string, signal: AbortSignal): Promise<void> {
  // With no tag, the API would pull every tag of the repository.
  const tagged = /[:@][^/]*$/.test(ref) ? ref : `${ref}:latest`;
  for (let attempt = 1; ; attempt++) {
    try {
      return await follow(`pull ${ref}`, docker.pull(tagged, { abortSignal: signal }), signal);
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
