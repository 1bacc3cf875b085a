// A StatefulSet, a Deployment or a Job that has the broker's image, with the ConfigMaps and Secrets that it mounts.
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { grouped } from '../../base/grouped.js';
import { type Place, placeName } from '../../base/place.js';
import { markOf, type SourceText } from '../../base/read/text.js';
import { type Field, heldAt } from '../../base/read/yaml.js';
import { ACCESS_KINDS, type ApiClient, doubtOfAccess } from './api-access.js';
import {
  ALONE,
  BEARING_VARIABLE,
  type BrokerNode,
  CHANGING,
  type Container,
  isWithin,
  type Mount,
  type MountedFile,
  mountOver,
  NODE_VARIABLE,
  NOT_JOINED,
  readBroker,
  readJob,
  roleOf,
  settingsIn,
  tidyPath,
} from './container.js';
import { doubtsOfCookie } from './cookie.js';
import { doubtsOfHooks, READ_ONLY, SHARED_FOLDER } from './harmless.js';
import { isBrokerImage, isPlainlyBroker, isProxyImage, mayBeBrokerImage } from './images.js';
import { podLabelsOf } from './labels.js';
import { nearest } from './nearness.js';
import { doubtOfPolicies, peerPortsOf } from './network-policies.js';
import {
  CAUSES,
  MAX_AUDITED_NODES,
  type Part,
  type ReadContext,
  type ResourceName,
  type Stated,
  unreadable,
} from './parts.js';
import {
  apiClientOf,
  changesByContainer,
  commandOf,
  containersIn,
  doubtOfNames,
  doubtsOfClaims,
  doubtsOfPod,
  doubtsOfServiceType,
  doubtsOfSurge,
  doubtsOfTemplates,
  doubtsOfWriters,
  LASTING_VOLUMES,
  MACHINE,
} from './pod-surroundings.js';

/** The kinds of volume that end with their pod. */
const FLEETING_VOLUMES = ['emptyDir', 'ephemeral', 'configMap', 'secret', 'projected', 'downwardAPI'];
const WORKLOADS = ['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Pod'];
const NO_VALUE =
  'this comes from a label, or from a ConfigMap or a Secret that was not given once: give the one that it gets';
const ELSEWHERE =
  'the files have this ConfigMap or Secret only in another namespace, where the pod cannot get it: move it';
const WRITER =
  'this container writes files of the broker, and the lab does not read how: if it copies each file that it mounts, unchanged, to the very path where the broker reads it, waive this';
const BY_COPIES = 'not shown: it rests on files that another container writes';
const NO_KEY = 'the ConfigMap or Secret has no such key, so the container does not start: correct the key';
const ONE_CLAIM =
  'several pods keep their data on one claim, which few volumes allow and which is lost for all at once: use "volumeClaimTemplates", or waive this';
const MISCOUNTED = 'the settings list another number of peers than it has replicas';
const MISSING = 'this names a ConfigMap or a Secret that was not given, or was given twice: give the one that it gets';

export function nameOf(resource: Field): ResourceName {
  const metadata = resource.get('metadata');
  return { name: metadata.get('name').text() ?? '', namespace: metadata.get('namespace').text() };
}

/** A resource with no namespace goes into the one that it is applied to. */
export function isSame(a: ResourceName, b: ResourceName): boolean {
  return a.name === b.name && (a.namespace === b.namespace || !a.namespace || !b.namespace);
}

/** The files in a ConfigMap or a Secret. */
export function filesIn(resource: Field): Map<string, SourceText> {
  const isSecret = resource.get('kind').value === 'Secret';
  const files = new Map<string, SourceText>();
  for (const key of ['data', 'binaryData', 'stringData']) {
    const isEncoded = key === 'binaryData' || (isSecret && key === 'data');
    for (const [name, field] of resource.get(key).entries()) {
      if (typeof field.value !== 'string') continue;
      const bytes = isEncoded ? Buffer.from(field.value, 'base64') : Buffer.from(field.value.slice(0, 1));
      const text = isEncoded ? heldAt(field.at, legacyHookDecode(bytes)) : field.embedded();
      files.set(name, { ...text, name, ...markOf(bytes) });
    }
  }
  return files;
}

