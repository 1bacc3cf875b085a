// The lab's own values, which a program gets as variables and which its `env` can use as `${NAME}`.
import { PLUGIN_PROTOCOLS, type PluginProtocol } from './protocols.js';

/** The variable that lists each node's URL for the protocol. */
export function urlsVariable(protocol: PluginProtocol): `QUORUM_LAB_${Uppercase<PluginProtocol>}_URLS` {
  return `QUORUM_LAB_${protocol.toUpperCase() as Uppercase<PluginProtocol>}_URLS`;
}

export const VARIABLES = [
  'QUORUM_LAB_URL',
  'QUORUM_LAB_URLS',
  'QUORUM_LAB_ADDRESSES',
  'QUORUM_LAB_HOST',
  'QUORUM_LAB_PORT',
  'QUORUM_LAB_USER',
  'QUORUM_LAB_PASSWORD',
  'QUORUM_LAB_VHOST',
  'QUORUM_LAB_QUEUE',
  'QUORUM_LAB_MANAGEMENT_URL',
  ...PLUGIN_PROTOCOLS.map(urlsVariable),
  'QUORUM_LAB_CA_FILE',
  'QUORUM_LAB_STATE',
  'QUORUM_LAB_LIFE',
] as const;
export type Variables = Readonly<Record<(typeof VARIABLES)[number], string>>;

const USE = /\$\{(QUORUM_LAB_\w*)\}/g;

/** Stands for each message's or request's own id, in a body, a header or a URL. */
// biome-ignore lint/suspicious/noTemplateCurlyInString: it is the scenario's placeholder
export const ID = '${ID}';

export function variablesIn(text: string): string[] {
  return [...text.matchAll(USE)].map(([, name = '']) => name);
}

/** Any other `${...}` stays as it is. */
export function expand(text: string, variables: Variables): string {
  return text.replace(USE, (use, name: keyof Variables) => variables[name] ?? use);
}

export function withId(text: string, id: string): string {
  return text.replaceAll(ID, id);
}
