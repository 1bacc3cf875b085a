import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../../../src/base/package.js';
import { planMigration } from '../../../../../src/features/audit/migration/plan.js';
import { currentScenario, firstScenario } from '../../../../../src/features/audit/migration/scenario.js';
import { recordOf } from '../../../../../src/features/audit/migration/written.js';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { audited, binding, exchange, policy, QUORUM, queue } from '../../../definitions/definitions.js';

export const MIRRORED = { 'ha-mode': 'all', 'ha-sync-mode': 'automatic' };

export const SHOP = {
  policies: [policy('ha', '^(orders|invoices)', MIRRORED)],
  exchanges: [exchange('shop', 'topic')],
  queues: [queue('orders'), queue('invoices'), queue('ledger', QUORUM)],
  bindings: [binding('shop', 'orders', 'order.#')],
};

const releasedDir = packagePath('tests', 'fixtures', 'released-plan');

/** The files of a plan that the latest release wrote, whose move is made of shovels. */
export const RELEASED = Object.fromEntries(
  readdirSync(releasedDir).map((name) => [name, readFileSync(join(releasedDir, name), 'utf8')]),
);

export const migrationOf = (file, { batch, ...options } = {}) =>
  planMigration(audited(file, { upgradeTo: '4.3', ...options }), { batch });

const folderOf = (files) => ({
  pathOf: (name) => name,
  has: (name) => files[name] !== undefined,
  read: (name) => files[name],
});

/** The files that "audit --plan" writes. */
export const filesOf = (file, options) => filesFor(migrationOf(file, options));

export function filesFor(migration) {
  const files = { ...migration.files, 'runbook.md': renderRunbook(migration) };
  const { yaml } = firstScenario(migration, folderOf(files));
  const all = { ...files, 'scenario.yaml': yaml };
  return { ...all, 'written.json': recordOf(all, migration.settings.withheld) };
}

/** What "rehearse --plan" would run, after these edits to the files. */
export function rehearsalOf(files, edits = {}) {
  const edited = Object.entries(edits).map(([name, edit]) => [name, edit(files[name])]);
  const plan = currentScenario(folderOf({ ...files, ...Object.fromEntries(edited) }));
  const commands = plan.scenario.steps.flatMap(({ ctl }) =>
    ctl ? (ctl.each?.map((word) => [...ctl.run, word]) ?? [ctl.run]) : [],
  );
  return { ...plan, commands, lines: commands.map((words) => words.join(' ')) };
}
