import { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { waitFor, withDeadline } from '../../base/wait.js';
import type { ExecOptions, Exited } from '../runtime.js';
import { runScriptWith } from '../script.js';
import { dockerCall } from './engine.js';

function collector(chunks: Buffer[]): Writable {
  return new Writable({
    write(chunk: Buffer, _, done): void {
      chunks.push(chunk);
      done();
    },
  });
}

/** Runs a command in a container. A command that fails does not throw: look at its exit code. */
export async function execInContainer(
  container: Docker.Container,
  command: readonly string[],
  options: ExecOptions,
): Promise<Exited> {
  const { user = 'root', ms, signal } = options;
  const doing = `run ${command[0]}`;
  // In a container that is short of CPU, even starting a command can take long.
  const abortable = signal ? { abortSignal: signal } : {};
  const created = await dockerCall(
    doing,
    container.exec({ Cmd: [...command], User: user, AttachStdout: true, AttachStderr: true }),
  );
  const stream = await dockerCall(doing, created.start(abortable)).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw error;
  });
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  try {
    container.modem.demuxStream(stream, collector(stdout), collector(stderr));
    await withDeadline(finished(stream, { writable: false }), { what: `end of ${command[0]}`, ms, signal });
  } finally {
    stream.destroy();
  }
  // The engine closes the output a moment before it records the exit.
  const exitCode = await waitFor(
    async () => {
      const { Running, ExitCode } = await dockerCall(doing, created.inspect());
      return Running ? undefined : (ExitCode ?? undefined);
    },
    { what: `exit code of ${command[0]}`, ms: 10_000, every: 10 },
  );
  return { exitCode, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}

export function runScript(
  container: Docker.Container,
  doing: string,
  script: string,
  ...args: string[]
): Promise<string> {
  return runScriptWith((...given) => execInContainer(container, ...given), doing, script, args);
}
