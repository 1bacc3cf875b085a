export interface RaftPosition {
  readonly role: string;
  readonly applied: number;
  readonly committed: number;
  /** The last entry that it has on disk. */
  readonly written?: number | undefined;
}

/**
 * How far a member has followed its leader. On an idle queue, a follower that has just returned may hear that its last
 * entries are committed only with the next one. It has them on disk, so it is not behind.
 */
export function positionOf({ role, applied, committed, written = applied }: RaftPosition): number {
  return role === 'follower' && applied >= committed ? Math.max(applied, written) : applied;
}
