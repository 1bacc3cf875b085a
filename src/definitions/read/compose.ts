// The clusters of a Compose project. Brokers are one cluster only if their own settings make them one.

import { basename, dirname, isAbsolute, join } from 'node:path';
import { grouped } from '../../base/grouped.js';
import { Field } from '../../base/read/yaml.js';
import { statOf } from '../../base/text-file.js';
import { type BrokerNode, readBroker } from './broker-node.js';
import { ComposeService, isNeverEmpty } from './compose-service.js';
import { CHANGING, type Container, isWithin, mountOver } from './container.js';
import { doubtsOfCookie } from './cookie.js';
import { ALONE, doubtsOfSubstitutions, MAYBE_JOINED, NOT_JOINED } from './formation.js';
import { isHarmlessScript, OTHER_WRITER, SHARED_FOLDER } from './harmless.js';
import { isBrokerImage, isPlainlyBroker, isProxyImage, mayBeBrokerImage } from './images.js';
import { changesByOther, readJob, roleOf } from './jobs.js';
import { memoryOfService } from './memory.js';
import {
  CAUSES,
  MAX_AUDITED_NODES,
  type Part,
  type ReadContext,
  type StatedDeployment,
  type Unit,
  unreadable,
} from './parts.js';
import { needsCompose } from './rendering.js';
import { NODE_VARIABLE } from './variables.js';

const BROKERS_NAME = /^(rabbit[-_]?(mq)?|rmq)([-_]?(node|server|broker))?[-_]?\d*$/i;
const USUAL_NAME = /^(docker-)?compose\.ya?ml$/;
const OVERRIDE_NAME = /^(docker-)?compose\.override\.ya?ml$/;
const TAG = /\s!(reset|override)\b/g;

export function isCompose(document: Field): boolean {
  const isIncluding = Array.isArray(document.get('include').value) && /compose/.test(basename(document.at.file));
  return document.get('services').entries().length > 0 || isIncluding;
}

function servicesOf(project: readonly Field[]): ComposeService[] {
  const services = Field.layered(project).get('services').entries();
  return services.map(([name]) => new ComposeService(name, project));
}

function kindOf(service: ComposeService): 'broker' | 'job' | 'unknown' | undefined {
  const image = service.likelyImage;
  const written = (key: string): string => JSON.stringify(service.all(key).map(({ value }) => value));
  const hasOwnSign =
    BROKERS_NAME.test(service.name) ||
    NODE_VARIABLE.test(written('environment')) ||
    /\/(var\/lib|etc|bitnami)\/rabbitmq/.test(written('volumes'));
  const looksLikeOne = hasOwnSign || /\b5672\b/.test(written('ports'));
  const isOpen = service.hasOpenImageName || mayBeBrokerImage(image);
  const isBuilt = service.last('build') !== undefined;
  // A team's own image can have any name. A proxy has the broker's ports, and a helper has its volume and a command.
  const mayBeOne = looksLikeOne && image !== '' && !service.command && !isProxyImage(image);
  if (!isBrokerImage(image) && !(looksLikeOne && (isOpen || isBuilt)))
    return (isOpen && !isBuilt) || mayBeOne ? 'unknown' : undefined;
  const role = roleOf(service.command);
  if (role === 'job' || (role === 'unknown' && !looksLikeOne)) return 'job';
  return isPlainlyBroker(image) || (hasOwnSign && !isProxyImage(image)) ? 'broker' : 'unknown';
}

function brokerNamesIn(project: readonly Field[]): string[] {
  return servicesOf(project).flatMap((service) => (kindOf(service) ? service.name : []));
}

/** What Compose does that the lab does not: it includes and extends, and takes a tag at any depth. */
function* beyondMerging(project: readonly Field[]): Generator<Part> {
  const files = project.map(({ at }) => at.file);
  for (const file of project) {
    if (file.has('include')) yield needsCompose(file.get('include').at, 'this includes other files', files);
    const services = file.get('services').entries();
    for (const [, service] of services)
      if (service.has('extends')) yield needsCompose(service.get('extends').at, 'this extends a service', files);
    if (!hasPlainTags(file)) yield needsCompose(file.at, 'this has a tag in a place where the lab takes none', files);
  }
}

