// Waits for a pod, and gives up early, with Kubernetes' own reason, on one that will not come.
import type { CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { AbortError, waitFor } from '../../base/wait.js';
import { call, KubernetesError } from './api.js';
import { claimsOf, isBound, whyUnbound } from './claims.js';
import type { Workspace } from './workspace.js';

/** A large image, or a new machine, takes minutes. */
const START_MS = 600_000;
/** A claim that is being provisioned, or a pod that is just leaving, keeps a pod from being scheduled for a moment. */
const PATIENCE_MS = 20_000;
const LOOK_MS = 2000;
const HOPELESS = /^(ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer|RunContainerError|CrashLoopBackOff)/;
/** By which the cluster autoscaler, Karpenter and a volume's provisioner say that they are at work. */
const PROMISING = ['TriggeredScaleUp', 'Nominated', 'Provisioning'];

export interface Awaited {
  readonly signal?: AbortSignal | undefined;
  /** Tells the pod that is waited for from one that was there before. */
  isNew?(pod: V1Pod): boolean;
  /** By default, the pod must run. */
  isEnough?(pod: V1Pod): boolean;
  /** Its containers have run before, so one that waits for its restart will come. */
  readonly mayBackOff?: boolean;
  /** Asked while there is no pod. It throws an `AbortError` if there will be none. */
  whileAbsent?(): void;
}

function isRunning({ metadata, spec, status }: V1Pod): boolean {
  const running = status?.containerStatuses?.filter(({ state }) => state?.running) ?? [];
  return !metadata?.deletionTimestamp && Boolean(status?.podIP) && running.length === spec?.containers.length;
}

function requireStartable({ metadata, status }: V1Pod, mayBackOff = false): void {
  // A service mesh may have added a container that must run before the others.
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  for (const { name, state: { waiting, terminated } = {}, lastState } of statuses) {
    const failure = status?.phase === 'Failed' ? terminated : HOPELESS.test(waiting?.reason ?? '') && waiting;
    if (!failure || terminated?.exitCode === 0 || (mayBackOff && failure.reason === 'CrashLoopBackOff')) continue;
    const words = [failure.reason, lastState?.terminated?.message ?? failure.message].filter(Boolean);
    throw new AbortError(`the pod ${metadata?.name} cannot start: ${words.join(': ')} (in its container ${name})`);
  }
}

export function timeOf(event: CoreV1Event): number {
  return Number(new Date(event.lastTimestamp ?? event.eventTime ?? 0));
}

/** With the latest first. */
export async function eventsIn({ api, namespace }: Workspace): Promise<CoreV1Event[]> {
  const { items } = await call('read the events', api.core.listNamespacedEvent({ namespace }));
  return items.sort((a, b) => timeOf(b) - timeOf(a));
}

export async function awaitPod(workspace: Workspace, name: string, awaited: Awaited = {}): Promise<V1Pod> {
  const { signal, isNew = (): boolean => true, isEnough = isRunning, whileAbsent } = awaited;
  // A namespace that the lab was given keeps the events of earlier runs. The margin is for the cluster's clock.
  const since = Date.now() - 10_000;
  let began = performance.now();
  let lookAt = began + LOOK_MS;
  let uid: string | undefined;

  const requireHope = async (pod: V1Pod | undefined): Promise<void> => {
    // A pod that comes late gets the whole patience.
    if (pod?.metadata?.uid !== uid) [uid, began] = [pod?.metadata?.uid, performance.now()];
    if (performance.now() < lookAt || pod?.spec?.nodeName) return;
    lookAt = performance.now() + LOOK_MS;
    const isImpatient = performance.now() - began >= PATIENCE_MS;
    const claims = pod ? (await claimsOf(workspace, pod)).filter((claim) => !isBound(claim)) : [];
    if (claims.length === 0 && !isImpatient) return;
    const all = await eventsIn(workspace);
    // Those of the pod, its claim and its StatefulSet.
    const events = all
      .filter(({ involvedObject, message }) => involvedObject.name?.includes(name) || message?.includes(name))
      .filter((event) => timeOf(event) >= since);
    const isPromised = events.some(({ reason = '' }) => PROMISING.includes(reason));
    for (const claim of claims) {
      const why = whyUnbound(claim, all, isImpatient, isPromised);
      if (why) throw new AbortError(why);
    }
    if (!isImpatient) return;
    const failed = !pod && events.find(({ reason }) => reason === 'FailedCreate')?.message;
    if (failed) throw new AbortError(`the pod ${name} cannot be made: ${failed}`);
    const unplaced = pod?.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
    if (!unplaced || isPromised) return;
    // As when a quota refuses the claim that Kubernetes makes for the pod.
    const unclaimed = events.find(
      ({ reason, involvedObject }) => reason === 'FailedBinding' && involvedObject.uid === uid,
    );
    throw new AbortError(
      `the pod ${name} cannot be scheduled: ${[unplaced.message, unclaimed?.message].filter(Boolean).join(' ')}`,
    );
  };

  const probe = async (): Promise<V1Pod> => {
    const found = await workspace.readPod(name).catch((error: unknown) => {
      throw error instanceof KubernetesError && (error.status ?? 0) < 429 ? new AbortError(error.message) : error;
    });
    const pod = found && isNew(found) ? found : undefined;
    if (pod && isEnough(pod)) return pod;
    if (pod) requireStartable(pod, awaited.mayBackOff);
    else if (!found) whileAbsent?.();
    if (pod || !found) await requireHope(pod);
    const waiting = pod?.status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
    throw new Error(waiting?.reason ?? pod?.status?.phase ?? 'there is no such pod yet');
  };
  return waitFor(probe, { what: `running pod ${name}`, ms: START_MS, every: 250, signal });
}
