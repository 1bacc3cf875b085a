// How the lab's pods are probed and stopped: as the scenario says, or else as the team's are, or else as the operator's.
import { KUBERNETES_TIMING, OPERATORS_READINESS, type Probe } from '../../definitions/read/pod-lifecycle.js';
import type { LeftOut, PodChoice, PodConduct } from '../../definitions/read/pods.js';
import type { PodSettings } from '../../scenario/cluster.js';
import { milliseconds } from '../../scenario/duration.js';
import type { DeploymentPlan } from '../runtime.js';

const USUAL_GRACE_SECONDS = 300;
const LIVENESS_PERIOD_SECONDS = 5;

const OPERATORS: Omit<PodConduct, 'replicas'> = {
  isOperators: true,
  readiness: OPERATORS_READINESS,
  liveness: undefined,
  startup: undefined,
  preStop: undefined,
  graceSeconds: undefined,
  management: 'Parallel',
  minReadySeconds: 0,
  maxUnavailable: undefined,
};

export interface Conduct extends Omit<PodConduct, 'isOperators' | 'replicas'> {
  readonly graceSeconds: number;
  readonly resources: PodChoice['resources'];
  /** What the team's file has and these pods do not. */
  readonly leftOut: readonly LeftOut[];
}

/** It waits until every quorum queue and mirror can spare the node, and then drains it. */
function operatorsHook(seconds: number): string {
  const upgrade = (what: string): string => `rabbitmq-upgrade ${what} -t ${seconds}`;
  return `${upgrade('await_online_quorum_plus_one')} && ${upgrade('await_online_synchronized_mirror')}; ${upgrade('drain')}`;
}

function secondsOf(duration: string): number {
  return Math.ceil(milliseconds(duration) / 1000);
}

function livenessAfter(duration: string): Probe {
  const failureThreshold = Math.ceil(secondsOf(duration) / LIVENESS_PERIOD_SECONDS) + 1;
  const { check } = OPERATORS_READINESS;
  return { ...KUBERNETES_TIMING, check, periodSeconds: LIVENESS_PERIOD_SECONDS, failureThreshold };
}

export function conductOf(chosen: PodChoice, { pods, nodes }: Pick<DeploymentPlan, 'pods' | 'nodes'>): Conduct {
  const { isOperators, ...theirs } = chosen.conduct ?? OPERATORS;
  const graceSeconds = pods.gracePeriod ? secondsOf(pods.gracePeriod) : (theirs.graceSeconds ?? USUAL_GRACE_SECONDS);
  const hasHook = isOperators || theirs.preStop !== undefined;
  const hasBudget = theirs.maxUnavailable !== undefined;
  const { requests, limits } = chosen.resources ?? {};
  const { memory } = pods;

  const differs: Record<keyof PodSettings | 'nodes', boolean> = {
    nodes: nodes.length !== chosen.conduct?.replicas,
    disruptionBudget: (pods.disruptionBudget ?? hasBudget) !== hasBudget,
    preStop: (pods.preStop ?? hasHook) !== hasHook,
    gracePeriod: pods.gracePeriod !== undefined && graceSeconds !== theirs.graceSeconds,
    management: (pods.management ?? theirs.management) !== theirs.management,
    liveness: pods.liveness !== undefined,
    memory: memory !== undefined && memory !== limits?.memory,
  };
  const replaced = Object.entries(differs).flatMap(([key, isOther]) => (isOther && chosen.conduct ? key : []));
  const overridden = { what: `your own ${replaced.join(', ')}`, why: 'the scenario overrides --pods-like there' };
  return {
    ...theirs,
    graceSeconds,
    preStop: (pods.preStop ?? hasHook) ? (theirs.preStop ?? operatorsHook(graceSeconds)) : undefined,
    maxUnavailable: (pods.disruptionBudget ?? hasBudget) ? (theirs.maxUnavailable ?? 1) : undefined,
    management: pods.management ?? theirs.management,
    liveness: pods.liveness ? livenessAfter(pods.liveness) : theirs.liveness,
    resources: memory ? { requests: { ...requests, memory }, limits: { ...limits, memory } } : chosen.resources,
    leftOut: [...(chosen.leftOut ?? []), ...(replaced.length > 0 ? [overridden] : [])],
  };
}
