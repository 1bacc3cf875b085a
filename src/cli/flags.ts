import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { VERSION } from '../scenario/values.js';

export function wholeNumber(lowest: number, highest: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= lowest && Number(text) <= highest) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${lowest} to ${highest}.`);
  };
}

export function version(text: string): string {
  if (VERSION.test(text.trim())) return text.trim();
  throw new InvalidArgumentError('Give a version such as 4.2.5.');
}

/** Adds to the versions of an earlier use of the flag. */
export function versions(text: string, earlier: string[] | undefined): string[] {
  return [...new Set([...(earlier ?? []), ...text.split(',').map(version)])];
}

export function folder(text: string): string {
  if (text !== '') return text;
  throw new InvalidArgumentError('Give a folder.');
}

function imageRef(text: string): string {
  if (/^[A-Za-z0-9][\w.:/@-]*$/.test(text.replaceAll('{version}', '0'))) return text;
  throw new InvalidArgumentError('Give an image such as registry.example/rabbitmq:{version}-management.');
}

export const imageFlag = new Option(
  '--image <ref>',
  'use this broker image and no other; it may hold {version}',
).argParser(imageRef);
export const jsonFlag = new Option('--json', 'print one JSON document, and nothing else, on stdout');
export const yesFlag = new Option('-y, --yes', 'install what is missing without asking');
export const noInstallFlag = new Option(
  '--no-install',
  'install nothing: exit 3 if an engine, Compose or a tool is missing',
);
