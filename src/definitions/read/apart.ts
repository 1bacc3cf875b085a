// Sorts what was read into clusters. Two clusters' queues and settings, joined, would be those of neither.
import { basename, dirname, relative, resolve, sep } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { grouped } from '../../base/grouped.js';
import { importedPaths } from './broker-files.js';
import { nearest } from './nearness.js';
import { type Part, partsWith, type Unit, unreadable } from './parts.js';
import { isSame } from './resource.js';

const MAX_CLUSTERS = 200;

export interface SortedCluster {
  /** What tells it from the others. Empty if there are none. */
  readonly name: string;
  /** All that it can be called by. */
  readonly title: string;
  readonly files: readonly string[];
  readonly parts: readonly Part[];
}

interface Branch {
  /** The units that were chosen over their rivals, the deployment first. */
  readonly chosen: readonly Unit[];
  readonly units: readonly Unit[];
}

const fileOf = ({ files }: Unit): string => files.at(-1) ?? '';
const isDeployment = ({ parts }: Unit): boolean => parts.some((part) => 'deployment' in part);

/** Of what kinds it has the main file. */
function kindsIn({ parts }: Unit): string[] {
  const definitions = partsWith(parts, 'definitions').map((part) => part.definitions);
  const hasQueues = definitions.some(({ queues }) => queues.length > 0);
  return [
    hasQueues && 'queues',
    !hasQueues && definitions.some(({ policies }) => policies.length > 0) && 'policies',
    partsWith(parts, 'conf').some(({ conf }) => conf.settings.size > 0) && 'settings',
    partsWith(parts, 'plugins').some(({ plugins }) => plugins.length > 0) && 'plugins',
  ].filter((each) => each !== false);
}

/**
 * Files that the user named, or that lie in a folder such as conf.d, are meant to be joined unless they have one name.
 * The export of a whole broker lists its vhosts, and a broker has only one.
 */
function claimsOf(unit: Unit): readonly string[] {
  const file = fileOf(unit);
  const isNumbered = dirname(file).endsWith('.d') || /^\d{1,3}-/.test(basename(file));
  const isExport = partsWith(unit.parts, 'definitions').some(
    ({ exportedAt, definitions }) => exportedAt && definitions.vhosts.length > 0,
  );
  const own = unit.isNamed || isNumbered ? [`the file ${basename(file)}`] : kindsIn(unit);
  return unit.claims ?? [...own, ...(isExport && !isNumbered ? ['an export'] : [])];
}

const contents = new WeakMap<object, string>();

function contentOf(unit: Pick<Unit, 'parts'>): string {
  const content =
    contents.get(unit) ??
    JSON.stringify(unit.parts, (key, value: unknown) =>
      ['at', 'exportedAt', 'file', 'line'].includes(key) ? undefined : value instanceof Map ? [...value] : value,
    );
  contents.set(unit, content);
  return content;
}

function rivalsAmong(units: readonly Unit[]): Unit[] | undefined {
  const claims = units.flatMap((unit) => [...new Set(claimsOf(unit))].map((claim) => ({ claim, unit })));
  return [...grouped(claims, ({ claim }) => claim).values()]
    .map((alike) => alike.map(({ unit }) => unit))
    .find((alike) => alike.length > 1 && new Set(alike.map(contentOf)).size > 1);
}

/** Each unit goes to the nearest of the heads that it fits, and to each of them if several are as near. */
function shareOut(
  heads: readonly Unit[],
  units: readonly Unit[],
  fits: (unit: Unit, head: Unit) => boolean,
): Map<Unit | undefined, Unit[]> {
  const shares = new Map<Unit | undefined, Unit[]>([...heads, undefined].map((head) => [head, []]));
  for (const unit of units) {
    const fitting = heads.filter((head) => fits(unit, head));
    const isForAll = unit.isNamed && unit.claims?.length === 0;
    const homes = isForAll ? [...heads, undefined] : nearest(fileOf(unit), fitting, fileOf);
    for (const home of homes.length > 0 ? homes : [undefined]) shares.get(home)?.push(unit);
  }
  return shares;
}

