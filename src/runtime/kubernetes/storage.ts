import { randomBytes } from 'node:crypto';
import type { V1Pod } from '@kubernetes/client-node';
import { EnvironmentError } from '../../base/errors.js';
import type { Api } from './api.js';
import { awaitPod } from './await-pod.js';
import type { KubernetesChoice } from './choice.js';
import { claimsOf, isBound } from './claims.js';
import { sharedMarksFor } from './computer.js';
import { claimingPod } from './manifests.js';
import { Workspace } from './workspace.js';

/** Has a claim like a broker's bound, and removes it. Returns what it was bound to. */
export async function tryStorage(api: Api, choice: KubernetesChoice, signal: AbortSignal): Promise<string> {
  const workspace = new Workspace(api, choice, `quorum-lab-probe-${randomBytes(4).toString('hex')}`);
  const marks = sharedMarksFor(workspace.id);
  try {
    await workspace.make(marks);
    const refusal = await workspace.createPod(claimingPod(workspace.id, marks, choice));
    if (refusal) throw new EnvironmentError(`Kubernetes admits no pod with a claim: ${refusal}`);
    // The scheduler gives a pod its machine only once its claim is bound.
    const isEnough = (pod: V1Pod): boolean => Boolean(pod.spec?.nodeName);
    const claim = (await claimsOf(workspace, await awaitPod(workspace, workspace.id, { signal, isEnough }))).find(
      isBound,
    );
    if (!claim) throw new EnvironmentError('a pod was given a machine, but its claim is not bound');
    const { storageClassName, resources } = claim.spec ?? {};
    const kind = storageClassName ? `of the storage class ${storageClassName}` : 'with no storage class';
    return `A claim for ${resources?.requests?.storage} ${kind} was bound.`;
  } finally {
    await workspace.remove();
  }
}
