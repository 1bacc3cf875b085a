// Which findings a scenario expects.
import type { ExpectedFinding } from '../../scenario/health.js';
import { isFaultStep, type Step } from '../../scenario/steps.js';
import type { RunRecord } from '../record.js';
import type { Diagnosis } from './diagnosis.js';

export function matches({ labels }: RunRecord, { id, node, queue }: ExpectedFinding, found: Diagnosis): boolean {
  const isOfQueue = (key: string): boolean => labels.named(found.vhost ?? '', found.queue ?? '')?.key === key;
  return id === found.id && (node === undefined || node === found.node) && (queue === undefined || isOfQueue(queue));
}

export function describeExpected({ id, node, queue }: ExpectedFinding): string {
  return `${id}${queue === undefined ? '' : ` of ${queue}`}${node === undefined ? '' : ` on ${node}`}`;
}

/** Whether the scenario lists it under `health`, or says in another way that it leaves the queue or the cluster broken. */
export function isExpected(record: RunRecord, found: Diagnosis): boolean {
  const { scenario, labels, steps } = record;
  if (scenario.health?.some((each) => matches(record, each, found))) return true;
  const key = labels.named(found.vhost ?? '', found.queue ?? '')?.key;
  const state = Object.entries(scenario.outcome ?? {}).find(([each]) => each === key)?.[1].queue;
  if (state === 'unreadable' || state === 'unwritable') return true;
  if (found.id !== 'split-cluster') return false;
  // Any later fault or change may be meant to mend the split.
  const last = steps.findLast((step) => isFaultStep(step) || step.isChange || clusterOf(step));
  return last !== undefined && clusterOf(last) === 'split';
}

function clusterOf(step: Step): 'whole' | 'split' | undefined {
  return step.verb === 'expect' && 'cluster' in step.args ? step.args.cluster : undefined;
}
