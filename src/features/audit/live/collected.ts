// Reads what assets/collect.sh wrote on one node.
import { z } from 'zod';
import { UsageError } from '../../../base/errors.js';
import { type Place, placeName } from '../../../base/place.js';

const FORMAT = '1';
export const HEADER = /^#quorum-lab-collected (\d{1,9})[ \t]*$/m;
const ASK = /^#ask (\d{1,12}) (\w{1,50}) (\[.*\])$/s;

/** RabbitMQ prints "" for whatever a row does not have. */
const count = z.number().optional().catch(undefined);
const word = z.string().catch('');
const flag = z.boolean().catch(false);
const nodes = z.array(z.string()).catch([]);
const name = z.string();
/** A list of [key, type, value]. */
const table = z.array(z.tuple([z.string(), z.string(), z.unknown()])).catch([]);
/** A word for each node. Erlang's list of pairs becomes an object or stays a list, as the tools' JSON library sees fit. */
const byNode = z
  .union([z.record(name, word), z.array(z.tuple([name, word])).transform((pairs) => Object.fromEntries(pairs))])
  .catch({});

const raft = z
  .object({
    'Node Name': word,
    'Raft State': word,
    Membership: word,
    'Last Log Index': count,
    'Last Written': count,
    'Last Applied': count,
    'Commit Index': count,
    Term: count,
    'Metadata Store': word,
  })
  .refine((row) => row['Node Name'] !== '' || row['Metadata Store'] === 'mnesia');
const policy = z.object({ name, pattern: name, 'apply-to': name, priority: z.number(), definition: z.unknown() });

const ROWS = {
  is_running: name,
  cluster_status: z.object({
    disk_nodes: z.array(name),
    ram_nodes: nodes,
    running_nodes: z.array(name),
    feature_flags: z.array(z.object({ name, state: word })).catch([]),
    alarms: z.array(z.object({ node: word, resource: word })).catch([]),
    maintenance_status: byNode,
    partitions: z.record(name, z.array(name)).catch({}),
    versions: z.record(name, z.object({ rabbitmq_version: word }).catch({ rabbitmq_version: '' })).catch({}),
  }),
  metadata_store_status: raft,
  coordinator_status: raft,
  quorum_status: raft,
  stream_status: z.object({ node: name, role: name, epoch: count, offset: count }),
  shovel_status: z.object({ name, vhost: word, state: name }),
  federation_status: z.object({
    type: z.enum(['exchange', 'queue']),
    vhost: name,
    exchange: word,
    queue: word,
    upstream: name,
    status: name,
  }),
  list_vhosts: z.object({ name, cluster_state: byNode }),
  list_bindings: z.object({
    source_name: name,
    destination_name: name,
    destination_kind: z.enum(['exchange', 'queue']),
    routing_key: name,
  }),
  list_queues: z.object({
    ...{
      name,
      type: name,
      durable: z.boolean(),
      auto_delete: flag,
      exclusive: flag,
      arguments: table,
      policy: word,
      state: word,
    },
    ...{
      leader: word,
      members: nodes,
      online: nodes,
      messages_ready: count,
      messages_unacknowledged: count,
      consumers: count,
    },
  }),
  list_exchanges: z.object({
    name,
    type: name,
    durable: z.boolean(),
    auto_delete: flag,
    internal: flag,
    arguments: table,
    policy: word,
  }),
  list_policies: policy,
  list_operator_policies: policy,
  list_parameters: z.object({ component: name, name }),
  list_global_parameters: name,
  status: z.object({ uptime: z.number(), rabbitmq_version: name }),
};

export type Command = keyof typeof ROWS;
export type Row<C extends Command> = z.infer<(typeof ROWS)[C]> & {};

/** Of these the script keeps some keys, each on a line of its own. */
const FILTERED: readonly Command[] = ['shovel_status', 'federation_status', 'list_parameters', 'status'];

export interface Answer {
  readonly command: Command;
  /** The vhost, and then the queue. */
  readonly about: readonly string[];
  readonly at: Place;
  readonly ms: number;
  readonly exitCode: number;
  /** Undefined if it failed, or printed something that cannot be read. */
  readonly rows: readonly unknown[] | undefined;
}

/** By `answerKey`. */
export type Look = ReadonlyMap<string, Answer>;

export interface Collected {
  readonly at: Place;
  /** Such as `rabbit@n1`. Undefined if RabbitMQ's tools did not start. */
  readonly node: string | undefined;
  readonly looks: readonly Look[];
  readonly isComplete: boolean;
}

function answerKey(command: Command, about: readonly string[]): string {
  return JSON.stringify([command, ...about]);
}

export function answerTo(look: Look | undefined, command: Command, ...about: string[]): Answer | undefined {
  return look?.get(answerKey(command, about));
}

export function rowsOf<C extends Command>(
  look: Look | undefined,
  command: C,
  ...about: string[]
): readonly Row<C>[] | undefined {
  return answerTo(look, command, ...about)?.rows as readonly Row<C>[] | undefined;
}

export function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function parseRows(command: Command, lines: readonly string[]): unknown[] | undefined {
  if (command === 'is_running' || command === 'list_global_parameters') return [...lines];
  const filtered = (): string =>
    lines.map((line, index) => (line.endsWith('{') ? `${index > 0 ? '},' : ''}{"":0` : `,${line}`)).join('');
  const json = jsonOf(FILTERED.includes(command) ? `[${filtered()}${lines.length > 0 ? '}' : ''}]` : lines.join('\n'));
  return z.array(ROWS[command]).safeParse([json].flat()).data;
}

/** One file can hold the output of several nodes, one after another. */
export function parseCollected(text: string, file: string): Collected[] {
  const all: { at: Place; node: string | undefined; looks: Map<string, Answer>[]; isComplete: boolean }[] = [];
  let open: (Omit<Answer, 'exitCode' | 'rows'> & { lines: string[] }) | undefined;
  for (const [index, written] of text.split('\n').entries()) {
    const [line, at, current] = [written.trim(), { file, line: index + 1 }, all.at(-1)];
    if (!line.startsWith('#')) {
      if (line !== '') open?.lines.push(line);
      continue;
    }
    const format = HEADER.exec(line)?.[1];
    const [, seconds, command = '', label = ''] = ASK.exec(line) ?? [];
    const about = z.array(name).safeParse(jsonOf(label)).data;
    const exit = /^#exit (\d{1,3})$/.exec(line);
    if (format !== undefined) {
      if (format !== FORMAT)
        throw new UsageError(
          `${placeName(at)}: this has the format ${format}, and the lab reads ${FORMAT}: collect again with the script that "quorum-lab collector" prints`,
        );
      all.push({ at, node: undefined, looks: [], isComplete: false });
    } else if (line === '#look') current?.looks.push(new Map());
    else if (line === '#end' && current) current.isComplete = current.looks.length === 2;
    else if (exit && open && current) {
      const { lines, ...asked } = open;
      const exitCode = Number(exit[1]);
      if (asked.command === 'is_running')
        current.node ??= lines.find((each) => /^[^\s@]{1,255}@[^\s@]{1,255}$/.test(each));
      const rows = exitCode === 0 ? parseRows(asked.command, lines) : undefined;
      current.looks.at(-1)?.set(answerKey(asked.command, asked.about), { ...asked, exitCode, rows });
    }
    open =
      about && Object.hasOwn(ROWS, command)
        ? { command: command as Command, about, at, ms: Number(seconds) * 1000, lines: [] }
        : undefined;
  }
  return all;
}
