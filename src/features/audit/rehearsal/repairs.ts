import { counted } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import { isKnown } from '../../../definitions/model/setting-names.js';
import { bootProblem } from '../../../definitions/model/settings.js';
import type { FindingId } from '../../../definitions/rules/catalogue.js';

/** What a boot stops at, or an import and so a boot that makes one. */
const REFUSED: readonly (readonly [readonly FindingId[], verb: string, noun: string, plural?: string])[] = [
  [['mirroring-refused'], 'took mirroring out of', 'policy', 'policies'],
  [['policy-refused'], 'left out', 'refused policy', 'refused policies'],
  [['queue-refused'], 'left out', 'refused queue'],
  [['dangling-binding', 'binding-refused'], 'left out', 'refused binding'],
  [['malformed-entry'], 'corrected', 'malformed entry', 'malformed entries'],
  [['vhost-undeclared'], 'declared', 'missing vhost'],
  [['upgrade-needs-plugin'], 'left out', "third party's plugin", "third parties' plugins"],
];

export const KEPT_DATA = "kept each node's data, which yours lose in a new container";

/** What the lab does unasked, because the cluster would not boot or load its definitions. A waiver changes none of it. */
export function repairsOf({ audit, deployment, broker, upgraded = broker }: Audited): string[] {
  const { conf } = broker;
  const fatal = [...conf.settings].filter(
    ([key, setting]) =>
      !isKnown(key) || [broker, upgraded].some(({ version }) => bootProblem(key, setting, version, conf)),
  );
  const findings = [...audit.findings, ...audit.waived];
  return [
    ...(fatal.length > 0 ? [`left out ${counted(fatal.length, 'fatal setting')}`] : []),
    ...(deployment?.volatile ? [KEPT_DATA] : []),
    ...REFUSED.flatMap(([ids, verb, noun, plural]) => {
      const subjects = findings.filter(({ id }) => ids.includes(id)).flatMap((finding) => finding.subjects);
      const { size } = new Set(subjects.map(({ kind, vhost, name }) => JSON.stringify([kind, vhost, name])));
      return size > 0 ? [`${verb} ${counted(size, noun, plural)}`] : [];
    }),
  ];
}
