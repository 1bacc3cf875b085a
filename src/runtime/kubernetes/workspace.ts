// The namespace that a cluster lives in: one that the lab makes for it, or an empty one that it was given.
import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import { EnvironmentError, UsageError } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import { AbortError, settleAll, waitFor } from '../../base/wait.js';
import { CLUSTER, type LabelledCluster, type Marks } from '../standing.js';
import { type Api, call, hasStatus, KubernetesError, unlessNotFound } from './api.js';
import type { KubernetesChoice } from './choice.js';
import { standingOnShared } from './computer.js';
import type { Container } from './exec.js';
import { metadataOf, SECRET } from './manifests.js';

const REMOVAL_MS = 300_000;

interface Thing {
  readonly kind: string;
  readonly metadata: V1ObjectMeta;
}

/** Of every kind that runs or holds something, and that the lab makes too. */
async function thingsIn({ core, apps, policy }: Api, namespace: string, labelSelector = ''): Promise<Thing[]> {
  const where = { namespace, labelSelector };
  const lists = {
    StatefulSet: apps.listNamespacedStatefulSet(where),
    pod: core.listNamespacedPod(where),
    claim: core.listNamespacedPersistentVolumeClaim(where),
    'disruption budget': policy.listNamespacedPodDisruptionBudget(where),
    Service: core.listNamespacedService(where),
  };
  const found = Object.entries(lists).map(async ([kind, list]) => {
    const { items } = await call<{ items: { metadata?: V1ObjectMeta }[] }>(`look into ${namespace}`, list);
    return items.map(({ metadata = {} }) => ({ kind, metadata }));
  });
  return (await settleAll(found)).flat();
}

export async function requireEmpty(api: Api, namespace: string): Promise<void> {
  const others = (await thingsIn(api, namespace, `!${CLUSTER}`)).map(
    ({ kind, metadata }) => `the ${kind} ${metadata.name}`,
  );
  if (others.length === 0) return;
  const some = others.length > 3 ? [...others.slice(0, 3), 'more'] : others;
  throw new UsageError(
    `the namespace ${namespace} is not empty: it holds ${listed(some)}. Give the lab one of its own`,
  );
}

/** The clusters that labs have made there. The label and the marks must agree, and so must a namespace's name. */
export async function standingIn(api: Api, { namespace }: KubernetesChoice): Promise<LabelledCluster[]> {
  const made = async (): Promise<V1ObjectMeta[]> => {
    const { items } = await call("list the lab's namespaces", api.core.listNamespace({ labelSelector: CLUSTER }));
    return items.flatMap(({ metadata = {} }) => (metadata.name === metadata.labels?.[CLUSTER] ? metadata : []));
  };
  const all =
    namespace === undefined ? await made() : (await thingsIn(api, namespace, CLUSTER)).map((it) => it.metadata);
  return standingOnShared(
    all.flatMap(({ labels, annotations }) =>
      annotations && annotations[CLUSTER] === labels?.[CLUSTER] ? [annotations as Marks] : [],
    ),
  );
}

/** Where one cluster's things are. It removes only what has that cluster's label. */
export class Workspace {
  readonly namespace: string;

  constructor(
    readonly api: Api,
    readonly choice: KubernetesChoice,
    readonly id: string,
  ) {
    this.namespace = choice.namespace ?? id;
  }

  async make(marks: Marks): Promise<void> {
    if (this.choice.namespace !== undefined) return;
    await call('make a namespace', this.api.core.createNamespace({ body: { metadata: metadataOf(this.id, marks) } }));
  }

  container(pod: string, name: string): Container {
    return { config: this.api.config, namespace: this.namespace, pod, name };
  }

  readPod(name: string): Promise<V1Pod | undefined> {
    const { api, namespace } = this;
    return call(`read the pod ${name}`, api.core.readNamespacedPod({ namespace, name })).catch(unlessNotFound);
  }

  /** Resolves to Kubernetes' reason, if it does not admit such a pod. */
  async createPod(body: V1Pod, { isDryRun = false } = {}): Promise<string | undefined> {
    const { api, namespace } = this;
    const attempt = async (): Promise<{ refusal?: string }> => {
      try {
        await call('make a pod', api.core.createNamespacedPod({ namespace, body, ...(isDryRun && { dryRun: 'All' }) }));
        return {};
      } catch (error) {
        if (!(error instanceof KubernetesError)) throw error;
        // A new namespace gets its service account a moment later.
        if (error.reason.includes('service account')) throw error;
        if ([400, 403, 422].some((status) => hasStatus(error, status))) return { refusal: error.reason };
        throw new AbortError(error.message);
      }
    };
    return (await waitFor(attempt, { what: `service account in ${namespace}`, ms: 30_000, every: 200 })).refusal;
  }

  async #removeThings(): Promise<boolean> {
    const { core, apps, policy } = this.api;
    const { namespace, id } = this;
    const own = { namespace, labelSelector: `${CLUSTER}=${id}` };
    const remove = (work: Promise<unknown>): Promise<unknown> => call(`remove ${id}`, work).catch(unlessNotFound);
    await remove(apps.deleteCollectionNamespacedStatefulSet(own));
    await settleAll([
      remove(core.deleteCollectionNamespacedPod({ ...own, body: { gracePeriodSeconds: 1 } })),
      remove(core.deleteCollectionNamespacedPersistentVolumeClaim(own)),
      remove(policy.deleteCollectionNamespacedPodDisruptionBudget(own)),
    ]);
    const secret = { namespace, name: SECRET };
    const found = await call(`remove ${id}`, core.readNamespacedSecret(secret)).catch(unlessNotFound);
    if (found?.metadata?.labels?.[CLUSTER] === id) await remove(core.deleteNamespacedSecret(secret));
    // While a Service is left, `down` finds the cluster, and no other lab takes the namespace.
    const left = (await thingsIn(this.api, namespace, own.labelSelector)).filter(({ kind }) => kind !== 'Service');
    if (left[0]) throw new EnvironmentError(`the ${left[0].kind} ${left[0].metadata.name} is still there`);
    await remove(core.deleteCollectionNamespacedService(own));
    return true;
  }

  async #removeNamespace(): Promise<boolean> {
    const { api, id: name } = this;
    const found = await call(`remove ${name}`, api.core.readNamespace({ name })).catch(unlessNotFound);
    if (found?.metadata?.labels?.[CLUSTER] !== name) return true;
    if (found.metadata.deletionTimestamp) return false;
    // Deleting the namespace alone would give each pod its whole grace period.
    await this.#removeThings();
    await call(`remove ${name}`, api.core.deleteNamespace({ name })).catch(unlessNotFound);
    return false;
  }

  /** Returns once Kubernetes lists nothing of the cluster. */
  async remove(): Promise<void> {
    const attempt = (): Promise<boolean> =>
      (this.choice.namespace === undefined ? this.#removeNamespace() : this.#removeThings()).catch((error: unknown) => {
        const isFinal = error instanceof KubernetesError && [undefined, 401, 403].includes(error.status);
        throw isFinal ? new AbortError(error.message) : error;
      });
    await waitFor(attempt, { what: `end of cluster ${this.id}`, ms: REMOVAL_MS, every: 500 });
  }
}
