// The node that a container starts: its version, its name, its peers and what it keeps.
import type { Conf } from '../../base/conf.js';
import { coversImage, readFiles } from './broker-files.js';
import { CHANGING, type Container, isWithin, type Maker, variableOf } from './container.js';
import { type Cookie, cookieOf, doubtsOfCookie } from './cookie.js';
import { unknownSettings } from './fields/settings.js';
import { discoveryIn, doubtsOfSubstitutions } from './formation.js';
import { doubtsOfPlugins, hasManagement, makerOf, readImage } from './images.js';
import { SERVER } from './jobs.js';
import {
  CAUSES,
  type Part,
  partsWith,
  type ReadContext,
  type Stated,
  type StatedDeployment,
  settingsIn,
  unreadable,
  type Volatility,
} from './parts.js';
import { type DataFolder, storageOf } from './storage.js';
import { readVariables, untakenVariables } from './variables.js';

interface Lookup {
  readonly value: string | undefined;
  /** The variable or the setting that counts. */
  readonly source: string;
}

export interface BrokerNode
  extends Pick<StatedDeployment, 'rabbitmq' | 'keeps' | 'volatile' | 'renamed' | 'forcesBoot'> {
  readonly parts: readonly Part[];
  /** Such as rabbit@host, if it is known. */
  readonly name: string | undefined;
  /** The nodes that it is told to join. */
  readonly peers: Stated<readonly string[]> | undefined;
  /** Bitnami's entry point joins it to its one peer, which need not list it. */
  readonly isSeeded: boolean;
  /** Bitnami's entry point joins a node only once that has the management plugin. */
  readonly canSeed: boolean;
  /** The way in which it finds peers that no file lists. */
  readonly discovery: Stated<string> | undefined;
  readonly settings: Conf['settings'];
  readonly cookie: Cookie;
  /** The name that the same image gives the node of another replica. */
  readonly nameIn: (replica: Container) => string | undefined;
  /** What discovery in Kubernetes goes by before 4.1. Undefined where a variable is not known. */
  readonly lookup: Readonly<Record<'service' | 'addressType' | 'suffix', Lookup>>;
  /** Each folder that it keeps data in, with the mount that keeps it. */
  readonly data: readonly DataFolder[];
  /** The host in its name, if a variable gives another than the container's own. The node starts only if that resolves. */
  readonly otherHost: Stated<string> | undefined;
  /** Why its peers may not reach it by its name. */
  readonly doubtOfName: string | undefined;
}

function nodeNameOf(container: Container, maker: Maker, isLong: boolean): Stated<string> | undefined {
  const isBitnami = maker === 'bitnami';
  if (isBitnami && !variableOf(container, 'NODE_NAME')) return { value: 'rabbit@localhost', at: container.image.at };
  const given = variableOf(container, ...(isBitnami ? ['NODE_NAME'] : []), 'NODENAME');
  if (given?.value.includes('@')) return given;
  const { value, at } = container.hostname;
  // A short name has only the first label of the host name.
  const host = isLong ? value : value?.split('.')[0];
  return host === undefined ? undefined : { value: `${given?.value ?? 'rabbit'}@${host}`, at };
}

/** The broker fills in `$(NAME)` from its environment. */
function filledIn(value: string, { environment }: Container): string {
  return value.replace(/\$\((\w+)\)/g, (whole, name: string) => environment.get(name)?.value ?? whole);
}

/** The plugin takes a variable over a setting. */
function lookupOf(container: Container, settings: Conf['settings']): BrokerNode['lookup'] {
  const read = (key: string, usual: string): Lookup => {
    const [name, setting] = [`K8S_${key.toUpperCase()}`, `cluster_formation.k8s.${key}`];
    const variable = container.environment.get(name);
    return variable
      ? { value: variable.value, source: `the variable ${name}` }
      : { value: filledIn(settings.get(setting)?.value ?? usual, container), source: `"${setting}"` };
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

function otherHostOf({ value, at }: Stated<string>, { hostname }: Container): Stated<string> | undefined {
  const host = value.split('@')[1] ?? '';
  const own = ['localhost', '127.0.0.1', CHANGING, hostname.value, hostname.value?.split('.')[0]];
  return own.some((each) => each?.toLowerCase() === host.toLowerCase()) ? undefined : { value: host, at };
}

export function readBroker(written: Container, context: ReadContext): BrokerNode {
  const container = { ...written, taken: new Set<string>() };
  const { image, command, mounts, variables } = container;
  const isLikeBitnami = image.value.includes('bitnami') || mounts.some(({ target }) => isWithin(target, '/bitnami'));
  const maker = makerOf(image.value) ?? (isLikeBitnami ? 'bitnami' : 'official');
  const { rabbitmq, parts: ofImage } = readImage(image);
  const made = [...readVariables(container, maker)];
  const script = mounts.find(({ target }) => coversImage(target));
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
  const stated = nodeNameOf(container, maker, isLong);
  const name = isUnknown(/NODE_?NAME$/) ? undefined : stated;
  const hasOtherName = Boolean(variables.get('RABBITMQ_NODENAME')?.value) && !container.taken.has('RABBITMQ_NODENAME');
  const { data, lost, doubt: ofFolder } = storageOf(container, maker, name?.value ?? 'rabbit', isFolderOpen);
  const isKnownImage = makerOf(container.image.value) !== undefined;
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
    ...unknownSettings(settings, 'storage'),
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
  if (seed && first && !peers?.value.includes(seed.value))
    parts.push(unreadable(seed.at, 'the image joins this node, which the settings do not list: keep one of the two'));
  const cookie = cookieOf(container.environment, maker, mounts);
  if (cookie.from === 'variable') parts.push(...doubtsOfCookie(cookie.value?.replaceAll(CHANGING, ''), container.at));
  const ofLength = name && doubtOfLength([name.value, ...(peers?.value ?? [])], isLong);
  parts.push(...untakenVariables(container, maker));
  const forcing = container.environment.get('RABBITMQ_FORCE_BOOT');
  return {
    forcesBoot: /^(yes|true|1)$/i.test(forcing?.value ?? '') ? forcing?.at : undefined,
    otherHost: name && isNamed ? otherHostOf(name, container) : undefined,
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
    // The plugins that extend the management plugin enable it, and a stats node has it unless others are named.
    canSeed:
      names.some((each) => /^rabbitmq_(\w+_)?management$|^rabbitmq_(top|tracing)$/.test(each)) ||
      (names.length === 0 && (maker === 'bitnami' ? !joins : hasManagement(image.value))),
    volatile: lost ?? renamed,
    keeps: {
      storage: !isKnownImage || doubts.length > 0 || isFolderOpen ? undefined : data[0]?.mount.at,
      hostname: !isKnownImage || isChanging || isOpen || !isNamed || hasOtherName ? undefined : name?.at,
    },
    peers,
    discovery,
  };
}