/** The resources among the files that a workload can name. */
export class Stores {
  readonly used = new Set<Field>();
  /** PersistentVolumes and StorageClasses. */
  readonly storage: readonly Field[];
  readonly workloads: readonly Field[];
  readonly #byName: Map<string, Field[]>;
  readonly #access: readonly Field[];
  readonly #policies: readonly Field[];

  constructor(all: readonly Field[]) {
    const core = all.filter((each) => each.get('apiVersion').value === 'v1');
    this.#byName = grouped(core, (each) => `${each.get('kind').value} ${nameOf(each).name}`);
    this.#access = all.filter((each) => ACCESS_KINDS.test(String(each.get('kind').value)));
    this.storage = all.filter((each) => /^(PersistentVolume|StorageClass)$/.test(String(each.get('kind').value)));
    this.#policies = all.filter((each) => each.get('kind').value === 'NetworkPolicy');
    this.workloads = all.filter((each) => Array.isArray(podOf(each).get('volumes').value));
  }

  /** Several, if they are equally near to the workload. */
  named(kind: string, name: Field, user: Field): Field[] {
    const wanted = { ...nameOf(user), name: name.text() ?? '' };
    const alike = (this.#byName.get(`${kind} ${wanted.name}`) ?? []).filter((each) => isSame(nameOf(each), wanted));
    const found = nearest(user.at.file, alike, ({ at }) => at.file);
    if (found.length === 1) this.used.add(found[0] as Field);
    return found;
  }

  doubtOfAccess(client: ApiClient, user: Field): string | undefined {
    return doubtOfAccess(client, (kind, fits) => {
      const alike = this.#access.filter((each) => each.get('kind').value === kind && fits(each));
      const found = nearest(user.at.file, alike, ({ at }) => at.file);
      for (const each of found) this.used.add(each);
      return found;
    });
  }

  /** An account is often made apart from the workload, so one that is missing is no doubt. */
  notesOnAccount(pod: Field, user: Field): Part[] {
    const account = pod.get(pod.has('serviceAccountName') ? 'serviceAccountName' : 'serviceAccount');
    const name = account.text() || 'default';
    const isIt = (each: Field): boolean =>
      each.get('kind').value === 'ServiceAccount' && isSame(nameOf(each), { ...nameOf(user), name });
    if (name === 'default' || this.#access.some(isIt)) return [];
    return [
      {
        note: `The ServiceAccount at ${placeName(account.at)} is not among the files. It is assumed to exist, since no pod is made without it.`,
      },
    ];
  }

  doubtOfNetwork(user: Field, ports: readonly number[], asksApi: boolean): string | undefined {
    const own = nameOf(user);
    const beside = this.#policies.filter((each) => isSame({ ...nameOf(each), name: own.name }, own));
    const namesakes = [...grouped(beside, (each) => nameOf(each).name).values()];
    const found = namesakes.flatMap((alike) => nearest(user.at.file, alike, ({ at }) => at.file));
    for (const each of found) this.used.add(each);
    return doubtOfPolicies(found, { labels: podLabelsOf(user), namespace: own.namespace }, ports, asksApi);
  }

  /** One that is not among the files may be made apart. One that is there, in another namespace, is likely misplaced. */
  isElsewhere(kind: string, name: Field, user: Field): boolean {
    return this.#byName.has(`${kind} ${name.text()}`) && this.named(kind, name, user).length === 0;
  }

  find(kind: 'ConfigMap' | 'Secret', name: Field, user: Field): Map<string, SourceText> | undefined {
    const [found, other] = this.named(kind, name, user);
    return found && !other ? filesIn(found) : undefined;
  }
}

export function podOf(resource: Field): Field {
  const spec = resource.get('spec');
  const templates = [spec.get('template', 'spec'), spec.get('jobTemplate', 'spec', 'template', 'spec')];
  return templates.find(({ isSet }) => isSet) ?? spec;
}

/** Kubernetes fills in only the variables that come before, and leaves any other as it is written. */
function expanded(text: string, variables: Container['variables']): string | undefined {
  let isKnown = true;
  const value = text.replace(/\$\(([\w.-]+)\)/g, (whole, name: string) => {
    if (variables.has(name) && variables.get(name)?.value === undefined) isKnown = false;
    return variables.get(name)?.value ?? whole;
  });
  return isKnown ? value : undefined;
}

export class Pod {
  readonly open: Part[] = [];

  constructor(
    private readonly workload: Field,
    private readonly stores: Stores,
    private readonly ordinal = 0,
    readonly spec: Field = podOf(workload),
  ) {}

  get #name(): string {
    const isStable = ['StatefulSet', 'Pod'].includes(String(this.workload.get('kind').value));
    return isStable ? `${nameOf(this.workload).name}-${this.ordinal}` : CHANGING;
  }

  #find(kind: 'ConfigMap' | 'Secret', name: Field): Map<string, SourceText> | undefined {
    if (this.stores.isElsewhere(kind, name, this.workload)) this.open.push(unreadable(name.at, ELSEWHERE));
    return this.stores.find(kind, name, this.workload);
  }

