import { inert, printable } from '../base/formatting.js';
import { hidden } from '../base/secrets/hide.js';
import type { Verdict } from '../check/verdict.js';

export const EXIT = { pass: 0, fail: 1, usage: 2, inconclusive: 3 } as const satisfies Record<
  Verdict | 'usage',
  number
>;

/** Takes a command's work, whose result becomes the exit code. */
export type ExitWith = (work: number | Promise<number>) => Promise<void>;

const SIGNALS = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

/** Turns Ctrl-C and SIGTERM into an abort, so that the command cleans up before it exits. */
export async function interruptible(work: (signal: AbortSignal) => Promise<number>): Promise<number> {
  const controller = new AbortController();
  let code: number | undefined;
  let heardAt = 0;
  const listeners = Object.entries(SIGNALS).map(([signal, exitCode]) => {
    const listener = (): void => {
      // npm passes on the Ctrl-C that the terminal has already sent, so one press arrives twice.
      if (code !== undefined && performance.now() - heardAt > 500) process.stderr.write('Still cleaning up.\n');
      heardAt = performance.now();
      code ??= exitCode;
      controller.abort(new Error('interrupted'));
    };
    process.on(signal, listener);
    return { signal, listener };
  });
  // A bug in a callback must not leave a cluster behind, nor exit with 1, which means that a check failed.
  const crash = (error: unknown): void => {
    const said = `quorum-lab: internal error: ${error instanceof Error ? error.stack : error}\n`;
    process.stderr.write(inert(printable(hidden(said))));
    code ??= EXIT.inconclusive;
    controller.abort(error);
  };
  process.on('uncaughtException', crash);
  try {
    const finished = await work(controller.signal);
    return code ?? finished;
  } catch (error) {
    if (code === undefined) throw error;
    return code;
  } finally {
    for (const { signal, listener } of listeners) process.off(signal, listener);
  }
}

export function exitCodes(pass: string, fail: string, inconclusive: string): string {
  return `\nExit codes:\n  0  ${pass}\n  1  ${fail}\n  2  bad input or usage\n  3  ${inconclusive}`;
}

export const EXIT_CODES = `
Exit codes:
  0         every check passed
  1         a check failed
  2         bad input or usage; nothing was started
  3         inconclusive, the environment failed, or nothing could run
  130, 143  interrupted, after cleaning up`;
