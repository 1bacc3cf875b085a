// The flags that choose a runtime. They are the same on every command that makes or finds a cluster.

import { type CommandUnknownOpts, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { commandLine, listed } from '../base/formatting.js';
import { chooseRuntime, RUNTIMES } from '../runtime/open.js';
import { flagOf } from '../runtime/options.js';
import type { RuntimeKind } from '../runtime/set-up.js';
import type { Consent } from './display.js';
import { file, imageRef } from './flags.js';
import { PROGRAM } from './output.js';

function pairs(text: string, earlier: object | undefined): object {
  const found = text.split(',').map((pair) => /^\s*([\w./-]+)=([\w.-]*)\s*$/.exec(pair)?.slice(1));
  if (found.every((pair) => pair !== undefined)) return { ...earlier, ...Object.fromEntries(found) };
  throw new InvalidArgumentError('Give NAME=VALUE, with commas between several.');
}

const PARSERS = { name: (text: string) => text, ref: imageRef, file, list: pairs };

function headingFor(runtimes: readonly RuntimeKind[]): string {
  const titles = runtimes.map(({ title }) => title);
  return `On ${listed(titles, 'or')}:`;
}

function optionsFor(use: 'makes' | 'finds'): Option[] {
  const [usual, ...others] = RUNTIMES;
  const names = listed([`${usual.name} (the default)`, ...others.map(({ name }) => name)], 'or');
  const own = RUNTIMES.flatMap((runtime) =>
    runtime.options
      .filter(({ finds }) => finds || use === 'makes')
      .map(({ name, value, help }) =>
        new Option(`${flagOf(name)} <${value}>`, help)
          .argParser<unknown>(PARSERS[value] as (text: string) => unknown)
          .helpGroup(headingFor([runtime])),
      ),
  );
  return [new Option('--runtime <name>', names).helpGroup(headingFor(others)), ...own] as Option[];
}

/** For a command that makes clusters, or finds one that stands. It gets the result as its option `runtimeChoice`. */
export function addRuntimeFlags(command: CommandUnknownOpts, use: 'makes' | 'finds'): void {
  for (const option of optionsFor(use)) command.addOption(option);
  command.hook('preAction', async () => {
    const options = command.opts();
    const choice = await chooseRuntime(options);
    command.setOptionValue('runtimeChoice', choice);
    if (choice.image !== undefined && options.cluster === undefined)
      command.setOptionValue('image', options.image ?? choice.image);
  });
}

/** A command to suggest, with the flags that find the same cluster again. */
export function commandFor(words: string, { runtimeChoice }: Partial<Consent>): string {
  return `${PROGRAM} ${words} ${commandLine(runtimeChoice?.words.finding ?? [])}`.trimEnd();
}
