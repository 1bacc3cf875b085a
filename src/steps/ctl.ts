import { Refusal } from '../broker/refusal.js';
import type { Node } from '../cluster/node.js';
import { together } from '../wait.js';
import type { Handlers, Lab } from './lab.js';
import { survey } from './survey.js';
import { resolve } from './targets.js';

const TOOL_MS = 180_000;
const KEPT_CHARACTERS = 4000;

/** Runs one of RabbitMQ's own tools in a node, and throws if it fails. */
export async function runTool(lab: Lab, node: Node, command: readonly string[], step = 0): Promise<void> {
  const { exitCode, stdout, stderr } = await node.exec(command, { ms: TOOL_MS, signal: lab.signal });
  const output = `${stdout}${stderr}`.trim();
  lab.history.record({ type: 'ctl', step, node: node.name, exitCode, output: output.slice(0, KEPT_CHARACTERS) });
  if (exitCode !== 0) {
    throw new Refusal(
      `${command[0]} exited with ${exitCode} on ${node.name}: ${output.replace(/\s+/g, ' ').slice(0, 300)}`,
    );
  }
}

export const tools: Handlers<'ctl'> = {
  async ctl(lab, { number, args, refused }) {
    const nodes = await resolve(lab, args.node, ['running']);
    const tolerate = (error: unknown): void => {
      if (refused === undefined || !(error instanceof Refusal)) throw error;
    };
    await together(nodes.map((node) => runTool(lab, node, args.run, number).catch(tolerate)));
    // The tool may have set a policy under which messages expire, or stopped a node's application.
    const { silent } = await survey(lab);
    for (const node of lab.cluster.running) {
      if (silent.includes(node.name) && (node.isReady || lab.stoppedByTool.has(node))) lab.stoppedByTool.add(node);
      else lab.stoppedByTool.delete(node);
    }
    return nodes;
  },
};
