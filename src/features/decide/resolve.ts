// Fills in what a requirements file leaves open, from the team's own files or with a default.
import { resolve } from 'node:path';
import type { Conf } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import { placeName } from '../../base/place.js';
import { BEARING, bootProblem } from '../../definitions/model/settings.js';
import { NEWEST_SERIES } from '../../rabbitmq/versions.js';
import { TeamFiles } from './own-files.js';
import type { Option, Requirements, WrittenOption, WrittenRequirements } from './requirements-schema.js';

const USUAL = { nodes: 3, type: 'quorum' } as const;

/** The current option is what the files say, except where it says otherwise. */
function designFrom(key: string, option: WrittenOption, { today }: TeamFiles): Partial<Option> {
  if (!option.current) return {};
  const { rabbitmq, nodes, kind, volatile } = today;
  if (volatile)
    throw new UsageError(
      `${placeName(volatile.at)}: these brokers start empty in a new container (${volatile.detail}), and the lab's keep their data, so no run could stand for "${key}": mend that, or remove "current"`,
    );
  if (!kind && option.type === undefined)
    throw new UsageError(`the files of "${key}" define no durable queue: give that option a "type"`);
  return { nodes, ...(rabbitmq && { rabbitmq }), ...kind?.design };
}

/** A run with the broker's default in place of such a setting would be of another design than the team's. */
function requireSettings(key: string, conf: Conf, version: string, taken: object): void {
  for (const [name, setting] of conf.settings) {
    if (!BEARING.has(name) || name in taken || bootProblem(name, setting, version, conf)) continue;
    throw new UsageError(
      `${setting.file}:${setting.line}: the lab cannot use this value of ${name}, which depends on your nodes or their environment and can change what a fault does: give the option "${key}" another, as in "config: { ${name}: VALUE }"`,
    );
  }
}

/** Paths count from `folder`. `like` replaces the file's own, and counts from the working directory. */
export function resolveRequirements(
  written: WrittenRequirements,
  folder: string,
  like?: readonly string[],
): Requirements {
  const { like: shared = [], pick: picked, workload, options, ...rest } = written;
  const usualVersion = written.rabbitmq ?? NEWEST_SERIES;
  const entries = Object.entries(options);
  const [, current] = entries.find(([, option]) => option.current) ?? [];
  const read = new Map<string, TeamFiles>();
  const filesOf = (option: WrittenOption): TeamFiles | undefined => {
    const paths = !option.like && like ? like : (option.like ?? shared).map((each) => resolve(folder, each));
    const pick = option.pick ?? (option.like ? undefined : picked);
    const id = JSON.stringify([paths, pick]);
    if ((paths.length > 0 || pick !== undefined) && !read.has(id))
      read.set(id, new TeamFiles(paths, pick, option.current ? option : {}, usualVersion));
    return read.get(id);
  };
  // The current option reads first, so that the others of the same files replace the same queues.
  const [first] = [...(current ? [current] : []), ...Object.values(options)].flatMap((each) => filesOf(each) ?? []);
  const queues = workload.queues ?? first?.today.kind?.queues.length ?? 1;

  const settled = entries.map(([key, option]): [string, Option] => {
    const files = filesOf(option);
    const { like: _, pick: __, ...said } = option;
    const design = { ...USUAL, ...(files && designFrom(key, option, files)), ...said } as Option;
    if (!files) return [key, design];
    const rabbitmq = design.rabbitmq ?? usualVersion;
    const { config: theirs, plugins, own } = files.onCluster({ ...design, rabbitmq }, queues);
    const config = { ...theirs, ...design.config };
    requireSettings(key, own.conf, rabbitmq, config);
    return [key, { ...design, config, ...(plugins.length > 0 && { plugins }), own }];
  });
  return { ...rest, workload: { ...workload, queues }, options: Object.fromEntries(settled) };
}
