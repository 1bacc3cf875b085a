// Turns a team's `docker run` into the `docker create` of a container that the lab can reach, restart and remove.
import { resolve } from 'node:path';
import { EnvironmentError } from '../../base/errors.js';
import type { RestartPolicy } from '../../base/life.js';
import { readText } from '../../base/text-file.js';
import { LOOPBACK } from '../../scenario/endpoint.js';
import { dockerRunArguments } from '../../scenario/programs.js';
import { policyOf } from './compose.js';
import { GATEWAY, type Placing, redirected, STATE_FOLDER, targetOf, unpublished } from './placing.js';

/** The flags that take no value. */
const SWITCHES =
  /^(d|i|t|P|q|detach|interactive|tty|publish-all|quiet|rm|init|privileged|read-only|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|help)$/;
/** The lab sees to these itself. A name or a port could be that of a container which the team is running. */
const DROPPED =
  /^(d|i|t|a|p|P|detach|detach-keys|interactive|tty|attach|sig-proxy|rm|name|cidfile|publish|publish-all|restart|log-driver|log-opt)$/;

interface Flag {
  readonly name: string;
  readonly value: string | undefined;
}

/** `rest` is the image and its command. */
function parse(words: readonly string[]): { flags: Flag[]; rest: string[] } {
  const [flags, rest] = [[] as Flag[], [...words]];
  while (rest[0]?.startsWith('-')) {
    const word = rest.shift() as string;
    if (word === '--') break;
    const [, name = '', tail = ''] = /^--([^=]*)(.*)$/s.exec(word) ?? /^-(.)(.*)$/s.exec(word) ?? [];
    const isBundled = SWITCHES.test(name) && tail !== '' && !tail.startsWith('=');
    if (isBundled) rest.unshift(`-${tail}`);
    const attached = tail === '' || isBundled ? undefined : tail.replace(/^=/, '');
    flags.push({ name, value: attached ?? (SWITCHES.test(name) ? undefined : rest.shift()) });
  }
  return { flags, rest };
}

export interface PlacedRun {
  readonly command: string[];
  /** The command names these, and takes their values from its environment, where no other user can read them. */
  readonly variables: Record<string, string>;
  readonly restart: RestartPolicy;
  /** It has the engine's own network, and so listens at the very port that the lab is to call. */
  readonly isOnHost: boolean;
  readonly heldBack: string[];
}

/** `gateway` is the gateway's address. */
export function placeRun(run: readonly string[], cwd: string, gateway: string, placing: Placing): PlacedRun {
  const { id, labels, http, url } = placing;
  const { flags, rest } = parse(dockerRunArguments(run) ?? []);
  const valuesOf = (...names: string[]): string[] =>
    flags.flatMap(({ name, value }) => (names.includes(name) ? (value ?? []) : []));
  const [network] = valuesOf('network', 'net');
  if (network === 'none' || network?.startsWith('container:'))
    throw new EnvironmentError(`with --network ${network}, the container cannot reach the lab: remove that flag`);
  const isOnHost = network === 'host';

  const mappings = valuesOf('p', 'publish')
    .filter((each) => !/\/(udp|sctp)$/.test(each))
    .map((each) => [each.split(':').at(-2) ?? '', each.split(':').at(-1) ?? ''] as const);
  const target = http && !isOnHost ? targetOf(http.port, mappings) : undefined;
  if (http && !isOnHost && target === undefined) throw unpublished(http.port);

  const lines = valuesOf('env-file').flatMap((file) => readText(resolve(cwd, file), 1).split(/\r?\n/));
  const pairs = [...lines, ...valuesOf('e', 'env')].map((each) => /^\s*([^#=\s]+)=(.*)$/s.exec(each)?.slice(1) ?? []);
  const own: Record<string, string> = Object.fromEntries(pairs.filter(({ length }) => length > 0));
  const added = placing.variablesFor(own);
  const masks = Object.entries(own)
    .map(([name, value]) => [name, redirected(name, value, [], url)] as const)
    .filter(([name, value]) => value !== own[name] && !(name in added));
  const variables = { ...Object.fromEntries(masks), ...added };

  const kept = flags
    .filter(({ name }) => !DROPPED.test(name))
    .map(({ name, value }) => `${name.length > 1 ? '--' : '-'}${name}${value === undefined ? '' : `=${value}`}`);
  const command = [
    ...[run[0] as string, 'create', ...kept, '--log-driver=json-file', `--volume=${id}:${STATE_FOLDER}`],
    ...(network === undefined ? [`--network=${id}`] : []),
    ...(isOnHost ? [`--add-host=${GATEWAY}:${gateway}`] : []),
    ...(target === undefined ? [] : [`--publish=${LOOPBACK}:${http?.published}:${target}`]),
    ...Object.entries(labels).map(([name, value]) => `--label=${name}=${value}`),
    ...Object.keys(variables).map((name) => `--env=${name}`),
    ...rest,
  ];
  const heldBack = masks.map(([name]) => name);
  return { command, variables, restart: policyOf(valuesOf('restart').at(-1)), isOnHost, heldBack };
}
