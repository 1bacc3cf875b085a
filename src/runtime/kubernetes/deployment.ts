import { EnvironmentError } from '../../base/errors.js';
import { settleAll } from '../../base/wait.js';
import { NODE_PORTS, publishedAs } from '../../scenario/endpoint.js';
import { nodeNames } from '../../scenario/schema.js';
import {
  advertising,
  type Deployment,
  type DeploymentPlan,
  type PathListeners,
  type Placement,
  SIDECARS,
  type Sidecar,
  type SidecarName,
} from '../runtime.js';
import { runScriptWith } from '../script.js';
import { CLUSTER, type Marks } from '../standing.js';
import { call, hasStatus } from './api.js';
import { awaitPod } from './await-pod.js';
import { sharedMarksFor } from './computer.js';
import { type Conduct, conductOf } from './conduct.js';
import { execInPod } from './exec.js';
import { forward } from './forward.js';
import { PodMachine } from './machine.js';
import * as manifests from './manifests.js';
import { placementOf } from './placement.js';
import { StatefulSet } from './stateful-set.js';
import type { Workspace } from './workspace.js';

const SIDECAR_NAMES = Object.keys(SIDECARS) as SidecarName[];

/** One StatefulSet and what goes with it, alone in its namespace. */
export class StatefulSetDeployment implements Deployment {
  readonly id: string;
  readonly machines: PodMachine[] = [];
  variables: Deployment['variables'] = {};
  sidecars: Deployment['sidecars'] = {};
  readonly #statefulSet: StatefulSet;
  #leftOut: Conduct['leftOut'] = [];
  #listeners: PathListeners | undefined;
  #stopForwarding: (() => void) | undefined;

  constructor(private readonly workspace: Workspace) {
    this.id = workspace.id;
    this.#statefulSet = new StatefulSet(workspace);
  }

  /** The first Service has a fixed name, so only one lab at a time can make it. */
  async #takeNamespace(marks: Marks): Promise<void> {
    const { api, namespace } = this.workspace;
    await this.workspace.make(marks);
    const body = manifests.headlessService(marks);
    await call('make a Service', api.core.createNamespacedService({ namespace, body })).catch(
      async (error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        const asked = api.core.readNamespacedService({ namespace, name: manifests.HEADLESS_SERVICE });
        const other = (await call('read a Service', asked)).metadata?.labels?.[CLUSTER];
        throw new EnvironmentError(
          `the namespace ${namespace} holds one cluster at a time, and ${other} is in it: if no lab is using that, remove it with "down ${other}"`,
        );
      },
    );
  }

  /** Returns once the brokers run, which is long before they are ready. */
  async up(plan: DeploymentPlan, signal: AbortSignal): Promise<void> {
    const { workspace } = this;
    const { api, namespace, choice } = workspace;
    const marks = sharedMarksFor(this.id, plan.keep);
    const conduct = conductOf(choice.pods, plan);
    this.variables = plan.variables;
    this.#leftOut = conduct.leftOut;
    await this.#takeNamespace(marks);
    const sidecars = SIDECAR_NAMES.filter((name) => plan.images[name]);
    await this.#reach(plan.nodes, sidecars, { outlives: plan.keep, isSole: !plan.keep });
    const variables = { ...plan.variables, ...advertising(this.machines) };
    const services = plan.nodes.map((node) => manifests.headlessService(marks, node));
    const { maxUnavailable } = conduct;
    const budgets = maxUnavailable === undefined ? [] : [manifests.disruptionBudget(marks, maxUnavailable)];
    await settleAll<unknown>([
      call(
        'make the Secret',
        api.core.createNamespacedSecret({ namespace, body: manifests.secret(marks, { ...plan, variables }, conduct) }),
      ),
      ...services.map((body) => call('make a Service', api.core.createNamespacedService({ namespace, body }))),
      ...budgets.map((body) =>
        call('make the budget', api.policy.createNamespacedPodDisruptionBudget({ namespace, body })),
      ),
    ]);
    const host = manifests.lonePod('host', marks, choice, manifests.hostContainer(plan.images.host.ref));
    const hasHost = choice.hostImage !== undefined && !(await workspace.createPod(host, { isDryRun: true }));
    await this.#statefulSet.create(manifests.statefulSet(marks, choice, plan, conduct, hasHost));
    for (const name of sidecars) {
      const container = manifests.sidecarContainer(plan.images[name]?.ref ?? '', name);
      const refusal = await workspace.createPod(manifests.lonePod(name, marks, choice, container));
      if (refusal) throw new EnvironmentError(`Kubernetes refused the pod of the ${name}: ${refusal}`);
    }
    await settleAll([
      ...this.machines.map(({ pod }) => pod.await({ signal })),
      ...sidecars.map((name) => awaitPod(workspace, name, { signal })),
    ]);
    await this.#statefulSet.setPolicy(conduct.management);
    await settleAll(this.machines.map((machine) => machine.start()));
  }

  /** Finds what another process made, and reads its settings back. */
  async attach(): Promise<void> {
    const { api, namespace } = this.workspace;
    const { data } = await call(
      'read the Secret',
      api.core.readNamespacedSecret({ namespace, name: manifests.SECRET }),
    );
    this.variables = JSON.parse(Buffer.from(data?.variables ?? '', 'base64').toString());
    this.#leftOut = JSON.parse(Buffer.from(data?.leftOut ?? '', 'base64').toString() || '[]');
    const pods = await settleAll(SIDECAR_NAMES.map((name) => this.workspace.readPod(name)));
    const sidecars = SIDECAR_NAMES.filter((_, index) => pods[index]);
    const nodes = nodeNames((await this.#statefulSet.read()).spec?.replicas ?? 0);
    await this.#reach(nodes, sidecars, { outlives: false, isSole: false });
  }

  async #reach(
    nodes: readonly string[],
    sidecars: readonly SidecarName[],
    { outlives, isSole }: { outlives: boolean; isSole: boolean },
  ): Promise<void> {
    const { workspace } = this;
    const targets = [
      ...sidecars.map((pod) => ({ pod, port: SIDECARS[pod] })),
      ...nodes.flatMap((node) => NODE_PORTS.map((port) => ({ pod: manifests.podOf(node), port }))),
    ];
    const { ports: outer, stop } = await forward(workspace, targets, outlives, {
      blind: (error) => this.#listeners?.blind(error),
      late: (ms) => this.#listeners?.late?.(ms),
    });
    this.#stopForwarding = stop;
    for (const name of sidecars) {
      const container = workspace.container(name, manifests.HOST);
      const run: Sidecar['run'] = (doing, script, ...args) =>
        runScriptWith((...given) => execInPod(container, ...given), doing, script, args);
      this.sidecars = { ...this.sidecars, [name]: { port: outer.shift(), run } };
    }
    for (const name of nodes) {
      const ports = publishedAs(NODE_PORTS, outer.splice(0, NODE_PORTS.length));
      this.machines.push(new PodMachine({ name, ports, workspace, statefulSet: this.#statefulSet, isSole }));
    }
  }

  watchPath(listeners: PathListeners): void {
    this.#listeners = listeners;
  }

  async placement(): Promise<Placement> {
    const leftOut = this.#leftOut;
    return { ...(await placementOf(this.workspace, this.machines)), ...(leftOut.length > 0 && { leftOut }) };
  }

  async remove(onStopped: () => Promise<unknown>): Promise<void> {
    try {
      // A dead broker's pod skips its pre-stop hook.
      await Promise.allSettled(this.machines.map((machine) => machine.kill()));
      await onStopped();
      await this.workspace.remove();
    } finally {
      this.#stopForwarding?.();
    }
  }
}
