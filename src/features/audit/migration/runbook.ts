// What a runbook is made of, as the plan writes it and as a rehearsal reads it back.
import type { Until } from '../../../scenario/ctl.js';

export const FILES = {
  definitions: 'definitions.json',
  conf: 'rabbitmq.conf',
  removed: 'removed.conf',
  additions: 'additions.json',
  runbook: 'runbook.md',
  scenario: 'scenario.yaml',
} as const;

/** Nodes count from 1. */
export type Nodes = number | 'every';

export interface Command {
  readonly kind: 'command';
  readonly words: readonly string[];
  /** With none, any one node will do. */
  readonly on?: Nodes | undefined;
  readonly until?: Until | undefined;
}

/** What no tool of RabbitMQ's can do, so that each team does it in its own way. */
export type Manual =
  | { readonly kind: 'stop' | 'start'; readonly vhost: string }
  | { readonly kind: 'install'; readonly file: typeof FILES.conf | typeof FILES.definitions; readonly on: Nodes }
  | { readonly kind: 'upgrade'; readonly node: number; readonly to: string };

export type Action = Command | Manual;

export interface Stage {
  readonly title: string;
  /** Each paragraph, and the actions that it explains. */
  readonly parts: readonly { readonly text: string; readonly actions: readonly Action[] }[];
  readonly wayBack: string;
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
