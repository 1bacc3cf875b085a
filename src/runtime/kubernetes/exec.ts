import { once } from 'node:events';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Exec, type KubeConfig, type V1Status } from '@kubernetes/client-node';
import { withDeadline } from '../../base/wait.js';
import type { ExecOptions, Exited } from '../runtime.js';
import { call, KubernetesError } from './api.js';

export interface Container {
  readonly config: KubeConfig;
  readonly namespace: string;
  readonly pod: string;
  readonly name: string;
}

export function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function exitCodeIn(doing: string, status: V1Status | undefined): number {
  if (status?.status === 'Success') return 0;
  const code = status?.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  if (code !== undefined) return Number(code);
  throw new KubernetesError(doing, status?.message ?? 'the connection ended before the command did', undefined);
}

/** Its input never ends, because before Kubernetes 1.30 that would end its output too. */
export async function execStreaming(
  { config, namespace, pod, name }: Container,
  command: readonly string[],
  { input, output }: { input: Readable; output: Writable },
  { ms, signal }: ExecOptions,
): Promise<Omit<Exited, 'stdout'>> {
  const doing = `run a command in ${pod}`;
  const errors = new PassThrough();
  const stderr = text(errors);
  const endless = new PassThrough();
  input.pipe(endless, { end: false });
  let status: V1Status | undefined;
  const onStatus = (given: V1Status): void => {
    status = given;
  };
  const opening = new Exec(config).exec(namespace, pod, name, [...command], output, errors, endless, false, onStatus);
  const closed = opening.then((socket) => once(socket, 'close'));
  closed.catch(() => undefined);
  try {
    await withDeadline(call(doing, opening), { what: `start of a command in ${pod}`, ms: ms + 30_000, signal });
    await withDeadline(closed, { what: `end of a command in ${pod}`, ms, signal });
  } finally {
    opening.then((socket) => socket.terminate()).catch(() => undefined);
    for (const stream of [output, errors]) stream.end();
  }
  return { exitCode: exitCodeIn(doing, status), stderr: await stderr };
}

/**
 * A command that fails does not throw: look at its exit code. The command travels as input, since its own words would
 * be part of a URL, which has a limit and goes into the cluster's audit log.
 */
export async function execInPod(
  container: Container,
  command: readonly string[],
  options: ExecOptions,
): Promise<Exited> {
  const line = Buffer.from(`exec ${command.map(quoted).join(' ')} </dev/null`);
  const [input, output] = [new PassThrough().end(line), new PassThrough()];
  const stdout = text(output);
  const reader = ['sh', '-c', 'eval "$(head -c "$0")"', String(line.length)];
  return { ...(await execStreaming(container, reader, { input, output }, options)), stdout: await stdout };
}
