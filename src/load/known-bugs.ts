// The broker's bugs that the catalogue reproduces, and which clusters each can hit.
import { hasChange } from '../rabbitmq/changes.js';
import { isVersion, reasonToSkip, type Store } from '../rabbitmq/versions.js';
import type { Scenario } from '../scenario/schema.js';
import { catalogue } from './catalogue.js';
import { loadScenario } from './file.js';

export type KnownBug = Scenario & { readonly bug: NonNullable<Scenario['bug']> };

/** `untried` is neither shown to have the bug nor known to be free of it. */
export type Presence = 'seen' | 'untried' | 'absent';

let loaded: KnownBug[] | undefined;

export function knownBugs(): readonly KnownBug[] {
  loaded ??= catalogue()
    .filter(({ suite }) => suite === 'known-bugs')
    .map(({ file }) => loadScenario(file))
    .filter((scenario): scenario is KnownBug => scenario.bug !== undefined);
  return loaded;
}

/** A bug whose scenario asks for a metadata store needs that store. */
export function presenceOf(scenario: KnownBug, rabbitmq: string, store: Store | undefined): Presence {
  const { seenOn, goneFrom: [gone, ...alsoGone] = [] } = scenario.bug;
  const needed = scenario.cluster.metadataStore;
  if (needed && store && needed !== store) return 'absent';
  if (reasonToSkip(scenario, rabbitmq) !== undefined) return 'absent';
  if (gone !== undefined && hasChange(rabbitmq, [gone, ...alsoGone])) return 'absent';
  return seenOn.some((version) => isVersion(rabbitmq, version)) ? 'seen' : 'untried';
}
