// What a decision record says of a team's own files.

import { counted, figure, listed } from '../../../base/formatting.js';
import { isVersion } from '../../../rabbitmq/versions.js';
import { collect } from '../../../stats/measures.js';
import { releaseOf } from '../design.js';
import type { OwnFiles } from '../own-files.js';
import type { Option, Requirements } from '../requirements-schema.js';

function usersOf({ options }: Requirements): { name: string; option: Option; own: OwnFiles }[] {
  return Object.entries(options).flatMap(([name, option]) => (option.own ? [{ name, option, own: option.own }] : []));
}

/** What the team has and the verdict does not cover. */
export function unmeasuredOf(file: Requirements): string[] {
  const lines = usersOf(file).flatMap(({ name, option, own }) => {
    const { kind, stated, thirdPartyPlugins, volatile } = own.today;
    const release = releaseOf(file, option);
    return [
      option.current &&
        kind?.others &&
        `The current option was judged by one kind of queue, the ${kind.words}, of which your files have ${figure(kind.queues.length)}. They also have ${counted(kind.others, 'durable queue')} of another kind, which only "quorum-lab rehearse" measures.`,
      option.current &&
        stated !== undefined &&
        !isVersion(release, stated) &&
        `Your files are of RabbitMQ ${stated}, and "${name}" was run on ${release}.`,
      thirdPartyPlugins.length > 0 &&
        `No run had ${listed(thirdPartyPlugins)}. A plugin that does not come with RabbitMQ needs a build for each version, and what it holds was not measured.`,
      volatile &&
        `Your brokers start empty in a new container (${volatile.detail}), and those of the runs kept their data. No result holds until yours do too.`,
    ];
  });
  return [...new Set(lines.filter((each) => typeof each === 'string'))];
}

function importedOf({ idle, replaced, dropped }: OwnFiles): string {
  const drops = collect(dropped, ({ why }) => why).map(
    (alike) =>
      `Left out were ${listed(alike.map(({ what, count }) => `${what} (${figure(count)})`))}: ${alike[0].why}.`,
  );
  return [
    `the cluster had the definitions and settings of your files. The workload's queues took the place of ${figure(replaced)} of your queues, without their bindings, limits and dead-lettering.`,
    ...(idle > 0
      ? [`The cluster also had ${counted(idle, 'other queue')} of yours, unchanged, with no traffic and no verdict.`]
      : []),
    ...drops,
  ].join(' ');
}

export function ownFileLimitsOf(file: Requirements): string[] {
  return collect(usersOf(file), ({ own }) => importedOf(own)).map(
    (alike) => `For ${listed(alike.map(({ name }) => `"${name}"`))}, ${importedOf(alike[0].own)}`,
  );
}
