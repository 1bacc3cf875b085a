// The commands and their flags, as `--help` has them.
import type { CommandUnknownOpts, Option } from '@commander-js/extra-typings';
import { createProgram } from '../../../src/cli/program.js';
import { JOBS } from '../../../src/main.js';

function flagLine({ flags, description, defaultValue }: Option): string {
  const usual = typeof defaultValue === 'string' ? ` (default: ${defaultValue})` : '';
  return `- \`${flags}\`: ${description.replaceAll('<', '\\<')}${usual}`;
}

function flagsOf(command: CommandUnknownOpts): Option[] {
  return command.options.filter(({ hidden }) => !hidden);
}

function commandLines(command: CommandUnknownOpts, own: string[]): string[] {
  const usage = `${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim();
  return ['', `\`${usage}\`: ${command.description()}.`, ...(own.length > 0 ? ['', ...own] : [])];
}

/** A flag that several commands describe alike is listed once, under their names. */
export function commandsBlock(): string[] {
  const { commands } = createProgram(JOBS, async () => {});
  const takers = new Map<string, string[]>();
  for (const command of commands)
    for (const line of flagsOf(command).map(flagLine)) takers.set(line, [...(takers.get(line) ?? []), command.name()]);

  const jobs = JOBS.flatMap(({ heading }) => [
    '',
    `## ${heading}`,
    ...commands
      .filter((command) => command.helpGroup() === `${heading}:`)
      .flatMap((command) => {
        const own = [...takers].filter(([, names]) => String(names) === command.name()).map(([line]) => line);
        return commandLines(command, own);
      }),
  ]);

  const shared = new Map<string, string[]>();
  for (const [line, names] of takers)
    if (names.length > 1) shared.set(names.join(', '), [...(shared.get(names.join(', ')) ?? []), line]);
  const sections = [...shared].flatMap(([names, lines]) => ['', `For ${names}:`, '', ...lines]);
  return [...jobs, '', '## Shared flags', ...sections, ''];
}
