// The findings that can spoil an upgrade, and that neither a plan can mend nor the lab's cluster show.
import { printable } from '../../../base/formatting.js';
import { type Audited, isUnread } from '../../../definitions/audit.js';
import { RULES } from '../../../definitions/rules/catalogue.js';
import type { AuditFinding } from '../../../definitions/rules/judge.js';

const OPEN = ['storage-not-kept', 'hostname-not-kept', 'upgrade-needs-plugin', 'not-audited'] as const;

export function openFindingsOf({ audit }: Audited): AuditFinding[] {
  return audit.findings
    .filter(({ id }) => OPEN.some((each) => each === id))
    .map((each) => (each.id === 'not-audited' ? { ...each, subjects: each.subjects.filter(isUnread) } : each))
    .filter(({ subjects }) => subjects.length > 0);
}

/** One line for each subject, as a plan's scenario keeps them in its description. */
export function openLinesOf(audited: Audited): string[] {
  return openFindingsOf(audited).flatMap(({ id, subjects }) =>
    subjects.map(({ name, detail }) => printable(`${id}: ${name}${detail ? `: ${detail}` : ''}`.replace(/\s+/g, ' '))),
  );
}

export function openLinesIn(description = ''): string[] {
  return description.split('\n').filter((line) => OPEN.some((id) => line.startsWith(`${id}: `)));
}

/** What the lab's cluster may lack, so that no run on it can pass. */
export function doubtsAmong(lines: readonly string[]): string[] {
  return lines
    .filter((line) => line.startsWith('not-audited: '))
    .map(
      (line) =>
        `The plan was written without all of your files (${line}). Mend that or waive it, and write the plan again.`,
    );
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
