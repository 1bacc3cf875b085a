// The files that a broker finds in its container, among all that is mounted there.

import { posix } from 'node:path';
import type { Conf } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import { isImportPath } from '../../rabbitmq/boot-import.js';
import { isFrom } from '../../rabbitmq/versions.js';
import {
  type Container,
  isWithin,
  LAYOUTS,
  type Maker,
  type Mount,
  type MountedFile,
  mountOver,
  tidyPath,
  variableOf,
} from './container.js';
import { hasManagement, makerOf, readImage } from './images.js';
import { CAUSES, type Part, partsWith, type ReadContext, type Stated, settingsIn, unreadable } from './parts.js';
import { bearsOnBroker, mayMoveNode } from './variables.js';

/** Where the images have the broker, Erlang and their scripts. */
const PROGRAM_FOLDERS = /^\/(opt\/(rabbitmq|erlang|openssl|bitnami)|plugins)(\/|$)/;
/** The places in those that are for settings, secrets, data, logs or one more plugin. Bitnami's chart fills `plugins` itself. */
const SPARE_PLACES =
  /^\/opt\/bitnami\/rabbitmq\/(etc|var|\.rabbitmq|plugins|secrets|certs)(\/|$)|\/plugins\/[^/]+$|\/community-plugins(\/|$)/;
/** The system's programs, and what gives the host its name and finds its peers. */
const SYSTEMS_OWN =
  /docker-entrypoint|^\/(opt|etc|usr(\/local)?)?$|^(\/usr(\/local)?)?\/s?bin($|\/(rabbit|erl|(ba)?sh$|hostname$))|^\/etc\/(hosts|hostname|resolv\.conf|nsswitch\.conf)$|\/(\.erlang|\.?(erl_)?inetrc)$/;

/** Whether a mount there may replace something of the image that the node runs on. */
export function coversImage(target: string): boolean {
  return SYSTEMS_OWN.test(target) || (PROGRAM_FOLDERS.test(target) && !SPARE_PLACES.test(target));
}

/** From this version on, an import of definitions drops UTF-8's byte-order mark. */
const DROPS_MARK = '4.2.5';

/** The lab reads a file with a byte-order mark, where the broker takes the mark for a part of the text. */
export function doubtsOfEncoding({ file, at, mark }: SourceText, dropsMark = false): Part[] {
  if (!mark || (mark === 'utf-8' && dropsMark)) return [];
  const what =
    mark === 'utf-8'
      ? 'begins with a byte-order mark, which the broker may not read'
      : 'is UTF-16, which the broker cannot read';
  return [unreadable(at ?? { file, line: 1 }, `this mounted file ${what}: save it as UTF-8 with no byte-order mark`)];
}

/** Where the broker looks for each kind of file. */
function pathsOf(
  container: Container,
  maker: Maker,
): Record<'main' | 'more' | 'plugins' | 'classic' | 'advanced' | 'env', string[]> {
  const usual = (...names: string[]): string[] =>
    LAYOUTS[maker].settings.flatMap((folder) => names.map((name) => `${folder}/${name}`));
  const moved = (...names: string[]): string[] | undefined => {
    const path = variableOf(container, ...names)?.value;
    return path === undefined ? undefined : [tidyPath(path.replace(/\/\*(\.conf)?$/, ''))];
  };
  const main = moved('CONFIG_FILE', ...(maker === 'bitnami' ? ['CONF_FILE'] : [])) ?? usual('rabbitmq');
  const ending = (end: string): string[] => main.map((path) => (path.endsWith(end) ? path : path + end));
  return {
    main: [...ending('.conf'), ...(maker === 'bitnami' ? usual('custom.conf') : [])],
    more: moved('CONFIG_FILES') ?? usual('conf.d'),
    plugins: moved('ENABLED_PLUGINS_FILE') ?? usual('enabled_plugins'),
    classic: ending('.config'),
    advanced: moved('ADVANCED_CONFIG_FILE') ?? usual('advanced.config'),
    env: moved('CONF_ENV_FILE') ?? usual('rabbitmq-env.conf'),
  };
}

