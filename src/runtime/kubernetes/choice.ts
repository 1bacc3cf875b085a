// Checks the flags, or the library's options, that are for Kubernetes.
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { parseQuantity } from '../../base/quantity.js';
import { type PodChoice, readPods } from '../../definitions/read/pods.js';
import { flagOf } from '../options.js';

export interface KubernetesChoice {
  readonly context: string;
  /** Without one, each cluster gets a namespace of its own. */
  readonly namespace: string | undefined;
  readonly hostImage: string | undefined;
  readonly pods: PodChoice;
}

const text = z.string('give text').min(1, 'give a name');
const quantity = z.string().regex(/^\d+(\.\d+)?(m|[kMGT]|[KMGT]i)?$/, 'give quantities such as cpu=500m,memory=4Gi');

const schema = z.object({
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

const DEFAULT_RESOURCES: NonNullable<PodChoice['resources']> = {
  requests: { cpu: '250m', memory: '2Gi' },
  limits: { memory: '2Gi' },
};
const LEAST_BYTES = 1.25e9;

/** The brokers' memory alarm is at 1 GB, and must come before the kernel's kill. */
function requireRoom(limit: string | undefined): void {
  if (parseQuantity(limit ?? '') < LEAST_BYTES)
    throw new UsageError(
      `a memory limit of ${limit} leaves no room for the brokers' alarm at 1 GB: add --resources memory=1280Mi, or more`,
    );
}

export function kubernetesChoice(given: Readonly<Record<string, unknown>>): KubernetesChoice {
  const { data: options, error } = schema.safeParse(given);
  if (!options)
    throw new UsageError(error.issues.map(({ path, message }) => `${flagOf(String(path[0]))}: ${message}`).join('\n'));
  const { context, namespace, hostImage, podsLike, storageClass, resources, nodeSelector } = options;
  if (context === undefined)
    throw new UsageError(
      '--runtime kubernetes needs --context: the lab never takes the current one, which may be production',
    );
  if (namespace !== undefined && Number(given.jobs ?? 1) > 1)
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
  return { context, namespace, hostImage, pods };
}
