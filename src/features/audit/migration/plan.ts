import { parseConf } from '../../../base/conf.js';
import { UsageError } from '../../../base/errors.js';
import type { Audited } from '../../../definitions/audit.js';
import { isMirroring } from '../../../definitions/model/keys.js';
import { reaches } from '../../../definitions/model/policies.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import { asDefinitions } from '../../../definitions/topology/definitions.js';
import { stopsBetween } from '../../../rabbitmq/changes.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { DATA_SCRIPT } from './data-folder.js';
import { type Decision, decisionsOf } from './decisions.js';
import { type CorrectedDefinitions, correctDefinitions } from './definitions.js';
import { MOVE_PROGRAM } from './erlang.js';
import { requireExact } from './exact.js';
import { requireKeptClaims, type Site, siteOf } from './kubernetes/site.js';
import { forKubernetes } from './kubernetes/write.js';
import { DEFAULT_BATCH, MOST_QUEUES } from './limits.js';
import { actionsOf, FILES, type Stage } from './runbook.js';
import { withShellChecks } from './second-shell.js';
import { type CorrectedSettings, correctSettings } from './settings.js';
import { canBeWritten } from './sort.js';
import { stagesOf } from './stages.js';

export interface Migration extends CorrectedDefinitions {
  readonly audited: Audited;
  /** The versions to upgrade to, in order. The last is the target. */
  readonly hops: readonly string[];
  readonly settings: CorrectedSettings;
  readonly decisions: readonly Decision[];
  /** Where the cluster is, if the stages are those of Kubernetes. */
  readonly site: Site | undefined;
  readonly stages: readonly Stage[];
  /** The text of each file but the runbook and the scenario, by its name. */
  readonly files: Readonly<Record<string, string>>;
}

function requireReadable(
  { broker, definitions }: Audited,
  matters: (policy: WrittenPolicy) => boolean,
  unknown: string,
): void {
  const unread = definitions.policies.find(
    (policy) =>
      matters(policy) &&
      broker.hits.some(({ id, vhost, name }) => id === 'not-audited' && vhost === policy.vhost && name === policy.name),
  );
  if (unread)
    throw new UsageError(
      `the audit cannot read the pattern of the policy "${unread.name}", so it does not know ${unknown}: write the pattern without the syntax that only PCRE has`,
    );
}

export function planMigration(
  audited: Audited,
  { batch = DEFAULT_BATCH }: { readonly batch?: number } = {},
): Migration {
  const { broker, upgraded } = audited;
  if (!upgraded)
    throw new UsageError('--plan needs the version to upgrade to: add --upgrade-to, such as --upgrade-to 4.3');
  if (!isFrom(upgraded.version, '3.13'))
    throw new UsageError(`a plan leads to RabbitMQ 3.13 or later, not to ${upgraded.version}: change --upgrade-to`);
  if (broker.queues.size === 0)
    throw new UsageError(
      'the files define no queue, so a plan would move nothing and still end the mirroring of the queues that you have: add an export of the running cluster, from "rabbitmqctl export_definitions"',
    );
  if (broker.queues.size > MOST_QUEUES)
    throw new UsageError(`a plan is for at most ${MOST_QUEUES} queues, and there are ${broker.queues.size}`);
  requireReadable(audited, ({ definition }) => Object.keys(definition).some(isMirroring), 'which queues are mirrored');

  const hops = [...stopsBetween(broker.version, upgraded.version), upgraded.version];
  const settings = correctSettings(
    broker,
    hops.filter((to) => isFrom(to, '3.13')),
  );
  const corrected = correctDefinitions(audited, upgraded, parseConf(settings.text, FILES.conf));
  const moving = new Set(corrected.sorted.flatMap(({ queue, moves }) => (moves ? queue.vhost : [])));
  requireReadable(
    audited,
    (policy) => moving.has(policy.vhost) && (reaches(policy, 'classic') || reaches(policy, 'quorum')),
    'which settings the moved queues must keep',
  );
  requireKeptClaims(audited);
  const site = siteOf(audited);
  const decisions = decisionsOf(audited, corrected, settings);
  const plain = stagesOf(audited, { ...corrected, decisions }, settings, hops, batch, site);
  const inPods =
    site && forKubernetes(site, audited, corrected, plain.stages, [...Object.keys(plain.files), FILES.moveProgram]);
  const [stages, imported] = [inPods?.stages ?? withShellChecks(plain.stages), { ...plain.files, ...inPods?.files }];
  const words = stages.flatMap(actionsOf).flatMap((action) => (action.kind === 'command' ? action.words : []));
  const odd = words.find((word) => !canBeWritten(word));
  if (odd !== undefined)
    throw new UsageError(
      `a runbook cannot show ${JSON.stringify(odd.slice(0, 100))}, which a command needs: rename that policy or vhost first`,
    );
  requireExact(audited, corrected);
  const json = Object.entries({ [FILES.definitions]: asDefinitions(corrected.topology), ...imported });
  const files = {
    ...Object.fromEntries(json.map(([name, content]) => [name, `${JSON.stringify(content, null, 2)}\n`])),
    [FILES.dataScript]: DATA_SCRIPT,
    ...(FILES.moves in imported && { [FILES.moveProgram]: MOVE_PROGRAM }),
    [FILES.conf]: settings.text,
    [FILES.removed]: settings.removedText,
  };
  return { ...corrected, audited, hops, settings, decisions, site, stages, files };
}
