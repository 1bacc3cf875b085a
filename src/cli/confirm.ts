import { createInterface } from 'node:readline/promises';
import { inert, printable } from '../base/formatting.js';

/** Asks on the terminal. Anything but a yes is a no. */
export async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const closed = new Promise<string>((resolve) => terminal.on('close', () => resolve('')));
  const asked = terminal.question(inert(printable(`${question} [y/N] `)), { signal });
  const answer = await Promise.race([asked, closed]).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}
