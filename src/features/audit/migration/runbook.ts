// What a runbook is made of, as the plan writes it and as a rehearsal reads it back.
import { commandLine } from '../../../base/formatting.js';
import type { Until } from '../../../scenario/ctl.js';

export const FILES = {
  definitions: 'definitions.json',
  conf: 'rabbitmq.conf',
  removed: 'removed.conf',
  /** Only the plans of an earlier release have it. */
  additions: 'additions.json',
  transient: 'transient.json',
  /** The runbook exports it, for the nodes to import at boot. */
  bootExport: 'boot.json',
  dataScript: 'data-folder.sh',
  moves: 'moves.json',
  moveProgram: 'move.erl',
  site: 'kubernetes.json',
  runbook: 'runbook.md',
  scenario: 'scenario.yaml',
  written: 'written.json',
  estimates: 'estimates.md',
} as const;

/**
 * Where a node has the files that rabbitmqctl reads and writes. The packages' wrappers change the working folder first,
 * and Debian's also the user, so a relative name would not be found.
 */
export const NODE_FOLDER = '/var/lib/rabbitmq-plan';

export function onNode(name: string): string {
  return `${NODE_FOLDER}/${name}`;
}

/** The reverse of `onNode`. Any other word stays as it is, such as the plain name that an earlier release wrote. */
export function plainName(word: string): string {
  return word.startsWith(onNode('')) ? word.slice(onNode('').length) : word;
}

/** The files of a plan, by their plain names. */
export interface Folder {
  pathOf(name: string): string;
  has(name: string): boolean;
  read(name: string): string;
}

/** Nodes count from 1. */
export type Nodes = number | 'every';

export interface Command {
  readonly kind: 'command';
  readonly words: readonly string[];
  /** With none, any one node will do. */
  readonly on?: Nodes | undefined;
  readonly until?: Until | undefined;
}

/** The manual steps that take no name or number, in the words of a runbook. */
export const PLAIN_STEPS = {
  stopAll: 'stop all applications',
  startAll: 'start all applications',
  stopNodes: 'stop every node',
  uninstall: 'put the old settings back on every node',
  startInParallel: 'set podManagementPolicy to Parallel',
  emptyImport: 'empty the definitions that every node imports at boot',
  refillImport: 'give every node the new export to import at boot',
  acceptLoss: 'accept the loss of what came in since the copy',
} as const;

/** What no tool of RabbitMQ's can do, so that each team does it in its own way. */
export type Manual =
  | { readonly kind: keyof typeof PLAIN_STEPS }
  /** With no version, each has the one that it had. */
  | { readonly kind: 'startNodes'; readonly on?: string | undefined }
  | { readonly kind: 'stop' | 'start'; readonly vhost: string; readonly isChanged?: true }
  | { readonly kind: 'install'; readonly file: typeof FILES.conf | typeof FILES.definitions; readonly on: Nodes }
  | { readonly kind: 'upgrade'; readonly node: number; readonly to: string }
  | { readonly kind: 'restart'; readonly node: number };

export type Action = Command | Manual;

/** A paragraph, and the actions that it explains. */
export interface Paragraph {
  readonly text: string;
  readonly actions: readonly Action[];
}

export interface Part extends Paragraph {
  /**
   * Leads from just after this part to the cluster as it was before the stage, with its applications at work. A rehearsal
   * runs the stage up to here, then this, and then the stage again from its beginning.
   */
  readonly wayBack?: readonly Paragraph[] | undefined;
}

export interface Stage {
  readonly title: string;
  readonly parts: readonly Part[];
  /** Comes before the first command: up to which point the stage can be undone and at what cost, or that it cannot. */
  readonly wayBack: string;
}

/** The first line of each block of a way back, so that no block is taken for a step forward. */
export const WAY_BACK_MARK = 'WAY BACK ONLY';

export function where(on: Nodes): string {
  return on === 'every' ? 'on every node' : `on node ${on}`;
}

export function lineOf(action: Action): string {
  switch (action.kind) {
    case 'command': {
      const { lines, are = '' } = action.until ?? {};
      const count = lines === 0 ? 'no line is' : lines === 1 ? '1 line is' : `${lines} lines are`;
      // An interactive zsh has no comments, so the text is quoted as the words of a command are.
      const text = commandLine(/^\w+ \w+$/.test(are) ? are.split(' ') : [are]);
      return commandLine(action.words) + (action.until ? `  # until ${count}: ${text}` : '');
    }
    case 'install':
      return `install ${action.file} ${where(action.on)}`;
    case 'upgrade':
      return `upgrade node ${action.node} to ${action.to}`;
    case 'restart':
      return `restart node ${action.node}`;
    case 'startNodes':
      return `start every node${action.on ? ` on ${action.on}` : ''}`;
    case 'stop':
    case 'start':
      return `${action.kind} the ${action.isChanged ? 'changed ' : ''}applications of vhost ${commandLine([action.vhost])}`;
    default:
      return PLAIN_STEPS[action.kind];
  }
}

/** Forward and back. */
export function actionsOf({ parts }: Stage): Action[] {
  return parts.flatMap(({ actions, wayBack = [] }) => [...actions, ...wayBack.flatMap((each) => each.actions)]);
}

export function command(words: readonly string[], more: Pick<Command, 'on' | 'until'> = {}): Command {
  return { kind: 'command', words, ...more };
}

/** A check, which is repeated until just this many lines of a list read as `are`. */
export function listing(words: readonly string[], lines: number, are: string): Command {
  return command(['rabbitmqctl', ...words, '--silent'], { until: { lines, are } });
}

/** Words that are a user's names, which a tool must not take for its options. */
export function operands(...words: string[]): string[] {
  return words.some((word) => word.startsWith('-')) ? ['--', ...words] : words;
}
