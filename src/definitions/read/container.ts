// What a broker gets in its container, whether Compose or Kubernetes starts it: its version, its files and its data folder.
import { posix } from 'node:path';
import type { Conf } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import { NEWEST_KNOWN } from '../../rabbitmq/changes.js';
import { isFrom } from '../../rabbitmq/versions.js';
import { isBundled } from '../model/plugins.js';
import { type Cookie, cookieOf, doubtsOfCookie } from './cookie.js';
import { discoveryIn, doubtsOfSubstitutions } from './formation.js';
import { doubtsOfSettings, doubtsOfVariable, isHarmlessScript, isHarmlessVariable, READ_ONLY } from './harmless.js';
import { hasManagement, isNewest, makerOf, versionOfImage } from './images.js';
import {
  CAUSES,
  defaultsAt,
  noStorage,
  type Part,
  partsWith,
  pluginsAt,
  type ReadContext,
  type Stated,
  type StatedDeployment,
  unreadable,
  type Volatility,
} from './parts.js';
import { changesBroker } from './signs.js';

/** Stands for a host name or an address that each new container gets anew. */
export const CHANGING = '\0';

/** The variables that bear on the audit. No other is kept, since they hold the secrets. */
export const BEARING_VARIABLE =
  /^RABBITMQ_(NODE_?NAME|USE_LONGNAME|NODE_TYPE|MNESIA_(BASE|DIR)|(QUORUM|STREAM)_DIR|(ADVANCED_)?CONFIG_FILES?|CONF(_ENV)?_FILE|(ENABLED_)?PLUGINS|ENABLED_PLUGINS_FILE|SERVER_(ADDITIONAL_ERL|ERL|START)_ARGS|(DEFAULT_)?VHOST|CLUSTER_(NODE_NAME|PARTITION_HANDLING)|LOAD_DEFINITIONS|DEFINITIONS_FILE)$/;

/** No client of the broker needs these. */
export const NODE_VARIABLE = /RABBITMQ_(NODE_?NAME|ERL(ANG)?_COOKIE)/;

