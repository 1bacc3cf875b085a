// Decides which collected files are one picture of one cluster, and says what each lacks.

import { UsageError } from '../../../base/errors.js';
import { timeSpan } from '../../../base/formatting.js';
import { placeName } from '../../../base/place.js';
import type { NotJudged } from '../../../check/result.js';
import { MAX_AUDITED_NODES } from '../../../definitions/read/parts.js';
import { type Answer, answerTo, type Collected, type Command, type Look, rowsOf } from './collected.js';

const FAR_APART_MS = 15 * 60_000;
/** RabbitMQ's tools exit so for a command of a plugin that is not enabled. */
const NO_SUCH_COMMAND = 64;
const KILLED = 137;

export interface NodeFile extends Collected {
  readonly node: string;
}

export function nameOf({ at }: Collected): string {
  return at.line === 1 ? at.file : placeName(at);
}

export function isRunning(look: Look | undefined): boolean {
  // The command succeeds also where only the Erlang VM runs.
  return rowsOf(look, 'is_running')?.includes('is fully booted') === true;
}

export function membersIn(look: Look | undefined): string[] {
  return (rowsOf(look, 'cluster_status') ?? []).flatMap((each) => [...each.disk_nodes, ...each.ram_nodes]);
}

function timeOf({ looks: [, last] }: NodeFile): number {
  return answerTo(last, 'is_running')?.ms ?? 0;
}

/** Each node gave its first answer before any gave its second. Only then does a difference between them mean anything. */
export function areSimultaneous(files: readonly NodeFile[]): boolean {
  const compared: readonly Command[] = ['cluster_status', 'federation_status', 'list_bindings'];
  return files.every(({ looks: [first = new Map<string, Answer>()] }) =>
    [...first].every(
      ([key, { command, ms }]) =>
        !compared.includes(command) || files.every(({ looks: [, second] }) => ms <= (second?.get(key)?.ms ?? ms)),
    ),
  );
}

export function newestFirst(files: readonly NodeFile[]): NodeFile[] {
  return files.toSorted((a, b) => timeOf(b) - timeOf(a));
}

/** The shortest time between a question and its repetition. A node that is down is asked nothing that is compared. */
export function gapOf(files: readonly NodeFile[]): number {
  const gaps = files.flatMap(({ looks: [first, second] }) => {
    const asked = isRunning(second) ? [...(first ?? [])] : [];
    return asked.flatMap(([key, { ms }]) => (second?.has(key) ? (second.get(key)?.ms ?? 0) - ms : []));
  });
  return gaps.length === 0 ? 0 : gaps.reduce((least, each) => Math.min(least, each));
}

function areOfOneCluster(a: NodeFile, b: NodeFile): boolean {
  const lists = (one: NodeFile, other: NodeFile): boolean =>
    one.looks.some((look) => membersIn(look).includes(other.node));
  const [mine, theirs] = [a, b].map(({ looks }) => rowsOf(looks[1], 'list_global_parameters')?.[0]);
  const hasIds = mine !== undefined && theirs !== undefined;
  // Two clusters can have the same names for their nodes. A node that was reset has a new id, and the others still list it.
  if (lists(a, b) && lists(b, a)) return !hasIds || mine === theirs;
  return lists(a, b) || lists(b, a) || (hasIds && mine === theirs);
}

/** The newest file of each node of one cluster. If there are several clusters, it is the one with the most files. */
export function admit(all: readonly Collected[]): { files: NodeFile[]; doubts: NotJudged[] } {
  if (all.length > MAX_AUDITED_NODES)
    throw new UsageError(`there are more than the limit of ${MAX_AUDITED_NODES} collected files`);
  const doubts: NotJudged[] = [];
  const keep = <T extends Collected>(
    files: readonly T[],
    why: string,
    isFit: (file: T, index: number) => boolean,
  ): T[] => files.filter((file, index) => isFit(file, index) || !doubts.push({ what: nameOf(file), why }));
  const whole = keep(all, 'it is cut off: collect again, and let the script end', ({ isComplete }) => isComplete);
  const named = keep(
    whole,
    "RabbitMQ's tools did not run: collect where rabbitmqctl and timeout are on the PATH",
    ({ node }) => node !== undefined,
  ) as NodeFile[];
  const byAge = newestFirst(named);
  const recent = keep(
    byAge,
    `it is more than ${timeSpan(FAR_APART_MS)} older than another: collect on all nodes at the same time`,
    (file) => timeOf(byAge[0] ?? file) - timeOf(file) <= FAR_APART_MS,
  );
  const [largest = []] = recent
    .map((seed) => recent.filter((other) => other === seed || areOfOneCluster(seed, other)))
    .sort((a, b) => b.length - a.length);
  const joined = keep(
    recent,
    'nothing shows that it is of the same cluster as the others: audit each cluster by itself',
    (file) => largest.includes(file),
  );
  const files = keep(
    joined,
    'another file is of the same node: give one for each',
    ({ node }, index) => joined.findIndex((each) => each.node === node) === index,
  );
  return { files: files.sort((a, b) => a.node.localeCompare(b.node)), doubts };
}

function failureOf({ exitCode }: Answer): string {
  if (exitCode === 0) return 'the command printed something that the lab cannot read';
  return exitCode === KILLED
    ? 'the command did not end in time: raise TIMEOUT'
    : `the command failed with exit code ${exitCode}`;
}

/** What a node that ran did not answer. Whether the status of a queue or of the coordinator is missed depends on the other files. */
export function failuresIn(file: NodeFile): NotJudged[] {
  return file.looks.flatMap((look, index) => {
    if (!isRunning(look)) return [];
    const vhosts = (rowsOf(look, 'list_vhosts') ?? []).map(({ name }) => name);
    const unlisted = new Set(
      vhosts.filter((vhost) => !answerTo(look, 'list_queues', vhost) && !answerTo(look, 'list_bindings', vhost)),
    );
    const ofNode: Command[] = [
      'cluster_status',
      'metadata_store_status',
      'shovel_status',
      'federation_status',
      'list_vhosts',
    ];
    const ofVhost: Command[] = ['list_bindings', 'list_queues'];
    if (index === 1) {
      ofNode.push('status', 'list_global_parameters');
      ofVhost.push('list_exchanges', 'list_policies', 'list_operator_policies', 'list_parameters');
    }
    const asked = [
      ...ofNode.map((command) => ({ command, about: [] as string[] })),
      ...vhosts.flatMap((vhost) =>
        unlisted.has(vhost) ? [] : ofVhost.map((command) => ({ command, about: [vhost] })),
      ),
    ];
    return [
      ...[...unlisted].map((vhost) => ({
        what: `The vhost ${vhost}`,
        why: 'the script did not list it: raise MAX_VHOSTS',
      })),
      ...asked.flatMap(({ command, about }) => {
        const answer = answerTo(look, command, ...about);
        const lacksPlugin = answer?.exitCode === NO_SUCH_COMMAND && /^(shovel|federation)/.test(command);
        const isBlank = answer?.rows?.length === 0 && /^(cluster_|metadata_store_|)status$/.test(command);
        if ((answer?.rows && !isBlank) || lacksPlugin) return [];
        return answer
          ? { what: `${command} at ${placeName(answer.at)}`, why: failureOf(answer) }
          : { what: `${command} in ${nameOf(file)}`, why: 'its answer is missing: collect again' };
      }),
    ];
  });
}
