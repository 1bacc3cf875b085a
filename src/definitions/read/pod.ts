// What Kubernetes gives the containers of one pod: their variables, mounts and host name.

import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { SourceText } from '../../base/read/text.js';
import type { Field } from '../../base/read/yaml.js';
import type { BrokerNode } from './broker-node.js';
import { CHANGING, type Container, isWithin, type Mount, type MountedFile, mountOver, tidyPath } from './container.js';
import { doubtsOfCookie } from './cookie.js';
import { LASTING_VOLUMES } from './fields/pods.js';
import { READ_ONLY } from './harmless.js';
import { type Part, type Stated, unreadable } from './parts.js';
import { commandOf, containersIn, MACHINE } from './pod-surroundings.js';
import { nameOf, podOf } from './resource.js';
import type { Stores } from './stores.js';
import { BEARING_VARIABLE } from './variables.js';

/** The kinds of volume that end with their pod. */
const FLEETING_VOLUMES = ['emptyDir', 'ephemeral', 'configMap', 'secret', 'projected', 'downwardAPI'];
const NO_VALUE =
  'this comes from a label, or from a ConfigMap or a Secret that was not given once: give the one that it gets';
const ELSEWHERE =
  'the files have this ConfigMap or Secret only in another namespace, where the pod cannot get it: move it';
export const WRITER =
  'this container writes files of the broker, and the lab does not read how: if it copies each file that it mounts, unchanged, to the very path where the broker reads it, waive this';
const NO_KEY = 'the ConfigMap or Secret has no such key, so the container does not start: correct the key';
const MISSING = 'this names a ConfigMap or a Secret that was not given, or was given twice: give the one that it gets';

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