/** An Erlang argument with a plus tunes the runtime. Any other can set something of the broker's, or of the links between nodes. */
export const SETTING_ARGUMENT = /(^|[\s"'])-(?!setcookie\b)[a-z]/;

/** Whether a rabbitmq-env.conf, which a shell runs, does more than set variables that are known to be harmless. */
export function bearsOnBroker(environment: string): boolean {
  const lines = environment.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  return lines.some((line) => {
    const [, name, value = ''] = /^\s*(?:export +)?(?:RABBITMQ_)?(\w+)=(.*)/.exec(line) ?? [];
    if (name === undefined || /[;&|`]|\$\(/.test(value) || name.includes('COOKIE')) return true;
    return name.endsWith('_ARGS') ? SETTING_ARGUMENT.test(value) : !isHarmlessVariable(`RABBITMQ_${name}`);
  });
}

/** Whether a rabbitmq-env.conf runs a command, or has a word of the node's name or folders. */
function mayMoveNode(environment: string): boolean {
  const lines = environment.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  const sign = /[;&|`]|\$\(|(NAME|DIR|BASE|HOME|PREFIX|CONFIG_FILES?)=|-s?name\b|dir\b|-(config|args_file)\b/;
  return lines.some((line) => !/^\s*(export +)?\w+=/.test(line) || sign.test(line));
}

export interface MountedFile {
  /** In the container. */
  readonly path: string;
  readonly source: SourceText;
  /** An init container may put it there, or anywhere else. */
  readonly isCopy?: true;
}

export interface Mount {
  readonly at: Place;
  readonly target: string;
  /** What is written there outlives the container. */
  readonly isKept: boolean;
  /** The volume, or the folder of the machine, and the path in it. Two mounts with one source have the same files. */
  readonly source?: string | undefined;
  /** Why it may not keep a broker's data all the same. */
  readonly doubt?: string | undefined;
  /** Its files, or else why they are not known. */
  files(): readonly MountedFile[] | Part;
  /** Its name shows that it holds settings or definitions, or its files are at hand already. */
  readonly isWorthReading?: boolean;
}

/** Whoever makes one names each thing that it leaves open as unreadable. */
export interface Container {
  readonly at: Place;
  /** Empty if it is built, or is not known. */
  readonly image: Stated<string>;
  /** With no value if that is not known. */
  readonly variables: ReadonlyMap<string, Stated<string | undefined>>;
  /** All of its variables. They hold secrets, so a value is only compared. */
  readonly environment: Container['variables'];
  readonly mounts: readonly Mount[];
  /** Its entry point and arguments, if it has any of its own. */
  readonly command: Stated<string> | undefined;
  readonly hostname: Stated<string | undefined>;
  readonly mayHaveOtherVariables: boolean;
  readonly mayHaveOtherMounts: boolean;
  /** The operator also mounts its settings and certificates, but no definitions. */
  readonly isOperators?: boolean;
}

export interface BrokerNode extends Pick<StatedDeployment, 'rabbitmq' | 'keeps' | 'volatile' | 'renamed'> {
  readonly parts: readonly Part[];
  /** Such as rabbit@host, if it is known. */
  readonly name: string | undefined;
  /** The nodes that it is told to join. */
  readonly peers: Stated<readonly string[]> | undefined;
  /** Bitnami's entry point joins it to its one peer, which need not list it. */
  readonly isSeeded: boolean;
  /** The way in which it finds peers that no file lists. */
  readonly discovery: Stated<string> | undefined;
  readonly settings: Conf['settings'];
  readonly cookie: Cookie;
  /** The name that the same image gives the node of another replica. */
  readonly nameIn: (replica: Container) => string | undefined;
  /** What discovery in Kubernetes goes by before 4.1. Undefined where a variable is not known. */
  readonly lookup: Readonly<Record<'service' | 'addressType' | 'suffix', string | undefined>>;
  /** Each folder that it keeps data in, with the mount that keeps it. */
  readonly data: readonly { readonly folder: string; readonly mount: Mount }[];
  /** Why its peers may not reach it by its name. */
  readonly doubtOfName: string | undefined;
}

const LAYOUTS = {
  official: { settings: ['/etc/rabbitmq'], volumes: ['/var/lib/rabbitmq'], data: '/var/lib/rabbitmq/mnesia' },
  bitnami: {
    settings: ['/bitnami/rabbitmq/conf', '/opt/bitnami/rabbitmq/etc/rabbitmq'],
    volumes: [],
    data: '/bitnami/rabbitmq/mnesia',
  },
} as const;
type Maker = keyof typeof LAYOUTS;

/** What a cluster of one node has in the place of a way to find peers. */
export const ALONE = 'none: nothing joins this broker to another';

export const MAYBE_JOINED = 'not shown: something that was not read may join this broker to others';

export const MAY_STAY_APART = 'not shown: the nodes may stay apart';

export const NOT_JOINED = 'nothing that the lab could read joins this broker to another';

const SERVER =
  /^(((\/usr\/local\/bin\/)?docker-entrypoint|\/opt\/bitnami\/scripts\/rabbitmq\/entrypoint)\.sh ?)?(rabbitmq-server|\/opt\/bitnami\/scripts\/rabbitmq\/run\.sh)?$/;

/** A mount there replaces a program of the image, or what gives the host its name and finds its peers. */
export const IMAGES_OWN =
  /docker-entrypoint|^\/opt(\/bitnami)?(\/rabbitmq)?$|^\/opt(\/bitnami)?\/(scripts|erlang|rabbitmq\/(s?bin|escript))|^(\/usr(\/local)?)?\/s?bin\/(rabbit|erl|(ba)?sh$|hostname$)|^\/etc\/(hosts|hostname|resolv\.conf)$|\/(\.erlang|\.?(erl_)?inetrc)$/;

/** A job has the broker's image for its tools, and starts no broker. A script of its own may do either. */
export function roleOf(command: Container['command']): 'broker' | 'job' | 'unknown' {
  const { value = '' } = command ?? {};
  if (SERVER.test(value) || /rabbitmq-server|rabbitmq\/run\.sh|^\S*entrypoint\.sh$/.test(value)) return 'broker';
  return /rabbitmq(admin|ctl|-\w+)\s|\bcurl\s/.test(value) && !/\.(sh|py)\b/.test(value) ? 'job' : 'unknown';
}

/** Of a container with some other image, such as curl's. */
export function changesByOther(command: Container['command']): Part[] {
  return command && changesBroker(command.value) ? [unreadable(command.at, CAUSES.script)] : [];
}

/** From this version on, an import of definitions drops UTF-8's byte-order mark. */
const DROPS_MARK = '4.2.5';

/** The lab reads a file with a byte-order mark, where the broker takes the mark for a part of the text. */
function doubtsOfEncoding({ file, at, mark }: SourceText, dropsMark = false): Part[] {
  if (!mark || (mark === 'utf-8' && dropsMark)) return [];
  const what =
    mark === 'utf-8'
      ? 'begins with a byte-order mark, which the broker may not read'
      : 'is UTF-16, which the broker cannot read';
  return [unreadable(at ?? { file, line: 1 }, `this mounted file ${what}: save it as UTF-8 with no byte-order mark`)];
}

/** Of a container that has the broker's tools and is no broker: the definitions that it may import. */
export function readJob({ command, mounts }: Container, context: ReadContext): Part[] {
  const mounted = mounts.flatMap<MountedFile | Part>(({ isWorthReading, files }) => (isWorthReading ? files() : []));
  const parts = mounted.flatMap((each) => {
    if (!('source' in each)) return each;
    const held = context.held(each.source);
    return held.some((part) => 'definitions' in part) ? [...held, ...doubtsOfEncoding(each.source)] : held;
  });
  const definitions = parts.filter((part) => 'definitions' in part || 'unreadable' in part);
  const isOpen = roleOf(command) === 'unknown' || (/import/.test(command?.value ?? '') && definitions.length === 0);
  const isKnown = !command || (!isOpen && isHarmlessScript(command.value, true));
  return isKnown ? definitions : [...definitions, unreadable(command.at, CAUSES.script)];
}

export function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(folder === '/' ? folder : `${folder}/`);
}

export function tidyPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, '');
}

/** The version of an image, and what keeps the lab from knowing all about it. */
export function readImage({ value, at }: Stated<string>): { rabbitmq: Stated<string> | undefined; parts: Part[] } {
  const version = versionOfImage(value) ?? (isNewest(value) ? NEWEST_KNOWN : undefined);
  const own =
    "this image is neither the official one nor Bitnami's, so the lab does not know what is in it: name its settings and definitions, and waive this";
  return {
    rabbitmq: version === undefined ? undefined : { value: version, at },
    parts: [
      ...(makerOf(value) ? [] : [unreadable(at, own)]),
      ...(version ? [] : [unreadable(at, 'this does not show the version: give --rabbitmq', { lacks: 'rabbitmq' })]),
      ...(isNewest(value) ? [{ note: `The image's tag has no version, so a pull gets the newest: ${version}.` }] : []),
    ],
  };
}

function variableOf({ variables }: Container, ...names: string[]): Stated<string> | undefined {
  const [found] = names.flatMap((name) => {
    const { value, at } = variables.get(`RABBITMQ_${name}`) ?? {};
    return value && at ? { value, at } : [];
  });
  return found;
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

export function mountOver<T extends Pick<Mount, 'target'>>(path: string, mounts: readonly T[]): T | undefined {
  return mounts.filter(({ target }) => isWithin(path, target)).sort((a, b) => b.target.length - a.target.length)[0];
}

/** The paths that the broker imports definitions from at boot. It takes double quotes for a part of the path. */
export function importsIn(settings: Conf['settings']): Stated<string>[] {
  return ['load_definitions', 'management.load_definitions', 'definitions.local.path'].flatMap((key) => {
    const { value, file, line } = settings.get(key) ?? {};
    return value && file && line ? { value: tidyPath(value), at: { file, line } } : [];
  });
}

/** The images have no certificate but the public authorities'. */
function doubtsOfCertificates(settings: Conf['settings'], mounts: readonly Mount[]): Part[] {
  const cause =
    'nothing is mounted at this path, and the broker does not serve TLS or start without the file: mount it';
  return [...settings].flatMap(([key, { value, file, line }]) => {
    const isOwn =
      /(^ssl_options|\.ssl)\.(cacert|cert|key)file$/.test(key) && !/\$\(|^\/etc\/ssl\/certs\/ca-cert/.test(value);
    return isOwn && !mountOver(tidyPath(value), mounts) ? unreadable({ file, line }, cause) : [];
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

/** The official image and Bitnami's have only the plugins that come with the broker. */
export function doubtsOfPlugins(parts: readonly Part[]): Part[] {
  return partsWith(parts, 'plugins')
    .flatMap(({ plugins }) => plugins.filter(({ name }) => !isBundled(name)))
    .map(({ name, at }) =>
      unreadable(at, `${CAUSES.plugin} ${name}, and the broker may not start without it: if you add it, waive this`),
    );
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

/** The settings in the order in which the broker reads them, and then the definitions. */
export function readFiles(container: Container, maker: Maker, made: readonly Part[], context: ReadContext): Part[] {
  const paths = pathsOf(container, maker);
  const left = new Set(container.mounts);
  const parts: Part[] = [];
  const unread: Mount[] = [];
  const take = (wanted: readonly string[], isAlso: (mount: Mount) => unknown): (MountedFile & { at: Place })[] =>
    [...left].flatMap((mount) => {
      const isThere = wanted.some(
        (path) => isWithin(mount.target, path) || mountOver(path, container.mounts) === mount,
      );
      if (!isThere && !isAlso(mount)) return [];
      left.delete(mount);
      const files = mount.files();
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
  const settings = settingsIn([...made, ...parts]);
  const imports = importsIn(settings);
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
  const isWhole = container.isOperators || (makerOf(container.image.value) && !container.mayHaveOtherMounts);
  for (const { value: path, at } of isWhole ? imports : []) {
    if (unread.some(({ target }) => isWithin(path, target) || isWithin(target, path))) continue;
    if (![...files, ...imported].some((file) => file.isCopy || isWithin(file.path, path)))
      parts.push(unreadable(at, CAUSES.unmounted));
    else if (path.endsWith('.json') && [...files, ...imported].some((file) => posix.dirname(file.path) === path))
      parts.push(
        unreadable(
          at,
          'a folder is mounted where this names a file: mount the file alone, in Kubernetes with "subPath"',
        ),
      );
  }
  if (isWhole) {
    const unused = [...others, ...[...left].map(({ target: path, at }) => ({ path, at }))];
    const ofUnused = doubtsOfUnused(unused, container, [...LAYOUTS[maker].settings, ...paths.more], settings);
    const doubted = partsWith(ofUnused, 'unreadable').map((part) => part.unreadable.at);
    const unimported = others.filter(
      ({ path, at }) => defining.has(path) && !wanted.some((each) => isWithin(path, each)) && !doubted.includes(at),
    );
    parts.push(
      ...(container.isOperators ? [] : doubtsOfCertificates(settings, container.mounts)),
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

export function settingsIn(parts: readonly Part[]): Conf['settings'] {
  const confs = [
    ...partsWith(parts, 'defaults').map(({ defaults }) => defaults),
    ...partsWith(parts, 'conf').map(({ conf }) => conf),
  ];
  return new Map(confs.flatMap(({ settings }) => [...settings]));
}

/** What the image's entry point and the broker make of the variables. */
function* readVariables(container: Container, maker: Maker): Generator<Part> {
  const isBitnami = maker === 'bitnami';
  const vhost = variableOf(container, ...(isBitnami ? ['VHOST'] : []), 'DEFAULT_VHOST');
  if (vhost) yield defaultsAt(vhost.at, { default_vhost: vhost.value });
  // The broker splits its own variable at commas alone, and an empty one enables nothing.
  const own = container.variables.get('RABBITMQ_ENABLED_PLUGINS');
  const plugins = isBitnami ? variableOf(container, 'PLUGINS') : undefined;
  if (own?.value !== undefined) yield { plugins: pluginsAt(own.at, own.value.split(',')) };
  else if (plugins) yield { plugins: pluginsAt(plugins.at, plugins.value.split(/[\s,;]+/)) };
  for (const [name, { value = '', at }] of container.variables) {
    if (name.endsWith('_ARGS') && SETTING_ARGUMENT.test(value)) yield unreadable(at, CAUSES.arguments);
  }
  for (const [name, { at }] of container.environment)
    if (!BEARING_VARIABLE.test(name)) yield* doubtsOfVariable(name, at);
  if (!isBitnami) return;
  const [base, type] = [variableOf(container, 'MNESIA_BASE'), variableOf(container, 'NODE_TYPE')];
  if (base && tidyPath(base.value) !== LAYOUTS.bitnami.data) yield* doubtsOfVariable('RABBITMQ_MNESIA_BASE', base.at);
  const native = variableOf(container, 'NODE_NAME') ? undefined : variableOf(container, 'NODENAME');
  if (native) yield* doubtsOfVariable('RABBITMQ_NODENAME', native.at);
  if (type?.value === 'queue-ram') yield* doubtsOfVariable('RABBITMQ_NODE_TYPE', type.at);
  const partitions = variableOf(container, 'CLUSTER_PARTITION_HANDLING');
  if (partitions) yield defaultsAt(partitions.at, { cluster_partition_handling: partitions.value });
  const loading = variableOf(container, 'LOAD_DEFINITIONS');
  const file = variableOf(container, 'DEFINITIONS_FILE')?.value ?? '/app/load_definition.json';
  if (loading && /^(yes|true|1)$/i.test(loading.value)) yield defaultsAt(loading.at, { load_definitions: file });
}

function nodeNameOf(container: Container, maker: Maker, isLong: boolean): Stated<string> | undefined {
  const given = variableOf(container, maker === 'bitnami' ? 'NODE_NAME' : 'NODENAME');
  if (!given && maker === 'bitnami') return { value: 'rabbit@localhost', at: container.image.at };
  if (given?.value.includes('@')) return given;
  const { value, at } = container.hostname;
  // A short name has only the first label of the host name.
  const host = isLong ? value : value?.split('.')[0];
  return host === undefined ? undefined : { value: `${given?.value ?? 'rabbit'}@${host}`, at };
}

interface Storage {
  readonly doubt?: Part;
  /** Empty unless all of it is kept. */
  readonly data: BrokerNode['data'];
  readonly lost?: Volatility;
}

function storageOf(container: Container, maker: Maker, name: string, isOpen: boolean): Storage {
  const { at, mayHaveOtherMounts } = container;
  if (mayHaveOtherMounts) return { data: [] };
  const { volumes, data } = LAYOUTS[maker];
  const base = (maker === 'official' && variableOf(container, 'MNESIA_BASE')?.value) || data;
  const own = variableOf(container, 'MNESIA_DIR')?.value ?? `${base}/${name}`;
  const others = ['QUORUM_DIR', 'STREAM_DIR'].flatMap((each) => variableOf(container, each)?.value ?? []);
  const folders = [own, ...others].map(tidyPath);
  // Docker and containerd put a throwaway folder on each volume that the image declares, over any mount above it.
  const declared = volumes.map((target): Mount => ({ at, target, isKept: false, files: () => [] }));
  const mounts = [...container.mounts, ...declared];
  const other = mounts.find(({ isKept, isWorthReading, doubt }) => isKept && !isWorthReading && doubt !== READ_ONLY);
  if (isOpen && other && !mountOver(own, mounts)?.isKept) {
    const cause =
      'the data is lost with the container, unless what was not read moves it into this volume: if it does, waive this';
    return { data: [], doubt: unreadable(other.at, cause) };
  }
  const isGuessed = !makerOf(container.image.value) && own === `${data}/${name}`;
  if (isGuessed && other && !mountOver(own, container.mounts)) {
    const cause = 'the lab does not know where this image keeps its data: if that is in this volume, waive this';
    return { data: [], doubt: unreadable(other.at, cause) };
  }
  // A mount inside a data folder has a part of the data, such as the quorum queues.
  const inner = container.mounts.map(({ target }) => target).filter((target) => isWithin(target, tidyPath(own)));
  const kept: BrokerNode['data'][number][] = [];
  for (const folder of new Set([...folders, ...inner])) {
    const mount = mountOver(folder, mounts);
    const image = makerOf(container.image.value) ? 'this image keeps' : 'the lab assumes to be';
    const where = folder === folders[0] && own.startsWith(`${data}/`) ? `, which ${image} in ${data}` : '';
    if (!mount?.isKept)
      return {
        data: [],
        lost: noStorage(mount?.at ?? at, `nothing that outlives the container is mounted for its data${where}`),
      };
    if (folder.includes(CHANGING) && !name.includes(CHANGING))
      return { data: [], lost: noStorage(mount.at, 'each new container gets a data folder of another name') };
    kept.push({ folder, mount });
  }
  return { data: kept };
}

/** The broker fills in `$(NAME)` from its environment. */
function filledIn(value: string, { environment }: Container): string {
  return value.replace(/\$\((\w+)\)/g, (whole, name: string) => environment.get(name)?.value ?? whole);
}

/** The plugin takes a variable over a setting. */
function lookupOf(container: Container, settings: Conf['settings']): BrokerNode['lookup'] {
  const read = (key: string, usual: string): string | undefined => {
    const variable = container.environment.get(`K8S_${key.toUpperCase()}`);
    return variable
      ? variable.value
      : filledIn(settings.get(`cluster_formation.k8s.${key}`)?.value ?? usual, container);
  };
  return {
    service: read('service_name', 'rabbitmq'),
    addressType: read('address_type', 'ip'),
    suffix: read('hostname_suffix', ''),
  };
}

/** Erlang connects only to hosts with a dot if it has long names, and only to others if not. */
function doubtOfLength(names: readonly string[], isLong: boolean): string | undefined {
  if (names.every((name) => name.includes('$') || /@.*\./.test(name) === isLong)) return undefined;
  return isLong
    ? 'RABBITMQ_USE_LONGNAME is set, and the host in the name of a node has no dot'
    : 'the name of a node has a dot, and nothing sets RABBITMQ_USE_LONGNAME';
}

export function readBroker(container: Container, context: ReadContext): BrokerNode {
  const { image, command, mounts, variables } = container;
  const isLikeBitnami = image.value.includes('bitnami') || mounts.some(({ target }) => isWithin(target, '/bitnami'));
  const maker = makerOf(image.value) ?? (isLikeBitnami ? 'bitnami' : 'official');
  const { rabbitmq, parts: ofImage } = readImage(image);
  const made = [...readVariables(container, maker)];
  const script = mounts.find(({ target }) => IMAGES_OWN.test(target));
  const scripts = [...(command && !SERVER.test(command.value) ? [command] : []), ...(script ? [script] : [])];
  const files = readFiles(container, maker, made, context);
  const parts = [...ofImage, ...made, ...files, ...scripts.map(({ at }) => unreadable(at, CAUSES.script))];
  if (makerOf(image.value)) parts.push(...doubtsOfPlugins(parts));
  // Neither image enables a plugin that the audit asks about.
  if (
    !parts.some((part) => ('unreadable' in part && !part.unreadable.lacks) || 'plugins' in part) &&
    !container.mayHaveOtherVariables
  )
    parts.push({ plugins: [] });

  const isOpen =
    container.mayHaveOtherVariables || partsWith(files, 'unreadable').some((part) => part.unreadable.mayMoveNode);
  const isUnknown = (sign: RegExp): boolean =>
    [...variables].some(([name, { value }]) => value === undefined && sign.test(name));
  const isFolderOpen = isOpen || isUnknown(/_(DIR|BASE)$/);
  const isLong = /^(true|yes|1)$/i.test(variableOf(container, 'USE_LONGNAME')?.value.trim() ?? '');
  // What was not read may change these. They are judged all the same, so that its waiver hides nothing else.
  const name = isUnknown(/NODE_?NAME$/) ? undefined : nodeNameOf(container, maker, isLong);
  const { data, lost, doubt: ofFolder } = storageOf(container, maker, name?.value ?? 'rabbit', isFolderOpen);
  const isChanging = name?.value.includes(CHANGING) === true;
  if (name && isChanging && isOpen)
    parts.push(
      unreadable(
        name.at,
        'each new container renames the node, unless what was not read names it: if it does, waive this',
      ),
    );
  const renamed: Volatility | undefined =
    name && isChanging && !isOpen
      ? {
          loses: 'hostname',
          at: name.at,
          detail: 'neither "hostname" nor the name of the node gives it a host that stays',
        }
      : undefined;

  const settings = settingsIn(parts);
  const doubts = [
    ...(ofFolder ? [ofFolder] : []),
    ...data.flatMap(({ mount: { at, doubt } }) => (doubt ? unreadable(at, doubt) : [])),
    ...doubtsOfSettings(settings),
  ];
  const isNamed = name === undefined || /^[\w-]+@[\w.:-]+$/.test(name.value.replaceAll(CHANGING, '-'));
  if (name && !isNamed && !name.value.includes('{{'))
    parts.push(unreadable(name.at, 'this is no name of a node, as it is written: fill in its variables'));
  parts.push(...doubts);
  if (!container.mayHaveOtherVariables)
    parts.push(...doubtsOfSubstitutions(settings, (variable) => container.environment.has(variable)));
  const discovery = discoveryIn(settings);
  const listed = [...settings].filter(
    ([key]) => !discovery && key.startsWith('cluster_formation.classic_config.nodes.'),
  );
  const joins = maker === 'bitnami' && /^queue-(disc|ram)$/.test(variableOf(container, 'NODE_TYPE')?.value ?? '');
  const seed = joins ? variableOf(container, 'CLUSTER_NODE_NAME') : undefined;
  const wanted = maker === 'bitnami' && !joins ? variableOf(container, 'CLUSTER_NODE_NAME') : undefined;
  if (wanted && wanted.value !== name?.value && !discovery && listed.length === 0)
    parts.push(unreadable(wanted.at, 'the image joins this node only if RABBITMQ_NODE_TYPE is queue-disc: set that'));
  const plugin = /k8s|consul|etcd|aws/.exec(discovery?.value ?? '')?.[0];
  const enabled = partsWith(parts, 'plugins');
  const names = enabled.flatMap(({ plugins }) => plugins.map((each) => each.name));
  if (discovery && plugin && !names.includes(`rabbitmq_peer_discovery_${plugin}`)) {
    const cause = `nothing ${enabled.length > 0 ? '' : 'that the lab could read '}enables rabbitmq_peer_discovery_${plugin}, without which the nodes do not find each other: enable it`;
    parts.push(unreadable(discovery.at, cause, { mayKeepApart: true }));
  }
  const [first] = listed.map(([, { file, line }]) => ({ file, line }));
  const peers = first
    ? { value: listed.map(([, { value }]) => filledIn(value, container)), at: first }
    : seed && { ...seed, value: [seed.value] };
  const cookie = cookieOf(container.environment, maker);
  if (cookie.from === 'variable') parts.push(...doubtsOfCookie(cookie.value?.replaceAll(CHANGING, ''), container.at));
  const ofLength = name && doubtOfLength([name.value, ...(peers?.value ?? [])], isLong);
  return {
    parts,
    rabbitmq,
    settings,
    name: name?.value,
    nameIn: (replica) => nodeNameOf(replica, maker, isLong)?.value,
    cookie,
    lookup: lookupOf(container, settings),
    data,
    doubtOfName: ofLength && isOpen ? `as far as the lab could read, ${ofLength}` : ofLength,
    renamed,
    isSeeded: !first && seed !== undefined,
    volatile: lost ?? renamed,
    keeps: {
      storage: doubts.length > 0 || isFolderOpen ? undefined : data[0]?.mount.at,
      hostname: isChanging || isOpen || !isNamed ? undefined : name?.at,
    },
    peers,
    discovery,
  };
}
