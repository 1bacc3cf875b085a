// The findings that can spoil an upgrade, and that neither a plan can mend nor the lab's cluster show.
import { printable } from '../../../base/formatting.js';
import { type Audited, isUnread } from '../../../definitions/audit.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { RULES } from '../../../definitions/rules/catalogue.js';
import type { AuditFinding } from '../../../definitions/rules/judge.js';
import { DECISION, type Decision, isOpen, lineOf } from './decisions.js';
import { statesDeliveryLimit } from './delivery-limit.js';

const OPEN = ['storage-not-kept', 'hostname-not-kept', 'upgrade-needs-plugin', 'not-audited'] as const;
export const WAIVED = 'waived';

export function openFindingsOf({ audit }: Audited): AuditFinding[] {
  return audit.findings
    .filter(({ id }) => OPEN.some((each) => each === id))
    .map((each) => (each.id === 'not-audited' ? { ...each, subjects: each.subjects.filter(isUnread) } : each))
    .filter(({ subjects }) => subjects.length > 0);
}

/** One line for each subject, as a plan's scenario keeps them in its description. */
export function openLinesOf(audited: Audited, decisions: readonly Decision[]): string[] {
  return [
    ...openFindingsOf(audited).flatMap(({ id, subjects }) =>
      subjects.map(({ name, detail }) => `${id}: ${name}${detail ? `: ${detail}` : ''}`),
    ),
    ...decisions.map((each) => `${isOpen(each) ? DECISION : WAIVED}: ${lineOf(each)}`),
  ].map(oneLine);
}

const oneLine = (text: string): string => printable(text.replace(/\s+/g, ' '));

/** An edit can take the plan's limit away, and a plan of an earlier release has none. */
export function linesOfDefaultLimit(moved: readonly ResolvedQueue[]): string[] {
  const subjects = moved
    .filter((queue) => queue.deliveryLimit !== undefined && !statesDeliveryLimit(queue))
    .map(({ vhost, name }) => ({ kind: 'queue', vhost, name }) as const);
  return subjects.length > 0
    ? [oneLine(`${DECISION}: ${lineOf({ risk: 'default-limit', subjects, waivedFor: undefined })}`)]
    : [];
}

export function openLinesIn(description = ''): string[] {
  return description.split('\n').filter((line) => [...OPEN, DECISION, WAIVED].some((id) => line.startsWith(`${id}: `)));
}

const DOUBTS = new Map([
  ['not-audited', 'The plan was written without all of your files'],
  ['upgrade-needs-plugin', 'The new version may lack a plugin that you use'],
  [DECISION, 'The plan could lose messages or refuse clients in a way that no run shows'],
]);

/** What the lab's cluster may lack, so that no run on it can pass. */
export function doubtsAmong(lines: readonly string[]): string[] {
  return lines.flatMap((line) => {
    const doubt = DOUBTS.get(line.split(':', 1)[0] as string);
    return doubt ? `${doubt} (${line}). Mend that or waive it, and write the plan again.` : [];
  });
}

/** The lab's nodes keep their data, so a run would pass where the real upgrade empties each node. */
export function flawsAmong(lines: readonly string[]): string[] {
  return lines
    .filter((line) => OPEN.some((id) => RULES[id].severity === 'error' && line.startsWith(id)))
    .map(
      (line) =>
        `Each of your brokers would start empty when it is upgraded (${line}). Mend that or waive it, and write the plan again.`,
    );
}
