import type { V1Pod } from '@kubernetes/client-node';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { timeSpan } from '../../base/formatting.js';
import { AbortError, waitFor } from '../../base/wait.js';
import type { LogStream, MachineState, Pod, PodEnding } from '../runtime.js';
import { call, hasStatus } from './api.js';
import { type Awaited, awaitPod, eventsIn, timeOf } from './await-pod.js';
import { BROKER, claimOf, podOf } from './manifests.js';
import type { StatefulSet } from './stateful-set.js';
import type { Workspace } from './workspace.js';

/** A budget, and a rollout, wait for each of up to six other pods to be ready again. */
const TURN_MS = 900_000;

/** Whichever pod holds a node's place in the StatefulSet. */
export class BrokerPod implements Pod {
  readonly #name: string;
  /** Of the last one that this process has waited for. */
  #uid: string | undefined;

  constructor(
    private readonly parts: { name: string; workspace: Workspace; statefulSet: StatefulSet; isSole: boolean },
    private readonly follow: () => Promise<{
      log: LogStream & { exitCode: Promise<number | undefined> };
      wasDown: boolean;
    }>,
  ) {
    this.#name = podOf(parts.name);
  }

  read(): Promise<V1Pod | undefined> {
    return this.parts.workspace.readPod(this.#name);
  }

  /** Something else has replaced the pod, and with it the address and the rules that the lab's faults rest on. */
  isStranger({ metadata }: V1Pod): boolean {
    return this.parts.isSole && this.#uid !== undefined && metadata?.uid !== this.#uid;
  }

  async await(awaited: Awaited = {}): Promise<V1Pod> {
    const pod = await awaitPod(this.parts.workspace, this.#name, awaited);
    if (this.isStranger(pod)) throw new EnvironmentError(`the pod ${this.#name} was replaced from outside the lab`);
    this.#uid = pod.metadata?.uid;
    return pod;
  }

  /** For a broker that is to start. A pod that OrderedReady holds back is freed as an operator would free it. */
  async require(): Promise<V1Pod> {
    if (!(await this.read())) await this.parts.statefulSet.setPolicy('Parallel');
    // The kubelet waits ever longer before it replaces a container that a probe or the kernel has ended.
    return this.await({ mayBackOff: this.#uid !== undefined });
  }

  /** As `kubectl drain` does, it asks again for as long as a disruption budget refuses. */
  async #evict(signal: AbortSignal): Promise<string> {
    const { api, namespace } = this.parts.workspace;
    const name = this.#name;
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
    const began = performance.now();
    let wasRefused = false;
    const attempt = (): Promise<unknown> =>
      call(`evict ${name}`, api.core.createNamespacedPodEviction({ namespace, name, body })).catch((error: unknown) => {
        wasRefused = true;
        throw hasStatus(error, 429) ? error : new AbortError(messageOf(error));
      });
    await waitFor(attempt, { what: `eviction of ${name}`, ms: TURN_MS, every: 1000, signal });
    return wasRefused
      ? `evicted after the disruption budget had refused for ${timeSpan(performance.now() - began)}`
      : 'evicted';
  }

  async #begin(ending: PodEnding, signal: AbortSignal): Promise<string> {
    const { workspace, statefulSet, name: node } = this.parts;
    const { api, namespace } = workspace;
    if (!('image' in ending)) await statefulSet.adoptImage();
    if (ending.by === 'eviction') return this.#evict(signal);
    if (ending.by === 'rollout') return statefulSet.rollOutTo(node, ending).then(() => 'ended by the rollout');
    const claim = { namespace, name: claimOf(node) };
    // Kubernetes keeps a claim until its pod has gone.
    if (ending.withClaim) await call(`delete ${claim.name}`, api.core.deleteNamespacedPersistentVolumeClaim(claim));
    await call(`delete ${this.#name}`, api.core.deleteNamespacedPod({ namespace, name: this.#name }));
    return ending.withClaim ? 'deleted with its claim' : 'deleted';
  }

  async end(ending: PodEnding, signal: AbortSignal): Promise<string> {
    const { metadata, spec } = await this.await({ signal });
    const { log, wasDown } = await this.follow();
    try {
      const how = await this.#begin(ending, signal);
      const isGone = async (): Promise<boolean> => (await this.read())?.metadata?.uid !== metadata?.uid;
      const ms = TURN_MS + (spec?.terminationGracePeriodSeconds ?? 0) * 1000;
      await waitFor(isGone, { what: `end of the pod ${this.#name}`, ms, every: 250, signal });
      this.#uid = undefined;
      if (wasDown) return `pod ${how}, with its broker down already`;
      const code = await log.exitCode;
      if (code) throw new EnvironmentError(`${this.parts.name} did not stop cleanly: it exited with code ${code}`);
      return `pod ${how}, ${code === 0 ? 'exited with code 0' : 'its broker was not seen to exit by itself'}`;
    } finally {
      log.stop();
    }
  }

  async awaitSuccessor(signal: AbortSignal, whileAbsent: () => void): Promise<string> {
    return `new pod on ${(await this.await({ signal, whileAbsent })).spec?.nodeName}`;
  }

  async awaitUnready(signal: AbortSignal): Promise<void> {
    const isUnready = async (): Promise<boolean> =>
      !(await this.read())?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    const probe = (await this.read())?.spec?.containers.find(({ name }) => name === BROKER)?.readinessProbe;
    await waitFor(isUnready, {
      what: `sign that Kubernetes knows ${this.#name} to be down`,
      ms: 90_000 + (probe?.periodSeconds ?? 0) * (probe?.failureThreshold ?? 0) * 1000,
      every: 500,
      signal,
    });
  }

  /** The probe for which the kubelet has ended the pod's broker since then. Only an event tells of that. */
  async failedProbe({ metadata, spec }: V1Pod, since: number): Promise<MachineState['failedProbe']> {
    const broker = spec?.containers.find(({ name }) => name === BROKER);
    if (!broker?.livenessProbe && !broker?.startupProbe) return undefined;
    const [probe] = (await eventsIn(this.parts.workspace))
      .filter((event) => event.involvedObject.uid === metadata?.uid && event.reason === 'Killing')
      // An event's time is in whole seconds.
      .filter((event) => timeOf(event) + 1000 > since)
      .flatMap(({ message = '' }) => /failed (liveness|startup) probe/.exec(message)?.[1] ?? []);
    return probe as MachineState['failedProbe'];
  }

  async isOrdered(): Promise<boolean> {
    return (await this.parts.statefulSet.read()).spec?.podManagementPolicy === 'OrderedReady';
  }

  endRollout(): Promise<void> {
    return this.parts.statefulSet.endRollout();
  }
}
