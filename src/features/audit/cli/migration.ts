// `audit --plan`, which writes a plan into a folder.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { createFile, statOf } from '../../../base/text-file.js';
import type { Verdict } from '../../../check/verdict.js';
import { complain, PROGRAM, print, styleOf } from '../../../cli/output.js';
import type { Audited } from '../../../definitions/audit.js';
import { refuseUnread, unreadBy } from '../../../definitions/exact.js';
import { toMarkdown, toTerminal } from '../../../report/document.js';
import { isOpen } from '../migration/decisions.js';
import { planMigration } from '../migration/plan.js';
import { obstacleTo } from '../migration/production.js';
import { FILES } from '../migration/runbook.js';
import { firstScenario } from '../migration/scenario.js';
import { recordOf } from '../migration/written.js';
import { leftOpenSection } from '../report/left-open.js';
import { writtenPlanPage } from '../report/migration.js';
import { renderRunbook } from '../report/runbook.js';

interface PlanFlags {
  readonly json?: true;
  readonly markdown?: true;
  readonly batch?: number;
}

/** Says what it wrote, after the audit's own report, or on stderr under `--json`. It replaces no file. */
export function writePlan(audited: Audited, dir: string, flags: PlanFlags): Verdict {
  try {
    return write(audited, dir, flags);
  } catch (error) {
    // The audit's report comes first and may be a pass, so the error must say what became of the plan.
    if (error instanceof UsageError && !/no plan was written/i.test(error.message))
      error.message += '\nNo plan was written.';
    throw error;
  }
}

function write(audited: Audited, dir: string, flags: PlanFlags): Verdict {
  // The plan itself tells whether a policy with a pattern that was not read bears on it.
  refuseUnread(
    unreadBy(audited).filter(({ kind }) => kind !== 'policy'),
    'No plan was written, since it could leave out queues or settings of yours.',
  );
  const migration = planMigration(audited, flags);
  const found = statOf(dir);
  if (found && (!found.isDirectory() || readdirSync(dir).length > 0))
    throw new UsageError(`${dir} is not an empty folder, and a plan replaces no file: remove it, or choose another`);

  const files: Record<string, string> = { ...migration.files, [FILES.runbook]: renderRunbook(migration) };
  const obstacle = obstacleTo(audited);
  const folder = {
    pathOf: (name: string): string => join(dir, name),
    has: (name: string): boolean => name in files,
    read: (name: string): string => files[name] ?? '',
  };
  if (obstacle === undefined) {
    files[FILES.scenario] = firstScenario(migration, folder).yaml;
    files[FILES.written] = recordOf(files, migration.settings.withheld);
  }
  for (const [name, text] of Object.entries(files)) createFile(folder.pathOf(name), text);

  const page = [...writtenPlanPage(migration, dir, PROGRAM, obstacle), leftOpenSection(migration, obstacle)];
  if (flags.json) complain(toTerminal(page, styleOf(process.stderr)));
  else if (flags.markdown) print(`\n${toMarkdown(page.map((section) => ({ ...section, level: 2 })))}`);
  else print(`\n${toTerminal(page, styleOf(process.stdout))}`);
  return migration.decisions.some(isOpen) ? 'inconclusive' : 'pass';
}
