import pLimit from 'p-limit';
import { EnvironmentError } from '../base/errors.js';
import { counted, figure } from '../base/formatting.js';
import { hold, settleAll } from '../base/wait.js';
import { Refusal } from '../clients/refusal.js';
import type { Node } from '../cluster/node.js';
import { resolve } from '../cluster/targets.js';
import { countLines, NEVER_PRINTED, pathInNode } from '../scenario/ctl.js';
import { milliseconds } from '../scenario/duration.js';
import { type StepOf, toleratesFailure } from '../scenario/steps.js';
import type { StepContext, StepHandlers } from './context.js';
import { poll } from './poll.js';

/** An import takes an election for each quorum queue. */
const TOOL_MS = 600_000;
const REPEAT_MS = 1000;
const KEPT_CHARACTERS = 4000;
const PROGRESS_CHARACTERS = 300;

/** Linux takes 128 KiB in one word of a command, and a character has up to four bytes. */
const PIECES = /.{1,32000}/gsu;

/** A tool prints its progress first, and its error to stderr. So that comes first here, and only the progress is cut short. */
export function errorIn(stdout: string, stderr: string): string {
  const [progress = '', error = ''] = [stdout, stderr].map((text) => text.replace(/\s+/g, ' ').trim());
  const end = (most: number): string => (progress.length > most ? `...${progress.slice(-most)}` : progress);
  if (error === '') return end(KEPT_CHARACTERS);
  const cause = error.length > KEPT_CHARACTERS ? `${error.slice(0, KEPT_CHARACTERS)}...` : error;
  return progress === '' ? cause : `${cause} (before that it printed: ${end(PROGRESS_CHARACTERS)})`;
}

/** Runs one of RabbitMQ's own tools in a node, and returns what it printed. It throws if the tool fails. */
export async function callTool(
  { signal }: StepContext,
  node: Node,
  command: readonly string[],
  onExit?: (exitCode: number, output: string) => void,
): Promise<string> {
  const { exitCode, stdout, stderr } = await node.exec(command, { ms: TOOL_MS, signal });
  const output = `${stdout}${stderr}`.trim();
  onExit?.(exitCode, output);
  if (exitCode !== 0) {
    throw new Refusal(`${command[0]} exited with ${exitCode} on ${node.name}: ${errorIn(stdout, stderr)}`);
  }
  return stdout;
}

/** As `callTool`, with the output in the history. */
export function runTool(
  context: StepContext,
  node: Node,
  command: readonly string[],
  step = 0,
  each?: number,
): Promise<string> {
  return callTool(context, node, command, (exitCode, output) =>
    context.history.record({
      type: 'ctl',
      step,
      node: node.name,
      exitCode,
      output: output.slice(0, KEPT_CHARACTERS),
      ...(each !== undefined && { each }),
    }),
  );
}

/** Returns the file's path in the node. */
async function putFile({ signal }: StepContext, node: Node, name: string, content: unknown): Promise<string> {
  const path = pathInNode(name);
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  for (const [index, piece] of (text.match(PIECES) ?? ['']).entries()) {
    const command = ['sh', '-c', `printf %s "$1" ${index === 0 ? '>' : '>>'} "$0"`, path, piece];
    const { exitCode, stderr } = await node.exec(command, { ms: 60_000, signal });
    if (exitCode !== 0) throw new EnvironmentError(`could not write ${path} on ${node.name}: ${stderr.trim()}`);
  }
  return path;
}

async function runUntil(
  context: StepContext,
  node: Node,
  command: readonly string[],
  { number, args: { until } }: StepOf<'ctl'>,
  each?: number,
): Promise<void> {
  const due = context.history.now() + milliseconds(until?.within ?? '0s');
  for (;;) {
    // Only an answer that was asked for after the deadline shows that the deadline was missed.
    const isLast = context.history.now() >= due;
    const output = await runTool(context, node, command, number, each);
    if (!until) return;
    const count = countLines(output, until);
    if (count === until.lines) return;
    const wanted = `${counted(until.lines, 'line')}${until.are === undefined ? '' : ` "${until.are}"`}`;
    if (isLast) throw new EnvironmentError(`${command[0]} ${NEVER_PRINTED} ${wanted}: it printed ${figure(count)}`);
    await hold(REPEAT_MS, context.signal);
  }
}

async function runOn(context: StepContext, node: Node, step: StepOf<'ctl'>): Promise<void> {
  const { run, each, atOnce = 1, files = {} } = step.args;
  const paths = new Map<string, string>();
  for (const [name, content] of Object.entries(files)) paths.set(name, await putFile(context, node, name, content));
  const command = run.map((word, index) => (index > 0 && paths.get(word)) || word);
  const tolerate = (error: unknown): void => {
    if (!toleratesFailure(step) || !(error instanceof Refusal)) throw error;
  };
  const call = (words: readonly string[], index?: number): Promise<void> =>
    runUntil(context, node, words, step, index).catch(tolerate);
  if (!each) return call(command);
  const limit = pLimit(atOnce);
  let hasFailed = false;
  const runOne = async (word: string, index: number): Promise<void> => {
    if (hasFailed) return;
    await call([...command, word], index).catch((error: unknown) => {
      hasFailed = true;
      throw error;
    });
  };
  await settleAll(each.map((word, index) => limit(runOne, word, index)));
}

export const tools: StepHandlers<'ctl'> = {
  async ctl(context, step) {
    const nodes = await resolve(context, step.args.node, ['running']);
    await settleAll(nodes.map((node) => runOn(context, node, step)));
    // The tool may have set a policy under which messages expire, or stopped a node's application.
    const { silent } = await poll(context);
    for (const node of context.cluster.running) {
      if (silent.includes(node.name) && (node.isReady || context.stoppedByTool.has(node)))
        context.stoppedByTool.add(node);
      else context.stoppedByTool.delete(node);
    }
    context.injector.noteStopped([...context.stoppedByTool].filter(({ state }) => state === 'running'));
    return nodes;
  },
};
