// A container as Compose or Kubernetes starts it, and the folders that each image has in it.
import { posix } from 'node:path';
import type { Place } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import type { Part, Stated } from './parts.js';

/** Stands for a host name or an address that each new container gets anew. */
export const CHANGING = '\0';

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
  /** Docker fills an empty volume with what the image has there. One that is made apart may not be empty. */
  readonly copiesImage?: 'surely' | 'if empty' | undefined;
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
  /** `variableOf` adds each variable whose value it gave out. */
  readonly taken?: Set<string>;
  readonly mounts: readonly Mount[];
  /** Its entry point and arguments, if it has any of its own. */
  readonly command: Stated<string> | undefined;
  readonly hostname: Stated<string | undefined>;
  readonly mayHaveOtherVariables: boolean;
  readonly mayHaveOtherMounts: boolean;
  /** The certificates that the operator mounts, if the container is the operator's. It mounts settings too, but no definitions. */
  readonly operatorsFiles?: readonly string[];
}

export const LAYOUTS = {
  official: { settings: ['/etc/rabbitmq'], volumes: ['/var/lib/rabbitmq'], data: '/var/lib/rabbitmq/mnesia' },
  bitnami: {
    settings: ['/bitnami/rabbitmq/conf', '/opt/bitnami/rabbitmq/etc/rabbitmq'],
    volumes: [],
    data: '/bitnami/rabbitmq/mnesia',
  },
} as const;
export type Maker = keyof typeof LAYOUTS;

export function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(folder === '/' ? folder : `${folder}/`);
}

export function tidyPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, '');
}

/** The first of these that is set. A later one counts as taken only if it says the same. */
export function variableOf({ variables, taken }: Container, ...names: string[]): Stated<string> | undefined {
  const found = names.flatMap((name) => {
    const { value, at } = variables.get(`RABBITMQ_${name}`) ?? {};
    return value && at ? [{ name, value, at }] : [];
  });
  const [first] = found;
  for (const { name, value } of found) if (value === first?.value) taken?.add(`RABBITMQ_${name}`);
  return first && { value: first.value, at: first.at };
}

export function mountOver<T extends Pick<Mount, 'target'>>(path: string, mounts: readonly T[]): T | undefined {
  return mounts.filter(({ target }) => isWithin(path, target)).sort((a, b) => b.target.length - a.target.length)[0];
}
