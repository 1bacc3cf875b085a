// The steps that purged or deleted a queue.
import { type StepOf, subjectsOf } from '../../scenario/steps.js';
import type { RunRecord } from '../record.js';
import { nameOf } from '../timeline.js';
import type { ToolCall } from './evidence.js';

export interface Removal {
  readonly how: 'purge' | 'delete';
  readonly step: number;
  /** `step 3 (delete)` */
  readonly what: string;
  readonly begin: number;
  readonly end: number;
  /** How many messages were ready in the queue, if the tool told. */
  readonly ready: number | undefined;
}

function wordsOf({ args: { run, each } }: StepOf<'ctl'>, call: ToolCall): readonly string[] {
  if (!each) return run;
  return [...run, ...(call.each === undefined ? each : each.slice(call.each, call.each + 1))];
}

function readyIn(words: readonly string[], { output }: ToolCall): number | undefined {
  const printed = /deleted with (\d+) (?:ready )?messages/.exec(output)?.[1];
  if (printed !== undefined) return Number(printed);
  return words.includes('--if-empty') || words.includes('-e') ? 0 : undefined;
}

/** In the order of the steps. `Deletions` has those in the background. */
export function removalsFrom({ labels, steps, lossEvidence }: RunRecord, queue: string): Removal[] {
  const { name, vhost, key, type } = labels.queue(queue);
  return steps.flatMap((step): Removal[] => {
    const ran = lossEvidence.steps.get(step.number);
    if (!ran || step.background || (step.verb !== 'delete' && step.verb !== 'ctl')) return [];
    const when = { step: step.number, begin: ran.begin, end: ran.end };
    if (step.verb === 'delete') {
      const isDone = subjectsOf(step).queues.includes(key) && step.refused === undefined && Number.isFinite(ran.end);
      return isDone ? [{ ...when, what: nameOf(step), how: 'delete', ready: undefined }] : [];
    }
    const how = step.args.run.includes('delete_queue') ? 'delete' : 'purge';
    if (!step.args.run.includes(`${how}_queue`)) return [];
    return ran.calls.flatMap((call) => {
      const words = wordsOf(step, call);
      const given = /(?:^|\n)(?:-p\n|--vhost[\n=])(.*)/.exec(words.join('\n'))?.[1] ?? '/';
      if (!words.slice(2).includes(name) || given !== vhost) return [];
      // A stream is deleted "with 0 ready messages", whatever it holds.
      const ready = how === 'delete' && type !== 'stream' ? readyIn(words, call) : undefined;
      return [{ ...when, what: nameOf(step), how, ready }];
    });
  });
}
