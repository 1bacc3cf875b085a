import { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { ask } from '../engine/engine.js';
import { waitFor, withDeadline } from '../wait.js';

export interface Exited {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ExecOptions {
  readonly user?: string;
  readonly ms: number;
  readonly signal?: AbortSignal | undefined;
}

function collector(chunks: Buffer[]): Writable {
  return new Writable({
    write(chunk: Buffer, _, done): void {
      chunks.push(chunk);
      done();
    },
  });
}

/** Runs a command in a container. A command that fails does not throw: look at its exit code. */
export async function exec(
  container: Docker.Container,
  command: readonly string[],
  options: ExecOptions,
): Promise<Exited> {
  const { user = 'root', ms, signal } = options;
  const doing = `run ${command[0]}`;
  const created = await ask(
    doing,
    container.exec({ Cmd: [...command], User: user, AttachStdout: true, AttachStderr: true }),
  );
  const stream = await ask(doing, created.start({}));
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
      const { Running, ExitCode } = await ask(doing, created.inspect());
      return Running ? undefined : (ExitCode ?? undefined);
    },
    { what: `exit code of ${command[0]}`, ms: 10_000, every: 10 },
  );
  return { exitCode, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}
