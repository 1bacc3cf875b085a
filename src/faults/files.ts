// Faults of the files of a node that is down.

import { posix } from 'node:path';
import { EnvironmentError } from '../base/errors.js';
import { counted, figure, listed } from '../base/formatting.js';
import { helperScript } from '../base/package.js';
import { type Random, seeded } from '../base/random.js';
import { settleAll } from '../base/wait.js';
import type { Node } from '../cluster/node.js';
import type { Damage } from '../history/events.js';
import { DATA_FILES, type FileKind, isFolderOfStream, type QueueName } from '../rabbitmq/data-files.js';
import { DATA_FOLDER } from '../runtime/runtime.js';
import type { FaultArgs } from '../scenario/faults.js';
import { type FaultHandlers, type Injection, type InjectionContext, onAll, type Proof } from './handler.js';

interface DataFile {
  readonly path: string;
  readonly size: number;
  /** Its bytes after the header that are not zero. */
  readonly used: number;
  /** The folder of the queue or of the store that it is in, if it is in one. */
  readonly folder: string | undefined;
  readonly queue: QueueName | undefined;
}

/** Runs an action of cluster/helper/files.pl, and gives the fields of each line. */
async function onFiles(node: Node, ...words: (string | number)[]): Promise<string[][]> {
  const folder = `${DATA_FOLDER}/mnesia/rabbit@${node.hostname}`;
  const command = ['perl', '-e', helperScript('files.pl'), '--', folder, ...words.map(String)];
  const { exitCode, stdout, stderr } = await node.machine.runOnVolume(command);
  if (exitCode !== 0)
    throw new EnvironmentError(`could not get at the files of ${node.name}: ${stderr.trim().slice(0, 400)}`);
  return stdout.split('\n').flatMap((line) => (line === '' ? [] : [line.split('\t')]));
}

/** A file does not say which stream it is of, so that is known only for one of `wanted`. */
async function filesOf(
  node: Node,
  wanted: readonly QueueName[],
  pattern: RegExp,
  header?: number,
): Promise<DataFile[]> {
  const [files = [], owners = []] = await settleAll([
    onFiles(node, 'list', pattern.source, ...(header === undefined ? [] : [header])),
    onFiles(node, 'owners'),
  ]);
  const text = (hex = ''): string => Buffer.from(hex, 'hex').toString();
  const queues = new Map(
    owners.map(([folder, vhost, name]) => [folder, name ? { vhost: text(vhost), name: text(name) } : undefined]),
  );
  return files.map(([path = '', size, used]) => {
    const parts = path.split('/');
    const isStream = parts[0] === 'stream';
    const folder = isStream
      ? parts.slice(0, 2).join('/')
      : parts.map((_, index) => parts.slice(0, index).join('/')).find((each) => queues.has(each));
    const queue = isStream ? wanted.find((each) => isFolderOfStream(folder ?? '', each)) : queues.get(folder);
    return { path, size: Number(size), used: Number(used), folder, queue };
  });
}

/** The files of the queue, or all if none is named. */
function ofQueue(files: readonly DataFile[], queue: QueueName | undefined): DataFile[] {
  const own = files.filter((file) => !queue || (file.queue?.name === queue.name && file.queue.vhost === queue.vhost));
  const folders = [...new Set(own.flatMap(({ folder }) => folder ?? []))];
  if (queue && folders.length > 1)
    throw new EnvironmentError(`${listed(folders)} could each be the folder of ${queue.name}, so nothing was changed`);
  return own;
}

/** Khepri shares its folder with the stream coordinator, and runs idle beside Mnesia. */
function ofStore(files: readonly DataFile[]): DataFile[] {
  const isMnesia = files.some(({ path }) => !path.includes('/'));
  return files.filter(({ path, folder }) =>
    isMnesia ? !path.includes('/') : folder !== undefined || path.endsWith('.wal'),
  );
}

/** Each used byte is as likely as any other. A member's folder has a random name, which must not decide the draw. */
function drawFile(files: readonly DataFile[], random: Random): DataFile {
  const keyOf = ({ queue, path, folder }: DataFile): string =>
    queue ? `${queue.vhost}\n${queue.name}\n${posix.relative(folder ?? '', path)}` : path;
  const total = files.reduce((sum, { used }) => sum + used, 0);
  let rank = random(0, total - 1);
  return files
    .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
    .find(({ used }) => {
      rank -= used;
      return rank < 0;
    }) as DataFile;
}

