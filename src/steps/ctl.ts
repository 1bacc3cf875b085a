import { Refusal } from '../clients/refusal.js';
import type { Node } from '../cluster/node.js';
import { resolve } from '../cluster/targets.js';
import { settleAll } from '../wait.js';
import type { Handlers, StepContext } from './context.js';
import { poll } from './poll.js';

const TOOL_MS = 180_000;
const KEPT_CHARACTERS = 4000;

/** Runs one of RabbitMQ's own tools in a node, and throws if it fails. */
export async function runTool(context: StepContext, node: Node, command: readonly string[], step = 0): Promise<void> {
  const { exitCode, stdout, stderr } = await node.exec(command, { ms: TOOL_MS, signal: context.signal });
  const output = `${stdout}${stderr}`.trim();
  context.history.record({ type: 'ctl', step, node: node.name, exitCode, output: output.slice(0, KEPT_CHARACTERS) });
  if (exitCode !== 0) {
    throw new Refusal(
      `${command[0]} exited with ${exitCode} on ${node.name}: ${output.replace(/\s+/g, ' ').slice(0, 300)}`,
    );
  }
}

export const tools: Handlers<'ctl'> = {
  async ctl(context, { number, args, refused }) {
    const nodes = await resolve(context, args.node, ['running']);
    const tolerate = (error: unknown): void => {
      if (refused === undefined || !(error instanceof Refusal)) throw error;
    };
    await settleAll(nodes.map((node) => runTool(context, node, args.run, number).catch(tolerate)));
    // The tool may have set a policy under which messages expire, or stopped a node's application.
    const { silent } = await poll(context);
    for (const node of context.cluster.running) {
      if (silent.includes(node.name) && (node.isReady || context.stoppedByTool.has(node)))
        context.stoppedByTool.add(node);
      else context.stoppedByTool.delete(node);
    }
    return nodes;
  },
};
