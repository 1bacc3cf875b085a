import coerce from 'semver/functions/coerce.js';
import satisfies from 'semver/functions/satisfies.js';
import type { Scenario } from '../scenario/schema.js';

export const DEFAULT_VERSION = '4.2.5';
export const TESTED_VERSIONS = [DEFAULT_VERSION, '4.1.3', '3.13.7'];

/** Whether a broker's version is the one asked for. `4.2` asks for any 4.2.x. */
export function isVersion(actual: string, asked: string): boolean {
  return actual === asked || actual.startsWith(`${asked}.`) || actual.startsWith(`${asked}+`);
}

function isIn(version: string, range: string): boolean {
  // A version with no patch level gets the newest image of its series.
  return satisfies(coerce(/^\d+\.\d+$/.test(version) ? `${version}.9999` : version) ?? '0.0.0', range);
}

/** Why the scenario does not apply to this version, if it does not. */
export function reasonToSkip(
  { when, cluster }: Pick<Scenario, 'when' | 'cluster'>,
  version: string,
): string | undefined {
  if (when?.rabbitmq !== undefined && !isIn(version, when.rabbitmq)) return `it is for RabbitMQ ${when.rabbitmq}`;
  if (cluster.metadataStore === 'khepri' && isIn(version, '<4.0')) return 'Khepri is supported from RabbitMQ 4.0 on';
  if (cluster.metadataStore === 'mnesia' && isIn(version, '>=4.3')) return 'RabbitMQ 4.3 and later have no Mnesia';
  return undefined;
}
