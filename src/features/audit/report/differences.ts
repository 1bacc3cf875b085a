// What a runbook and a rehearsal say of the ways in which a quorum queue is not a mirrored one.
import { DECISION, type Decision, RISKS } from '../migration/decisions.js';
import { namesOf } from './names.js';

/** These depend on what clients do, which no file shows. All others are in migration/decisions.ts, or the plan prevents them. */
export const CLIENT_DIFFERENCES: readonly string[] = [
  'A quorum queue refuses a consumer with a global prefetch or "x-cancel-on-ha-failover". The checks find only those that are connected.',
  'It refuses "if-empty" and "if-unused" in a deletion, and lets others in beside an exclusive consumer.',
  'A consumer with no prefetch gets at most 2,000 unacknowledged messages.',
  'From 4.0 on, the "priority" of a message changes its place, also with no "x-max-priority".',
  'A message that is requeued for ever stays at the front, and the log on disk grows until it is settled.',
  'A queue that a client deletes and declares again comes back as a classic queue on one node, unless it states "x-queue-type": "quorum".',
];

export function decisionText({ risk, subjects, waivedFor }: Decision, most: number): string {
  const { what, remedy } = RISKS[risk];
  const waiver = `{ finding: ${DECISION}, name: "${risk}:${subjects.length === 1 ? subjects[0]?.name : 'NAME'}", reason: ... }`;
  const next = waivedFor === undefined ? `${remedy} Its waiver is ${waiver}.` : `You waived it: ${waivedFor}`;
  return `${risk}, for ${namesOf(subjects, most)}. ${what} ${next}`;
}
