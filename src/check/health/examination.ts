import type { ClusterState, Group } from '../../history/cluster-state.js';
import { HEALTH_IDS } from '../../rabbitmq/health.js';
import { diagnoseDisagreements, diagnoseSplit } from './agreement.js';
import type { Diagnosis } from './diagnosis.js';
import { diagnoseLink } from './links.js';
import { diagnoseMembers, isHopeless, leaderOf } from './members.js';
import { diagnoseVhosts, unexamined } from './nodes.js';
import { diagnoseQueue } from './queues.js';
import { diagnoseSupervisors } from './supervisors.js';

export interface Standing extends Diagnosis {
  /** For how long every look has shown it. */
  readonly seenMs: number;
  /** It has stayed as it is for longer than mending takes. */
  readonly isLasting: boolean;
}

interface Clock {
  readonly firstSeen: number;
  readonly unchangedSince: number;
  readonly progress: string | undefined;
}

export function keyOf({ id, node, vhost, queue, subject }: Diagnosis): string {
  // A link moves between nodes while it fails.
  return JSON.stringify([id, id === 'link-down' ? null : node, vhost, queue, subject]);
}

function deliberate(diagnoses: readonly Diagnosis[], isSo: boolean): readonly Diagnosis[] {
  return isSo ? diagnoses.map((each) => ({ ...each, isDeliberate: true })) : diagnoses;
}

/**
 * Applies the rules to several looks at the same clusters, with no fault between them. One look cannot tell what is
 * broken from what is mending, or a member that is stuck from one that was asked a moment before its leader.
 */
export class Examination {
  /** Those of the latest look, the gravest first. */
  findings: readonly Standing[] = [];
  clusters: readonly ClusterState[] = [];
  #goals = new Map<string, number>();
  #clocks = new Map<string, Clock>();
  #fewest = Number.POSITIVE_INFINITY;

  /** `between` gives how much of a span counts as waiting. */
  constructor(
    private readonly between: (from: number, to: number) => number = (from, to) => to - from,
    /** Whether the clients were told to cause this. */
    private readonly isMeant: (found: Diagnosis, clusters: readonly ClusterState[]) => boolean = () => false,
  ) {}

  /** What could not be asked, each with the reason. */
  get unread(): string[] {
    return unexamined(this.clusters).map(({ what, reason }) => `${what} could not be examined (${reason})`);
  }

  /** From here on, members must reach the end that their leader's log has at the next look. */
  raiseGoals(): void {
    this.#goals = new Map();
  }

  /** The look was asked for at `from` and complete at `to`. `more` are findings from other evidence. */
  take(clusters: readonly ClusterState[], from: number, to: number, more: readonly Diagnosis[] = []): void {
    this.clusters = clusters;
    const isSiteGone = clusters.some(({ nodes }) => nodes.every(({ state }) => state === 'gone'));
    const all = [...clusters.flatMap((state, site) => this.#diagnose(state, site, isSiteGone)), ...more];
    const found = new Map(
      all.map((each) => [keyOf(each), this.isMeant(each, clusters) ? { ...each, isDeliberate: true as const } : each]),
    );
    // With many queues, the last must wait its turn while the others mend.
    const isMending = found.size < this.#fewest;
    this.#fewest = Math.min(this.#fewest, found.size);
    const clocks = new Map<string, Clock>();
    const standing = [...found].map(([key, diagnosis]): Standing => {
      const { progress, patienceMs, isDeliberate = false } = diagnosis;
      const before = this.#clocks.get(key);
      const hasLasted = before !== undefined && this.between(before.unchangedSince, from) >= patienceMs;
      const isSame = before !== undefined && before.progress === progress && (hasLasted || !isMending);
      const clock = isSame ? before : { firstSeen: before?.firstSeen ?? to, unchangedSince: to, progress };
      clocks.set(key, clock);
      const seenMs = Math.max(0, from - clock.firstSeen);
      return { ...diagnosis, seenMs, isLasting: isDeliberate || patienceMs === 0 || (isSame && hasLasted) };
    });
    this.#clocks = clocks;
    this.findings = standing.sort((a, b) => HEALTH_IDS.indexOf(a.id) - HEALTH_IDS.indexOf(b.id));
  }

  #goalOf(group: Group, site: number): number | undefined {
    const { committed, last = committed } = leaderOf(group) ?? {};
    if (last === undefined) return undefined;
    const key = JSON.stringify([site, group.kind, group.vhost, group.name]);
    const goal = Math.min(last, this.#goals.get(key) ?? last);
    this.#goals.set(key, goal);
    return goal;
  }

  #diagnose(state: ClusterState, site: number, isSiteGone: boolean): Diagnosis[] {
    const split = diagnoseSplit(state);
    const isUncoordinated = state.groups.some((group) => group.kind === 'coordinator' && isHopeless(state, group));
    // Each side of a split may have a store of its own, so there is no one leader to compare with.
    const groups = state.groups.filter(({ kind }) => kind !== 'store' || split.length === 0);
    const isLost = (group: Group): boolean => isHopeless(state, group) || (group.kind === 'stream' && isUncoordinated);
    const members = groups.flatMap((group) =>
      deliberate(diagnoseMembers(state, group, this.#goalOf(group, site)), isLost(group)),
    );
    // A member that a split keeps away needs no repair of its own, and one that forced a leader would do harm.
    const mended = members.map((each) =>
      split.length > 0 ? { ...each, repair: split.flatMap(({ repair }) => repair) } : each,
    );
    const compared = { ...state, groups: groups.filter((group) => !isLost(group)) };
    return [
      ...split,
      ...mended,
      ...diagnoseVhosts(state),
      ...(split.length === 0 ? diagnoseDisagreements(compared) : []),
      ...compared.groups.flatMap((group) => diagnoseQueue(state, group)),
      ...deliberate(
        state.links.flatMap((link) => diagnoseLink(state, link)),
        isSiteGone,
      ),
      ...diagnoseSupervisors(state, mended),
    ];
  }
}