/** A service that can never start, since what it waits for leads into a circle. */
function stuckAmong(services: readonly ComposeService[]): ComposeService | undefined {
  const waiting = new Map(services.map((each) => [each.name, each.dependencies]));
  for (let before = -1; before !== waiting.size; ) {
    before = waiting.size;
    for (const [name, others] of waiting) if (!others.some((other) => waiting.has(other))) waiting.delete(name);
  }
  return services.find(({ name }) => waiting.has(name));
}

/** Compose starts no service of a project that has one of these. */
function* refusalsOf(project: readonly Field[]): Generator<Part> {
  // What is missing may be in a file that is included.
  if (project.some((file) => file.has('include'))) return;
  const refusal = (at: Field['at'], why: string): Part => unreadable(at, `Compose refuses the project, since ${why}`);
  const stuck = stuckAmong(servicesOf(project));
  if (stuck)
    yield refusal(
      Field.layered(project).get('services', stuck.name).at,
      'this service waits for services that depend on each other in a circle: remove one dependency',
    );
  const profilesByName = new Map<string, string[]>();
  for (const service of servicesOf(project)) {
    for (const { key, name, at } of service.references)
      if (!project.some((file) => file.get(key).has(name)))
        yield refusal(at, `this names something that is not under its "${key}": define it there`);
    const mode = service.last('network_mode');
    if (mode && service.references.some(({ key }) => key === 'networks'))
      yield refusal(mode.at, 'this service has "networks" too: remove one of the two');
    const name = service.last('container_name');
    if (!name?.text()) continue;
    const profiles = String(service.last('profiles')?.value ?? '');
    const earlier = profilesByName.get(String(name.value)) ?? [];
    const isScaled = Number((service.last('scale') ?? service.last('deploy', 'replicas'))?.value) > 1;
    if (isScaled || earlier.some((each) => each === profiles || !each || !profiles))
      yield refusal(name.at, 'several containers have this name: give each its own');
    profilesByName.set(String(name.value), [...new Set([...earlier, profiles])]);
  }
}

