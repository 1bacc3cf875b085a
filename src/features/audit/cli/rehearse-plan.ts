// `rehearse --plan`, which runs a plan's runbook as it now stands in its folder.

import { join } from 'node:path';
import { messageOf, UsageError } from '../../../base/errors.js';
import { readText, statOf } from '../../../base/text-file.js';
import { gather } from '../../../check/result.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, PROGRAM } from '../../../cli/output.js';
import { readHistory } from '../../../history/reader.js';
import { HISTORY_FILE } from '../../../store/file-names.js';
import { writeOutputs } from '../../../store/outputs.js';
import { withEdits } from '../migration/edits.js';
import { Course, outcomeOf } from '../migration/outcome.js';
import { FILES } from '../migration/runbook.js';
import { currentScenario, type RehearsedPlan } from '../migration/scenario.js';
import type { PlanService } from '../migration/service.js';
import { CLIENT_DIFFERENCES } from '../report/differences.js';
import { rehearsedPlanPage, withDetails } from '../report/migration.js';
import { estimatesText } from '../report/migration-course.js';
import { rehearsedPlanHtml } from '../report/migration-html.js';
import { type Finished, htmlBeside, type RehearseFlags, runRehearsal, show, writeOnly } from './rehearsal-run.js';

const MAX_MEGABYTES = 20;

/** The report has the same figures, so a folder that cannot take them does not spoil the rehearsal. */
function keepEstimates(file: string, text: string): boolean {
  try {
    writeOutputs({ [file]: text }, '--plan');
    return true;
  } catch (error) {
    complain(`quorum-lab: the estimates are only in the report: ${messageOf(error)}`);
    return false;
  }
}

export async function rehearsePlan(dir: string, command: readonly string[], flags: RehearseFlags): Promise<number> {
  if (!statOf(dir)?.isDirectory() || !statOf(join(dir, FILES.runbook)))
    throw new UsageError(
      `${dir} has no ${FILES.runbook}: write a plan with "${PROGRAM} audit FILE --upgrade-to 4.3 --plan DIR"`,
    );
  if (!statOf(join(dir, FILES.scenario)))
    throw new UsageError(
      `${dir} has no ${FILES.scenario}, which "audit --plan" writes for a cluster that the lab can stand in for`,
    );
  const pathOf = (name: string): string => join(dir, name);
  const folder = {
    pathOf,
    has: (name: string): boolean => statOf(pathOf(name)) !== undefined,
    read: (name: string): string => readText(pathOf(name), MAX_MEGABYTES),
  };
  const pods = flags.runtimeChoice?.hasPods ? { isLikeTheirs: flags.podsLike !== undefined } : undefined;
  const plan = currentScenario(folder, undefined, pods);
  if (command.length === 0 && flags.compose === undefined) return rehearseAs(plan, dir, flags);
  const { askedService, lookAtService } = await import('./plan-service.js');
  const asked = askedService(command, flags, plan.production);
  if (plan.runbook.flaws.length > 0) return rehearseAs(plan, dir, flags);
  let service: PlanService | undefined;
  const code = await interruptible(async (signal) => {
    service = await lookAtService(asked, plan.production, flags, signal);
    return EXIT.pass;
  });
  return code === EXIT.pass ? rehearseAs(currentScenario(folder, service, pods), dir, flags) : code;
}

async function rehearseAs(plan: RehearsedPlan, dir: string, flags: RehearseFlags): Promise<number> {
  const { production, runbook, yaml, saved, removed, edits, notCompared, open } = plan;

  const finish: Finished = async (results, scenario) => {
    const [run] = results.runs;
    const course = new Course();
    if (run) await readHistory(join(run.dir, HISTORY_FILE), (event) => course.take(event));
    const outcome = withEdits(outcomeOf(runbook, results, course, open), edits, flags.acceptEdits === true);
    const estimates = join(dir, FILES.estimates);
    const isKept = run && outcome.timeline && keepEstimates(estimates, estimatesText(outcome, run));
    const facts = [
      ...(scenario === null ? [] : [['Report', htmlBeside(scenario)] as const]),
      ...(isKept ? [['Estimates', estimates] as const] : []),
      ...(scenario === null ? [] : [['Scenario', scenario] as const]),
      ...(run ? [['Run folder', run.dir] as const] : []),
    ];
    const notJudged = [
      ...runbook.traffic.flatMap(({ label, vhost, name, isFollowed, reason = null }) =>
        runbook.used.has(label) || isFollowed ? [] : { vhost, name, reason },
      ),
      ...runbook.leftOut.map((queue) => ({ ...queue, reason: 'it is not in the sample' })),
    ];
    const { rabbitmq, nodes } = production.cluster;
    const about = { plan: dir, scenario, rabbitmq, upgradeTo: runbook.target, nodes };
    const page = rehearsedPlanPage(dir, plan, outcome, facts);
    const fullPage = withDetails(page, outcome, run);
    return {
      verdict: outcome.verdict,
      json: {
        format: 1,
        ...results,
        ...about,
        ...outcome,
        sampled: production.isSample,
        notJudged,
        notTraced: runbook.untraced.map(({ vhost, route, why }) => ({ vhost, ...route, reason: why })),
        shovelsNotRun: production.shovelsNotRun,
        notInLab: production.lacks,
        removed,
        edits,
        notCompared,
        open,
        notRun: runbook.notRun,
        notTried: [...runbook.kubectl.notJudged],
        differences: runbook.moved.length > 0 ? CLIENT_DIFFERENCES : [],
        notLoaded: runbook.foreign,
      },
      page,
      fullPage,
      html: rehearsedPlanHtml(fullPage, outcome),
    };
  };
  if (runbook.flaws.length > 0) {
    const report = await finish(gather([], []), null);
    show(report, flags);
    return EXIT[report.verdict];
  }
  if (flags.writeOnly !== undefined) return writeOnly(saved, flags.writeOnly, [], flags);
  return runRehearsal(yaml, production.cluster.rabbitmq, flags, finish, saved);
}
