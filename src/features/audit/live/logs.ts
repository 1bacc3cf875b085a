// Reads brokers' logs as they come from a file, `docker compose logs` or `kubectl logs`, and tells their nodes and boots apart.
import { basename, dirname } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { isTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import { hidden } from '../../../base/secrets/hide.js';
import { MAX_AUDITED_NODES } from '../../../definitions/read/parts.js';
import { BOOT, BrokerLog, type LogEntry } from '../../../rabbitmq/broker-log.js';
import { parseLogLine } from '../../../rabbitmq/log-line.js';
import { jsonOf } from './collected.js';

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour begins with the escape character.
const COLOUR = /\x1b\[[\d;]{0,20}[mK]/g;
/** The pod or the container, and then the time and the stream that an engine adds. */
const WRAPPING =
  /^(?:\[pod\/([^/\s]{1,253})\/\S{1,70}\] |([\w.-]{1,253}) {1,80}\| ?)?(?:\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) F )?(?!\[))?/;
/** Where RabbitMQ's own line begins, as JSON or plain. Whatever comes before is a prefix. */
const START = /^\{|\{"|\d{4}-\d\d-\d\d[ T][\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)? \[[a-z]{1,9}\] </;
const LONGEST_PREFIX = 1000;
const MOST_QUOTED = 20;
/** The journal and syslog end their prefix with the host and the program. */
const HOST = / ([\w.-]{1,253}) [\w.@/-]{1,100}\[\d{1,10}\]: /;
const NODE = /^ {0,9}node {1,20}: ([^\s@]{1,255}@[^\s@]{1,255})$/;
/** Where a string, a binary, a list of bytes or a URI begins. */
const DATA = /<<|["…]|\[\s{0,9}\d|\w{1,20}:\/\//;

interface Line {
  readonly source: string;
  /** Its prefix is not that of a container's engine, so it may only be quoted. */
  readonly mayBeQuoted: boolean;
  readonly time: string;
  readonly prefix: string;
  readonly texts: readonly string[];
}

/** What one node logged from a boot on, or from the start of a file. */
export interface Stretch {
  readonly file: string;
  /** The pod or container, or else the file without the ending that rotation gives it. */
  readonly source: string;
  readonly beginsWithBoot: boolean;
  readonly from: number;
  readonly log: BrokerLog;
  node: string | undefined;
  lastGaveUp: number;
}

function lineOf(written: string): Line | undefined {
  const bare = written.replace(COLOUR, '');
  const [wrapping = '', pod, container] = WRAPPING.exec(bare) ?? [];
  const start = bare.slice(0, LONGEST_PREFIX).search(START);
  if (start < 0) return undefined;
  let text = bare.slice(start);
  let json = text.startsWith('{') ? jsonOf(text) : undefined;
  if (isTable(json) && typeof json.log === 'string') {
    // Docker's own file.
    text = json.log.replace(COLOUR, '').trimEnd();
    json = text.startsWith('{') ? jsonOf(text) : undefined;
  }
  if (isTable(json)) {
    // A field map can leave out the process.
    const { time, level, pid = '<0.0.0>', msg } = json;
    if (![time, level, pid, msg].every((each) => typeof each === 'string')) return undefined;
    text = `${time} [${level}] ${pid} ${msg}`;
  }
  const plain = parseLogLine(text);
  if (!plain) return undefined;
  return {
    source: pod ?? container ?? HOST.exec(bare.slice(0, start))?.[1] ?? '',
    mayBeQuoted: start > wrapping.length,
    time: plain.time,
    prefix: plain.prefix,
    texts: plain.text.split('\n'),
  };
}

/** Another kind of file can quote a few lines of a log, in a comment or a string. */
export function isLog(head: string): boolean {
  const lines = head.split('\n').flatMap((line) => (/^\s*(#|$)/.test(line) ? [] : [lineOf(line)]));
  const read = lines.filter((line) => line !== undefined);
  return read.some(({ mayBeQuoted }) => !mayBeQuoted) || read.length > Math.min(lines.length / 2, MOST_QUOTED);
}

/** Takes one file line by line. Of each node it keeps the start and the last boot, so its memory does not grow with the file. */
export class LogFile {
  /** Lines that say that a supervisor gave up, in a form or an order that is not read. */
  unread = 0;
  /** For each source, the prefix of its latest supervisor's report. */
  readonly #reports = new Map<string, string>();
  readonly #open = new Map<string, Stretch>();
  readonly #closed = new Map<string, Stretch>();

  constructor(readonly file: string) {}

  take(written: string): void {
    const line = lineOf(written);
    const givesUp = written.includes('reached_max_restart_intensity');
    if (!line) {
      if (givesUp) this.unread++;
      return;
    }
    const isBoot = line.texts.some((text) => BOOT.test(text));
    const before = this.#open.get(line.source);
    const stretch = before && !isBoot ? before : this.#begin(line, isBoot, before);
    if (line.texts.some((text) => text.includes('supervisor: {'))) this.#reports.set(line.source, line.prefix);
    // An export that has the newest line first gives the reason before the supervisor.
    if (written.includes('reason: reached_max_restart_intensity') && this.#reports.get(line.source) !== line.prefix)
      this.unread++;
    if (givesUp) stretch.lastGaveUp = Date.parse(line.time);
    for (const text of line.texts) {
      if (stretch.beginsWithBoot) stretch.node ??= NODE.exec(text.trimEnd())?.[1];
      stretch.log.take(`${line.prefix} ${text}`);
    }
  }

  get stretches(): Stretch[] {
    return [...this.#closed.values(), ...this.#open.values()];
  }

  #begin({ source, time }: Line, beginsWithBoot: boolean, before: Stretch | undefined): Stretch {
    if (before) this.#closed.set(JSON.stringify([source, before.node, before.beginsWithBoot]), before);
    if (this.#open.size + this.#closed.size > 3 * MAX_AUDITED_NODES)
      throw new UsageError(`${this.file} has the logs of more than the limit of ${MAX_AUDITED_NODES} nodes`);
    const { file } = this;
    const stem = `${dirname(file)}/${basename(file).replace(/\.(log|txt|json|out)\b.*|(\.\d{1,9})?(\.gz)?$/s, '')}`;
    const stretch = {
      file,
      source: source || stem,
      beginsWithBoot,
      from: Date.parse(time),
      log: new BrokerLog(),
      node: undefined,
      lastGaveUp: 0,
    };
    this.#open.set(source, stretch);
    return stretch;
  }
}

/** Up to its first piece of data, which can be a message's body or a password. */
function withoutData(text: string): string {
  const at = text.search(DATA);
  return hidden(at < 0 ? text : `${text.slice(0, at)}…`);
}

/** A warning is free text, so none is kept. */
function safe(entry: LogEntry): LogEntry[] {
  if (entry.kind === 'warning') return [];
  const cut = entry.output.findIndex((line) => DATA.test(line));
  const output = entry.output.slice(0, cut < 0 ? undefined : cut + 1).map(withoutData);
  return [{ ...entry, signature: withoutData(entry.signature.slice(0, 200)), output }];
}

export interface NodeLog {
  /** Such as `rabbit@n1`, or else the name of its file or container. */
  readonly node: string;
  readonly files: readonly string[];
  /** Since its last boot. */
  readonly entries: readonly LogEntry[];
  readonly reachesBoot: boolean;
  readonly dropped: number;
}

/** A file or a container is often named after the node, or its host. Compose adds a number. */
function nodeNamed(source: string, known: readonly string[]): string | undefined {
  const name = basename(source);
  const hostOf = (node: string): string => node.replace(/^.*@/s, '').replace(/\..*/s, '');
  const tests = [
    (node: string): boolean => node === name || hostOf(node) === name,
    (node: string): boolean => `-${name}`.replace(/[-_]\d{1,9}$/, '').endsWith(`-${hostOf(node)}`),
  ];
  return tests.map((test) => known.filter(test)).find(({ length }) => length === 1)?.[0];
}

/** `booted` has each node that is known from elsewhere, with the time at which its Erlang VM started, if that is known too. */
export function logsByNode(files: readonly LogFile[], booted: ReadonlyMap<string, number | undefined>): NodeLog[] {
  const all = files.flatMap(({ stretches }) => stretches).sort((a, b) => a.from - b.from);
  const bySource = grouped(all, ({ source }) => source);
  const nodeOf = ({ node, source }: Stretch): string => {
    const named = new Set(bySource.get(source)?.flatMap((each) => each.node ?? []));
    return (
      node ??
      (named.size === 1 ? [...named][0] : undefined) ??
      nodeNamed(source, [...booted.keys()]) ??
      basename(source)
    );
  };
  return [...grouped(all, nodeOf)].map(([node, stretches]): NodeLog => {
    const started = booted.get(node) ?? Number.NEGATIVE_INFINITY;
    const lastBoot = stretches.findLast(({ beginsWithBoot }) => beginsWithBoot);
    const current = stretches.filter(({ from }) => from >= (lastBoot?.from ?? from));
    // An entry has the time of the first of its kind.
    const isCurrent = ({ output: [first = ''], count }: LogEntry, { lastGaveUp }: Stretch): boolean =>
      !(Date.parse(first.split(' [')[0] ?? '') < started) || (count > 1 && lastGaveUp >= started);
    return {
      node,
      files: [...new Set(stretches.map(({ file }) => file))],
      entries: current.flatMap((each) => each.log.entries.filter((entry) => isCurrent(entry, each)).flatMap(safe)),
      reachesBoot: lastBoot !== undefined && lastBoot.from >= started - 5000,
      dropped: current.reduce((sum, { log }) => sum + log.dropped, 0),
    };
  });
}
