// What a step in the background cannot do, and what cannot be judged while one runs.
import { mayOverlap, onlyReads } from './ctl.js';
import type { References } from './references.js';
import { type BackgroundStep, isBackgroundStep, type Step, subjectsOf } from './steps.js';

const MOST_AT_ONCE = 50;

/** The keys of the queues that the step's requests name. */
export function queuesChangedBy(step: Step): readonly string[] {
  if (step.verb === 'bind' || step.verb === 'unbind') return [step.args.queue];
  return step.verb === 'declare' || step.verb === 'delete' ? subjectsOf(step).queues : [];
}

export function exchangesChangedBy(step: Step): readonly string[] {
  return step.verb === 'declare' || step.verb === 'delete' ? subjectsOf(step).exchanges : [];
}

function* flawsOf({ labels, scenario }: References, step: BackgroundStep): Generator<string> {
  if (scenario.cluster.secondSite) yield 'a step in the background knows only one site';
  for (const { key, exclusive, members } of labels.select(...queuesChangedBy(step))) {
    if (exclusive) yield `only its own connection may change the exclusive queue "${key}"`;
    if (step.verb === 'declare' && Array.isArray(members))
      yield `one request cannot place the members of "${key}": give "members" as a number`;
  }
  for (const label of step.verb === 'declare' ? exchangesChangedBy(step) : [])
    if (labels.exchange(label).boundTo) yield `one request cannot also bind "${label}": leave out its "boundTo"`;
  if (step.verb !== 'ctl') return;
  const { run, node: _, ...others } = step.args;
  for (const key of Object.keys(others)) yield `"${key}" does not go with "background"`;
  if (!mayOverlap(run))
    yield 'in the background a tool may only read, close connections, or change the members or the leader of a queue';
}

function mayMoveLeader(step: Step, keys: readonly string[]): boolean {
  if (step.verb === 'ctl') return !onlyReads(step.args.run);
  return (step.verb === 'declare' || step.verb === 'delete') && queuesChangedBy(step).some((key) => keys.includes(key));
}

export function checkBackground(refs: References, steps: readonly Step[]): void {
  let running: Step[] = [];
  for (const step of steps) {
    const path = ['steps', step.number - 1];
    if (isBackgroundStep(step)) {
      const [flaw] = flawsOf(refs, step);
      if (flaw) refs.refuse([...path, 'background'], flaw, true);
      if (running.push(step) === MOST_AT_ONCE + 1)
        refs.refuse([...path, 'background'], `the limit is ${MOST_AT_ONCE} steps in the background: "end" some`, true);
    } else if (step.verb === 'end') running = running.filter(({ as }) => as !== step.args);
    else if (step.verb === 'expect') {
      const { args: it } = step;
      const keys = 'newLeader' in it ? it.newLeader : 'sameLeader' in it ? it.sameLeader : undefined;
      const mover = keys && running.find((each) => mayMoveLeader(each, keys));
      if (mover) refs.refuse([...path, 'expect'], `step ${mover.number} may move the leader meanwhile: "end" it first`);
    }
  }
}
