// Runs the command that lists what a service's own store holds.
import { execa } from 'execa';
import { byteSize, timeSpan } from '../base/formatting.js';
import { DeadlineError, withDeadline } from '../base/wait.js';
import { endGroup } from './process.js';
import { exitReasonIn } from './program.js';

const MOST_BYTES = 100e6;

interface Options {
  readonly cwd: string | undefined;
  readonly env: NodeJS.ProcessEnv;
  readonly ms: number;
  readonly signal: AbortSignal;
}

/** The lines that a shell command prints, or else the reason why they cannot be trusted. Nothing of it is left running. */
export async function linesOfCommand(
  command: string,
  { cwd = '.', env, ms, signal }: Options,
): Promise<{ lines: string[]; reason?: string }> {
  const options = { cwd, env, extendEnv: false, detached: true, reject: false, maxBuffer: MOST_BYTES };
  const child = execa('sh', ['-c', command], { ...options, stdin: 'ignore' });
  const linesIn = (text = ''): string[] => text.split('\n').flatMap((line) => line.trim() || []);
  try {
    const result = await withDeadline(child, { what: 'answer', ms, signal });
    if (!result.failed) return { lines: linesIn(result.stdout) };
    if (result.isMaxBuffer) return { lines: [], reason: `it printed more than the limit of ${byteSize(MOST_BYTES)}` };
    const how = result.exitCode === undefined ? (result.signal ?? result.code) : `code ${result.exitCode}`;
    const lastWords = exitReasonIn(linesIn(result.stderr));
    return { lines: [], reason: `it ended with ${how}${lastWords && `: ${lastWords.replace(/\.$/, '')}`}` };
  } catch (error) {
    if (error instanceof DeadlineError) return { lines: [], reason: `it did not end within ${timeSpan(ms)}` };
    throw error;
  } finally {
    if (child.pid !== undefined) await endGroup(child.pid);
  }
}
