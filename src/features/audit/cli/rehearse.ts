import { UsageError } from '../../../base/errors.js';
import { gather, type Results } from '../../../check/result.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, PROGRAM } from '../../../cli/output.js';
import { type Audit, auditDefinitions, type Question } from '../../../definitions/audit.js';
import { refuseUnread, unreadForRun } from '../../../definitions/exact.js';
import { seriesNameOf } from '../../../rabbitmq/changes.js';
import { isVersion, seriesOf, unknownSeriesNote } from '../../../rabbitmq/versions.js';
import { compareWithPredictions, type RehearsalResult } from '../rehearsal/compare.js';
import { planRehearsal, type RehearsalPlan } from '../rehearsal/plan.js';
import { planSections, resultSections } from '../report/rehearsal.js';
import { inputName, readQuestion } from './audit.js';
import { type RehearseFlags, runRehearsal, show, writeOnly } from './rehearsal-run.js';
import { rehearsePlan } from './rehearse-plan.js';

const UNREAD = 'A rehearsal without this would not be of your cluster. A waiver is for "not-audited", in --waivers.';

/** What `rehearse --json` prints: what `run --json` does, and the comparison. docs/reference/migration.md defines the keys. */
function asJson(
  audit: Audit,
  plan: RehearsalPlan,
  results: Results,
  { verdict, queues }: RehearsalResult,
  scenario: string | null,
): object {
  const { rabbitmq, upgradeTo, nodes, findings } = audit;
  const { isSample: sampled, omitted: notRehearsed, dropped, repairs } = plan;
  return {
    format: 1,
    ...results,
    verdict,
    scenario,
    rabbitmq,
    upgradeTo,
    nodes,
    sampled,
    queues,
    notRehearsed,
    dropped,
    repairs,
    findings,
  };
}

/** An export names its exact release, which may be too old to run or not to be had, so one of its series stands for it. */
function standInFor(exported: string | undefined): string | undefined {
  if (exported === undefined) return undefined;
  const version = unknownSeriesNote(exported) ? seriesNameOf(exported) : seriesOf(exported).tested;
  if (!isVersion(exported, version))
    complain(`The export is of RabbitMQ ${exported}, and is rehearsed on ${version}. Choose another with --rabbitmq.`);
  return version;
}

export async function rehearse(
  words: readonly string[],
  command: readonly string[],
  flags: RehearseFlags,
): Promise<number> {
  const files = words.slice(0, words.length - command.length);
  if (flags.plan !== undefined) {
    if (files.length > 0)
      throw new UsageError(
        'a plan holds all that its rehearsal needs: give files or --plan, not both. A service\'s command goes after "--"',
      );
    return rehearsePlan(flags.plan, command, flags);
  }
  if (flags.acceptEdits) throw new UsageError('--accept-edits is for the edits of a plan: add --plan DIR');
  if (files.length === 0) throw new UsageError('name the files that describe your cluster, or a plan with --plan DIR');
  const question = await readQuestion(files, { ...flags, failOn: undefined });
  // Before a version is chosen, which would hide that the files leave it open.
  refuseUnread(unreadForRun(auditDefinitions(question)), UNREAD);
  const rabbitmq = flags.rabbitmq ?? question.stated?.rabbitmq ?? standInFor(question.definitions.exportedFrom);
  const isVersionOpen = rabbitmq === undefined && flags.upgradeTo === undefined && flags.writeOnly === undefined;
  if (!isVersionOpen || planRehearsal(auditDefinitions(question), flags).yaml === undefined)
    return rehearseOn({ ...question, rabbitmq }, files, flags);
  const { machineDefault } = await import('../../../cli/default-version.js');
  return interruptible(async (signal) =>
    rehearseOn({ ...question, rabbitmq: await machineDefault(flags, signal) }, files, flags),
  );
}

async function rehearseOn(question: Question, files: readonly string[], flags: RehearseFlags): Promise<number> {
  const audited = auditDefinitions(question);
  const { audit } = audited;
  const plan = planRehearsal(audited, flags);
  const showing = { file: inputName(files), program: PROGRAM, all: flags.all };
  const opening = planSections(audit, plan, showing);

  if (plan.yaml === undefined) {
    const results = gather([], [], 'there is no queue to rehearse');
    show({ json: asJson(audit, plan, results, compareWithPredictions(plan, results), null), page: opening }, flags);
    complain(`quorum-lab: ${results.error}`);
    return EXIT.inconclusive;
  }
  if (flags.writeOnly !== undefined) return writeOnly(plan.yaml, flags.writeOnly, opening, flags);
  return runRehearsal(plan.yaml, audit.rabbitmq, flags, (results, source) => {
    const comparison = compareWithPredictions(plan, results);
    return {
      verdict: comparison.verdict,
      json: asJson(audit, plan, results, comparison, source),
      page: [...opening, ...resultSections(comparison, results, source ?? '', showing)],
    };
  });
}
