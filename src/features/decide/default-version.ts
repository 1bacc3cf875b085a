// The default version depends on what a machine can get. It is kept beside the runs, for a decision without an engine.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { atPath, UsageError } from '../../base/errors.js';
import { readText, statOf } from '../../base/text-file.js';
import { version } from '../../scenario/values.js';

const FILE = join('scenarios', 'default-version');

export function keepDefaultVersion(out: string, rabbitmq: string): void {
  const file = join(out, FILE);
  atPath(file, () => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${rabbitmq}\n`);
  });
}

/** That of the first of these folders that has one. */
export function keptDefaultVersion(folders: readonly string[]): string | undefined {
  const file = folders.map((folder) => join(folder, FILE)).find((each) => statOf(each));
  if (file === undefined) return undefined;
  const kept = version.safeParse(readText(file, 1).trim());
  if (!kept.success) throw new UsageError(`${file} holds no RabbitMQ version: remove it`);
  return kept.data;
}
