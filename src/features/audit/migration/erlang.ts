// How a runbook calls move.erl, the program that does what rabbitmqctl has no command for, or only one with a VM for each queue.
import { readFileSync } from 'node:fs';
import { packagePath } from '../../../base/package.js';
import { type Command, command, FILES, onNode, plainName } from './runbook.js';

export const MOVE_PROGRAM: string = readFileSync(packagePath('assets', FILES.moveProgram), 'utf8');

/**
 * "rabbitmqctl eval" binds its further words to _1 to _4 as binaries, so none becomes part of the expression. The group
 * leader's node is that rabbitmqctl, which compiles the file on its own machine. The broker keeps two versions
 * of a module, so a third load would kill a move that still runs in the first.
 */
const LOADER =
  '{ok, M, B} = rpc:call(node(group_leader()), compile, file, [binary_to_list(_1), binary]), code:soft_purge(M) orelse exit(<<"An earlier command still runs in the broker.">>), {module, M} = code:load_binary(M, "", B), M:main(_2, _3, _4).';

type Verb = 'check' | 'prepare' | 'move' | 'undo' | 'tidy' | 'verify';

export interface MoveCall {
  readonly program: string;
  readonly verb: string;
  readonly file: string;
  /** Its number, or "all". */
  readonly batch: string;
}

export function wordsOfCall({ program, verb, file, batch }: MoveCall): string[] {
  return ['rabbitmqctl', 'eval', LOADER, program, verb, file, batch];
}

export function moveCommand(verb: Verb, batch: number | 'all'): Command {
  return command(
    wordsOfCall({ program: onNode(FILES.moveProgram), verb, file: onNode(FILES.moves), batch: String(batch) }),
  );
}

/** Any other "eval" could run anything, so the expression must be the same to the letter. */
export function moveCallIn(words: readonly string[]): MoveCall | undefined {
  const [, , , program = '', verb = '', file = '', batch = ''] = words;
  const call = { program: plainName(program), verb, file: plainName(file), batch };
  const isCall =
    JSON.stringify(words) === JSON.stringify(wordsOfCall({ ...call, program, file })) &&
    /^\w+ \w+$/.test(`${verb} ${batch}`);
  return isCall && call.program === FILES.moveProgram && call.file === FILES.moves ? call : undefined;
}
