// Why a pod's claim is not bound. Under WaitForFirstConsumer the pod says nothing for ten minutes, and only the claim's events do.
import type { CoreV1Event, V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { call } from './api.js';
import type { Workspace } from './workspace.js';

const OTHER_CLASS = 'Name a storage class that works with --storage-class';

export async function claimsOf({ api, namespace }: Workspace, pod: V1Pod): Promise<V1PersistentVolumeClaim[]> {
  const names = (pod.spec?.volumes ?? []).flatMap(({ name, ephemeral, persistentVolumeClaim }) =>
    ephemeral ? `${pod.metadata?.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
  if (names.length === 0) return [];
  const { items } = await call('list the claims', api.core.listNamespacedPersistentVolumeClaim({ namespace }));
  return items.filter(({ metadata }) => names.includes(metadata?.name ?? '') && !metadata?.deletionTimestamp);
}

export function isBound({ status }: V1PersistentVolumeClaim): boolean {
  return status?.phase === 'Bound';
}

/**
 * `events` has the latest first. What only a person can mend counts at once. A provisioner's failure or silence may
 * pass, and counts once the lab `isImpatient`. While a new machine `isPromised`, the provisioner may be yet to start.
 */
export function whyUnbound(
  { metadata, spec }: V1PersistentVolumeClaim,
  events: readonly CoreV1Event[],
  isImpatient: boolean,
  isPromised: boolean,
): string | undefined {
  const said = (reason: string): string | undefined =>
    events.find((event) => event.involvedObject.uid === metadata?.uid && event.reason === reason)?.message;
  const because = (words: string, advice: string): string =>
    `the claim ${metadata?.name} cannot be bound: ${words.replace(/\.$/, '')}. ${advice}`;
  const [unmatched, failed, asked] = ['FailedBinding', 'ProvisioningFailed', 'ExternalProvisioning'].map(said);
  if (unmatched && !spec?.storageClassName)
    return because(unmatched, 'The cluster has no default storage class, so name one with --storage-class');
  if (failed && (isImpatient || /^storageclass\S* ".*" not found/.test(failed))) return because(failed, OTHER_CLASS);
  if (!isImpatient || isPromised || said('Provisioning')) return undefined;
  const words = unmatched ?? asked;
  return words && because(words, OTHER_CLASS);
}
