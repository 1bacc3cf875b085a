// Which findings a scenario expects.
import type { ExpectedFinding } from '../../scenario/health.js';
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
  const expected = steps.flatMap((step) => (step.verb === 'expect' && 'cluster' in step.args ? step.args.cluster : []));
  return found.id === 'split-cluster' && expected.at(-1) === 'split';
}
