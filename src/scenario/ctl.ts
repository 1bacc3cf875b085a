// What a `ctl` step takes beside its command.
import { z } from 'zod';
import { duration, line, mapping, wholeNumber } from './values.js';

export const FILE_NAME = /^\w[\w.-]{0,99}$/;
/** Marks the error of a step whose `until` was not met, so that it is not taken for a failure of the lab. */
export const NEVER_PRINTED = 'never printed';

/** Where one of a step's `files` is in the node. It stays there for later steps. */
export function pathInNode(name: string): string {
  return `/tmp/quorum-lab-${name}`;
}

export const CTL_OPTIONS = {
  /** The command is run once for each, with that word added. */
  each: z.array(line).min(1, 'give at least one word').max(10_000, 'too many words: the limit is 10000').optional(),
  /** How many of those run at a time. The tools of one machine share eleven ports. */
  atOnce: wholeNumber(1, 8).optional(),
  /** A word of the command that names one of these becomes the path of a file that holds it: a text as it is, anything else as JSON. */
  files: z.record(z.string().regex(FILE_NAME, 'expected a plain file name, such as queues.json'), z.json()).optional(),
  /** The steps go on whether the tool succeeds or fails. */
  mayFail: z.boolean().optional(),
  /** The command is repeated until it prints this many lines, or this many that read as `are`. */
  until: mapping({ lines: wholeNumber(0, 1e6), are: line.optional(), within: duration.default('1m') }).optional(),
};

const READS =
  /^(list_\w+|check_\w+|\w*status|\w+_stats|\w+_breakdown|\w*version|is_\w+|list|alarms|environment|export_definitions|listeners|log_location|log_tail|peek|ping|report)$/;
const HARMLESS = /^((purge|delete)_queue|(set|clear)_(operator_)?policy|(set|clear)_parameter)$/;

/** The options that take a value, and may stand before the command. */
const WITH_VALUE = ['-n', '--node', '-p', '--vhost', '-t', '--timeout', '--formatter'];

export function commandOf(run: readonly string[]): string {
  return (
    run.find((word, index) => index > 0 && !word.startsWith('-') && !WITH_VALUE.includes(run[index - 1] ?? '')) ?? ''
  );
}

/** Whether the command is known to change nothing. */
export function onlyReads(run: readonly string[]): boolean {
  return READS.test(commandOf(run));
}

/** Whether the command is known to stop no broker and to move no leader. */
export function leavesBrokerRunning(run: readonly string[]): boolean {
  return onlyReads(run) || HARMLESS.test(commandOf(run));
}

/** What these change is in a vhost, or ends with a `start_app`. */
const PASSING =
  /^(|help|(stop|start)_app|(add|delete)_(member|replica|vhost)|grow|shrink|rebalance|restart_(stream|shovel)|close_\w+|reclaim_quorum_memory)$/;

/** Whether the cluster is known to be as new once its nodes serve and its vhosts are deleted. */
export function leavesNoTrace(run: readonly string[]): boolean {
  return leavesBrokerRunning(run) || PASSING.test(commandOf(run));
}

const MAY_OVERLAP =
  /^((add|delete)_(member|replica)|grow|shrink|rebalance|restart_stream|close_\w+|reclaim_quorum_memory)$/;

/** Whether the command is known to stop no broker and to remove no message, so that the judge need not know when it acts. */
export function mayOverlap(run: readonly string[]): boolean {
  return onlyReads(run) || MAY_OVERLAP.test(commandOf(run));
}

const REVEALS = /^(peek|log_tail\w*|export_definitions|environment|report|decode|decrypt_conf_value|hash_password)$/;

/** Whether the command prints a message's body, or secrets that the lab cannot know. */
export function printsData(run: readonly string[]): boolean {
  return REVEALS.test(commandOf(run));
}

/** Whether the command ends the node's Erlang VM. */
export function endsNode(run: readonly string[]): boolean {
  return /^(stop|shutdown)$/.test(commandOf(run)) && !run.includes('--help');
}

export type Until = Omit<NonNullable<z.output<typeof CTL_OPTIONS.until>>, 'within'>;

/** The tools part their columns with tabs, so any white space matches any other. */
export function countLines(output: string, { are }: Until): number {
  const squeezed = (text: string): string => text.trim().replace(/\s+/g, ' ');
  return output
    .split('\n')
    .map(squeezed)
    .filter((each) => (are === undefined ? each !== '' : each === squeezed(are))).length;
}
