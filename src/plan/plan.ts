import type { Skipped } from '../check/result.js';
import type { Selected } from '../scenario/catalogue.js';
import { type Need, needsOf, upgradesOf } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { reasonToSkip } from './versions.js';

export interface Request {
  readonly selected: readonly Selected[];
  readonly versions: readonly string[];
  readonly seed: number;
  /** May hold `{version}`. */
  readonly image?: string | undefined;
  /** What the engine cannot give, each with the reason. */
  readonly lacks?: ReadonlyMap<Need, string>;
}

export interface PlannedRun {
  /** With its version filled in. */
  readonly scenario: Scenario & { readonly cluster: { readonly rabbitmq: string } };
  readonly seed: number;
  /** May hold `{version}`. */
  readonly image: string | undefined;
  /** What to call its folder, unless that is taken. */
  readonly slug: string;
  /** The command that repeats this run alone. */
  readonly command: string;
}

export interface Plan {
  readonly runs: readonly PlannedRun[];
  readonly skipped: readonly Skipped[];
}

/** Each scenario on each version. One that names its own version runs once, on that. */
export function plan({ selected, versions, seed, image, lacks }: Request): Plan {
  const runs: PlannedRun[] = [];
  const skipped: Skipped[] = [];
  for (const [round, asked] of versions.entries()) {
    for (const { scenario, source } of selected) {
      if (scenario.cluster.rabbitmq !== undefined && round > 0) continue;
      const rabbitmq = scenario.cluster.rabbitmq ?? asked;
      const hasOneImage = image !== undefined && !image.includes('{version}');
      const reason =
        reasonToSkip(scenario, rabbitmq) ??
        needsOf(scenario).flatMap((need) => lacks?.get(need) ?? [])[0] ??
        (hasOneImage && upgradesOf(scenario).length > 0 ? 'it upgrades, so --image needs {version} in it' : undefined);
      if (reason !== undefined) {
        skipped.push({ scenario: scenario.name, rabbitmq, reason });
        continue;
      }
      const words = [
        'quorum-lab',
        'run',
        source,
        '--rabbitmq',
        rabbitmq,
        '--seed',
        String(seed),
        ...(image ? ['--image', image] : []),
      ];
      runs.push({
        scenario: { ...scenario, cluster: { ...scenario.cluster, rabbitmq } },
        seed,
        image,
        slug: `${slugOf(scenario.name)}-${rabbitmq}`,
        command: words.map(quoted).join(' '),
      });
    }
  }
  return { runs, skipped };
}

/** Whatever a scenario is called, its folder is one plain path segment. */
function slugOf(name: string): string {
  const plain = name.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return (
    plain
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 60)
      .replace(/^-|-$/g, '') || 'scenario'
  );
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