function* branchesOf({ chosen, units }: Branch): Generator<Branch> {
  const rivals = rivalsAmong(units);
  if (!rivals) return yield { chosen, units };
  const apart = new Set(rivals);
  const shares = shareOut(
    rivals,
    units.filter((each) => !apart.has(each)),
    () => true,
  );
  for (const rival of rivals) {
    const own = new Set([rival, ...(shares.get(rival) ?? [])]);
    yield* branchesOf({ chosen: [...chosen, rival], units: units.filter((each) => own.has(each)) });
  }
}

/** The deployments, and a stand-in for each RabbitmqCluster that resources name and that was not given. */
function headsOf(units: readonly Unit[]): Unit[] {
  const heads = units.filter(isDeployment);
  const placed = units.toSorted((a, b) => Number(!a.cluster?.namespace) - Number(!b.cluster?.namespace));
  const hasOther = heads.some(({ cluster }) => cluster);
  const cause =
    'this names a RabbitmqCluster that is not among the files, while another is: correct the name, or give that one too';
  for (const unit of placed) {
    const { cluster, files, resources } = unit;
    if (!cluster || heads.some((head) => head.cluster && isSame(head.cluster, cluster))) continue;
    const parts = hasOther ? [unreadable(resources?.[0]?.at ?? { file: fileOf(unit), line: 1 }, cause)] : [];
    heads.push({ files, cluster, name: [cluster.namespace, cluster.name].filter(Boolean).join('/'), parts });
  }
  return heads;
}

function fits(unit: Unit, head: Unit): boolean {
  if (unit.cluster) return head.cluster !== undefined && isSame(unit.cluster, head.cluster);
  const own = kindsIn(head);
  return !claimsOf(unit).some((claim) => own.includes(claim));
}

/** Which of two resources of one name takes effect depends on the order in which they are applied. */
function doubtsOfNamesakes(units: readonly Unit[]): Part[] {
  const cause = 'another resource of this kind has the same name, and only one takes effect: rename or remove one';
  const all = units.flatMap(({ resources = [] }) => resources);
  const others = [...grouped(all, ({ key }) => key).values()].flatMap(([first, ...rest]) =>
    rest.filter((each) => first && contentOf(each) !== contentOf(first)),
  );
  return [...new Set(others.map(({ at }) => at))].map((at) => unreadable(at, cause));
}

/** What is judged with a cluster, although the files do not show that it is on that one. */
function doubtsOfPlacement(head: Unit | undefined, units: readonly Unit[]): Part[] {
  const defining = units.filter(({ parts }) => parts.some((part) => 'definitions' in part));
  const namespaces = new Set(defining.flatMap(({ cluster }) => cluster?.namespace || []));
  const connections = new Set(defining.map(({ connection }) => JSON.stringify(connection)));
  const hasCluster = head !== undefined && (isDeployment(head) || head.cluster !== undefined);
  const hasResources = defining.some(({ cluster }) => cluster);
  const imported = partsWith(head?.parts ?? [], 'conf').flatMap(({ conf }) =>
    importedPaths(conf.settings).map(({ value }) => basename(value)),
  );
  return defining.flatMap((unit) => {
    const { connection, cluster, isNamed, resources } = unit;
    const cause =
      (connection &&
        (hasCluster || connections.size > 1) &&
        'a "connectionSecret" can lead to another broker than that of the other files: audit this by itself, or waive this if it is the same') ||
      (cluster?.namespace &&
        namespaces.size > 1 &&
        'resources look for this RabbitmqCluster in several namespaces, and it is in only one: give it its namespace') ||
      (hasResources &&
        !resources &&
        !isNamed &&
        !imported.includes(basename(fileOf(unit))) &&
        'nothing shows that these definitions are on the cluster that the resources name: name this file if they are');
    return cause ? unreadable(resources?.[0]?.at ?? { file: fileOf(unit), line: 1 }, cause) : [];
  });
}

