// What a Kubernetes cluster lets the lab do. Where only a pod can tell, one is started for a moment.

import { randomBytes } from 'node:crypto';
import type { V1Container } from '@kubernetes/client-node';
import type { Capability } from '../../scenario/faults.js';
import { unlisted } from '../runtime.js';
import { flawOf, NETWORK_TRIALS, type Trial } from '../trials.js';
import type { Api } from './api.js';
import { awaitPod } from './await-pod.js';
import type { KubernetesChoice } from './choice.js';
import { sharedMarksFor } from './computer.js';
import { execInPod } from './exec.js';
import { HOST, hostContainer, lonePod, sidecarContainer } from './manifests.js';
import { Workspace } from './workspace.js';

/** What every Kubernetes can do. It has those of the host and the sidecars if it passes their trials, and no others. */
const ALWAYS: readonly Capability[] = ['pods'];

const WHY_NOT: Readonly<Partial<Record<Capability, string>>> = {
  disks: 'it needs a disk that the lab can break, and on Kubernetes that would take a privileged pod',
  cpuQuota: "it needs to change a running broker's CPU limit, which the lab does not do to a pod",
  memoryLimit: "it needs to change a running broker's memory limit, which the lab does not do to a pod",
  growth: 'it adds a node, and the lab does not scale a StatefulSet',
  hostname: "it needs another host name, and a StatefulSet's pod keeps its own",
};

const NO_HOST_IMAGE = 'it needs an image with the tools for that: name one with --host-image';

const OF_HOST: Readonly<Partial<Record<Capability, Trial>>> = {
  nftables: { ...NETWORK_TRIALS.nftables, what: "nftables in the host image and in the machines' kernel" },
  randomMatch: { ...NETWORK_TRIALS.randomMatch, what: "nftables' random match in the machines' kernel" },
  delay: NETWORK_TRIALS.delay,
};

const OF_SIDECARS: Readonly<Partial<Record<Capability, Trial>>> = {
  balancer: { what: 'HAProxy in the host image', script: 'hash haproxy' },
  prometheus: { what: 'Prometheus in the host image', script: 'hash prometheus' },
};

/** Tries all that a host image is for, in one pod. */
async function tryHostImage(
  workspace: Workspace,
  image: string,
  signal: AbortSignal,
): Promise<Map<Capability, string>> {
  const { id, choice } = workspace;
  const marks = sharedMarksFor(id);
  const create = (container: V1Container): Promise<string | undefined> =>
    workspace.createPod(lonePod(id, marks, choice, container));
  const lacks = new Map<Capability, string>();
  const refuse = (trials: object, what: string): void => {
    for (const capability of Object.keys(trials)) lacks.set(capability as Capability, `it needs ${what}`);
  };
  await workspace.make(marks);
  const refusal = await create(hostContainer(image));
  if (refusal) refuse(OF_HOST, `a container with NET_ADMIN (${refusal.replace(/^pods "\S+" is forbidden: /, '')})`);
  const final = refusal && (await create(sidecarContainer(image)));
  if (final) refuse(OF_SIDECARS, `a pod of its own (${final})`);
  else await awaitPod(workspace, id, { signal });
  for (const [capability, trial] of Object.entries({ ...OF_HOST, ...OF_SIDECARS }) as [Capability, Trial][]) {
    if (lacks.has(capability)) continue;
    const flaw = await flawOf(trial, (command) =>
      execInPod(workspace.container(id, HOST), command, { ms: 60_000, signal }),
    );
    if (flaw) lacks.set(capability, `it needs ${trial.what} (${flaw})`);
  }
  return lacks;
}

/** Returns what `Runtime.lacks` is. The pod is started at most once. */
export function lacksOn(
  api: Api,
  choice: KubernetesChoice,
  signal: AbortSignal,
): (capabilities: readonly Capability[]) => Promise<Map<Capability, string>> {
  let tried: Promise<Map<Capability, string>> | undefined;
  const lackOf = async (capability: Capability): Promise<string | undefined> => {
    if (ALWAYS.includes(capability)) return undefined;
    if (!(capability in OF_HOST || capability in OF_SIDECARS)) return unlisted(capability, WHY_NOT);
    if (choice.hostImage === undefined) return NO_HOST_IMAGE;
    const workspace = new Workspace(api, choice, `quorum-lab-probe-${randomBytes(4).toString('hex')}`);
    tried ??= tryHostImage(workspace, choice.hostImage, signal).finally(() => workspace.remove());
    return (await tried).get(capability);
  };
  return async (capabilities) => {
    const lacks = new Map<Capability, string>();
    for (const capability of capabilities) {
      const lack = await lackOf(capability);
      if (lack !== undefined) lacks.set(capability, lack);
    }
    return lacks;
  };
}
