// The commands for a cluster that `up` left.

import { listed, timeSpan } from '../../../base/formatting.js';
import { hold } from '../../../base/wait.js';
import { type Consent, Display } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, print, printJson, styleOf, write } from '../../../cli/output.js';
import { commandFor } from '../../../cli/runtime-flags.js';
import { toTerminal } from '../../../report/document.js';
import { healthSections } from '../../../report/health.js';
import { columns } from '../../../report/layout.js';
import { Attached } from '../../../run/attach.js';
import type { FaultEffect } from '../../../run/day-record.js';
import { requireTool } from '../../../run/tool.js';
import { FAULTS } from '../../../scenario/faults.js';
import { ctlWords, depthText, healthLines, leaderText, nodeText } from '../report/view.js';
import { healAll, injectFault, lookAt, undoFault } from '../run/day.js';
import { parseFault } from './fault-words.js';

interface Flags extends Partial<Consent> {
  readonly cluster?: string;
  readonly json?: true;
}

/** `work` may resolve to the exit code. */
function onCluster(flags: Flags, work: (attached: Attached, signal: AbortSignal) => Promise<unknown>): Promise<number> {
  return interruptible(async (signal) => {
    const attached = await Attached.to(flags.cluster, new Display(signal, { install: false, ...flags }));
    const code = await work(attached, signal).finally(() => attached.leave());
    return typeof code === 'number' ? code : EXIT.pass;
  });
}

/** Under `--json`, what is said on the way goes to stderr. */
function say({ json }: Flags, text: string): void {
  (json ? complain : print)(text);
}

/** Says each effect as it happens, and collects them. */
function tellEffects({ record }: Attached, flags: Flags): FaultEffect[] {
  const effects: FaultEffect[] = [];
  record.onEffect = ({ fault, nodes, proof }) => {
    effects.push({ fault, nodes, proof });
    say(flags, `${listed(nodes)} ${nodes.length > 1 ? 'were' : 'was'} ${FAULTS[fault].past} (${proof}).`);
  };
  return effects;
}

export function fault(
  verb: string,
  targets: readonly string[],
  flags: Flags & { readonly for?: number; readonly vhost?: string },
): Promise<number> {
  const request = { ...parseFault(verb, targets, { ...flags }), vhost: flags.vhost };
  return onCluster(flags, async (attached, signal) => {
    const faults = tellEffects(attached, flags);
    const injection = await injectFault(attached, request, signal);
    if (flags.for !== undefined && !signal.aborted) {
      say(flags, `It will be undone in ${timeSpan(flags.for)}, or at Ctrl-C.`);
      await hold(flags.for, signal).catch(() => undefined);
    }
    const isToUndo = FAULTS[request.fault].undoneBy !== undefined && (flags.for !== undefined || signal.aborted);
    if (isToUndo && !(await undoFault(attached, injection))) say(flags, 'Something else had ended it already.');
    if (flags.json) printJson({ cluster: attached.cluster.id, faults });
  });
}

export function heal(flags: Flags): Promise<number> {
  return onCluster(flags, async (attached, signal) => {
    const faults = tellEffects(attached, flags);
    const { started, destroyed } = await healAll(attached, signal);
    if (started.length > 0) say(flags, `RabbitMQ was started on ${listed(started)}, where a tool had stopped it.`);
    if (faults.length + started.length === 0) say(flags, 'There was no fault to undo.');
    if (destroyed.length === 0) say(flags, 'Every node serves, and sees the others.');
    for (const node of destroyed)
      say(
        flags,
        `${node} was destroyed, which cannot be undone. Replace it: ${commandFor(`fault recreate ${node} --volume new`, flags)}`,
      );
    if (flags.json) printJson({ cluster: attached.cluster.id, faults, started, destroyed });
  });
}

export function status(flags: Flags): Promise<number> {
  return onCluster(flags, async (attached, signal) => {
    const found = await lookAt(attached, signal);
    if (flags.json) return printJson(found);
    const nodes = found.nodes.map((node) => [node.node, nodeText(node), node.faults.join(', ') || 'none']);
    const queues = found.queues.map((queue) => [
      queue.name,
      queue.vhost,
      queue.type,
      leaderText(queue),
      depthText(queue),
    ]);
    const none = found.nodes.some(({ answers }) => answers) ? 'It has no queue.' : 'No node answers about its queues.';
    print(`Cluster ${found.cluster}\n\n${columns([['node', 'state', 'faults'], ...nodes], 3)}\n`);
    print(queues.length > 0 ? columns([['queue', 'vhost', 'type', 'leader', 'messages'], ...queues], 4) : none);
    print(`\n${healthLines(found).join('\n')}`);
    if (found.health.length > 0) {
      print(`\n${toTerminal(healthSections(found.health), styleOf(process.stdout))}`);
      const words = ctlWords(found.cluster, found.nodes);
      if (words) print(`\nPaste a repair's command after: ${commandFor(words, flags)} --`);
    }
    print(`\nReport on its day: ${commandFor(`report ${found.cluster}`, flags)}`);
  });
}

export function ctl(node: string, run: readonly string[], flags: Flags): Promise<number> {
  requireTool(run);
  return onCluster(flags, async (attached, signal) => {
    const result = await attached.tool(node, run, signal);
    if (flags.json) printJson({ cluster: attached.cluster.id, ...result });
    else {
      write(process.stdout, result.stdout);
      write(process.stderr, result.stderr);
    }
    return result.exitCode;
  });
}

export function watch(flags: Flags & { readonly port?: number }): Promise<number> {
  return onCluster(flags, async (attached, signal) => {
    const { id } = attached.cluster;
    const { watchCluster } = await import('../run/watch.js');
    await watchCluster(attached, flags.port ?? 0, signal, (url) =>
      flags.json ? printJson({ cluster: id, url }) : print(`Watch ${id} at ${url} until Ctrl-C.`),
    );
    say(flags, `${id} was removed.`);
  });
}
