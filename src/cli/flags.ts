import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { parseDocument } from 'yaml';
import { unknownName } from '../base/formatting.js';
import { NEWEST_SERIES, resolveVersion } from '../rabbitmq/versions.js';
import { clusterSchema } from '../scenario/cluster.js';
import { DURATION, milliseconds } from '../scenario/duration.js';
import type { Settings } from '../scenario/sweep.js';
import { VERSION } from '../scenario/values.js';

export function wholeNumber(lowest: number, highest: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= lowest && Number(text) <= highest) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${lowest} to ${highest}.`);
  };
}

export function version(text: string): string {
  if (VERSION.test(text.trim())) return resolveVersion(text.trim());
  throw new InvalidArgumentError('Give a version such as 4.2.5, a series such as 4.3, or latest.');
}

/** Adds to the versions of an earlier use of the flag. */
export function versions(text: string, earlier: string[] | undefined): string[] {
  return [...new Set([...(earlier ?? []), ...text.split(',').map(version)])];
}

export function plugins(text: string, earlier: string[] | undefined): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (clusterSchema.safeParse({ plugins: names }).success) return [...new Set([...(earlier ?? []), ...names])];
  throw new InvalidArgumentError('Give plugins with commas between them, such as rabbitmq_shovel,rabbitmq_stream.');
}

export function folder(text: string): string {
  if (text !== '') return text;
  throw new InvalidArgumentError('Give a folder.');
}

export function imageRef(text: string): string {
  if (/^[A-Za-z0-9][\w.:/@-]*$/.test(text.replaceAll('{version}', '0'))) return text;
  throw new InvalidArgumentError('Give an image such as registry.example/rabbitmq:{version}-management.');
}

export const imageFlag = new Option(
  '--image <ref>',
  'use this broker image and no other; it may hold {version}',
).argParser(imageRef);
export const pickFlag = new Option('--pick <name>', 'which cluster or environment, if your files describe several');
export const jsonFlag = new Option('--json', 'print one JSON document, and nothing else, on stdout');
export const yesFlag = new Option('-y, --yes', 'agree in advance to whatever the lab would ask');
export const noInstallFlag = new Option(
  '--no-install',
  'install nothing: exit 3 if an engine, Compose or a tool is missing',
);

export function folders(text: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), folder(text)];
}

export function file(text: string): string {
  if (text !== '') return text;
  throw new InvalidArgumentError('Give a file.');
}

export function shard(text: string): { index: number; count: number } {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count && count <= 1000) return { index, count };
  throw new InvalidArgumentError('Give a shard and their number, counting from 1, such as 2/4.');
}

/** The value is YAML, as it would be in the file. */
export function setting(text: string, earlier: Settings | undefined): Settings {
  const [, path, written] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  const document = parseDocument(written ?? '');
  if (path === undefined || document.errors.length > 0)
    throw new InvalidArgumentError('Give a path and a value, such as cluster.nodes=5.');
  return {
    ...earlier,
    [path]: /(^|\.)rabbitmq$/.test(path) && VERSION.test(written ?? '') ? written : document.toJS(),
  };
}

export function duration(text: string): number {
  if (DURATION.test(text) && milliseconds(text) >= 1000 && milliseconds(text) <= 86_400_000) return milliseconds(text);
  throw new InvalidArgumentError('Give a duration from 1s to 24h, such as 10m.');
}

export function choices<Choice extends string>(noun: string, known: readonly Choice[]): (text: string) => Choice[] {
  return (text) =>
    text.split(',').map((word) => {
      if (known.includes(word.trim() as Choice)) return word.trim() as Choice;
      throw new InvalidArgumentError(`${unknownName(noun, word, known)}.`.replace(/^u/, 'U'));
    });
}

export const outFlag = new Option(
  '--out <dir>',
  'gets the reports, and a folder for each run (default: quorum-lab-runs/<time>)',
).argParser(folder);
export const versionsFlag = new Option(
  '--rabbitmq <versions>',
  `one or more, with commas, such as 4.2.5, 4.3 or latest (default: ${NEWEST_SERIES}, or the newest that can be had)`,
).argParser(versions);
export const jobsFlag = new Option('--jobs <n>', 'run up to n clusters at once (default: 1)').argParser(
  wholeNumber(1, 16),
);
export const alertsFlag = new Option(
  '--alerts <file>',
  'Prometheus rules to judge against each run: a file or a folder; may be given again',
).argParser((text, earlier: string[] | undefined) => [...(earlier ?? []), file(text)]);
export const seedFlag = new Option('--seed <n>', 'repeats the random choices of an earlier run').argParser(
  wholeNumber(0, 2 ** 32 - 1),
);
