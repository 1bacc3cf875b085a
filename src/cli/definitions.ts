import type { Command } from '@commander-js/extra-typings';

export function addDefinitionsCommands(
  _program: Command,
  _exitWith: (work: number | Promise<number>) => Promise<void>,
): void {}
