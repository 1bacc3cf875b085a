// What the reader of each kind of file gives. `readClusterFiles` joins these parts.
import type { Conf, Setting } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import type { Field } from '../../base/read/yaml.js';
import type { Definitions } from './definitions.js';

export const MAX_AUDITED_NODES = 99;
export const MAX_FILE_MEGABYTES = 200;
export const MAX_CONF_MEGABYTES = 2;

/** What runs the brokers. */
export interface StatedDeployment {
  readonly at: Place;
  /** Such as "a RabbitmqCluster". */
  readonly kind: string;
  readonly nodes: number | undefined;
  readonly rabbitmq: string | undefined;
  /** Why a broker starts empty in a new container, if the file shows that it does. */
  readonly volatile?: Volatility | undefined;
}

export interface Volatility {
  /** What a new container does not keep. */
  readonly loses: 'storage' | 'hostname';
  readonly at: Place;
  readonly detail: string;
}

export interface Plugin {
  readonly name: string;
  readonly at: Place;
}

/** Something that bears on the broker, and that the lab cannot read. */
export interface UnreadablePart {
  readonly at: Place;
  /** What it is, and what to do next. */
  readonly cause: string;
  /** The name of a file that could not be followed. If the user gives one of that name, nothing is missing. */
  readonly mounts?: string;
}

export type Part =
  | { readonly definitions: Definitions }
  /** Settings that an operator or a chart makes. Any other file overrides them. */
  | { readonly defaults: Conf }
  | { readonly conf: Conf; readonly file?: string }
  | { readonly plugins: readonly Plugin[] }
  | { readonly deployment: StatedDeployment }
  /** The cluster that a resource of the topology operator is for. */
  | { readonly reference: { readonly name: string; readonly at: Place } }
  | { readonly unreadable: UnreadablePart }
  | { readonly note: string };

/** What a reader needs for the files that its own file holds or names. */
export interface ReadContext {
  /** All files share one redactor, so that different credentials get different stand-ins. */
  redact(text: string): string;
  /** Reads it if it is of a kind that the lab knows. */
  held(text: SourceText): Part[];
  /** The same for a file or a folder, once. Undefined if there is none. */
  mounted(path: string): Part[] | undefined;
  /** Keeps a file or a folder from being read. */
  passOver(path: string): void;
}

export const CAUSES = {
  erlang:
    'this is the Erlang format of advanced.config, which the lab does not read: put what bears on queues or clustering into a rabbitmq.conf',
  template:
    'this is a template: render it first, as "helm template" does, and give the result, or give the values of the chart',
  placeholder:
    'this entry has a placeholder, which is taken as it is written: render it first, as "helm template" does, and give the result',
  arguments: 'settings in Erlang arguments are not read: put them into a rabbitmq.conf',
  values: 'these values of the chart are not read: give the output of "helm template" in place of this file',
  elsewhere: 'this names settings or definitions that are kept elsewhere: give that file too',
} as const;

/** Erlang arguments that set something of the broker's or of the links between nodes. */
export const SETTING_ARGUMENT = /-(rabbit|kernel)/;

/** The data folder of the official image or of Bitnami's, or a folder that holds it. */
export const DATA_PATH = /^\/(var\/lib(\/rabbitmq)?|bitnami(\/rabbitmq)?)\/*$|\/mnesia(\/|$)/;

/** Of a list of variables as Kubernetes writes it, those that the lab cannot read. */
export function settingArgumentsIn(variables: Field): Part[] {
  return (Array.isArray(variables.value) ? variables.items() : [])
    .filter((each) => /ERL_ARGS$|START_ARGS$/.test(String(each.get('name').value)))
    .filter((each) => SETTING_ARGUMENT.test(String(each.get('value').value)))
    .map(({ at }) => ({ unreadable: { at, cause: CAUSES.arguments } }));
}

export function noStorage(at: Place, detail: string): Volatility {
  return { loses: 'storage', at, detail };
}

export function noHostname(at: Place): Volatility {
  return { loses: 'hostname', at, detail: 'it sets neither "hostname" nor RABBITMQ_NODENAME' };
}

export function defaultsAt(at: Place, values: Readonly<Record<string, string | number | false | undefined>>): Part {
  const settings = Object.entries(values).flatMap(([key, value]): [string, Setting][] =>
    value === undefined || value === false ? [] : [[key, { value: String(value), ...at }]],
  );
  return { defaults: { settings: new Map(settings), includes: [] } };
}

/** Only what can be a plugin's name is kept, so no URL is. */
export function pluginsAt(at: Place, names: readonly string[]): Plugin[] {
  return names.filter((name) => /^[a-z][a-z0-9_]{0,99}$/.test(name)).map((name) => ({ name, at }));
}
