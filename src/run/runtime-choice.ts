// Checks the flags, or the library's options, that choose a runtime.
import { z } from 'zod';
import { UsageError } from '../base/errors.js';
import { type PodChoice, readPods } from '../definitions/read/pods.js';
import type { KubernetesChoice } from '../runtime/set-up.js';

const text = z.string('give text').min(1, 'give a name');
const quantity = z.string().regex(/^\d+(\.\d+)?(m|[kMGT]|[KMGT]i)?$/, 'give quantities such as cpu=500m,memory=4Gi');

const schema = z.object({
  runtime: z.enum(['compose', 'kubernetes'], 'give compose or kubernetes').optional(),
  context: text.optional(),
  namespace: text
    .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'a namespace has lower-case letters, digits and hyphens')
    .optional(),
  hostImage: text.optional(),
  podsLike: text.optional(),
  storageClass: text.optional(),
  resources: z
    .strictObject({ cpu: quantity.optional(), memory: quantity.optional() }, 'give cpu, memory or both')
    .optional(),
  nodeSelector: z.record(text, z.string('give each value as text')).optional(),
});

export const RUNTIME_OPTIONS = Object.keys(schema.shape);

const DEFAULT_RESOURCES: NonNullable<PodChoice['resources']> = {
  requests: { cpu: '250m', memory: '2Gi' },
  limits: { memory: '2Gi' },
};
const LEAST_BYTES = 1.25e9;

/** The brokers' memory alarm is at 1 GB, and must come before the kernel's kill. */
function requireRoom(limit: string | undefined): void {
  const [, number, unit = '', binary] = /^([\d.]+)([mkKMGT]?)(i?)$/.exec(limit ?? '') ?? [];
  const power = unit === 'm' ? -1 : ' KMGT'.indexOf(unit.toUpperCase() || ' ');
  if (Number(number) * (binary ? 1024 : 1000) ** power < LEAST_BYTES)
    throw new UsageError(
      `a memory limit of ${limit} leaves no room for the brokers' alarm at 1 GB: add --resources memory=1280Mi, or more`,
    );
}

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function wordsOf(options: object): string[] {
  const written = (value: string | object): string =>
    typeof value === 'string'
      ? value
      : Object.entries(value)
          .map((pair) => pair.join('='))
          .join(',');
  return Object.entries(options).flatMap(([key, value]) => (value === undefined ? [] : [flagOf(key), written(value)]));
}

/** Undefined for Compose. */
export function kubernetesChoice(given: object & { readonly jobs?: number }): KubernetesChoice | undefined {
  const { data: options, error } = schema.safeParse(given);
  if (!options)
    throw new UsageError(error.issues.map(({ path, message }) => `${flagOf(String(path[0]))}: ${message}`).join('\n'));
  const { runtime, ...others } = options;
  const { context, namespace, hostImage, podsLike, storageClass, resources, nodeSelector } = others;
  if (runtime !== 'kubernetes') {
    const [stray] = wordsOf(others);
    if (stray) throw new UsageError(`${stray} goes with --runtime kubernetes`);
    return undefined;
  }
  if (context === undefined)
    throw new UsageError(
      '--runtime kubernetes needs --context: the lab never takes the current one, which may be production',
    );
  if (namespace !== undefined && (given.jobs ?? 1) > 1)
    throw new UsageError('a namespace holds one cluster at a time: leave out --jobs or --namespace');
  const like = podsLike === undefined ? {} : readPods(podsLike);
  const base = like.resources ?? DEFAULT_RESOURCES;
  const asked = resources as Record<string, string> | undefined;
  const pods = {
    ...like,
    ...(storageClass !== undefined && { storageClass }),
    ...(nodeSelector && { nodeSelector }),
    resources: { requests: { ...base.requests, ...asked }, limits: { ...base.limits, ...asked } },
  };
  requireRoom(pods.resources.limits.memory);
  const words = { finding: wordsOf({ runtime, context, namespace }), making: wordsOf(options) };
  return { context, namespace, hostImage, pods, words };
}
