// What the commands ask of Kubernetes.

import { EnvironmentError } from '../../base/errors.js';
import { settleAll } from '../../base/wait.js';
import { CAPABILITIES, FAULT_NAMES, FAULTS } from '../../scenario/faults.js';
import type { Diagnosis, RemovalRequest, RemovalResult, Runtime } from '../runtime.js';
import type { SetUp } from '../set-up.js';
import { clear } from '../standing.js';
import { Api } from './api.js';
import type { KubernetesChoice } from './choice.js';
import { lonePod, sidecarContainer } from './manifests.js';
import { requirePermissions } from './permissions.js';
import { runtimeOn } from './runtime.js';
import { tryStorage } from './storage.js';
import { requireEmpty, standingIn, Workspace } from './workspace.js';

export function findKubernetes(choice: KubernetesChoice, setUp: SetUp): Promise<Runtime> {
  return runtimeOn(new Api(choice.context), choice, setUp);
}

async function requireFit(api: Api, choice: KubernetesChoice): Promise<void> {
  await requirePermissions(api, choice);
  if (choice.namespace !== undefined) await requireEmpty(api, choice.namespace);
}

export async function openKubernetes(choice: KubernetesChoice, setUp: SetUp): Promise<Runtime> {
  const api = new Api(choice.context);
  const runtime = await runtimeOn(api, choice, setUp);
  await requireFit(api, choice);
  for (const { what, why } of choice.pods.leftOut ?? []) setUp.note(`Left out ${what}: ${why}`);
  const dead = (await standingIn(api, choice))
    .filter(({ isKept, owner }) => owner === 'dead' && !isKept)
    .map(({ id }) => id);
  await settleAll(dead.map((id) => new Workspace(api, choice, id).remove()));
  if (dead.length > 0) setUp.note(`Removed what a lab that is no longer running left behind: ${dead.join(', ')}`);
  return runtime;
}

export async function clearKubernetes(choice: KubernetesChoice, request: RemovalRequest): Promise<RemovalResult> {
  const api = new Api(choice.context);
  await api.version();
  const cleared = await clear(await standingIn(api, choice), request, ({ id }) =>
    new Workspace(api, choice, id).remove(),
  );
  return { ...cleared, privateEngine: 'not running' };
}

async function faultsOn(runtime: Runtime): Promise<Diagnosis[]> {
  const lacks = await runtime.lacks(CAPABILITIES);
  const features = [
    ...FAULT_NAMES.filter((fault) => FAULTS[fault].harms).map((fault) => [fault, FAULTS[fault].needs ?? []] as const),
    ['a load balancer', ['balancer']] as const,
    ['alert rules', ['prometheus']] as const,
  ];
  const byReason = new Map<string | undefined, string[]>([[undefined, []]]);
  for (const [feature, needs] of features) {
    const [reason] = needs.flatMap((need) => lacks.get(need) ?? []);
    byReason.set(reason, [...(byReason.get(reason) ?? []), feature]);
  }
  return [...byReason].map(([reason, names]) => ({
    topic: reason ? 'cannot run' : 'can run',
    status: 'ok',
    detail: `${names.join(', ')}${reason ? `: ${reason}` : ''}.`,
  }));
}

/** It stops at the first problem, since each later question needs the earlier answers. */
export async function diagnoseKubernetes(choice: KubernetesChoice, setUp: SetUp): Promise<Diagnosis[]> {
  const api = new Api(choice.context);
  const found: Diagnosis[] = [];
  let topic = 'kubernetes';
  try {
    const runtime = await runtimeOn(api, choice, setUp);
    found.push({ topic, status: 'ok', detail: `${runtime.facts.engine.version} at ${api.server}` });
    topic = 'rights';
    await requireFit(api, choice);
    if (choice.namespace !== undefined) {
      const pod = lonePod('probe', {}, choice, sidecarContainer(choice.pods.image ?? 'rabbitmq'));
      const refusal = await new Workspace(api, choice, 'probe').createPod(pod, { isDryRun: true });
      if (refusal) throw new EnvironmentError(`Kubernetes admits no pod: ${refusal}`);
    }
    const detail = choice.namespace ? `The lab may work in ${choice.namespace}.` : 'The lab may make namespaces.';
    found.push({ topic, status: 'ok', detail });
    topic = 'storage';
    found.push({ topic, status: 'ok', detail: await tryStorage(api, choice, setUp.signal) });
    found.push({ topic: 'not tried', status: 'ok', detail: "The broker's image, and room for it on a machine." });
    topic = 'pods';
    return [...found, ...(await faultsOn(runtime))];
  } catch (error) {
    if (!(error instanceof EnvironmentError)) throw error;
    return [...found, { topic, status: 'problem', detail: error.message }];
  }
}
