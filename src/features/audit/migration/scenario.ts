// The scenario of a plan: production as it is, and then its runbook.

import { UsageError } from '../../../base/errors.js';
import { commandLine } from '../../../base/formatting.js';
import { concealed } from '../../../base/secrets/conceal.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { parseScenario } from '../../../scenario/parse.js';
import type { Scenario } from '../../../scenario/schema.js';
import { scenarioText } from '../../../scenario/write.js';
import { type Edit, editsBetween } from './edits.js';
import { type Entry, entryOf } from './entries.js';
import { flawsAmong, linesOfDefaultLimit, openLinesIn, openLinesOf } from './open.js';
import type { Migration } from './plan.js';
import { headOf, type Production, productionIn, productionOf, withBindings } from './production.js';
import { FILES } from './runbook.js';
import { clusterFor, type PlanService } from './service.js';
import { type Folder, RunbookSteps } from './steps.js';
import { editsIn } from './written.js';

export interface PlanScenario {
  readonly yaml: string;
  /** The same, without the secrets that a service's command and variables may hold. */
  readonly saved: string;
  readonly production: Production;
  readonly runbook: RunbookSteps;
  /** What the audit found that no run can show. */
  readonly open: readonly string[];
}

export interface RehearsedPlan extends PlanScenario {
  /** What `yaml` reads as. */
  readonly scenario: Scenario;
  /** The commands that the plan was written with, and no longer has in that form. */
  readonly removed: readonly string[];
  readonly edits: readonly Edit[];
  /** What may have been edited, and cannot be compared with the plan as it was written. */
  readonly notCompared: readonly string[];
}

const HEADER = [
  `The cluster as it is today, and the steps of ${FILES.runbook}. "quorum-lab rehearse --plan" writes the steps anew from`,
  `${FILES.runbook} each time, so edit that. From here it takes the cluster, its topology and the version to reach.`,
  '',
];

/** The lab's nodes are pods. `isLikeTheirs` if `--pods-like` shapes them. */
export interface LabPods {
  readonly isLikeTheirs: boolean;
}

function scenarioOf(
  production: Production,
  target: string,
  found: readonly string[],
  folder: Folder,
  service?: PlanService,
  pods?: LabPods,
): PlanScenario {
  const runbook = new RunbookSteps(production, target, folder, service, pods !== undefined);
  const open = [...new Set([...found, ...linesOfDefaultLimit(runbook.moved)])];
  const { site, skipsHook } = runbook.kubectl;
  // By default the lab's pods have the operator's hook, which a chart's do not.
  const lacksHook = pods && site && (skipsHook || (!site.cluster && !pods.isLikeTheirs));
  runbook.flaws.push(...flawsAmong(open));
  const outcome = runbook.traffic.map(({ label, lasts, role }) => {
    if (service?.queues.includes(label)) {
      return [label, { order: 'any', ...(service.withoutDeadLetters.includes(label) && { discarded: 'none' }) }];
    }
    // A consumer that fails over gets what another had not acked, so only a queue at rest must keep its order.
    const order = role !== 'resting' && { order: 'any' };
    return [label, { ...(!lasts && { queue: 'any' }), lost: runbook.used.has(label) ? 'none' : 'any', ...order }];
  });
  const { cluster, topology, lines } = headOf(production);
  const description = [...lines, ...(open.length > 0 ? ['The audit found what no run can show:', ...open] : [])];
  const scenario = {
    name: 'migration',
    question: `Does the runbook take this cluster from ${production.cluster.rabbitmq} to ${target} with nothing lost?`,
    ...(description.length > 0 && { description: description.join('\n') }),
    cluster: { ...cluster, ...(service && clusterFor(service)), ...(lacksHook && { pods: { preStop: false } }) },
    ...topology,
    steps: runbook.steps,
    outcome: Object.fromEntries(outcome),
  };
  const comments = new Map(runbook.stages.map(({ first, title }) => [first - 1, title]));
  // Folded and indented, the files that the steps import would be too large for a scenario.
  const textOf = (whole: object): string => scenarioText(whole, { layout: 'listed', header: HEADER, comments });
  const yaml = textOf(scenario);
  return { yaml, saved: service ? textOf(concealed(scenario)) : yaml, production, runbook, open };
}

