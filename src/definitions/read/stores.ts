// Finds the resources that a workload names, such as its ConfigMaps, claims and roles.
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { grouped } from '../../base/grouped.js';
import { placeName } from '../../base/place.js';
import { markOf, type SourceText } from '../../base/read/text.js';
import { type Field, heldAt } from '../../base/read/yaml.js';
import { ACCESS_KINDS, type ApiClient, doubtOfAccess } from './api-access.js';
import { doubtsOfSelected } from './false-peers.js';
import { podLabelsOf } from './labels.js';
import { nearest } from './nearness.js';
import { doubtOfPolicies } from './network-policies.js';
import type { Part } from './parts.js';
import { isSame, nameOf, podOf } from './resource.js';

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
  readonly #claims: readonly Field[];
  readonly #access: readonly Field[];
  readonly #policies: readonly Field[];

  constructor(private readonly all: readonly Field[]) {
    const core = all.filter((each) => each.get('apiVersion').value === 'v1');
    this.#byName = grouped(core, (each) => `${each.get('kind').value} ${nameOf(each).name}`);
    this.#claims = core.filter((each) => each.get('kind').value === 'PersistentVolumeClaim');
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

  /** `name` is the Service whose endpoints peer discovery asks for. One that is nearer to a workload is of its environment. */
  doubtsOfEndpoints(name: string | undefined, user: Field): Part[] {
    const wanted = { ...nameOf(user), name: name ?? '' };
    const alike = (this.#byName.get(`Service ${name}`) ?? []).filter((each) => isSame(nameOf(each), wanted));
    const nearTo = (workload: Field): Field[] => nearest(workload.at.file, alike, ({ at }) => at.file);
    return nearTo(user).flatMap((service) => {
      const beside = alike.length === 1 ? this.all : this.all.filter((each) => nearTo(each).includes(service));
      return doubtsOfSelected(service.get('spec', 'selector').table(), user, beside);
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

  /** Whether the files have a claim that no workload names. */
  hasSpareClaim(): boolean {
    const volumes = this.workloads.flatMap((each) => podOf(each).get('volumes').items());
    const named = new Set(volumes.map((each) => each.get('persistentVolumeClaim', 'claimName').text()));
    return this.#claims.some((each) => !named.has(nameOf(each).name));
  }

  find(kind: 'ConfigMap' | 'Secret', name: Field, user: Field): Map<string, SourceText> | undefined {
    const [found, other] = this.named(kind, name, user);
    return found && !other ? filesIn(found) : undefined;
  }
}
