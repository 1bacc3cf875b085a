import type { Checker, CompletedRun, Judgement } from '../checker.js';
import type { Execution } from '../execution.js';
import type { RunRecord } from '../record.js';
import { type Check, inconclusive, pass } from '../verdict.js';

/** Whether the run went as its scenario says, and its history is whole. */
export class RunChecker implements Checker {
  constructor(private readonly record: RunRecord) {}

  finish({ figures }: CompletedRun): Judgement {
    const checks = [judgeExecution(this.record.execution, this.record.steps.length)];
    return { checks, notJudged: figures.environment.kubernetes?.leftOut ?? [] };
  }
}

export function judgeExecution({ deviations, breaks, damage, end, stepsDone }: Execution, steps: number): Check {
  const flaws = [...deviations];
  if (damage !== undefined) flaws.push(`The history is damaged: ${damage}.`);
  else if (!end) flaws.push('The history has no end: the lab died, or the file was cut short.');
  else if (end.how === 'interrupted') flaws.push('The run was interrupted.');
  else if (end.how !== 'finished') flaws.push(`The run broke off: ${end.reason}.`);
  else if (flaws.length === 0 && stepsDone !== steps) flaws.push(`Only ${stepsDone} of ${steps} steps ran.`);
  const whole = 'Every step ran, every fault took effect, and the history is whole.';
  if (flaws.length === 0) return { id: 'run', ...pass(whole) };
  return { id: 'run', ...inconclusive(flaws.join(' '), breaks.length > 0 ? { breaks } : undefined) };
}
