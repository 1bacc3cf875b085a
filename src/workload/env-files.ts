// The variables that a program may load by itself, with dotenv or its like.
import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { readText, statOf } from '../base/text-file.js';

const ENV_FILE = /^\.env\.|\.env$/;
const TEMPLATE = /(?:^|\.)(?:example|sample|template|dist)(?:\.|$)/;
const MOST_MEGABYTES = 1;

export interface FileVariable {
  readonly file: string;
  readonly name: string;
  readonly value: string;
}

/** What the lab cannot read, its program cannot load. */
function orNone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** Those of the environment files in `cwd`, and of each that the command names with `--env-file`. */
export function fileVariables(command: readonly string[], cwd: string): FileVariable[] {
  const words = command.flatMap((word) => word.split(/(?<=^--[\w-]+)=/));
  const named = words.filter((_, index) => words[index - 1]?.startsWith('--env-file'));
  const usual = orNone(() => readdirSync(cwd)).filter((name) => ENV_FILE.test(name) && !TEMPLATE.test(name));
  return [...named, ...usual].flatMap((file) =>
    orNone(() => {
      const path = resolve(cwd, file);
      // A secret manager may put a pipe there, which would block.
      const text = statOf(path)?.isFile() ? readText(path, MOST_MEGABYTES) : '';
      return Object.entries(parseEnv(text)).map(([name, value = '']) => ({ file, name, value }));
    }),
  );
}
