// What a team must set up to have an option as it was measured.

import { concealed } from '../../base/secrets/conceal.js';
import { declarationOf } from '../../scenario/declaration.js';
import { Labels } from '../../scenario/labels.js';
import { queueSchema } from '../../scenario/topology.js';
import { memberPlacement, releaseOf } from './design.js';
import type { Option, Requirements } from './requirements-schema.js';

/** Stands for the team's own queues. */
export const SAMPLE_QUEUE = 'my-queue';

/** It holds stand-ins in place of secrets. */
export interface Configuration {
  readonly rabbitmq: string;
  readonly nodes: number;
  readonly zones: Option['zones'] | null;
  readonly metadataStore: Option['metadataStore'] | null;
  readonly disabledFeatureFlags: readonly string[];
  readonly plugins: readonly string[];
  /** The keys of rabbitmq.conf. */
  readonly config: NonNullable<Option['config']>;
  /** A definitions file with one queue, and its policy. */
  readonly definitions: object;
  /** The nodes that must hold the queue, if the option names them. */
  readonly members: readonly string[] | null;
  readonly persistent: boolean;
}

export function configurationOf(file: Requirements, key: string): Configuration {
  const option = file.options[key] as Option;
  const { config = {}, arguments: own, definition } = concealed({ ...option, definition: option.policy });
  const { type, nodes, members: asked } = option;
  const members = type === 'classic' ? undefined : memberPlacement(option).members.length;
  const labels = new Labels({ queues: { [SAMPLE_QUEUE]: queueSchema.parse({ type, members, arguments: own }) } });
  const { durable, arguments: args } = declarationOf(labels.queue(SAMPLE_QUEUE), labels, nodes);
  const named = { vhost: '/', name: SAMPLE_QUEUE };
  const policy = { ...named, pattern: `^${SAMPLE_QUEUE}$`, 'apply-to': 'queues', priority: 0, definition };
  return {
    rabbitmq: releaseOf(file, option),
    nodes,
    zones: option.zones ?? null,
    metadataStore: option.metadataStore ?? null,
    disabledFeatureFlags: option.disabledFeatureFlags ?? [],
    plugins: option.plugins ?? [],
    config,
    definitions: {
      queues: [{ ...named, durable, auto_delete: false, arguments: args }],
      ...(definition && { policies: [policy] }),
    },
    members: Array.isArray(asked) && asked.length < nodes ? asked : null,
    persistent: option.persistent,
  };
}