function hasPlainTags(file: Field): boolean {
  const text = file.fileText.replace(/(^|\s)#.*/gm, '');
  const count = text.match(TAG)?.length ?? 0;
  const keys = file
    .get('services')
    .entries()
    .flatMap(([, service]) => service.entries());
  return count === 0 || (keys.filter(([, { tag }]) => tag?.startsWith('!')).length === count && !/\s\*\w/.test(text));
}

interface Member extends BrokerNode {
  readonly service: ComposeService;
  readonly replicas: number;
  readonly memory: StatedDeployment['memory'];
  /** Its Erlang cookie or the source of that, as it is written. It is only compared. Empty if it gets none. */
  readonly secret: string;
}

function secretOf({ cookie }: BrokerNode, { mounts }: Container): string {
  if (cookie.from === 'variable') return `the value ${cookie.value}`;
  if (cookie.path.includes('$')) return '';
  const mount = mountOver(cookie.path, mounts);
  // In a folder that is mounted for its data, a node makes up a cookie.
  if (!mount || (cookie.from === 'own file' && mount.target !== cookie.path)) return '';
  if (mount.source) return `the file ${mount.source}${cookie.path.slice(mount.target.length)}`;
  const files = mount.files();
  const text = 'length' in files ? files[0]?.source.text.trim() : undefined;
  return !text || doubtsOfCookie(text, mount.at).length > 0 ? '' : `the value ${text}`;
}

/** Docker makes a folder where a mounted file is missing, and a node does not start with a folder or an empty file. */
function doubtsOfCookieFile({ cookie }: BrokerNode, { mounts }: Container, context: ReadContext): Part[] {
  if (cookie.from === 'variable') return [];
  const mount = mountOver(cookie.path, mounts);
  if (!mount?.source || (cookie.from === 'own file' && mount.target !== cookie.path)) return [];
  const files = mount.files();
  const path = mount.source + cookie.path.slice(mount.target.length);
  // The files of a mounted folder are only those of the kinds that the lab searches for.
  const source =
    'length' in files
      ? (files.find((each) => each.path === cookie.path)?.source ??
        (isAbsolute(path) ? context.mounted(path)?.find(({ file }) => file === path) : undefined))
      : undefined;
  const text = source?.text.trim();
  if (text && doubtsOfCookie(text, mount.at).length === 0) return [];
  const cause = source
    ? 'the file of the Erlang cookie is not one line of 1 to 255 printable ASCII characters: correct it'
    : 'the Erlang cookie that this mounts is a folder or is not among the files, and a node needs it to start: add the file, or if it is made apart, waive this';
  return [unreadable(mount.at, cause, { mayKeepApart: true })];
}

function memberOf(service: ComposeService, context: ReadContext): Member {
  const container = service.container(context);
  const node = readBroker(container, context);
  const scale = service.last('scale') ?? service.last('deploy', 'replicas');
  const replicas = scale && service.known(scale) !== undefined ? scale.count(MAX_AUDITED_NODES) : undefined;
  // This can leave something open, and so comes before the service's doubts are taken.
  const memory = memoryOfService(service);
  return {
    ...node,
    memory,
    parts: [
      ...service.open,
      ...node.parts,
      ...service.doubts,
      ...doubtsOfCookieFile(node, container, context),
      // A bare name sets nothing unless the shell has it.
      ...doubtsOfSubstitutions(
        node.settings,
        (name) => container.mayHaveOtherVariables || container.environment.get(name)?.value !== undefined,
      ),
    ],
    service,
    replicas: replicas ?? 1,
    secret: secretOf(node, container),
  };
}

function clustersOf(members: readonly Member[], nodes: number | undefined): Member[][] {
  // The user counts these as one cluster. That nothing joins them is then its doubt.
  if (members.length === nodes && members.every(({ peers, discovery }) => !peers && !discovery)) return [[...members]];
  const joins = (a: Member, b: Member): boolean =>
    a.discovery
      ? a.discovery.value === b.discovery?.value
      : (a.peers?.value ?? []).some((peer) => peer === b.name || b.peers?.value.includes(peer));
  let clusters: Member[][] = [];
  for (const member of members) {
    const joined = clusters.filter((each) => each.some((other) => joins(member, other) || joins(other, member)));
    clusters = [...clusters.filter((each) => !joined.includes(each)), [...joined.flat(), member]];
  }
  return clusters;
}

function differ(members: readonly Member[], of: (member: Member) => unknown): boolean {
  return new Set(members.map(of)).size > 1;
}

/** Why brokers that know of each other may still not join. */
function doubtOfReach(members: readonly [Member, ...Member[]]): string | false {
  const pairs = members.flatMap((to) => members.filter((from) => from !== to).map((from) => ({ to, from })));
  const hostOf = ({ name }: Member): string => name?.split('@')[1] ?? '';
  return (
    (differ(members, ({ service }) => String(service.last('profiles')?.value)) &&
      'the peers are in different profiles') ||
    (!pairs.every(({ to, from }) => to.service.sharesNetworkWith(from.service)) &&
      'the peers are not on one network of the project') ||
    (!pairs.every(({ to, from }) => to.service.isReachedAs(hostOf(to), from.service)) &&
      "the host in a node's name is no name that Docker gives to its container alone") ||
    (differ(members, ({ rabbitmq }) => rabbitmq?.value.split('.', 2).join('.')) &&
      'nodes of different series may not join') ||
    (members.some(({ cookie }) => cookie.from === 'variable' && !isNeverEmpty(cookie.value)) &&
      'the Erlang cookie comes from a variable that may be empty, and each node then makes up its own (with ":?" after its name, Compose requires a value)') ||
    ((differ(members, ({ secret }) => secret) || members[0].secret === '') &&
      'nothing shows that the peers share an Erlang cookie, without which they do not join')
  );
}

/** Bitnami's entry point stops its node, and waits for the management plugin of the one that it is to join. */
function doubtOfSeeds(members: readonly Member[]): string | false {
  const byName = new Map(members.map((each) => [each.name, each]));
  const seedOf = (member?: Member): Member | undefined =>
    member?.isSeeded ? byName.get(member.peers?.value[0]) : undefined;
  // A chain of seeds that is longer than the cluster has a node twice.
  const isEndless = (member: Member): boolean => members.reduce<Member | undefined>(seedOf, member) !== undefined;
  return (
    (members.some(isEndless) &&
      'RABBITMQ_CLUSTER_NODE_NAME leads in a circle, so no node runs for the others to join (the first must be of the type stats)') ||
    (members.some((each) => seedOf(each)?.canSeed === false) &&
      'the image joins only a node that has rabbitmq_management, and nothing enables that on the one in RABBITMQ_CLUSTER_NODE_NAME')
  );
}

function doubtOfList(members: readonly Member[], listed: ReadonlySet<string>): string | false {
  const names = new Set(members.map(({ name }) => name));
  const listing = members.filter(({ peers, isSeeded }) => peers && !isSeeded);
  const stranger = [...listed].find((peer) => !names.has(peer));
  // A stray line of a secret can read as a peer, so only what is spelt like a node's name is quoted.
  const shown = /^[\w-]{1,60}@[\w.-]{1,200}$/.test(stranger ?? '') ? ` (${stranger})` : '';
  const isUnlisted = listing.some(({ name = '' }) => !listed.has(name));
  return (
    ([...listed].some((peer) => peer.includes('$')) && 'a variable that the lab cannot fill in names a peer') ||
    (names.has(undefined) && 'the lab cannot tell the name of each node') ||
    ([...listed].some((peer) => peer.includes('"')) &&
      'a peer is in double quotes, which the broker takes for a part of its name') ||
    (stranger !== undefined &&
      `a peer in the settings is the name of no node${shown}, which RABBITMQ_NODENAME and "hostname" make`) ||
    (names.size < members.length && 'several nodes have one name') ||
    (isUnlisted && 'a node is not among the peers in the settings (of a key that is given twice, the last counts)') ||
    (differ(listing, ({ peers }) => String(peers?.value.toSorted())) && 'the nodes have different lists of peers') ||
    (listing.length > 0 &&
      members.some(({ peers }) => !peers) &&
      'a node has no list of peers, so it joins nobody, and stays alone if the others form their cluster first') ||
    (members.some((each) => each.replicas !== 1) && 'a listed peer is scaled') ||
    doubtOfSeeds(members)
  );
}

type Size = Pick<StatedDeployment, 'nodes' | 'clustering' | 'doubtOfJoining'> & {
  /** Why it may have another number of nodes. */
  readonly doubt?: string | false;
};

function sizeOf(members: readonly [Member, ...Member[]], isScripted: boolean, isExact: boolean): Size {
  const [{ service, replicas }] = members;
  const discovery = members.find((each) => each.discovery)?.discovery;
  const peers = members.find((each) => each.peers)?.peers;
  const { at } = discovery ?? peers ?? service;
  const ofJoining = (own: string | false): Size['doubtOfJoining'] => {
    const value = members.find((each) => each.doubtOfName)?.doubtOfName || own || doubtOfReach(members);
    return value ? { value, at } : undefined;
  };
  if (discovery) {
    const works = /consul|etcd|aws|dns/.test(discovery.value) && !differ(members, (each) => each.discovery?.value);
    return {
      nodes: { value: members.reduce((sum, each) => sum + each.replicas, 0) || 1, at: service.at },
      clustering: { value: 'by peer discovery', at },
      // A registry's entries are in no file, nor are the names that a reverse lookup in DNS gives the peers.
      doubtOfJoining: ofJoining(!works && 'the brokers do not all have a peer discovery that works in Compose') ?? {
        value: 'the files do not show that the nodes find each other by this peer discovery',
        at,
      },
      doubt: 'no file lists the peers that discovery finds',
    };
  }
  if (!peers && !isExact && replicas > 1)
    return {
      nodes: { value: replicas, at },
      clustering: { value: MAYBE_JOINED, at },
      doubtOfJoining: { value: NOT_JOINED, at },
      doubt: CAUSES.unjoined,
    };
  if (!peers)
    return {
      nodes: { value: 1, at },
      clustering: { value: isScripted ? MAYBE_JOINED : ALONE, at },
      doubtOfJoining: { value: NOT_JOINED, at },
      doubt:
        (replicas === 0 && 'this is scaled to nothing') ||
        (isScripted && 'a command that was not read may join this broker to others, and it is judged alone'),
    };
  const listed = new Set(members.flatMap((each) => each.peers?.value ?? []));
  const isOne = members.length === 1 && listed.size === 1;
  const doubt = doubtOfList(members, listed);
  return {
    nodes: { value: Math.min(Math.max(listed.size, members.length), MAX_AUDITED_NODES), at },
    clustering: { value: 'by a list of peers', at },
    doubtOfJoining: ofJoining(doubt || (isOne && NOT_JOINED)),
    doubt: isOne && doubt,
  };
}

/** Each node has ports and paths of its own. Any other setting is taken for the whole cluster's. */
function sharedSettings({ settings }: Member): string {
  const shared = [...settings].filter(
    ([key]) => !/^(cluster_formation|listeners|log|ssl_options)\.|port$|definitions/.test(key),
  );
  return JSON.stringify(shared.map(([key, { value }]) => [key, value]).sort());
}

/** Docker starts no container whose port on the machine is taken. */
function doubtsOfPorts(members: readonly Member[]): Part[] {
  const ports = members.flatMap(({ service, replicas }) =>
    service.published.map((port) => ({ ...port, service, replicas })),
  );
  const taken = [...grouped(ports, ({ port }) => port).values()].flatMap((alike) =>
    alike.filter(
      ({ service, replicas, address }, index) =>
        replicas > 1 ||
        alike
          .slice(0, index)
          .some((other) => other.service !== service && (other.address === address || !other.address || !address)),
    ),
  );
  const cause = 'several nodes publish this port of the machine, so only one of them starts: give each its own';
  return taken.map(({ at }) => unreadable(at, cause));
}

function partsOf(members: readonly [Member, ...Member[]], isScripted: boolean, shared: readonly Part[]): Part[] {
  const [first] = members;
  const isExact = ![...shared, ...members.flatMap(({ parts }) => parts)].some(
    (part) => 'unreadable' in part && !part.unreadable.lacks && part.unreadable.cause !== SHARED_FOLDER,
  );
  const { doubt, ...size } = sizeOf(members, isScripted, isExact);
  const kept = (what: 'storage' | 'hostname') =>
    members.every(({ keeps }) => keeps?.[what]) ? first.keeps?.[what] : undefined;
  const losses = members.flatMap(({ volatile }) => volatile ?? []);
  const deployment: StatedDeployment = {
    at: first.service.at,
    kind: 'a Compose file',
    ...size,
    rabbitmq: first.rabbitmq,
    // The nodes have the same settings, so the lowest limit is reached first.
    memory: members.flatMap(({ memory }) => memory ?? []).sort((a, b) => a.limit.value - b.limit.value)[0],
    forcesBoot: members.find((each) => each.forcesBoot)?.forcesBoot,
    keeps: { storage: kept('storage'), hostname: kept('hostname') },
    volatile: losses.find(({ loses }) => loses === 'storage') ?? losses[0],
    renamed: members.find((each) => each.renamed)?.renamed,
  };
  const newer = members.find(({ rabbitmq }) => rabbitmq?.value !== first.rabbitmq?.value);
  const other = members.find((each) => sharedSettings(each) !== sharedSettings(first));
  return [
    { deployment },
    ...members.flatMap(({ parts }) => parts),
    ...(doubt ? [unreadable(size.clustering?.at ?? deployment.at, `${doubt}: give --nodes`, { lacks: 'nodes' })] : []),
    ...doubtsOfPorts(members),
    // Among several nodes, that is a doubt about their joining.
    ...(members.length === 1 && first.otherHost && !first.service.findsItselfAs(first.otherHost.value)
      ? [unreadable(first.otherHost.at, CAUSES.unresolved)]
      : []),
    ...(newer
      ? [unreadable(newer.service.at, 'the nodes differ in version: give --rabbitmq', { lacks: 'rabbitmq' })]
      : []),
    ...(other
      ? [
          unreadable(other.service.at, 'the nodes differ in their settings: audit each file by itself', {
            mayKeepApart: true,
          }),
        ]
      : []),
    ...(first.replicas > 1 && size.nodes?.value === 1
      ? [unreadable(first.service.at, CAUSES.lone, { lacks: 'nodes' })]
      : []),
  ];
}

/** Where each data folder of a broker is, in a volume or on the machine. */
function foldersOf({ data }: Member): string[] {
  return data.flatMap(({ folder, mount }) => (mount.source ? mount.source + folder.slice(mount.target.length) : []));
}

/** Its data is not shown to be kept if another node has the same folder, or another service may write to it. */
function withOtherWriters(
  member: Member,
  members: readonly Member[],
  others: readonly ComposeService[],
  context: ReadContext,
): Member {
  const folders = foldersOf(member);
  const profileOf = ({ service }: Member): string => String(service.last('profiles')?.value);
  const isShared =
    (member.replicas > 1 && folders.some((folder) => !folder.includes(CHANGING))) ||
    members.some(
      (each) =>
        each !== member &&
        profileOf(each) === profileOf(member) &&
        foldersOf(each).some((folder) => !folder.includes(CHANGING) && folders.includes(folder)),
    );
  const roots = member.data.flatMap(({ mount }) => mount.source ?? []);
  const writers = others.filter((service) => {
    const borrows = service
      .all('volumes_from')
      .some(({ value }) =>
        [value].flat().some((each) => [member.service.name, `${member.service.name}:rw`].includes(String(each))),
      );
    // A folder far above the data, such as the project's own, is mounted for something else.
    const writes = service.writes(context).some((source) => roots.some((root) => isWithin(source, root)));
    return folders.length > 0 && (borrows || writes) && !(service.command && isHarmlessScript(service.command.value));
  });
  const doubts = [
    ...(isShared ? [unreadable(member.data[0]?.mount.at ?? member.service.at, SHARED_FOLDER)] : []),
    ...writers.map(({ at }) => unreadable(at, OTHER_WRITER)),
  ];
  if (doubts.length === 0) return member;
  return { ...member, parts: [...member.parts, ...doubts], keeps: { ...member.keeps, storage: undefined } };
}

function readProject(project: readonly Field[], doubts: readonly Part[], context: ReadContext): Unit[] {
  const files = project.map(({ at }) => at.file);
  const services = grouped(servicesOf(project), (service) => kindOf(service) ?? 'other');
  const brokers = services.get('broker') ?? [];
  if (brokers.length > MAX_AUDITED_NODES)
    throw (project[0] as Field).get('services').refusal(`has more than ${MAX_AUDITED_NODES} brokers`);
  const isAbout = brokers.length > 0 || project.some(({ fileText }) => /rabbit|15672/i.test(fileText));
  if (!isAbout && !project.some((file) => file.has('include'))) return [];
  const shared = [
    ...doubts,
    ...beyondMerging(project),
    ...(brokers.length > 0 ? refusalsOf(project) : []),
    ...(services.get('job') ?? []).flatMap((job) => [...readJob(job.container(context), context), ...job.open]),
    ...(services.get('other') ?? []).flatMap(({ command }) => changesByOther(command)),
    ...(services.get('unknown') ?? []).map(({ at, hasOpenImageName }) =>
      hasOpenImageName
        ? needsCompose(at, 'a variable names the image of this service', files)
        : unreadable(at, 'the lab cannot tell whether this service is a broker: if it is none, waive this'),
    ),
  ];
  // A tag that the lab does not follow could bring back what seems to be missing.
  const isCertain = project.every(hasPlainTags);
  const others = [...services].flatMap(([kind, alike]) => (kind === 'broker' ? [] : alike));
  const members = brokers
    .map((service) => memberOf(service, context))
    .map((member, _, all) => withOtherWriters(member, all, others, context));
  const isScripted =
    members.length > 1 &&
    [...shared, ...members.flatMap(({ parts }) => parts)].some(
      (part) => 'unreadable' in part && part.unreadable.cause === CAUSES.script,
    );
  const units = clustersOf(
    members.map((each) => (isCertain ? each : { ...each, volatile: undefined, renamed: undefined, keeps: {} })),
    context.nodes,
  ).map(
    (cluster): Unit => ({
      files,
      name: cluster[0]?.service.name,
      parts: [...partsOf(cluster as [Member, ...Member[]], isScripted, shared), ...shared],
    }),
  );
  return units.length > 0 || shared.length === 0
    ? units
    : [{ files, parts: shared, ...(isAbout && services.has('job') && { isProject: true }) }];
}

const nameOf = ({ at }: Field): string => basename(at.file);

function canStandAlone(file: Field): boolean {
  const services = file.get('services').entries();
  return services.every(([, service]) => service.has('image', 'build', 'extends'));
}

/** Named files are laid over each other, as with `-f`, unless they are whole projects with no usual file before them. */
export function readNamedCompose(files: readonly Field[], context: ReadContext): Unit[] {
  const projects: Field[][] = [];
  for (const file of files) {
    const [base] = projects.at(-1) ?? [];
    const isWhole = canStandAlone(file) && brokerNamesIn([file]).length > 0;
    const isApart = !base || (isWhole && (USUAL_NAME.test(nameOf(file)) || !USUAL_NAME.test(nameOf(base))));
    if (isApart) projects.push([file]);
    else projects.at(-1)?.push(file);
  }
  return projects.flatMap((project) => {
    const { at } = project[0] as Field;
    const isAlone = project.length === 1 && USUAL_NAME.test(basename(at.file));
    const overrides = ['compose', 'docker-compose']
      .flatMap((stem) => ['yaml', 'yml'].map((end) => join(dirname(at.file), `${stem}.override.${end}`)))
      .filter((path) => isAlone && statOf(path));
    const doubts = overrides.map((file) =>
      needsCompose({ file, line: 1 }, 'Compose lays this over the file that you gave', [at.file, file]),
    );
    return readProject(project, doubts, context);
  });
}

/** A folder's usual file with its override is one project. Each other file that bears on a broker makes one more. */
export function readFoundCompose(files: readonly Field[], context: ReadContext): Unit[] {
  return [...grouped(files, ({ at }) => dirname(at.file)).values()].flatMap((beside) => {
    const base = beside.find((file) => USUAL_NAME.test(nameOf(file)));
    const override = base && beside.find((file) => OVERRIDE_NAME.test(nameOf(file)));
    const brokers = base ? brokerNamesIn([base]) : [];
    return beside.flatMap((file) => {
      if (file === override) return [];
      if (file === base) return readProject(override ? [base, override] : [base], [], context);
      const isOver = file.get('services').has(...brokers);
      const own = brokerNamesIn([file]);
      if (base && (isOver || (own.length > 0 && !canStandAlone(file)))) {
        const cause = `this may be used alone or over ${nameOf(base)}: name the files that you use, in order`;
        return readProject(
          [base, file],
          canStandAlone(file) && own.length > 0 ? [unreadable(file.at, cause)] : [],
          context,
        );
      }
      const part = servicesOf([file]).find(({ name, likelyImage }) => BROKERS_NAME.test(name) && likelyImage === '');
      const cause = 'this is laid over some other file: name the files that you use, in order';
      const units = readProject([file], [], context);
      return part && own.length === 0
        ? [...units, { files: [file.at.file], parts: [unreadable(part.at, cause)] }]
        : units;
    });
  });
}