/** The paths that the broker imports definitions from at boot. It takes double quotes for a part of the path. */
export function importedPaths(settings: Conf['settings']): Stated<string>[] {
  return [...settings].flatMap(([key, { value, file, line }]) =>
    isImportPath(key) && value ? { value: tidyPath(value), at: { file, line } } : [],
  );
}

/** The images have no certificate but the public authorities'. */
function doubtsOfCertificates(settings: Conf['settings'], { mounts, operatorsFiles = [] }: Container): Part[] {
  const cause =
    'nothing is mounted at this path, and the broker does not serve TLS or start without the file: mount it';
  return [...settings].flatMap(([key, { value, file, line }]) => {
    const isOwn =
      /(^ssl_options|\.ssl)\.(cacert|cert|key)file$/.test(key) && !/\$\(|^\/etc\/ssl\/certs\/ca-cert/.test(value);
    const path = tidyPath(value);
    return isOwn && !mountOver(path, mounts) && !operatorsFiles.includes(path) ? unreadable({ file, line }, cause) : [];
  });
}

/** What lies among the broker's settings is meant for it, so a file there that nothing names is likely misnamed. */
function doubtsOfUnused(
  files: readonly { readonly path: string; readonly at: Place }[],
  { environment }: Container,
  folders: readonly string[],
  settings: Conf['settings'],
): Part[] {
  const named = [...settings.values(), ...environment.values()].flatMap(({ value = '' }) =>
    /^"?\/\w/.test(value) ? tidyPath(value.replace(/^"|"$/g, '')) : [],
  );
  return files.flatMap(({ path, at }) => {
    const isAmong = folders.some((folder) => path !== folder && isWithin(path, folder));
    const isUsed = /\.(pem|crt|key)$/.test(path) || named.some((each) => isWithin(each, path) || isWithin(path, each));
    return isAmong && !isUsed ? unreadable(at, CAUSES.unused) : [];
  });
}

/** A mount at the path of a file, which the broker reads or another mount gives, must be a file too. */
function doubtsOfFolders(
  contents: ReadonlyMap<Mount, readonly MountedFile[]>,
  isRead: (path: string) => boolean,
): Part[] {
  const cause =
    'a folder is mounted where a file belongs: mount the file alone, in Kubernetes with a "subPath" that is one of its keys';
  const given = new Set([...contents.values()].flat().map(({ path }) => path));
  return [...contents].flatMap(([{ target, at }, files]) => {
    const isFile = files.some(({ path, isCopy }) => path === target || isCopy);
    return !isFile && (isRead(target) || given.has(target)) ? unreadable(at, cause) : [];
  });
}

/** The management plugin, and those that need it. */
const MANAGEMENT = /^rabbitmq_(((federation|shovel|stream)_)?management|top|tracing)$/;

/** Only that plugin imports from its own setting. Without it the broker starts, and imports nothing. */
function doubtsOfManagement({ image, mounts }: Container, paths: readonly string[], parts: readonly Part[]): Part[] {
  const setting = settingsIn(parts).get('management.load_definitions');
  const lists = partsWith(parts, 'plugins');
  const isImagesOwn = paths.every((path) => path === '/etc/rabbitmq/enabled_plugins' && !mountOver(path, mounts));
  const isEnabled =
    lists.length > 0
      ? lists.some(({ plugins }) => plugins.some(({ name }) => MANAGEMENT.test(name)))
      : makerOf(image.value) === 'bitnami' || (isImagesOwn && hasManagement(image.value));
  const cause =
    'nothing shows that the management plugin is enabled, without which this imports nothing: write "load_definitions"';
  return setting && !isEnabled ? [unreadable({ file: setting.file, line: setting.line }, cause)] : [];
}

/** Bitnami's entry point writes these variables into a rabbitmq.conf or an enabled_plugins only if none is mounted. */
function doubtsOfShadowed(container: Container, mounted: readonly string[], parts: readonly Part[]): Part[] {
  const settings = settingsIn(parts);
  const listed = partsWith(parts, 'plugins').flatMap(({ plugins }) => plugins.map(({ name }) => name));
  const isSaid = {
    'rabbitmq.conf': {
      VHOST: (value: string) => value === (settings.get('default_vhost')?.value ?? '/'),
      CLUSTER_PARTITION_HANDLING: () => settings.has('cluster_partition_handling'),
      LOAD_DEFINITIONS: (value: string) => !/^(yes|true|1)$/i.test(value) || importedPaths(settings).length > 0,
    },
    enabled_plugins: {
      PLUGINS: (value: string) => value.split(/[\s,;]+/).every((name) => !name || listed.includes(name)),
    },
  };
  return Object.entries(isSaid).flatMap(([file, variables]) =>
    Object.entries(variables).flatMap(([name, says]) => {
      const variable = container.variables.get(`RABBITMQ_${name}`);
      if (!mounted.some((path) => posix.basename(path) === file)) return [];
      const cause = `the image passes over RABBITMQ_${name} if ${file} is mounted: put it in that file`;
      return variable?.value && !says(variable.value) ? unreadable(variable.at, cause) : [];
    }),
  );
}

/** The settings in the order in which the broker reads them, and then the definitions. */
export function readFiles(container: Container, maker: Maker, made: readonly Part[], context: ReadContext): Part[] {
  const paths = pathsOf(container, maker);
  const left = new Set(container.mounts);
  const parts: Part[] = [];
  const unread: Mount[] = [];
  const contents = new Map<Mount, readonly MountedFile[]>();
  const take = (wanted: readonly string[], isAlso: (mount: Mount) => unknown): (MountedFile & { at: Place })[] =>
    [...left].flatMap((mount) => {
      const isThere = wanted.some(
        (path) => isWithin(mount.target, path) || mountOver(path, container.mounts) === mount,
      );
      if (!isThere && !isAlso(mount)) return [];
      left.delete(mount);
      const files = mount.files();
      if ('length' in files) contents.set(mount, files);
      // Bitnami's data volume is often mounted above its settings too, and starts with none.
      if (!('length' in files) && !isWithin(LAYOUTS[maker].data, mount.target)) {
        parts.push(files);
        unread.push(mount);
      }
      const seen = ('length' in files ? files : []).filter(({ path }) => mountOver(path, container.mounts) === mount);
      return seen.map((file) => ({ ...file, at: mount.at }));
    });
  const isMore = (path: string): boolean => paths.more.some((each) => [path, posix.dirname(path)].includes(each));
  const rank = ({ path }: MountedFile): string =>
    paths.main.includes(path) ? String(paths.main.indexOf(path)) : `~${path}`;
  const files = take(Object.values(paths).flat(), ({ isWorthReading }) => isWorthReading);
  const others: typeof files = [];
  const defining = new Set<string>();
  for (const { path, source, at, isCopy } of files.sort((a, b) => (rank(a) < rank(b) ? -1 : 1))) {
    const start = source.at ?? { file: source.file, line: source.text.search(/[^\n]|$/) + 1 };
    const readAs = (kind: 'conf' | 'plugins', text: SourceText): Part[] =>
      context
        .held(text, true)
        .map((part) => (kind in part || 'unreadable' in part ? part : unreadable(start, CAUSES.mistaken)));
    if (Object.values(paths).flat().includes(path) || (isMore(path) && path.endsWith('.conf')))
      parts.push(...doubtsOfEncoding(source));
    if (paths.main.includes(path) || (isMore(path) && path.endsWith('.conf')))
      parts.push(...readAs('conf', { ...source, name: 'rabbitmq.conf' }));
    // Even an empty rabbitmq.config counts, since the broker then passes over rabbitmq.conf.
    else if (paths.classic.includes(path)) parts.push(unreadable(start, CAUSES.classic));
    else if (paths.advanced.includes(path)) {
      if (source.text.replace(/%.*|\s/g, '') !== '[].') parts.push(unreadable(start, CAUSES.erlang));
    } else if (paths.env.includes(path)) {
      if (bearsOnBroker(source.text))
        parts.push(unreadable(start, CAUSES.environment, { mayMoveNode: mayMoveNode(source.text) }));
    } else if (paths.plugins.includes(path)) {
      if (container.variables.get('RABBITMQ_ENABLED_PLUGINS')?.value === undefined)
        parts.push(...readAs('plugins', source));
    } else {
      const held = context.held(source);
      if (held.some((part) => 'definitions' in part)) defining.add(path);
      parts.push(...held.filter((part) => !('conf' in part || 'plugins' in part)));
      if (!isCopy && held.some((part) => 'conf' in part || 'plugins' in part))
        parts.push(unreadable(at, `the broker does not look at ${path}: mount the file where it does`));
      else if (!isCopy && !held.some((part) => 'unreadable' in part)) others.push({ path, source, at });
    }
  }
  if (maker === 'bitnami') {
    const mounted = files.map(({ path }) => path).filter((path) => [...paths.main, ...paths.plugins].includes(path));
    parts.push(...doubtsOfShadowed(container, mounted, parts));
  }
  const settings = settingsIn([...made, ...parts]);
  const imports = importedPaths(settings);
  const wanted = imports.map(({ value }) => value);
  const imported = take(wanted, () => false).filter(({ path }) => wanted.some((each) => isWithin(path, each)));
  const version = readImage(container.image).rabbitmq?.value;
  for (const { path, source, isCopy } of [...files, ...imported]) {
    const isImported = wanted.some(
      (each) => isWithin(path, each) || (isCopy && posix.basename(each) === posix.basename(path)),
    );
    if (isImported) parts.push(...doubtsOfEncoding(source, version !== undefined && isFrom(version, DROPS_MARK)));
  }
  // Another image may have the file in it, and a mount that was not read has its own doubt.
  const isWhole =
    container.operatorsFiles !== undefined || (makerOf(container.image.value) && !container.mayHaveOtherMounts);
  for (const { value: path, at } of isWhole ? imports : []) {
    if (unread.some(({ target }) => isWithin(path, target) || isWithin(target, path))) continue;
    if (![...files, ...imported].some((file) => file.isCopy || isWithin(file.path, path)))
      parts.push(unreadable(at, CAUSES.unmounted));
  }
  const { more: _, ...single } = paths;
  const filePaths = [...Object.values(single).flat(), ...wanted.filter((path) => path.endsWith('.json'))];
  parts.push(
    ...doubtsOfFolders(contents, (path) => filePaths.includes(path) || (isMore(path) && path.endsWith('.conf'))),
  );
  if (isWhole) {
    const unused = [...others, ...[...left].map(({ target: path, at }) => ({ path, at }))];
    const ofUnused = doubtsOfUnused(unused, container, [...LAYOUTS[maker].settings, ...paths.more], settings);
    const doubted = partsWith(ofUnused, 'unreadable').map((part) => part.unreadable.at);
    const unimported = others.filter(
      ({ path, at }) => defining.has(path) && !wanted.some((each) => isWithin(path, each)) && !doubted.includes(at),
    );
    parts.push(
      ...doubtsOfCertificates(settings, container),
      ...ofUnused,
      ...unimported.map(({ at }) => unreadable(at, CAUSES.unimported)),
      ...doubtsOfManagement(container, paths.plugins, [...made, ...parts]),
    );
  }
  const url = settings.get('definitions.https.url');
  if (url)
    parts.push(
      unreadable({ file: url.file, line: url.line }, 'the lab does not fetch definitions: give them, and waive this'),
    );
  return [...parts, ...imported.flatMap(({ source }) => context.held(source))];
}
