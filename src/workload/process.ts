// A user's program as a process of this machine, with all that it starts.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { GRACE_MS, type Life, type Print } from '../base/life.js';
import { waitFor } from '../base/wait.js';

const LONGEST_LINE = 10_000;
/** If the lab is killed, the pipe to this script closes, and the program does not outlive it. */
const KEEPER = 'read _; kill -TERM "-$0"; for _ in $(seq "$1"); do kill -0 "-$0" || exit; sleep 1; done; kill -9 "-$0"';

/** A last line with no end may have been cut short by a kill, and "sent 12" is not "sent 123". */
function eachLine(stream: Readable, take: (line: string, isWhole: boolean) => void): void {
  let rest = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = (lines.pop() ?? '').slice(0, LONGEST_LINE);
    for (const line of lines) take(line.trimEnd(), true);
  });
  stream.on('end', () => rest && take(rest, false));
}

/** The group holds whatever the program started, as `npm run` or a shell does. Returns whether it has a member left. */
function signalGroup(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-pid, signal);
  } catch {
    return false;
  }
}

/** SIGTERM, and SIGKILL for what is left after the grace. A shell dies at once, and what it started still gets all that time. */
export async function endGroup(pid: number): Promise<void> {
  if (!signalGroup(pid, 'SIGTERM')) return;
  const deadline = { what: 'exit', ms: GRACE_MS, every: 10 };
  await waitFor(() => !signalGroup(pid, 0), deadline).catch(() => signalGroup(pid, 'SIGKILL'));
}

export async function startProcess(
  [program = '', ...args]: readonly string[],
  { cwd, env }: { readonly cwd: string | undefined; readonly env: NodeJS.ProcessEnv },
  print: Print,
): Promise<Life> {
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  await once(child, 'spawn').catch((error: unknown) => {
    throw new EnvironmentError(`${program} cannot be started in ${cwd ?? process.cwd()}: ${messageOf(error)}`);
  });
  const pid = child.pid as number;
  const keeper = spawn('sh', ['-c', KEEPER, String(pid), String(GRACE_MS / 1000)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  keeper.on('error', () => {});
  eachLine(child.stderr, (line, isWhole) => print(line, { isStdout: false, isWhole }));
  eachLine(child.stdout, (line, isWhole) => print(line, { isStdout: true, isWhole }));

  let emptied: Promise<unknown> | undefined;
  const kill = (): void => {
    signalGroup(pid, 'SIGKILL');
    emptied = Promise.resolve();
  };
  const terminate = (): Promise<unknown> => {
    emptied ??= endGroup(pid);
    return emptied;
  };
  const closed = once(child, 'close');
  const ended = once(child, 'exit').then(async ([code, signal]) => {
    await terminate();
    keeper.kill('SIGKILL');
    // Something that left the group may hold the pipes open for ever.
    setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], GRACE_MS).unref();
    await closed;
    return { how: signal ?? `code ${code}`, isClean: code === 0 };
  });
  return {
    ended,
    get hasExited() {
      return child.exitCode !== null || child.signalCode !== null;
    },
    terminate: () => void terminate(),
    kill,
  };
}
