import { PatchStrategy, setHeaderOptions, type V1StatefulSet } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { EnvironmentError } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import { CLUSTER } from '../standing.js';
import { call, unlessNotFound } from './api.js';
import { BROKER, STATEFUL_SET } from './manifests.js';
import type { Workspace } from './workspace.js';

export const AS_MERGE = setHeaderOptions('Content-Type', PatchStrategy.StrategicMergePatch);

/** The brokers' StatefulSet, as it is changed after it was made. */
export class StatefulSet {
  readonly #where: { namespace: string; name: string };
  readonly #inTurn = pLimit(1);

  constructor(private readonly workspace: Workspace) {
    this.#where = { namespace: workspace.namespace, name: STATEFUL_SET };
  }

  async create(body: V1StatefulSet): Promise<void> {
    await call('make the StatefulSet', this.workspace.api.apps.createNamespacedStatefulSet({ ...this.#where, body }));
  }

  read(): Promise<V1StatefulSet> {
    return call('read the StatefulSet', this.workspace.api.apps.readNamespacedStatefulSet(this.#where));
  }

  async #patch(spec: object): Promise<void> {
    const { apps } = this.workspace.api;
    await call('change the StatefulSet', apps.patchNamespacedStatefulSet({ ...this.#where, body: { spec } }, AS_MERGE));
  }

  /** A new pod is made from the template, which knows nothing of the upgrades of single pods. */
  async adoptImage(): Promise<void> {
    const { api, namespace, id } = this.workspace;
    const { items } = await call(
      'list the pods',
      api.core.listNamespacedPod({ namespace, labelSelector: `${CLUSTER}=${id}` }),
    );
    const brokers = items.flatMap(({ spec }) => spec?.containers.filter(({ name }) => name === BROKER) ?? []);
    const [image, other] = new Set(brokers.map((broker) => broker.image));
    if (other)
      throw new EnvironmentError(
        'a pod cannot be replaced while the nodes run different images: finish the upgrade first',
      );
    if (image) await this.#patch({ template: { spec: { containers: [{ name: BROKER, image }] } } });
  }

  /**
   * What `kubectl rollout restart` does, as far down as that node's pod. With a quick readiness probe, Kubernetes could
   * otherwise end the next pod before the lab watches it.
   */
  rollOutTo(node: string, { id, image }: { id?: string; image?: string }): Promise<void> {
    const rollingUpdate = { partition: Number(node.slice(1)) - 1 };
    const template = {
      ...(id && { metadata: { annotations: { 'quorum-lab.rollout': id } } }),
      ...(image && { spec: { containers: [{ name: BROKER, image }] } }),
    };
    return this.#patch({ updateStrategy: { type: 'RollingUpdate', rollingUpdate }, template });
  }

  endRollout(): Promise<void> {
    return this.#patch({ updateStrategy: { type: 'OnDelete', rollingUpdate: null } });
  }

  /** The policy cannot be changed, so the StatefulSet is made anew, and adopts its pods. */
  setPolicy(podManagementPolicy: 'Parallel' | 'OrderedReady'): Promise<void> {
    return this.#inTurn(async () => {
      const { metadata: { labels = {}, annotations = {} } = {}, spec } = await this.read();
      if (!spec || spec.podManagementPolicy === podManagementPolicy) return;
      const removal = { ...this.#where, body: { propagationPolicy: 'Orphan' } };
      await call('replace the StatefulSet', this.workspace.api.apps.deleteNamespacedStatefulSet(removal));
      const isGone = async (): Promise<boolean> => (await this.read().catch(unlessNotFound)) === undefined;
      await waitFor(isGone, { what: 'end of the old StatefulSet', ms: 60_000, every: 250 });
      await this.create({
        metadata: { name: STATEFUL_SET, labels, annotations },
        spec: { ...spec, podManagementPolicy },
      });
    });
  }
}
