// A cluster as it is now, in the words of `status` and of the live page.
import type { Fault, NodeState } from '../../../scenario/faults.js';
import type { SeenQueue } from '../../../store/day.js';
import type { DayStory } from './story.js';

interface NodeNow {
  readonly node: string;
  readonly state: NodeState;
  readonly faults: readonly Fault[];
  readonly answers: boolean;
}

type QueueNow = SeenQueue & { readonly hasMajority: boolean };

/** A count that no node gave is null. */
export interface LiveView {
  /** When the look began, in milliseconds since 1970. */
  readonly at: number;
  readonly nodes: readonly (NodeNow & { readonly connections: readonly string[] | null })[];
  readonly queues: readonly (QueueNow & { readonly messages: number | null })[];
  readonly story: DayStory;
}

export function nodeText({ state, answers }: NodeNow): string {
  return state === 'running' && !answers ? 'running, not answering' : state;
}

export function leaderText({ leader, type, hasMajority }: QueueNow): string {
  if (leader === null) return 'none';
  if (hasMajority) return leader;
  return `${leader} (${type === 'classic' ? 'unavailable' : 'no majority'})`;
}
