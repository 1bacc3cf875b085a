// The rolling upgrade of `try --upgrade-to`.
import { UsageError } from '../../base/errors.js';
import { seriesNameOf, stopsBetween } from '../../rabbitmq/changes.js';
import { isFrom, isSeries, requireRunnable, seriesOf, TESTED_VERSIONS } from '../../rabbitmq/versions.js';
import { SERVICE } from './faults.js';

export interface Upgrade {
  readonly from: string;
  /** The versions to upgrade to, in order. */
  readonly hops: readonly string[];
}

/** With no version to start on, it starts on the series before. */
export function upgradeOf(given: string | undefined, to: string, image: string | undefined): Upgrade {
  requireRunnable([to]);
  const from = given ?? TESTED_VERSIONS.find((version) => !isFrom(version, seriesNameOf(to)));
  if (from === undefined) throw new UsageError(`the lab runs no series before ${to}: give a version with --rabbitmq`);
  // A series stands for its newest release.
  if (isSeries(to) && !isSeries(from) ? !isFrom(to, from) : isFrom(from, to))
    throw new UsageError(`${to} is no upgrade from ${from}: give an older version with --rabbitmq`);
  if (image !== undefined && !image.includes('{version}'))
    throw new UsageError('an upgrade takes two images, so --image needs {version} in it');
  return { from, hops: [...stopsBetween(from, to).map((stop) => seriesOf(stop).tested), to] };
}

/** `working` waits for the service after a repair, and `started` after its start. */
export function upgradeEpisodes({ hops }: Upgrade, working: object[], started: object[]): object[][] {
  // A new cluster has all its flags on. An upgraded one lacks those that the next version requires.
  const enableFlags = { ctl: { node: 'n1', run: ['rabbitmqctl', 'enable_feature_flag', 'all'] } };
  return [
    ...hops.map((to, index) => [...(index > 0 ? [enableFlags] : []), { upgrade: { node: 'all', to } }, ...working]),
    // What it declares only when it starts would be refused at its next deployment.
    [{ restartClient: SERVICE }, ...started],
  ];
}
