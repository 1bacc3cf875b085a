// A cluster as it is now, in the words of `status` and of the live page.
import { counted, figure } from '../../../base/formatting.js';
import type { HealthFinding } from '../../../check/health/findings.js';
import type { NotJudged } from '../../../check/result.js';
import type { Fault, NodeState } from '../../../scenario/faults.js';
import type { SeenQueue } from '../../../store/day.js';
import type { DayStory } from './story.js';

interface NodeNow {
  readonly node: string;
  readonly state: NodeState;
  readonly faults: readonly Fault[];
  readonly answers: boolean;
}

type QueueNow = SeenQueue & { readonly hasMajority: boolean; readonly messages: number | null };

interface HealthNow {
  readonly health: readonly HealthFinding[];
  readonly notJudged: readonly NotJudged[];
  readonly isWhole: boolean;
}

/** A count that no node gave is null. */
export interface LiveView extends HealthNow {
  /** When the look began, in milliseconds since 1970. */
  readonly at: number;
  readonly nodes: readonly (NodeNow & { readonly connections: readonly string[] | null })[];
  readonly queues: readonly QueueNow[];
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

export function depthText({ type, messages }: QueueNow): string {
  if (messages !== null) return figure(messages);
  return type === 'stream' ? 'not counted' : 'unknown';
}

/** Whether the cluster is whole, and then what could not be examined. */
export function healthLines({ health, notJudged, isWhole }: HealthNow): string[] {
  const unread = notJudged.map(({ what, why }) => `${what} is not judged: ${why}.`);
  if (health.length > 0) return [`The cluster is not whole: it has ${counted(health.length, 'finding')}.`, ...unread];
  if (unread.length > 0) return ['The lab cannot tell whether the cluster is whole.', ...unread];
  return [isWhole ? 'The cluster is whole.' : 'A fault is in force, and nothing else is broken.'];
}

/** The words after the program's name that a repair's command can follow, if any node can run one. */
export function ctlWords(cluster: string, nodes: readonly NodeNow[]): string | undefined {
  const running = nodes.filter(({ state }) => state === 'running');
  const serving = running.filter(({ answers }) => answers);
  const best = serving.find(({ faults }) => faults.length === 0) ?? serving[0] ?? running[0];
  return best && `ctl ${best.node} --cluster ${cluster}`;
}
