// From what the rules hit to the findings of a report: waived, grouped, and with nothing said twice.
import { globMatcher } from '../../base/glob.js';
import { grouped } from '../../base/grouped.js';
import type { Waiver } from '../read/waivers.js';
import {
  type AuditRule,
  FINDING_IDS,
  type FindingId,
  type FindingSubject,
  type Hit,
  REPLACES,
  RULES,
} from './catalogue.js';

export interface AuditFinding extends AuditRule {
  readonly id: FindingId;
  /** The version on which it holds. */
  readonly rabbitmq: string;
  readonly subjects: readonly FindingSubject[];
}

export interface Judged {
  readonly findings: readonly AuditFinding[];
  readonly waived: readonly (AuditFinding & { readonly reason: string })[];
  readonly unusedWaivers: readonly Waiver[];
}

export interface VersionedHit extends Hit {
  readonly rabbitmq: string;
}

export function subjectKey({ kind, vhost, name }: FindingSubject): string {
  return JSON.stringify([kind, vhost, name]);
}

function coverOf({ name = '*', vhost = '*' }: Waiver): (hit: Hit) => boolean {
  const [fitsName, fitsVhost] = [globMatcher(name), globMatcher(vhost)];
  return (hit) => (fitsName(hit.name) || fitsName(hit.alias ?? hit.name)) && fitsVhost(hit.vhost ?? '');
}

/** What holds only after an upgrade hides nothing that holds today, but for the warning that it is coming. */
function replaces(stronger: VersionedHit, weaker: VersionedHit): boolean {
  const isSameTime = stronger.rabbitmq === weaker.rabbitmq || weaker.id === 'mirroring-deprecated';
  return isSameTime && (REPLACES[stronger.id]?.includes(weaker.id) ?? false);
}

export function judge(hits: readonly VersionedHit[], waivers: readonly Waiver[]): Judged {
  const tests = waivers.map((waiver) => ({ waiver, covers: coverOf(waiver) }));
  const byFinding = grouped(tests, ({ waiver }) => waiver.finding);
  const used = new Set<Waiver>();
  const judged = hits.map((hit) => {
    const covering = byFinding.get(hit.id)?.filter(({ covers }) => !hit.isUnwaivable && covers(hit)) ?? [];
    for (const { waiver } of covering) used.add(waiver);
    return { hit, reason: covering[0]?.waiver.reason };
  });
  // A finding that is waived hides no other, so hiding one never changes the verdict.
  const strong = judged.flatMap(({ hit, reason }) => (reason === undefined && hit.id in REPLACES ? hit : []));
  const bySubject = grouped(strong, subjectKey);
  const shown = judged.filter(
    ({ hit, reason }) => reason !== undefined || !bySubject.get(subjectKey(hit))?.some((other) => replaces(other, hit)),
  );
  const groups = [...grouped(shown, ({ hit, reason }) => `${hit.id} ${hit.rabbitmq} ${reason ?? ''}`).values()]
    .map((group) => {
      const { hit, reason } = group[0] as (typeof judged)[number];
      const subjects = group.map(({ hit: { kind, vhost, name, detail, at } }) => ({ kind, vhost, name, detail, at }));
      return { finding: { id: hit.id, ...RULES[hit.id], rabbitmq: hit.rabbitmq, subjects }, reason };
    })
    .sort((a, b) => FINDING_IDS.indexOf(a.finding.id) - FINDING_IDS.indexOf(b.finding.id));
  return {
    findings: groups.flatMap(({ finding, reason }) => (reason === undefined ? [finding] : [])),
    waived: groups.flatMap(({ finding, reason }) => (reason === undefined ? [] : [{ ...finding, reason }])),
    unusedWaivers: waivers.filter((waiver) => !used.has(waiver) && waiver.finding !== 'plan-needs-decision'),
  };
}
