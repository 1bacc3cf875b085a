import { addAbortSignal, finished, PassThrough, type Readable } from 'node:stream';
import { Log } from '@kubernetes/client-node';
import { EnvironmentError } from '../../base/errors.js';
import { entryIn, type LogEntry, NANOSECONDS_PER_MS, readEntries } from '../log.js';
import type { LogStream } from '../runtime.js';
import { call } from './api.js';
import type { Container } from './exec.js';

/** What cluster/helper/supervise.sh prints. */
const EXITED = /quorum-lab: the broker of (\d+) exited with code (\d+)$/;

export interface LogRequest {
  /** In milliseconds since 1970, by the clock of the pod's machine. */
  readonly since: number;
  /** When the broker started whose exit ends the reading. Without it, the log is read as far as it goes now. */
  readonly life?: number | undefined;
  /** Asked when Kubernetes ends the stream, as a proxy does with one that is idle. */
  livesOn(): Promise<boolean>;
}

async function entriesOf(
  { config, namespace, pod, name }: Container,
  since: bigint,
  follow: boolean,
  signal: AbortSignal,
): Promise<AsyncIterable<LogEntry>> {
  let isBroken = false;
  const output = new PassThrough({ encoding: 'utf8' }).on('error', () => {});
  output.on('pipe', (source: Readable) =>
    finished(source, (error) => {
      isBroken = Boolean(error);
      output.end();
    }),
  );
  const sinceTime = new Date(Math.max(1000, Number(since / NANOSECONDS_PER_MS))).toISOString();
  const options = { follow, timestamps: true, sinceTime };
  const request = await call(`read the log of ${pod}`, new Log(config).log(namespace, pod, name, output, options));
  addAbortSignal(signal, output).on('close', () => request.abort());
  return (async function* (): AsyncGenerator<LogEntry> {
    // A line without its end was cut short, and the next stream has all of it.
    let unfinished = '';
    for await (const chunk of output) {
      const lines = `${unfinished}${chunk}`.split(/\r?\n/);
      unfinished = lines.pop() ?? '';
      yield* lines.flatMap((line) => entryIn(line) ?? []);
    }
    if (isBroken) throw new EnvironmentError(`Kubernetes broke off the log of ${pod}`);
  })();
}

/** The broker's output. `exitCode` resolves with the log, and is undefined if the whole container ended first. */
export async function readPodLog(
  container: Container,
  { since, life, livesOn }: LogRequest,
  onLine: (line: string) => void,
): Promise<LogStream & { readonly exitCode: Promise<number | undefined> }> {
  let exitCode: number | undefined;
  const log = await readEntries(
    { open: (...given) => entriesOf(container, ...given), livesOn: life === undefined ? undefined : livesOn },
    BigInt(Math.floor(since)) * NANOSECONDS_PER_MS,
    ({ text }) => {
      const [, started, code] = EXITED.exec(text) ?? [];
      if (started === undefined) onLine(text);
      else if (Number(started) === life) exitCode = Number(code);
      return exitCode === undefined ? undefined : 'last';
    },
  );
  return { ...log, exitCode: log.ended.then(() => exitCode) };
}
