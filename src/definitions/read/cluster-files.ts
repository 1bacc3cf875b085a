// Reads a team's own files. Every command that takes a description of a cluster goes through here.
import { basename } from 'node:path';
import type { Conf } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { placeName } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import { type Definitions, joinDefinitions } from './definitions.js';
import { CAUSES, type Part, type Plugin, type StatedDeployment, type UnreadablePart } from './parts.js';
import { KINDS_READ, readParts } from './reader.js';

/** What a team's files say of its cluster. It can be spread into the question of an audit. */
export interface ClusterFiles {
  /** Empty if no file has any. */
  readonly definitions: Definitions;
  /** With the settings that an operator or a chart makes. */
  readonly conf: Conf | undefined;
  /** Undefined if no file says which are enabled. */
  readonly plugins: readonly string[] | undefined;
  /** What a deployment's own file says, which a flag overrides. */
  readonly stated: { readonly nodes?: number | undefined; readonly rabbitmq?: string | undefined };
  /** How the files were read. */
  readonly reading: {
    readonly deployment: StatedDeployment | undefined;
    readonly files: readonly string[];
    readonly notes: readonly string[];
    readonly unreadable: readonly UnreadablePart[];
    readonly plugins: readonly Plugin[];
  };
}

type Keys<T> = T extends unknown ? keyof T : never;

function partsWith<Key extends Keys<Part>>(parts: readonly Part[], key: Key): Extract<Part, Record<Key, unknown>>[] {
  return parts.filter((part): part is Extract<Part, Record<Key, unknown>> => key in part);
}

/** Two clusters' queues and settings, joined, would be those of neither. */
function requireOneCluster(parts: readonly Part[]): void {
  const references = grouped(partsWith(parts, 'reference'), ({ reference }) => reference.name);
  const confs = partsWith(parts, 'conf').filter(({ file }) => file !== undefined);
  const valuesOf = ({ settings }: Conf): string =>
    JSON.stringify([...settings].map(([key, { value }]) => [key, value]));
  const namesakes = [...grouped(confs, ({ file = '' }) => basename(file)).values()];
  const signs = [
    partsWith(parts, 'deployment').map(({ deployment: { kind, at } }) => `${kind} at ${placeName(at)}`),
    [...references].flatMap(([name, [first]]) =>
      first ? `resources for "${name}" at ${placeName(first.reference.at)}` : [],
    ),
    ...namesakes.map((alike) => [...new Map(alike.map(({ conf, file = '' }) => [valuesOf(conf), file])).values()]),
  ];
  const several = signs.find(({ length }) => length > 1);
  if (several)
    throw new UsageError(
      `these files describe more than one cluster: ${listed(several)}. Give the files of one. ` +
        'To lay Helm values or Compose files over each other, name each, in order. For overlays, give what Kustomize builds',
    );
}

function joinConfs(confs: readonly Conf[]): Conf | undefined {
  if (confs.length === 0) return undefined;
  return {
    settings: new Map(confs.flatMap(({ settings }) => [...settings])),
    includes: confs.flatMap(({ includes }) => includes),
  };
}

/** JSON with placeholders inside its strings is still JSON. The first of each file stands for the rest. */
function placeholdersIn({ queues, exchanges, bindings, policies }: Definitions): UnreadablePart[] {
  // No text of JSON's own has two opening braces in a row.
  const places = [queues, exchanges, bindings, policies]
    .flat()
    .flatMap(({ at, ...entry }) => (at && JSON.stringify(entry).includes('{{') ? at : []));
  return [...grouped(places, ({ file }) => file).values()].flatMap(([at]) =>
    at ? { at, cause: CAUSES.placeholder } : [],
  );
}

/** Reads files and folders, and tells them apart by their content. It keeps no user and no URI, and uses no network. */
export function readClusterFiles(paths: readonly (string | SourceText)[]): ClusterFiles {
  const parts = readParts(paths);
  const names = paths.map((each) => (typeof each === 'string' ? each : each.file));
  const unreadable = partsWith(parts, 'unreadable')
    .map((part) => part.unreadable)
    .filter(({ mounts }) => !names.some((name) => basename(name) === mounts));
  if (paths.length > 0 && parts.every((part) => 'unreadable' in part)) {
    const causes = unreadable.slice(0, 10).map(({ at, cause }) => `${placeName(at)}: ${cause}`);
    throw new UsageError(causes.join('\n') || `nothing in ${listed(names)} describes a broker: give ${KINDS_READ}`);
  }
  requireOneCluster(parts);

  const [deployment] = partsWith(parts, 'deployment').map((part) => part.deployment);
  const enabled = partsWith(parts, 'plugins');
  const plugins = [...new Map(enabled.flatMap((part) => part.plugins).map((each) => [each.name, each])).values()];
  const notes = [...new Set(partsWith(parts, 'note').map(({ note }) => note))];
  const definitions = joinDefinitions(partsWith(parts, 'definitions').map((part) => part.definitions));
  const conf = joinConfs([
    ...partsWith(parts, 'defaults').map((part) => part.defaults),
    ...partsWith(parts, 'conf').map((part) => part.conf),
  ]);
  const { queues, exchanges, bindings, policies, links } = definitions;
  const written = [deployment ?? [], plugins, queues, exchanges, bindings, policies, links].flat();
  const places = [...written.map(({ at }) => at), ...(conf?.settings.values() ?? [])];
  const files = [...new Set(places.flatMap((at) => at?.file ?? []))];
  return {
    definitions,
    conf,
    plugins: enabled.length > 0 ? plugins.map(({ name }) => name) : undefined,
    // A deployment that is scaled to nothing does not say how large it is when it runs.
    stated: deployment ? { nodes: deployment.nodes || undefined, rabbitmq: deployment.rabbitmq } : {},
    reading: { deployment, files, notes, unreadable: [...unreadable, ...placeholdersIn(definitions)], plugins },
  };
}
