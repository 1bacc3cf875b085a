// The brokers of a Compose file, and the files that it gives them.
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { Field } from '../../base/read/yaml.js';
import { isBrokerImage, isNamedAfterHost, versionOfImage } from './images.js';
import {
  CAUSES,
  DATA_PATH,
  defaultsAt,
  MAX_AUDITED_NODES,
  noHostname,
  noStorage,
  type Part,
  pluginsAt,
  type ReadContext,
  SETTING_ARGUMENT,
  type Volatility,
} from './parts.js';

const BROKERS_NAME = /^(rabbit[-_]?(mq)?|rmq)([-_]?(node|server|broker))?[-_]?\d*$/i;
/** Where the official image and Bitnami's look for settings. */
const SETTINGS_FOLDER =
  /^\/(etc\/rabbitmq|opt\/bitnami\/rabbitmq\/etc\/rabbitmq|bitnami\/rabbitmq\/conf)(\/conf\.d)?\/?$/;

export function isCompose(document: Field): boolean {
  return document.get('services').entries().length > 0;
}

/** Each variable gets its default. The environment and `.env` are never read: they are where secrets are kept. */
function filledIn(field: Field): string | undefined {
  return field.text()?.replace(/\$\{\w+:?-([^{}]*)\}/g, '$1');
}

function brokersOf(document: Field): Field[] {
  return document
    .get('services')
    .entries()
    .filter(([name, service]) => {
      const isMade = service.has('build', 'extends') || filledIn(service.get('image'))?.includes('$');
      return isBrokerImage(filledIn(service.get('image'))) || (BROKERS_NAME.test(name) && isMade);
    })
    .map(([, service]) => service);
}

export function hasBroker(document: Field): boolean {
  return brokersOf(document).length > 0;
}

interface Mount {
  readonly field: Field;
  readonly target: string;
  /** A path as it is written, or the text itself. */
  readonly source: string | Field;
}

function volumesOf(service: Field): (Mount & { readonly source: string })[] {
  return service
    .get('volumes')
    .items('all')
    .map((field) => {
      const [source = '', target = ''] =
        typeof field.value === 'string'
          ? (filledIn(field) ?? '').split(/(?<!^[A-Za-z]):/)
          : [filledIn(field.get('source')), filledIn(field.get('target'))];
      return { field, source, target };
    });
}

/** Those that can hold settings, plugins or definitions, with the main file before those of conf.d. */
function mountsOf(service: Field, document: Field): Mount[] {
  const volumes = volumesOf(service).filter(
    ({ field, source, target }) => target !== '' && (/[/\\$]|^\./.test(source) || field.get('type').value === 'bind'),
  );
  const named = ['configs', 'secrets'].flatMap((kind) =>
    service
      .get(kind)
      .items('all')
      .map((field): Mount => {
        const name = (typeof field.value === 'string' ? field : field.get('source')).text() ?? '';
        const defined = document.get(kind, name);
        const source = defined.has('content') ? defined.get('content') : (filledIn(defined.get('file')) ?? '');
        return { field, source, target: field.get('target').text() ?? `/${name}` };
      }),
  );
  const bears = ({ target, source }: Mount): boolean =>
    SETTINGS_FOLDER.test(target) ||
    [target, typeof source === 'string' ? source : ''].some((path) =>
      /\.(conf|config|json)$|^enabled_plugins$|^definitions(\.d)?$/.test(basename(path)),
    );
  const order = ({ target }: Mount): string => (target.includes('/conf.d') ? target : '');
  const latest = new Map([...volumes, ...named].filter(bears).map((mount) => [mount.target, mount]));
  return [...latest.values()].sort((a, b) => order(a).localeCompare(order(b), 'en'));
}