async function damage(
  node: Node,
  { path, size, used, queue }: DataFile,
  { file, how, bytes = 1 }: FaultArgs<'corrupt'>,
  random: Random,
): Promise<Damage> {
  const { header } = DATA_FILES[file];
  const about = { file, how, path, size, ...(queue && { queue }) };
  if (how === 'delete') return onFiles(node, 'remove', path).then(() => ({ ...about, sizeAfter: null }));
  const ranks = new Set<number>();
  while (ranks.size < Math.min(bytes, used)) ranks.add(random(0, used - 1));
  const rows = (await onFiles(node, how, path, header, ...ranks)).map((row) => row.map(Number));
  const flips = rows.map(([offset = 0, before = 0, after = before]) => ({ offset, before, after }));
  const sizeAfter = how === 'truncate' ? (rows[0]?.[0] ?? size) : size;
  const hasChanged =
    how === 'truncate' ? sizeAfter < size : flips.filter(({ before, after }) => before !== after).length === ranks.size;
  if (!hasChanged) throw new EnvironmentError(`${path} on ${node.name} did not change`);
  return { ...about, sizeAfter, ...(how === 'flip' && { flips }) };
}

function proofOf({ path, size, sizeAfter, flips }: Damage): Proof {
  const hex = (byte: number): string => `0x${byte.toString(16).padStart(2, '0')}`;
  const file = `${path} of ${counted(size, 'byte')}`;
  if (sizeAfter === null) return `${file} is gone`;
  if (!flips) return `${file} now has ${figure(sizeAfter)}`;
  const changes = flips.map(({ offset, before, after }) => `${hex(after)} for ${hex(before)} at ${figure(offset)}`);
  return `${file} has ${listed(changes)}`;
}

/** Every node is looked at before any is changed, so that one which lacks the file leaves the others whole. */
async function changeFiles(
  { nodes, step }: Injection,
  { record }: InjectionContext,
  plan: (node: Node) => Promise<() => Promise<Damage>>,
): Promise<Proof> {
  const changes = new Map(await settleAll(nodes.map(async (node) => [node, await plan(node)] as const)));
  return onAll(nodes, async (node) => {
    node.isDamaged = true;
    const done = await (changes.get(node) as () => Promise<Damage>)();
    record({ type: 'damaged', step, node: node.name, ...done });
    return proofOf(done);
  });
}

async function candidates(
  node: Node,
  kind: FileKind,
  queue: QueueName | undefined,
  known: readonly QueueName[],
): Promise<DataFile[]> {
  const { pattern, header, noun, hint } = DATA_FILES[kind];
  const all = await filesOf(node, queue ? [queue] : known, pattern, header);
  const files = (kind === 'metadata' ? ofStore(all) : ofQueue(all, queue)).filter(({ used }) => used > 0);
  if (files.length > 0) return files;
  throw new EnvironmentError(`${node.name} has no ${noun} with data${queue ? ` for ${queue.name}` : ''}: ${hint}`);
}

export const fileFaults: FaultHandlers<'corrupt' | 'wipeMember'> = {
  corrupt: {
    inject(injection, context) {
      const { args, queue } = injection;
      return changeFiles(injection, context, async (node) => {
        // It is drawn before the first wait, so the nodes draw in their order.
        const random = seeded(context.choose(0, 2 ** 31 - 1), 0);
        const file = drawFile(await candidates(node, args.file, queue, context.judgedQueues), random);
        return () => damage(node, file, args, random);
      });
    },
  },

  wipeMember: {
    inject: (injection, context) =>
      changeFiles(injection, context, async (node) => {
        const { queue } = injection;
        const files = ofQueue(
          await filesOf(node, queue ? [queue] : [], queue ? /^(quorum|stream)\// : /^quorum\//),
          queue,
        );
        const path = queue ? files[0]?.folder : files[0] && 'quorum';
        if (path === undefined)
          throw new EnvironmentError(`${node.name} has no files of a member of ${queue?.name ?? 'a quorum queue'}`);
        const size = files.reduce((sum, file) => sum + file.size, 0);
        return async () => {
          await onFiles(node, 'remove', path);
          return { file: 'member', how: 'delete', path, size, sizeAfter: null, ...(queue && { queue }) };
        };
      }),
  },
};
