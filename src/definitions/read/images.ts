import { NEWEST_KNOWN } from '../../rabbitmq/changes.js';

const NEWEST_OF: Readonly<Record<string, string>> = { 3: '3.13', 4: NEWEST_KNOWN };

/** The version in a tag such as `3.13.7-management`. A tag such as `latest` has none. */
export function versionOfTag(tag = ''): string | undefined {
  const [, major = '', rest] = /^v?([34])((?:\.\d{1,3}){1,2})?(?![\d.])/.exec(tag) ?? [];
  return rest ? major + rest : NEWEST_OF[major];
}

function partsOf(image: string): [name: string, tag?: string] {
  const [name = '', tag = ''] = (image.split('@sha256:')[0]?.split('/').at(-1) ?? '').split(':');
  return [name, tag];
}

/** From any registry. An exporter or an operator is no broker. */
export function isBrokerImage(image = ''): boolean {
  return /^([\w.]+-)?rabbitmq(-(server|cluster|management|delayed[\w-]*))?$/.test(partsOf(image)[0]);
}

/** Bitnami's image calls its node rabbit@localhost. */
export function isNamedAfterHost(image = ''): boolean {
  return !image.includes('bitnami');
}

export function versionOfImage(image = ''): string | undefined {
  return versionOfTag(partsOf(image)[1]);
}