/** Settings that lie beside a deployment could be those of nothing. They are judged with it, and cannot make it pass. */
function partsOf({ chosen: [head], units }: Branch): Part[] {
  const cause = 'nothing shows that the broker gets this file: mount it, or name it if the broker does get it';
  const isDeployed = head !== undefined && isDeployment(head);
  return [
    ...(head && !units.includes(head) ? head.parts : []),
    ...doubtsOfNamesakes(units),
    ...doubtsOfPlacement(head, units),
    ...units.flatMap((unit) => {
      const isStray =
        isDeployed && !unit.isNamed && kindsIn(unit).some((kind) => kind === 'settings' || kind === 'plugins');
      return isStray ? [...unit.parts, unreadable({ file: fileOf(unit), line: 1 }, cause)] : unit.parts;
    }),
  ];
}

/** The names do not depend on the working directory, so a scenario can keep one. */
function namesOf(branches: readonly Branch[]): { name: string; title: string }[] {
  const files = branches.flatMap(({ chosen, units }) => [...chosen, ...units].map((each) => resolve(fileOf(each))));
  let root = dirname(files[0] ?? '');
  while (root !== dirname(root) && !files.every((file) => file.startsWith(root + sep))) root = dirname(root);
  const labelsOf = (units: readonly Unit[]): string[] => [
    ...new Set(units.flatMap((each) => [relative(root, fileOf(each)).replaceAll(sep, '/'), each.name || []].flat())),
  ];
  const labels = branches.map(({ chosen, units }) => labelsOf(chosen.length > 0 ? chosen : units.slice(0, 1)));
  const counts = new Map<string, number>();
  return labels.map((own) => {
    const telling = own.filter((label) => !labels.every((other) => other.includes(label)));
    const name = (telling.length > 0 || labels.length === 1 ? telling : own).join(':');
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return { name: count > 1 ? `${name}:${count}` : name, title: [basename(root), ...own].join(':') };
  });
}

/** Always at least one. What could not be read at all may be of any cluster, so each has it, unless it is a project. */
export function sortIntoClusters(all: readonly Unit[]): SortedCluster[] {
  const isUnread = ({ parts }: Unit): boolean => parts.every((part) => 'unreadable' in part);
  const [unread, read] = [all.filter(isUnread), all.filter((each) => !isUnread(each))];
  const heads = headsOf(read);
  const branches: Branch[] = [];
  for (const [head, units] of shareOut(
    heads,
    read.filter((each) => !isDeployment(each)),
    fits,
  )) {
    if (!head && heads.length > 0 && units.every((each) => each.isNamed && each.claims?.length === 0)) continue;
    for (const branch of branchesOf({ chosen: head ? [head] : [], units })) {
      if (branches.push(branch) > MAX_CLUSTERS)
        throw new UsageError(`these files describe more than the limit of ${MAX_CLUSTERS} clusters: give fewer`);
    }
  }
  const folderOf = (unit: Unit | undefined): string => `${dirname(unit ? fileOf(unit) : '')}/-`;
  const homes = unread.map((unit) => ({
    unit,
    among: unit.isProject
      ? nearest(folderOf(unit), branches, (each) => folderOf(each.chosen[0] ?? each.units[0]))
      : branches,
  }));
  return namesOf(branches).map((names, index) => {
    const branch = branches[index] as Branch;
    return {
      ...names,
      files: [...branch.chosen, ...branch.units].flatMap(({ files }) => files),
      parts: [
        ...new Set([
          ...partsOf(branch),
          ...homes.flatMap(({ unit, among }) => (among.includes(branch) ? unit.parts : [])),
        ]),
      ],
    };
  });
}
