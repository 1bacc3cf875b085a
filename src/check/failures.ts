// Steps that expect to fail: `refused`, `bootFails` and `crashes`.

import type { Event } from '../history/events.js';
import type { Step } from '../scenario/steps.js';
import { checkId } from './id.js';
import { nameOf } from './timeline.js';
import { type Check, type Finding, fail, inconclusive, pass, worst } from './verdict.js';

/** A step in the background has its answers later, and checkers/background.ts judges them. */
export function failureId(step: Step): 'refused' | 'bootFails' | 'crashes' | undefined {
  if (step.background) return undefined;
  return (['refused', 'bootFails', 'crashes'] as const).find((key) => step[key] !== undefined);
}

/** Tools and logs wrap their lines, so any white space matches any other. */
export function says(error: string, text: string): boolean {
  return oneLine(error).includes(oneLine(text));
}

function oneLine(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

function judgeError(happened: string, error: string, expected: string, output = ''): Finding {
  const shown = oneLine(error).replace(/^(.{299}).{2,}/u, '$1…');
  if (says(error, expected) || says(output, expected)) return pass(`${happened}, as expected: ${shown}`, { error });
  return fail(`${happened}, but not with "${expected}": ${shown}`, { error });
}

function judgeRefusal(step: Step, expected: string, answers: readonly Event[]): Finding[] {
  const subject = nameOf(step).replace('step', 'Step');
  const accepted = (where: string): Finding =>
    fail(`${subject} was accepted${where}; a refusal with "${expected}" was expected.`);
  if (step.verb === 'ctl') {
    return answers.flatMap((answer) => {
      if (answer.type !== 'ctl') return [];
      const where = ` on ${answer.node}`;
      return answer.exitCode === 0
        ? accepted(where)
        : judgeError(`${subject} was refused${where}`, answer.output, expected);
    });
  }
  const refusal = answers.find((answer) => answer.type === 'refusal');
  return [refusal ? judgeError(`${subject} was refused`, refusal.error, expected) : accepted('')];
}

function judgeBoots(expected: string, answers: readonly Event[]): Finding[] {
  return answers
    .flatMap((answer) => (answer.type === 'begin' ? answer.nodes : []))
    .map((node) => {
      const end = answers.find(
        (answer) => (answer.type === 'booted' || answer.type === 'crashed') && answer.node === node,
      );
      if (end?.type === 'crashed') return judgeError(`${node} did not boot`, end.reason, expected, end.output);
      if (end) return fail(`${node} booted; it was expected to fail with "${expected}".`);
      return inconclusive(`${node} had neither booted nor given up when the lab stopped waiting.`);
    });
}

function judgeCrashes(expected: string, answers: readonly Event[]): Finding[] {
  const crashes = answers.filter((answer) => answer.type === 'crashed');
  if (crashes.length === 0) return [fail(`No broker exited; one was expected to, with "${expected}".`)];
  return crashes.map(({ node, reason }) => judgeError(`${node} exited`, reason, expected));
}

/** Every node that the step hit must fail so. `answers` are the step's own events. */
export function failureChecks(step: Step, answers: readonly Event[]): Check[] {
  const id = failureId(step);
  if (id === undefined) return [];
  const expected = step[id] as string;
  const findings =
    id === 'refused'
      ? judgeRefusal(step, expected, answers)
      : (id === 'crashes' ? judgeCrashes : judgeBoots)(expected, answers);
  const verdict = worst(findings.map((finding) => finding.verdict));
  const finding = findings.find((each) => each.verdict === verdict) ?? inconclusive('The step reached no node.');
  return [{ id: checkId({ step: step.number, kind: id }), ...finding }];
}
