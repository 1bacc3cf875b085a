import { createHash } from 'node:crypto';
import { messageOf, UsageError } from '../base/errors.js';
import { commandLine, slugOf } from '../base/formatting.js';
import { isFrom, reasonToSkip, requireRunnable, resolveVersion } from '../rabbitmq/versions.js';
import { readRules, requireRules, withRules } from '../scenario/alerts/read.js';
import { alertsSchema } from '../scenario/alerts/schema.js';
import { protocolsOf, upgradesOf } from '../scenario/needs.js';
import { type ClientProtocol, PROTOCOLS } from '../scenario/protocols.js';
import { describeSetting, type Settings, variantsOf, withSettings } from '../scenario/sweep.js';
import type { Shard } from '../store/index-file.js';
import type { Plan, PlannedRun } from '../store/plan.js';
import type { Selected } from './catalogue.js';
import { withDefinitions } from './file.js';

export interface PlanRequest {
  readonly selected: readonly Selected[];
  readonly versions: readonly string[];
  readonly seed: number;
  /** May hold `{version}`. */
  readonly image?: string | undefined;
  readonly settings?: Settings | undefined;
  /** The flags that chose the runtime. */
  readonly runtimeWords?: readonly string[] | undefined;
  /** Files of alert rules, in place of each scenario's own. */
  readonly alerts?: readonly string[] | undefined;
  readonly repeat?: number | undefined;
  readonly shard?: Omit<Shard, 'plan'> | undefined;
}

interface Variant extends Selected {
  readonly variant: Settings;
  readonly settings: Settings;
}

function expand({ scenario, source, seed }: Selected, pinned: Settings): Variant[] {
  return variantsOf(scenario, pinned).map((variant) => {
    const settings = { ...pinned, ...variant };
    try {
      return {
        source,
        seed,
        variant,
        settings,
        scenario: withRules(withDefinitions(withSettings(scenario, settings))),
      };
    } catch (error) {
      throw new UsageError(`--set does not fit ${source}: ${messageOf(error)}`);
    }
  });
}

/** Whether any of the runs leaves its version open. */
export function usesDefaultVersion({ selected, settings = {} }: Pick<PlanRequest, 'selected' | 'settings'>): boolean {
  return selected.some(({ scenario }) =>
    variantsOf(scenario, settings).some(
      (variant) => withSettings(scenario, { ...settings, ...variant }).cluster.rabbitmq === undefined,
    ),
  );
}

function runOf(
  { scenario, source, seed: own, variant, settings }: Variant,
  asked: string,
  round: number,
  request: PlanRequest,
): PlannedRun {
  const { image, repeat = 1, alerts = [] } = request;
  const rabbitmq = scenario.cluster.rabbitmq ?? asked;
  const seed = ((own ?? request.seed) + round) % 2 ** 32;
  const sets = Object.entries(settings).flatMap((setting) => ['--set', describeSetting(setting)]);
  const flags = [
    '--rabbitmq',
    rabbitmq,
    '--seed',
    String(seed),
    ...alerts.flatMap((file) => ['--alerts', file]),
    ...sets,
    ...(image ? ['--image', image] : []),
    ...(request.runtimeWords ?? []),
  ];
  const values = Object.values(variant).map((value) => JSON.stringify(value));
  return {
    scenario: { ...scenario, cluster: { ...scenario.cluster, rabbitmq } },
    variant,
    seed,
    image,
    slug: `${slugOf([scenario.name, ...values].join(' '))}-${rabbitmq}${repeat > 1 ? `-r${round + 1}` : ''}`,
    command: source && commandLine(['quorum-lab', 'run', source, ...flags]),
  };
}

/** Shards are copied into one folder, where two runs of one name would overwrite each other. */
function namedApart(runs: readonly PlannedRun[]): PlannedRun[] {
  const taken = new Set<string>();
  return runs.map((run) => {
    let { slug } = run;
    for (let count = 2; taken.has(slug); count++) slug = `${run.slug}-${count}`;
    taken.add(slug);
    return { ...run, slug };
  });
}

/** Turns into skips the runs for which `reasonFor` has a reason. */
export function skipping(planned: Plan, reasonFor: (run: PlannedRun) => string | undefined): Plan {
  const skips = new Map(planned.skipped.map((skip) => [JSON.stringify(skip), skip]));
  const runs = planned.runs.filter((run) => {
    const reason = reasonFor(run);
    const skip = reason && { scenario: run.scenario.name, rabbitmq: run.scenario.cluster.rabbitmq, reason };
    if (skip) skips.set(JSON.stringify(skip), skip);
    return !skip;
  });
  return { ...planned, runs, skipped: [...skips.values()] };
}

function protocolTooNewFor(version: string, protocols: readonly ClientProtocol[]): string | undefined {
  const spec = protocols.map((name) => PROTOCOLS[name]).find(({ since }) => since && !isFrom(version, since));
  return spec && `the lab speaks ${spec.title} to RabbitMQ ${spec.since} and later`;
}

/**
 * Each variant of each scenario on each version; one that names its own version runs on that alone. Repeats go round
 * the whole list, so that a drift in the machine's speed falls on all alike.
 */
export function plan(request: PlanRequest): Plan {
  const { image, settings = {}, repeat = 1, shard } = request;
  const versions = [...new Set(request.versions.map(resolveVersion))];
  requireRunnable(versions);
  const groups = request.alerts && readRules(request.alerts);
  const variants = request.selected.flatMap(({ scenario, ...selected }) => {
    const alerts = groups && { alerts: alertsSchema.parse({ ...scenario.alerts, groups }) };
    return expand({ ...selected, scenario: { ...scenario, ...alerts } }, settings);
  });
  for (const { scenario, source } of variants) {
    requireRunnable([scenario.cluster.rabbitmq, ...upgradesOf(scenario)], source);
    requireRules(scenario, source);
  }
  const runs = Array.from({ length: repeat }, (_, round) =>
    versions.flatMap((asked, index) =>
      variants
        .filter(({ scenario }) => index === 0 || scenario.cluster.rabbitmq === undefined)
        .map((variant) => runOf(variant, asked, round, request)),
    ),
  ).flat();
  const hasOneImage = image !== undefined && !image.includes('{version}');
  const whole = skipping(
    { runs: namedApart(runs), skipped: [] },
    ({ scenario }) =>
      reasonToSkip(scenario, scenario.cluster.rabbitmq) ??
      protocolTooNewFor(scenario.cluster.rabbitmq, protocolsOf(scenario)) ??
      (upgradesOf(scenario)[0] === scenario.cluster.rabbitmq
        ? 'it upgrades to the version that it would start on: choose an older one with cluster.rabbitmq or --rabbitmq'
        : undefined) ??
      (hasOneImage && upgradesOf(scenario).length > 0 ? 'it upgrades, so --image needs {version} in it' : undefined),
  );
  if (!shard) return whole;
  // Nothing here depends on the machine or the seed, so every runner deals the same hands.
  const digest = whole.runs
    .reduce((hash, { slug, scenario }) => hash.update(JSON.stringify([slug, scenario])), createHash('sha256'))
    .digest('hex');
  return {
    runs: whole.runs.filter((_, index) => index % shard.count === shard.index - 1),
    skipped: shard.index === 1 ? whole.skipped : [],
    shard: { ...shard, plan: digest.slice(0, 8) },
  };
}
