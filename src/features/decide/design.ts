// What an option's keys come to: its version, its policy and where its copies are.
import { NEWEST_SERIES } from '../../rabbitmq/versions.js';
import { nodeNames } from '../../scenario/schema.js';
import type { Option, Requirements } from './requirements-schema.js';

export function releaseOf(file: Requirements, option: Option): string {
  return option.rabbitmq ?? file.rabbitmq ?? NEWEST_SERIES;
}

export function hasMirrorPolicy({ policy }: Option): boolean {
  return policy?.['ha-mode'] !== undefined;
}

/** How often a node asks whether its peers are there. It gives one up after 0.75 to 1.25 times this. */
export function tickSecondsOf({ config }: Option): number {
  return Number(config?.net_ticktime) || 60;
}

function copiesOf({ nodes, type, members, policy = {} }: Option): number {
  if (typeof members === 'number') return members;
  const classic = policy['ha-mode'] === 'all' ? nodes : Number(policy['ha-params'] ?? 1);
  return Math.min(nodes, { classic, quorum: 3, stream: nodes }[type]);
}

/**
 * The members, or the home and the mirrors, with the leader first. Where the broker would choose them, the worst choice
 * is taken: as few zones as can be.
 */
export function memberPlacement(option: Option): { members: string[]; worstZone: string[] } {
  const { nodes, zones, members } = option;
  const groups = zones ? Object.values(zones) : [nodeNames(nodes)];
  const chosen = Array.isArray(members)
    ? members
    : groups
        .toSorted((a, b) => b.length - a.length)
        .flat()
        .slice(0, copiesOf(option));
  const held = (zone: readonly string[]): number => zone.filter((node) => chosen.includes(node)).length;
  const [worstZone = []] = groups.toSorted((a, b) => held(b) - held(a) || b.length - a.length);
  return {
    members: chosen.toSorted((a, b) => Number(worstZone.includes(b)) - Number(worstZone.includes(a))),
    worstZone,
  };
}
