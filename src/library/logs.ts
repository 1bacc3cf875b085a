import { stripVTControlCharacters } from 'node:util';
import { hidden } from '../base/secrets/hide.js';
import { settleAll } from '../base/wait.js';
import type { Node } from '../cluster/node.js';

const MOST_LINES = 10_000;

async function linesOf({ name, machine }: Node): Promise<string[]> {
  if ((await machine.inspect()).state === 'destroyed') return [`${name} | (its log was destroyed with it)`];
  const lines: string[] = [];
  const log = await machine.readLog({ since: 0, follow: false }, (line) => lines.push(line));
  await log.ended;
  return lines.slice(-MOST_LINES).map((line) => `${name} | ${hidden(stripVTControlCharacters(line))}`);
}

/** One node after the other. The runtime keeps a log through a kill and a start. */
export async function logsOf(nodes: readonly Node[]): Promise<string> {
  return (await settleAll(nodes.map(linesOf))).flat().join('\n');
}
