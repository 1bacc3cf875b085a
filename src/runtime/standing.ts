// What every runtime writes on the things that it makes, and which of them may be removed.
import { UsageError } from '../base/errors.js';
import { livenessOf, ownerToken } from './owner.js';
import type { RemovalRequest } from './runtime.js';

export const CLUSTER = 'quorum-lab.cluster';
export const OWNER = 'quorum-lab.owner';
const KEPT = 'quorum-lab.kept';

export type Marks = Readonly<Record<string, string>>;

export function marksFor(id: string, isKept = false): Record<string, string> {
  return { [CLUSTER]: id, [OWNER]: ownerToken(), [KEPT]: String(isKept) };
}

export interface LabelledCluster {
  readonly id: string;
  /** It is meant to outlive the command that made it. */
  readonly isKept: boolean;
  /** Whether that command still runs. */
  readonly owner: ReturnType<typeof livenessOf>;
}

/** The clusters that these things belong to. One that was started by hand has no owner, and is not listed. */
export function standingAmong(things: readonly Marks[], isFromOwnVm = false): LabelledCluster[] {
  const owned = things.filter((marks) => marks[OWNER]);
  return [...new Map(owned.map((marks) => [marks[CLUSTER] ?? '', marks]))].map(([id, marks]) => ({
    id,
    isKept: marks[KEPT] === 'true',
    owner: livenessOf(marks[OWNER] ?? '', isFromOwnVm),
  }));
}

/** Removes those that were asked for, but for the ones that a lab is using or may be. */
export async function clear<Cluster extends LabelledCluster>(
  standing: readonly Cluster[],
  { only, isInUse, beforeRemoval }: RemovalRequest,
  remove: (cluster: Cluster) => Promise<void>,
): Promise<{ removed: string[]; spared: string[] }> {
  const unknownId = only.find((id) => !standing.some((each) => each.id === id));
  if (unknownId !== undefined) {
    throw new UsageError(
      `there is no cluster ${unknownId} (there are: ${standing.map(({ id }) => id).join(', ') || 'none'})`,
    );
  }
  const chosen = standing.filter(({ id }) => only.length === 0 || only.includes(id));
  const inUse = await Promise.all(chosen.map(({ id }) => isInUse(id)));
  const removable = chosen.filter(
    ({ id, owner }, at) => !inUse[at] && (owner === 'dead' || (owner === 'unknown' && only.includes(id))),
  );
  await Promise.all(removable.map(({ id }) => beforeRemoval?.(id)));
  await Promise.all(removable.map(remove));
  return {
    removed: removable.map(({ id }) => id),
    spared: chosen.filter((each) => !removable.includes(each)).map(({ id }) => id),
  };
}
