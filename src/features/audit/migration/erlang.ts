// How a runbook calls move.erl, the program that does what rabbitmqctl has no command for, or only one with a VM for each queue.
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { packagePath } from '../../../base/package.js';
import { type Command, command, FILES, onNode, plainName } from './runbook.js';

export const MOVE_PROGRAM: string = readFileSync(packagePath('assets', FILES.moveProgram), 'utf8');

/**
 * "rabbitmqctl eval" binds its further words to _1 to _4 as binaries, so none becomes part of the expression. The group
 * leader's node is that rabbitmqctl, which compiles the file on its own machine. The broker keeps two versions
 * of a module, so a third load would kill a move that still runs in the first. The broker also remembers which text it has
 * loaded, so that the applications do not wait for the compiler.
 */
const LOADER =
  'N = node(group_leader()), M = quorum_lab_move, {ok, S} = rpc:call(N, file, read_file, [_1]), persistent_term:get(M, none) =:= S orelse begin {ok, M, B} = rpc:call(N, compile, file, [binary_to_list(_1), binary]), code:soft_purge(M) orelse exit(<<"An earlier command still runs in the broker.">>), {module, M} = code:load_binary(M, "", B), persistent_term:put(M, S) end, M:main(_2, _3, _4).';

/** The first plans compile the file for each command. */
const FIRST_LOADER =
  '{ok, M, B} = rpc:call(node(group_leader()), compile, file, [binary_to_list(_1), binary]), code:soft_purge(M) orelse exit(<<"An earlier command still runs in the broker.">>), {module, M} = code:load_binary(M, "", B), M:main(_2, _3, _4).';

type Verb = 'check' | 'prepare' | 'move' | 'undo' | 'tidy' | 'verify';

export interface MoveCall {
  readonly loader: string;
  readonly program: string;
  readonly verb: string;
  readonly file: string;
  /** Its number, or "all". */
  readonly batch: string;
}

export function wordsOfCall({ loader, program, verb, file, batch }: MoveCall): string[] {
  return ['rabbitmqctl', 'eval', loader, program, verb, file, batch];
}

export function moveCommand(verb: Verb, batch: number | 'all'): Command {
  return command(
    wordsOfCall({
      loader: LOADER,
      program: onNode(FILES.moveProgram),
      verb,
      file: onNode(FILES.moves),
      batch: String(batch),
    }),
  );
}

/** Any other "eval" could run anything, so the expression must be the same to the letter. */
export function moveCallIn(words: readonly string[]): MoveCall | undefined {
  const [, , loader = '', program = '', verb = '', file = '', batch = ''] = words;
  const call = { loader, program: plainName(program), verb, file: plainName(file), batch };
  const isCall =
    [LOADER, FIRST_LOADER].includes(loader) &&
    isDeepStrictEqual(words, wordsOfCall({ ...call, program, file })) &&
    /^\w+ \w+$/.test(`${verb} ${batch}`);
  return isCall && call.program === FILES.moveProgram && call.file === FILES.moves ? call : undefined;
}
