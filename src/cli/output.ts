import { appendFileSync } from 'node:fs';
import { messageOf } from '../base/errors.js';
import { escapedInQuotes, inert, printable } from '../base/formatting.js';
import type { Style } from '../report/layout.js';

/** How this command was called, for hints that can be pasted. */
export const PROGRAM = process.env.npm_lifecycle_event === 'start' ? 'npm start -s --' : 'quorum-lab';

export function styleOf(stream: NodeJS.WriteStream): Style {
  const width = stream.isTTY && stream.columns > 0 ? Math.min(stream.columns, 120) : 120;
  return { width, colour: stream.isTTY === true && stream.hasColors(), program: PROGRAM };
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the lab's own colours
const COLOUR = /(\x1b\[3\dm)/;

/** The way to stdout and stderr, for whole lines. No control gets through but the colours of a stream that has them. */
export function write(stream: NodeJS.WriteStream, lines: string): void {
  const parts = styleOf(stream).colour ? lines.split(COLOUR) : [lines];
  stream.write(inert(parts.map((part, index) => (index % 2 === 0 ? printable(part) : part)).join('')));
}

export function print(text: string): void {
  write(process.stdout, `${text}\n`);
}

export function printJson(document: unknown): void {
  print(escapedInQuotes(JSON.stringify(document, null, 2)));
}

export function complain(text: string): void {
  write(process.stderr, `${printable(text)}\n`);
}

/** On GitHub Actions, adds to the page of the job. Failing to is no reason to withhold a verdict. */
export function addToJobSummary(markdown: () => string): void {
  const file = process.env.GITHUB_STEP_SUMMARY;
  try {
    if (file) appendFileSync(file, `${markdown()}\n`);
  } catch (error) {
    complain(`quorum-lab: cannot write to GITHUB_STEP_SUMMARY: ${messageOf(error)}`);
  }
}