/** For a plan that is being written. */
export function firstScenario({ audited, hops, decisions }: Migration, folder: Folder): PlanScenario {
  return scenarioOf(productionOf(audited), hops.at(-1) as string, openLinesOf(audited, decisions), folder);
}

/** Those of the runbook, which end where the lab begins to check the goal. */
function commandsOf({ steps }: Scenario): string[] {
  const goal = steps.findLastIndex((step) => 'expect' in step && 'cluster' in step.expect);
  return steps.slice(0, goal).flatMap((step) => {
    if ('backup' in step && 'volume' in step.backup) return [`sh ${FILES.dataScript} copy`];
    if (!('ctl' in step)) return [];
    const { node, run, each, until } = step.ctl;
    const where = [node].flat().join() === 'n1' ? '' : ` on ${[node].flat().join(', ')}`;
    const check = until ? `, until ${until.lines} × "${until.are}"` : '';
    return (each?.map((word) => [...run, word]) ?? [run]).map((words) => commandLine(words) + where + check);
  });
}

/** The commands and upgrades of a scenario, with the files and settings that they take. Line 0 is no line of the runbook. */
function stepEntriesOf({ steps }: Scenario, lines?: RunbookSteps['lines']): Entry[] {
  const goal = steps.findLastIndex((step) => 'expect' in step && 'cluster' in step.expect);
  return steps.slice(0, goal).flatMap((step, index) => {
    const lineAt = (each: number): number => lines?.get(index + 1)?.[each] ?? 0;
    if ('upgrade' in step) {
      const { node, to, config } = step.upgrade;
      return [entryOf(`upgrade ${[node].flat().join(', ')} to ${to}`, [node, to, config], lineAt(0))];
    }
    if (!('ctl' in step)) return [];
    const { node, run, each, until, files } = step.ctl;
    return (each?.map((word) => [...run, word]) ?? [run]).map((words, at) =>
      entryOf(commandLine(words), [words, node, until?.lines, until?.are, files], lineAt(at)),
    );
  });
}

const NO_RECORD = `An earlier release wrote this plan, with no ${FILES.written}. Its commands and upgrades were compared with ${FILES.scenario}, as were the files and settings that the lab gives them. Other manual steps, the rest of its files and ${FILES.scenario} itself were not. Write the plan again to have all of it compared.`;

/** For a plan as it now stands in its folder. */
export function currentScenario(folder: Folder, service?: PlanService, pods?: LabPods): RehearsedPlan {
  const file = folder.pathOf(FILES.scenario);
  const text = folder.read(FILES.scenario);
  const saved = parseScenario(text, file);
  const goals = saved.steps.map((step) =>
    'expect' in step && 'cluster' in step.expect ? step.expect.rabbitmq : undefined,
  );
  const target = goals.findLast((version) => version !== undefined);
  if (target === undefined)
    throw new UsageError(
      `${file}: no step expects "cluster: whole" with the "rabbitmq" to reach: write the plan again`,
    );
  const written = productionIn(saved, file);
  const hasTraces = saved.steps.some((step) => 'trace' in step);
  const production = hasTraces
    ? written
    : withBindings(
        written,
        parseDefinitions(folder.read(FILES.definitions), folder.pathOf(FILES.definitions)).bindings,
      );
  const plan = scenarioOf(production, target, openLinesIn(saved.description), folder, service, pods);
  const scenario = plan.yaml === text ? saved : parseScenario(plan.yaml, 'the rehearsal');
  const current = commandsOf(scenario);
  const removed = commandsOf(saved).filter((each) => {
    const at = current.indexOf(each);
    if (at >= 0) current.splice(at, 1);
    return at < 0;
  });
  const needsRecord = hasTraces || folder.has(FILES.written) || folder.has(FILES.dataScript);
  const edits = needsRecord
    ? editsIn(folder)
    : editsBetween(FILES.runbook, stepEntriesOf(saved), stepEntriesOf(scenario, plan.runbook.lines))
        // The lab has more steps of its own than it had then.
        .filter(({ change, line }) => change === 'removed' || line !== null);
  // What comes before a way back runs twice.
  return { ...plan, scenario, removed: [...new Set(removed)], edits, notCompared: needsRecord ? [] : [NO_RECORD] };
}
