// What the latest run left in a standing cluster. That alone may be deleted without a yes.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../base/errors.js';
import { counted, listed } from '../base/formatting.js';
import { replaceFile } from '../base/text-file.js';
import type { Cluster } from '../cluster/cluster.js';
import { contentsOf, type Item } from '../cluster/contents.js';
import { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import { dayFolder } from './day-record.js';

const NOUNS: Readonly<Record<Item['kind'], readonly [one: string, many?: string]>> = {
  connection: ['client connection'],
  vhost: ['vhost'],
  queue: ['queue'],
  messages: ['queue that may hold messages', 'queues that may hold messages'],
  exchange: ['exchange'],
  binding: ['binding'],
  policy: ['policy', 'policies'],
  parameter: ['parameter'],
  permission: ['permission'],
};
const MOST_NAMED = 3;

function fileOf({ id }: Cluster): string {
  return join(dayFolder(id), 'leftovers.txt');
}

function wordsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [key, ...wordsIn(item)]);
}

/** Something that the scenario does not name was made by somebody else while it ran. */
export async function noteLeftovers(cluster: Cluster, scenario: Scenario, signal: AbortSignal): Promise<void> {
  rmSync(fileOf(cluster), { force: true });
  const names = new Set([...wordsIn(scenario), ...new Labels(scenario).queues.map(({ name }) => name)]);
  const own = (await contentsOf(cluster, signal)).filter(
    ({ kind, name }) => kind !== 'connection' && kind !== 'permission' && names.has(name),
  );
  replaceFile(fileOf(cluster), own.map(({ digest }) => `${digest}\n`).join(''));
}

function leftoversOf(cluster: Cluster): Set<string> {
  try {
    return new Set(readFileSync(fileOf(cluster), 'utf8').split('\n'));
  } catch {
    return new Set();
  }
}

function described(items: readonly Item[]): string[] {
  return Object.entries(NOUNS).flatMap(([kind, nouns]) => {
    const names = items.filter((item) => item.kind === kind).map(({ name }) => JSON.stringify(name));
    if (names.length === 0) return [];
    const some = `${names.slice(0, MOST_NAMED).join(', ')}${names.length > MOST_NAMED ? ', …' : ''}`;
    return `${counted(names.length, ...nouns)}${kind === 'connection' || kind === 'binding' ? '' : ` (${some})`}`;
  });
}

/** Why emptying the cluster needs a yes, if it does. */
export async function objectionToEmptying(cluster: Cluster, signal: AbortSignal): Promise<string | undefined> {
  let contents: Item[];
  try {
    contents = await contentsOf(cluster, signal);
  } catch (error) {
    signal.throwIfAborted();
    return `the lab cannot tell what ${cluster.id} holds (${messageOf(error)})`;
  }
  const leftovers = leftoversOf(cluster);
  const foreign = described(contents.filter(({ digest }) => !leftovers.has(digest)));
  return foreign.length > 0 ? `${cluster.id} has ${listed(foreign)}, which no earlier run left there` : undefined;
}
