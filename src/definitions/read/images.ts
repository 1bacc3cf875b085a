import { NEWEST_KNOWN } from '../../rabbitmq/changes.js';
import { isBundled } from '../model/plugins.js';
import { CAUSES, type Part, partsWith, type Stated, unreadable } from './parts.js';

const NEWEST_OF: Readonly<Record<string, string>> = { 3: '3.13', 4: NEWEST_KNOWN };
/** What is named after the broker, and is none. */
const COMPANIONS = /exporter|operator|updater|perf-?test|admin|consum|produc|publish|subscrib|worker|client|scaler/i;

/** The version in a tag such as `3.13.7-management`. A tag such as `latest` has none. */
export function versionOfTag(tag = ''): string | undefined {
  const [, major = '', rest] = /^v?([34])((?:\.\d{1,3}){1,2})?(?![\d.])/.exec(tag) ?? [];
  return rest ? major + rest : NEWEST_OF[major];
}

function partsOf(image: string): { repository: string; name: string; tag: string } {
  const [, repository = '', tag = ''] = /^(.*?)(?::([^:/]*))?$/s.exec(image.split('@')[0] ?? '') ?? [];
  return { repository, name: repository.slice(repository.lastIndexOf('/') + 1), tag };
}

/** The two images whose folders and variables the lab knows, also through a registry that mirrors Docker Hub. */
export function makerOf(image: string): 'official' | 'bitnami' | undefined {
  const { repository } = partsOf(image);
  if (/(^|\/)bitnami(legacy|secure)?\/rabbitmq$/.test(repository)) return 'bitnami';
  return /^((.*\/)?(library|docker\.io|amd64|arm64v8)\/)?rabbitmq$/.test(repository) ? 'official' : undefined;
}

/** What listens on the broker's ports in its place. */
export function isProxyImage(image: string): boolean {
  return /proxy|nginx|envoy|traefik|socat/.test(partsOf(image).name);
}

/** A word before the broker's name can be a team's, or can make it something else, as in lb-rabbitmq. */
export function isPlainlyBroker(image: string): boolean {
  return isBrokerImage(image) && partsOf(image).name.startsWith('rabbitmq');
}

export function hasManagement(image: string): boolean {
  return partsOf(image).tag.split('-').includes('management');
}

/** From any registry. */
export function isBrokerImage(image = ''): boolean {
  return (
    !isProxyImage(image) &&
    /^([\w.]+-)?rabbitmq(-(server|cluster|management|delayed[\w-]*))?$/.test(partsOf(image).name)
  );
}

/** Its name leaves that open. */
export function mayBeBrokerImage(image = ''): boolean {
  const { name } = partsOf(image);
  return /rabbit|(^|[-_])rmq($|[-_])/i.test(name) && !COMPANIONS.test(name);
}

export function versionOfImage(image = ''): string | undefined {
  return versionOfTag(partsOf(image).tag);
}

/** A pull of it gets the newest release. */
export function isNewest(image: string): boolean {
  const isFloating = /^(latest|management|alpine|management-alpine)?$/.test(partsOf(image).tag);
  return isFloating && !image.includes('@') && makerOf(image) === 'official';
}

/** Whether YAML or JSON of any kind names an image or a chart of the broker, or has keys that only its set-up has. */
export function namesBroker(text: string): boolean {
  const names = text.matchAll(/(?:image|imageName|newName|repository|chart)"?[ \t]*[:=][ \t]*["']?([^\s"',]{1,300})/gi);
  return (
    // Each resource that a chart renders has a label such as `chart: rabbitmq-16.0.1`.
    [...names].some(([, name = '']) => mayBeBrokerImage(name) && !/^[\w-]+-\d+\.\d+\.\d/.test(name)) ||
    /erlangCookie|apiVersion"?: *["']?rabbitmq\.com\/|\brabbitmq_(queue|policy|polici|exchange|binding)e?s?"?:/i.test(
      text,
    )
  );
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

/** The official image and Bitnami's have only the plugins that come with the broker. */
export function doubtsOfPlugins(parts: readonly Part[]): Part[] {
  return partsWith(parts, 'plugins')
    .flatMap(({ plugins }) => plugins.filter(({ name }) => !isBundled(name)))
    .map(({ name, at }) =>
      unreadable(
        at,
        `${CAUSES.plugin} ${name}, and the broker may not start without it: correct its name or remove it, or if you add it, waive this`,
      ),
    );
}