/** The path, if it is one of the project's own. */
function pathOf({ source, field }: Mount): string | undefined {
  if (typeof source !== 'string') return undefined;
  const path = source.replace(/^\$(PWD|\{PWD\})\//, './');
  return path === '' || isAbsolute(path) || /^~|\$/.test(path) ? undefined : join(dirname(field.at.file), path);
}

function variableOf(service: Field, name: string): { field: Field; value: string } | undefined {
  const environment = service.get('environment');
  const listed = Array.isArray(environment.value) ? environment.items('all') : [];
  const item = listed.findLast((each) => String(each.value).startsWith(`${name}=`));
  const field = item ?? environment.get(name);
  const value = filledIn(field)?.slice(item ? name.length + 1 : 0);
  return value ? { field, value } : undefined;
}

/** Nothing is said of a service whose folder or name may be set where the lab does not look. */
function volatilityOf(service: Field): Volatility | undefined {
  const sets = (...names: string[]): boolean => names.some((name) => variableOf(service, `RABBITMQ_${name}`));
  if (service.has('extends', 'volumes_from') || sets('MNESIA_BASE', 'MNESIA_DIR')) return undefined;
  const volumes = volumesOf(service);
  if (!volumes.some(({ source, target }) => source !== '' && (DATA_PATH.test(target) || target.includes('$'))))
    return noStorage(
      service.at,
      'no named volume or folder is mounted for its data, so "docker compose down" loses it',
    );
  const mayBeNamed =
    service.has('hostname', 'network_mode', 'env_file', 'build') ||
    sets('NODENAME') ||
    volumes.some(({ target }) => /rabbitmq-env/.test(target));
  return isNamedAfterHost(filledIn(service.get('image'))) && !mayBeNamed ? noHostname(service.at) : undefined;
}

export function* readCompose(document: Field, reading: ReadContext): Generator<Part> {
  const brokers = brokersOf(document);
  const [first, ...others] = brokers;
  if (!first) return;
  const replicas = (service: Field): number =>
    (service.has('scale') ? service.get('scale') : service.get('deploy', 'replicas')).count(MAX_AUDITED_NODES) ?? 1;
  const nodes = brokers.reduce((sum, service) => sum + replicas(service), 0);
  if (nodes > MAX_AUDITED_NODES) throw document.get('services').refusal(`has more than ${MAX_AUDITED_NODES} brokers`);
  const rabbitmq = versionOfImage(filledIn(first.get('image')));
  const volatile = brokers.map(volatilityOf).find(Boolean);
  yield { deployment: { at: first.at, kind: 'a Compose file', nodes, rabbitmq, volatile } };
  if (others.length > 0)
    yield { note: `The ${brokers.length} RabbitMQ services are taken to be one cluster, set up as the first is.` };

  const vhost = variableOf(first, 'RABBITMQ_DEFAULT_VHOST');
  yield defaultsAt(vhost?.field.at ?? first.at, { default_vhost: vhost?.value });
  const plugins = variableOf(first, 'RABBITMQ_PLUGINS');
  if (plugins) yield { plugins: pluginsAt(plugins.field.at, plugins.value.split(/[\s,;]+/)) };
  const erlang = variableOf(first, 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS');
  if (erlang && SETTING_ARGUMENT.test(erlang.value))
    yield { unreadable: { at: erlang.field.at, cause: CAUSES.arguments } };
  if (first.has('build'))
    yield { note: 'What the Dockerfile copies into the image is read only if you give those files.' };
  if (first.has('extends')) {
    const cause = 'the service that it extends is not read: give the output of "docker compose config"';
    yield { unreadable: { at: first.get('extends').at, cause } };
  }

  for (const mount of mountsOf(first, document)) {
    const path = pathOf(mount);
    const parts =
      typeof mount.source === 'string' ? path && reading.mounted(path) : reading.held(mount.source.embedded());
    const cause = path
      ? 'what it mounts is not there: give that file too'
      : mount.source === ''
        ? CAUSES.elsewhere
        : 'a mount by an absolute path or a variable is not followed: give that file too';
    yield* parts || [{ unreadable: { at: mount.field.at, cause, mounts: basename(String(mount.source)) } }];
  }
  const sourceOf = (mount: Mount): unknown =>
    pathOf(mount) ?? (typeof mount.source === 'string' ? mount.source : mount.source.value);
  const known = new Set(mountsOf(first, document).map(sourceOf));
  for (const mount of others.flatMap((service) => mountsOf(service, document))) {
    if (known.has(sourceOf(mount))) continue;
    known.add(sourceOf(mount));
    const path = pathOf(mount);
    if (path) reading.passOver(path);
    const cause = 'only the files of the first broker are read: audit what this one mounts by itself';
    yield { unreadable: { at: mount.field.at, cause } };
  }
}
