// One of RabbitMQ's own tools, on a cluster that no scenario runs on.
import { stripVTControlCharacters } from 'node:util';
import { EnvironmentError, UsageError } from '../base/errors.js';
import { commandLine, listed, unknownName } from '../base/formatting.js';
import { concealed, learn } from '../base/secrets/conceal.js';
import { hidden, remember } from '../base/secrets/hide.js';
import { settleAll } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { evaluate } from '../cluster/evaluate.js';
import type { Node } from '../cluster/node.js';
import { execProbe } from '../cluster/pausing.js';
import { ANSWER_MS } from '../cluster/within.js';
import { endsNode, onlyReads, printsData } from '../scenario/ctl.js';
import { explain } from '../scenario/problems.js';
import { RABBITMQ_TOOLS, stepSchema } from '../scenario/steps.js';
import { eventsOf } from '../store/day.js';
import type { DayRecord } from './day-record.js';

const TOOL_MS = 600_000;
const KEPT_CHARACTERS = 4000;

/** It holds no secret. */
export interface ToolResult {
  readonly node: string;
  readonly run: readonly string[];
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Refuses what a scenario could not repeat. */
export function requireTool(run: readonly string[]): void {
  learn({ ctl: { run } });
  const [tool = ''] = run;
  if (!RABBITMQ_TOOLS.some((each) => each === tool))
    throw new UsageError(
      `${JSON.stringify(tool)} is not one of RabbitMQ's tools: give ${listed(RABBITMQ_TOOLS, 'or')}`,
    );
  if (endsNode(run))
    throw new UsageError(
      'that would end the node, and the tool with it: use the fault "stop", or "rabbitmqctl stop_app"',
    );
  const { error } = stepSchema.safeParse({ ctl: { node: 'n1', run } }, { reportInput: true });
  if (error) throw new UsageError(`a word of the command is not valid: ${explain(error.issues)[0]?.message}`);
}

export function nodeForTool({ nodes }: Cluster, name: string): Node {
  const node = nodes.find((each) => each.name === name);
  const names = nodes.map((each) => each.name);
  if (!node) throw new UsageError(unknownName('node', name, names));
  if (node.state === 'running') return node;
  const others = nodes.flatMap((each) => (each.state === 'running' ? each.name : []));
  const advice = others.length > 0 ? `use ${listed(others, 'or')}` : 'bring a node back first';
  throw new UsageError(`${name} is ${node.state}, so no tool can run on it: ${advice}`);
}

function withoutSecrets(cluster: Cluster, run: readonly string[]): string[] {
  for (const secret of cluster.secrets) remember(secret);
  return concealed({ ctl: { run: [...run] } }).ctl.run;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: between these a terminal draws letters as lines
const LINE_DRAWING = /\x1b\(0(.*?)\x1b\(B/gs;
const LINES = new Map([...'jklmnqtuvwx'].map((letter, index) => [letter, '┘┐┌└┼─├┤┴┬│'[index]]));

/** The tools draw their tables with a terminal's controls, also into a pipe. */
export function plainText(output: string): string {
  const drawn = (_: string, letters: string): string =>
    [...stripVTControlCharacters(letters)].map((letter) => LINES.get(letter) ?? letter).join('');
  return stripVTControlCharacters(output.replace(LINE_DRAWING, drawn));
}

/** A tool that fails is a result, and no error. */
export async function execTool(
  cluster: Cluster,
  node: Node,
  run: readonly string[],
  signal: AbortSignal,
): Promise<ToolResult> {
  const shown = withoutSecrets(cluster, run);
  const { exitCode, stdout, stderr } = await execProbe(node, run, { ms: TOOL_MS, signal });
  const plain = (text: string): string => hidden(plainText(text));
  return { node: node.name, run: shown, exitCode, stdout: plain(stdout), stderr: plain(stderr) };
}

/** Those whose Erlang VM runs with no RabbitMQ in it, as after `stop_app`. */
export async function stoppedAmong(cluster: Cluster, nodes: readonly Node[], signal: AbortSignal): Promise<string[]> {
  const isStopped = (node: Node, soon: AbortSignal): Promise<boolean> =>
    evaluate(node, 'rabbit_boot_state:get() =:= stopped', soon);
  const { answers } = await cluster.askAll(isStopped, signal, ANSWER_MS, nodes);
  return [...answers].flatMap(([{ name }, answer]) => (answer ? name : []));
}

/** Writes the tool's beginning and its end into the day's record. */
export async function recordTool(
  record: DayRecord,
  { step, node, run }: { step: number; node: Node; run: readonly string[] },
  work: () => Promise<ToolResult>,
): Promise<ToolResult> {
  record.add({ type: 'ctl', step, node: node.name, run: withoutSecrets(record.cluster, run) });
  const result = await work();
  const output = printsData(run)
    ? 'The output is not kept, because it can hold a message or a secret.'
    : `${result.stdout}${result.stderr}`.trim().slice(0, KEPT_CHARACTERS);
  record.add({ type: 'ctlDone', step, node: node.name, exitCode: result.exitCode, output });
  return result;
}

/**
 * Starts RabbitMQ on those of the nodes on which a tool has stopped it, all at once, since they may wait for each other.
 * A node that has only just been started must not be among them: it looks the same.
 */
export async function startStopped(record: DayRecord, nodes: readonly Node[], signal: AbortSignal): Promise<string[]> {
  const { cluster } = record;
  if (eventsOf(record.read(), 'ctl').every(({ run }) => onlyReads(run))) return [];
  const names = await stoppedAmong(cluster, nodes, signal);
  if (names.length === 0) return [];
  const [run, step] = [['rabbitmqctl', 'start_app'], record.nextStep()];
  await settleAll(
    names.map(async (name) => {
      const node = cluster.node(name);
      node.isReady = false;
      const { exitCode, stderr } = await recordTool(record, { step, node, run }, () =>
        execTool(cluster, node, run, signal),
      );
      if (exitCode !== 0)
        throw new EnvironmentError(
          `${commandLine(run)} exited with ${exitCode} on ${name}: ${stderr.trim().slice(0, 300)}`,
        );
    }),
  );
  record.add({ type: 'stopped', nodes: [] });
  return names;
}