  /** By their paths in the volume. Undefined if some are not known. */
  #filesOf(volume: Field): [string, SourceText][] | undefined {
    const sources = volume.has('projected') ? volume.get('projected', 'sources').items() : [volume];
    const files: [string, SourceText][] = [];
    for (const source of sources.filter((each) => each.has('configMap', 'secret'))) {
      const kind = source.has('secret') ? 'Secret' : 'ConfigMap';
      const reference = source.get(kind === 'Secret' ? 'secret' : 'configMap');
      const all = this.#find(kind, reference.get(reference.has('secretName') ? 'secretName' : 'name'));
      if (!all) return undefined;
      const items = reference.get('items').items();
      if (items.length === 0) files.push(...all);
      for (const item of items) {
        const file = all.get(item.get('key').text() ?? '');
        if (file) files.push([item.get('path').text() ?? '', file]);
        else if (reference.get('optional').value !== true) this.open.push(unreadable(item.at, NO_KEY));
      }
    }
    return files;
  }

  #mount(mount: Field, variables: Container['variables'] = new Map()): Mount {
    const { at } = mount;
    const subPath = mount.get('subPath').text() || expanded(mount.get('subPathExpr').text() ?? '', variables);
    const isPathOpen = subPath === undefined || /\$\(|\[/.test(subPath) || subPath.includes(MACHINE);
    const name = mount.get('name').value;
    const target = tidyPath(mount.get('mountPath').text() ?? '');
    const claims = this.workload.get('spec', 'volumeClaimTemplates').items();
    // A claim displaces a volume of its name.
    const claim = claims.find((each) => each.get('metadata', 'name').value === name);
    const volume = claim
      ? undefined
      : this.spec
          .get('volumes')
          .items()
          .find((each) => each.get('name').value === name);
    // A volume that names no source is an emptyDir.
    if (volume?.entries().length === 1)
      return { at: volume.at, target, isKept: false, files: () => this.#copied(mount, target) };
    if (!volume?.has(...FLEETING_VOLUMES)) {
      const files = (): Part =>
        unreadable(at, 'the lab cannot see the files of this volume: name them, and waive this');
      if (subPath?.includes(CHANGING)) return { at, target, isKept: false, files };
      const doubt =
        ((mount.get('readOnly').value === true || volume?.get('persistentVolumeClaim', 'readOnly').value === true) &&
          READ_ONLY) ||
        (isPathOpen && 'the lab cannot tell whether this "subPathExpr" stays the same: if it does, waive this') ||
        (volume &&
          !volume.has(...LASTING_VOLUMES) &&
          'the lab does not know this kind of volume: if it outlives the pod, waive this');
      return {
        at: (claim ?? volume ?? mount).at,
        target,
        isKept: (claim ?? volume) !== undefined && !volume?.has('csi'),
        source: `${name}/${subPath ?? ''}`,
        doubt: doubt || undefined,
        files,
      };
    }
    if (volume.has('emptyDir', 'ephemeral'))
      return { at: volume.at, target, isKept: false, files: () => this.#copied(mount, target) };
    const inside = tidyPath(`/${subPath ?? ''}`);
    if (mount.get('subPathExpr').isSet)
      return {
        at,
        target,
        isKept: false,
        files: () => unreadable(at, 'a variable chooses these files: use "subPath"'),
      };
    const files = this.#filesOf(volume)?.flatMap(([path, source]): MountedFile[] =>
      isWithin(`/${path}`, inside) ? [{ path: posix.join(target, posix.relative(inside, `/${path}`)), source }] : [],
    );
    const isWorthReading = files !== undefined || /\.conf$|definitions/.test(target);
    return { at, target, isKept: false, isWorthReading, files: () => files ?? unreadable(at, MISSING) };
  }

  /** What an init container may put into an empty volume. Its script is not read, so this can fail and cannot pass. */
  #copied(mount: Field, target: string): MountedFile[] {
    const folder = mount.get('subPath').text();
    const mayWrite = (container: Field): boolean => {
      const mounts = container.get('volumeMounts').items();
      const alike = mounts.filter((each) => each.get('name').value === mount.get('name').value);
      if (alike.length === 0 || mounts.some(({ value }) => value === mount.value)) return false;
      // Bitnami's chart has one volume for many folders, and its entry point fills this one itself.
      if (target === '/opt/bitnami/rabbitmq/etc/rabbitmq' && folder)
        return JSON.stringify(container.value).includes(folder);
      return alike.some((each) => each.get('readOnly').value !== true);
    };
    const writers = containersIn(this.spec).filter(mayWrite);
    return writers.flatMap((writer) => {
      this.open.push(unreadable(writer.at, WRITER));
      const others = writer
        .get('volumeMounts')
        .items()
        .map((each) => this.#mount(each));
      return others.flatMap(({ isWorthReading, files }) => {
        const found = isWorthReading ? files() : [];
        return 'length' in found
          ? found.map(({ path, source }) => ({
              path: posix.join(target, posix.basename(path)),
              source,
              isCopy: true as const,
            }))
          : [];
      });
    });
  }

  #valueFrom(from: Field, name: string): string | undefined {
    const path = from.get('fieldRef', 'fieldPath').text();
    if (/nodeName|hostIP/.test(path ?? '')) return MACHINE;
    // A label or an annotation can change with each revision.
    if (path?.includes('[')) return undefined;
    if (path !== undefined) return path === 'metadata.name' ? this.#name : /podIP|uid/.test(path) ? CHANGING : path;
    const reference = from.get(from.has('secretKeyRef') ? 'secretKeyRef' : 'configMapKeyRef');
    const files = this.#find(from.has('secretKeyRef') ? 'Secret' : 'ConfigMap', reference.get('name'));
    const value = files?.get(reference.get('key').text() ?? '')?.text.trim();
    const isOptional = reference.get('optional').value === true;
    if (files && value === undefined && !isOptional) this.open.push(unreadable(reference.at, NO_KEY));
    // A cookie is often kept out of the files. But a Secret that is among them and lacks the key gives none,
    // and without an optional one the pod starts all the same.
    const mayLack = files !== undefined || isOptional;
    return value ?? (mayLack && name.includes('COOKIE') ? '' : undefined);
  }

  mounts(container: Field, variables?: Container['variables']): Mount[] {
    return container
      .get('volumeMounts')
      .items()
      .map((each) => this.#mount(each, variables));
  }

  container(field: Field): Container {
    const all = new Map<string, Stated<string | undefined>>();
    let mayHaveOtherVariables = false;
    for (const from of field.get('envFrom').items()) {
      const [kind, key] = from.has('secretRef')
        ? (['Secret', 'secretRef'] as const)
        : (['ConfigMap', 'configMapRef'] as const);
      const files = this.#find(kind, from.get(key, 'name'));
      if (!files) this.open.push(unreadable(from.at, MISSING));
      mayHaveOtherVariables ||= !files;
      for (const [name, { text }] of files ?? [])
        all.set(`${from.get('prefix').text() ?? ''}${name}`, { value: text.trim(), at: from.at });
    }
    for (const each of field.get('env').items()) {
      const value = each.has('valueFrom')
        ? this.#valueFrom(each.get('valueFrom'), each.get('name').text() ?? '')
        : expanded(each.get('value').text() ?? '', all);
      all.set(each.get('name').text() ?? '', { value, at: each.at });
    }
    const variables = new Map([...all].filter(([name]) => BEARING_VARIABLE.test(name)));
    for (const { value, at } of variables.values()) if (value === undefined) this.open.push(unreadable(at, NO_VALUE));
    for (const [name, { value, at }] of variables) {
      if (!value?.includes('$(')) continue;
      this.open.push(
        unreadable(
          at,
          'this has a variable that is not defined before it, and so stays as it is written: define it first',
        ),
      );
      variables.set(name, { value: undefined, at });
    }
    const [hostname, hostNetwork] = [this.spec.get('hostname'), this.spec.get('hostNetwork')];
    // A StatefulSet gives each pod its name as its host name, whatever the template says.
    const own =
      hostname.isSet && this.workload.get('kind').value !== 'StatefulSet'
        ? { value: hostname.text(), at: hostname.at }
        : { value: this.#name, at: this.workload.at };
    return {
      at: this.workload.at,
      image: { value: field.get('image').text() ?? '', at: field.get('image').at },
      variables,
      environment: all,
      mounts: this.mounts(field, all),
      command: commandOf(field),
      hostname: hostNetwork.value === true ? { value: MACHINE, at: hostNetwork.at } : own,
      mayHaveOtherVariables,
      mayHaveOtherMounts: false,
    };
  }

  /** Whether each pod has the same value. One that is not known comes from a Secret or a ConfigMap. */
  #isCommon(value: string | undefined): boolean {
    return value !== '' && ![CHANGING, MACHINE, this.#name].some((each) => value?.includes(each));
  }

  /** The volume that a container has at a path, and the path in that volume. */
  #locate(container: Field, path: string): { name: unknown; path: string } | undefined {
    const mounts = container
      .get('volumeMounts')
      .items()
      .map((field) => ({ field, target: tidyPath(field.get('mountPath').text() ?? '') }));
    const { field, target = '' } = mountOver(path, mounts) ?? {};
    const inside = field?.get('subPath').text() ?? field?.get('subPathExpr').text() ?? '';
    return field && { name: field.get('name').value, path: posix.join('/', inside, path.slice(target.length)) };
  }

  /** Whether a Secret or a ConfigMap gives the container this cookie file. One that is not among the files is taken to. */
  #isGiven(container: Field, path: string): boolean {
    const place = this.#locate(container, path);
    const volume = this.spec
      .get('volumes')
      .items()
      .find((each) => each.get('name').value === place?.name);
    if (!place || !volume?.has('secret', 'configMap', 'projected')) return false;
    const texts = this.#filesOf(volume)?.flatMap(([name, { text }]) => (`/${name}` === place.path ? text : []));
    for (const text of texts ?? []) this.open.push(...doubtsOfCookie(text, volume.at));
    return texts?.some((text) => text.trim() !== '') ?? !JSON.stringify(volume.value).includes('"optional":true');
  }

  /** Erlang refuses a file that a Secret mounts, which is root's or open to a group. So an init container must write it. */
  sharesCookie(broker: Field, { cookie }: BrokerNode): boolean {
    if (cookie.from === 'variable') return this.#isCommon(cookie.value);
    if (cookie.from === 'named file') return this.#isGiven(broker, cookie.path);
    const wanted = this.#locate(broker, cookie.path);
    const writes = (writer: Field): boolean => {
      const script = (commandOf(writer)?.value ?? '').replace(/["']/g, '');
      const isWanted = (path = ''): boolean => isDeepStrictEqual(this.#locate(writer, path), wanted);
      const copies = [...script.matchAll(/\b(?:cp|cat) +(?:-\w+ +)*(\/\S+) +(?:> *)?(\/[^\s;&|]+)/g)];
      const echoes = [...script.matchAll(/\b(?:echo(?: +-n)?|printf(?: +%s)?) +\$[{(]?(\w+)[})]? *> *(\/[^\s;&|]+)/g)];
      const isSet = (name = ''): boolean => {
        const own = new Pod(this.workload, this.stores);
        const variable = own.container(writer).environment.get(name);
        this.open.push(...own.open.filter((part) => 'unreadable' in part && part.unreadable.cause === ELSEWHERE));
        if (variable) this.open.push(...doubtsOfCookie(variable.value?.replaceAll(CHANGING, ''), variable.at));
        return variable !== undefined && this.#isCommon(variable.value);
      };
      return (
        copies.some(([, from = '', to]) => isWanted(to) && this.#isGiven(writer, from)) ||
        echoes.some(([, name, to]) => isWanted(to) && isSet(name))
      );
    };
    return wanted !== undefined && this.spec.get('initContainers').items().some(writes);
  }
}

function hasOwnSign(container: Field): boolean {
  const text = JSON.stringify(container.value);
  return (
    container.get('name').value === 'rabbitmq' ||
    NODE_VARIABLE.test(text) ||
    /\/(var\/lib|etc|bitnami)\/rabbitmq/.test(text)
  );
}

function listens(container: Field): boolean {
  return container
    .get('ports')
    .items()
    .some((port) => port.get('containerPort').value === 5672);
}

/** What is kept only while the pod stays on its machine. */
function boundToMachine(pod: Field, { name, data, keeps = {} }: BrokerNode): Part[] {
  const paths = pod
    .get('volumes')
    .items()
    .filter((each) => each.has('hostPath'));
  const isOnPath = paths.some(({ at }) => isDeepStrictEqual(at, keeps.storage));
  const bound = [
    ['a hostPath', isOnPath && keeps.storage],
    ['a folder that is named after the machine', data.some(({ folder }) => folder.includes(MACHINE)) && keeps.storage],
    ["a name that is the machine's", name?.includes(MACHINE) && keeps.hostname],
  ] as const;
  return bound.flatMap(([what, at]) =>
    at ? unreadable(at, `${what} is kept only while the pod stays on its machine: if it must, waive this`) : [],
  );
}

/** What else can write to the broker's data, or may not keep it. */
function doubtsOfData(workload: Field, broker: Field, { data }: BrokerNode, stores: Stores): Part[] {
  const pod = podOf(workload);
  const names = data.map(({ mount }) => mount.source?.split('/')[0]);
  const isData = (name: Field): boolean => names.includes(name.text());
  const templates = workload
    .get('spec', 'volumeClaimTemplates')
    .items()
    .filter((each) => isData(each.get('metadata', 'name')));
  const claims = pod
    .get('volumes')
    .items()
    .filter((each) => isData(each.get('name')))
    .flatMap((each) => stores.named('PersistentVolumeClaim', each.get('persistentVolumeClaim', 'claimName'), workload));
  const claimOf = (volume: Field): string | undefined => volume.get('persistentVolumeClaim', 'claimName').text();
  const named = pod
    .get('volumes')
    .items()
    .filter((each) => isData(each.get('name')))
    .map(claimOf);
  const made = templates.map((each) => `${nameOf(each).name}-${nameOf(workload).name}-`);
  const isDataClaim = (name?: string): boolean =>
    name !== undefined && (named.includes(name) || made.includes(name.replace(/\d+$/, '')));
  /** Another workload, such as a CronJob, that mounts the broker's claim. One of its name is of another environment. */
  const doubtsOfOutsider = (other: Field): Part[] => {
    const isBeside = isSame({ ...nameOf(other), name: nameOf(workload).name }, nameOf(workload));
    if (
      !isBeside ||
      (nameOf(other).name === nameOf(workload).name && other.get('kind').value === workload.get('kind').value)
    )
      return [];
    const volumes = podOf(other)
      .get('volumes')
      .items()
      .filter((each) => isDataClaim(claimOf(each)) && each.get('persistentVolumeClaim', 'readOnly').value !== true);
    return volumes.length > 0
      ? doubtsOfWriters(
          containersIn(podOf(other)),
          volumes.map((each) => each.get('name').value),
        )
      : [];
  };
  const isOwn = ({ folder, mount }: BrokerNode['data'][number]): boolean =>
    templates.some((each) => mount.source?.startsWith(`${nameOf(each).name}/`)) ||
    [CHANGING, MACHINE, `${nameOf(workload).name}-0`].some((each) => `${mount.source}${folder}`.includes(each));
  const isSeveral = Number(workload.get('spec', 'replicas').value) > 1;
  const shared = isSeveral ? data.filter((each) => !isOwn(each)) : [];
  const onOneClaim = pod
    .get('volumes')
    .items()
    .filter((each) => claimOf(each) && data.some(({ mount }) => isDeepStrictEqual(mount.at, each.at)));
  const others = containersIn(pod).filter(({ value }) => value !== broker.value);
  return [
    ...doubtsOfHooks(broker),
    ...doubtsOfWriters(others, names),
    ...stores.workloads.filter((each) => each !== workload).flatMap(doubtsOfOutsider),
    ...doubtsOfClaims([...templates, ...claims], stores.storage),
    ...(data.every(isOwn) ? [] : doubtsOfSurge(workload)),
    ...shared.map(({ mount }) => unreadable(mount.at, SHARED_FOLDER)),
    ...(isSeveral && shared.length === 0 ? onOneClaim.map(({ at }) => unreadable(at, ONE_CLAIM)) : []),
  ];
}

export function readWorkload(resource: Field, stores: Stores, context: ReadContext): Part[] {
  const pod = new Pod(resource, stores);
  const kind = String(resource.get('kind').value);
  const imageOf = (container: Field): string => container.get('image').text() ?? '';
  const isServing = (each: Field): boolean =>
    listens(each) && /rabbit|rmq/i.test(JSON.stringify([each.value, nameOf(resource).name]));
  const containers = pod.spec
    .get('containers')
    .items()
    .filter((each) => mayBeBrokerImage(imageOf(each)) || (isServing(each) && !isProxyImage(imageOf(each))));
  const field = containers.find((each) => {
    const role = roleOf(commandOf(each));
    if (kind.endsWith('Job') || role === 'job' || isProxyImage(imageOf(each))) return false;
    // A balancer has the broker's port too, and may be named after it.
    if (!isPlainlyBroker(imageOf(each)) && kind !== 'StatefulSet' && !hasOwnSign(each)) return false;
    return listens(each) || (isBrokerImage(imageOf(each)) && (role === 'broker' || kind === 'StatefulSet'));
  });
  const jobs = containers.flatMap((each) => {
    if (each === field) return [];
    const isSecond = field !== undefined && roleOf(commandOf(each)) === 'broker';
    const isTool = roleOf(commandOf(each)) !== 'broker' || isPlainlyBroker(imageOf(each));
    if (isBrokerImage(imageOf(each)) && isTool && !isSecond) return readJob(pod.container(each), context);
    return unreadable(each.at, 'the lab cannot tell whether this container is a broker: if it is none, waive this');
  });
  const others = containersIn(pod.spec).filter((each) => !containers.some(({ value }) => value === each.value));
  if (!field) return [...jobs, ...others.flatMap(changesByContainer)];
  // How long a pod's name lasts is up to what makes the pod.
  if (!WORKLOADS.includes(kind))
    return [unreadable(resource.at, 'the lab does not know this kind of workload: check its "kind"')];

  const node = readBroker(pod.container(field), context);
  // This reads the init containers, and so comes before the pod's doubts are taken.
  const sharesCookie = pod.sharesCookie(field, node);
  const ofData = doubtsOfData(resource, field, node, stores);
  const ofMachine = boundToMachine(pod.spec, node);
  const parts = [
    ...node.parts,
    ...pod.open,
    ...ofMachine,
    ...jobs,
    ...ofData,
    ...doubtsOfPod({ kind, spec: resource.get('spec'), pod: pod.spec, brokers: [field], others }),
  ];
  const replicas = resource.get('spec', 'replicas');
  const count = replicas.count(MAX_AUDITED_NODES) ?? 1;
  parts.push(
    ...doubtsOfTemplates(resource.get('spec', 'volumeClaimTemplates').items(), count),
    ...stores.notesOnAccount(pod.spec, resource),
  );
  const joining = node.discovery ?? node.peers;
  const isExact = !parts.some((part) => 'unreadable' in part && !part.unreadable.lacks);
  const isApart = !joining && isExact;
  const services = stores.named('Service', resource.get('spec', 'serviceName'), resource);
  const names = Array.from({ length: count }, (_, ordinal) =>
    node.nameIn(new Pod(resource, stores, ordinal).container(field)),
  );
  const client = apiClientOf(resource, pod.spec, node);
  const doubt =
    (count === 0 && 'this is scaled to nothing') ||
    (kind === 'DaemonSet' && 'a DaemonSet has a pod on each machine') ||
    (count === 1 && node.peers && node.peers.value.length !== 1 && MISCOUNTED) ||
    (!joining && !isExact && count > 1 && CAUSES.unjoined);
  const apart = joining
    ? (node.peers && node.peers.value.length !== count && MISCOUNTED) ||
      (node.discovery && node.discovery.value !== 'k8s' && 'the lab cannot tell which peers this discovery finds') ||
      (!sharesCookie && 'nothing shows that the pods share an Erlang cookie, without which they do not join') ||
      doubtOfNames(resource, pod.spec, node, services, names) ||
      (client && stores.doubtOfAccess(client, resource)) ||
      stores.doubtOfNetwork(
        resource,
        peerPortsOf(settingsIn(node.parts), pod.container(field).environment),
        client !== undefined,
      )
    : NOT_JOINED;
  const isCopied = pod.open.some((part) => 'unreadable' in part && part.unreadable.cause === WRITER);
  const way = node.discovery ? 'by peer discovery' : 'by a list of peers';
  const how = joining ? (isCopied ? BY_COPIES : way) : ALONE;
  const { rabbitmq, volatile, renamed } = node;
  const isBound = (at: Place | undefined): boolean =>
    ofMachine.some((part) => 'unreadable' in part && part.unreadable.at === at);
  const keeps = {
    storage: ofData.length > 0 || isBound(node.keeps?.storage) ? undefined : node.keeps?.storage,
    hostname: isBound(node.keeps?.hostname) ? undefined : node.keeps?.hostname,
  };
  return [
    {
      deployment: {
        ...{ at: resource.at, kind: `a ${kind}`, rabbitmq, keeps, volatile, renamed },
        nodes: count === 0 ? undefined : { value: isApart ? 1 : count, at: replicas.at },
        doubtOfJoining: apart ? { value: apart, at: replicas.at } : undefined,
        clustering: joining || isApart ? { value: how, at: (joining ?? resource).at } : undefined,
      },
    },
    ...parts,
    ...services.flatMap(doubtsOfServiceType),
    ...(doubt ? [unreadable(replicas.at, `${doubt}: give --nodes`, { lacks: 'nodes' })] : []),
    ...(isApart && count > 1 ? [unreadable(replicas.at, CAUSES.lone, { lacks: 'nodes' })] : []),
  ];
}
